/** The host's side of one row: where its input blocks come from and where its output blocks go. */

import { blocksDrawn, type DrawnBlocks } from '../../lut/draws.ts';
import type { Plan } from '../../lut/plan.ts';
import { drawsOf, runInTheClear } from '../../lut/simulate.ts';
import { times } from '../../support/arrays.ts';
import type { ClearBlocks, DeviceBlocks, Load } from '../core/batch.ts';
import { SLOT_BYTES } from '../core/kernels/layout.ts';
import type { Blocks } from '../core/lwe.ts';
import { BLOCK_WORDS } from '../core/parameters.ts';
import { toWord } from './encode.ts';
import { fingerprintOf, mixWord } from './salt.ts';

/** An encrypted input, or the block values of a plain one. */
export type RowInput = Blocks | DeviceBlocks | readonly number[];

/** The inputs and outputs of a circuit, as runs of blocks. */
export interface RowShape {
  readonly inputs: readonly { readonly blocks: number; readonly isPlain: boolean }[];
  readonly outputBlocks: readonly number[];
}

/** For some blocks out of consecutive runs: the run that each is in, and its place there. */
interface Locations {
  readonly owners: Int32Array;
  readonly places: Int32Array;
}

/** `placeOf` gives the place of each of `count` blocks among those of all the runs, and must rise. */
function locate(sizes: readonly number[], count: number, placeOf: (block: number) => number): Locations {
  const owners = new Int32Array(count);
  const places = new Int32Array(count);
  for (let block = 0, owner = 0, start = 0; block < count; block++) {
    while (placeOf(block) >= start + sizes[owner]) start += sizes[owner++];
    owners[block] = owner;
    places[block] = placeOf(block) - start;
  }
  return { owners, places };
}

/** What all the rows of one plan have in common. */
export class RowLayout {
  /** By value, for the inputs and then the draws. */
  readonly sources: Locations;
  readonly outputs: Locations;
  /** The values in the clear: those of plain inputs, then those that look-ups make from them. */
  private readonly clearValues: Int32Array;
  private readonly plainCount: number;
  /** By value: its place in `clearValues`, or -1. Empty if no value is in the clear. */
  readonly clearPlaces: Int32Array;
  /** Working memory, by value. */
  private readonly values: Float32Array;

  constructor(
    private readonly plan: Plan,
    readonly shape: RowShape,
  ) {
    const { inputPlaces, draws } = plan;
    const [inputSizes, drawSizes] = [shape.inputs.map((input) => input.blocks), draws.map(blocksDrawn)];
    const [inputBlocks, drawnBlocks] = [inputSizes, drawSizes].map((sizes) =>
      sizes.reduce((sum, size) => sum + size, 0),
    );
    this.sources = locate([...inputSizes, ...drawSizes], inputPlaces.length + drawnBlocks, (value) =>
      value < inputPlaces.length ? inputPlaces[value] : inputBlocks + value - inputPlaces.length,
    );
    this.outputs = locate(shape.outputBlocks, plan.outputs.count, (block) => block);

    const plainValues = inputPlaces
      .map((_, value) => value)
      .filter((value) => shape.inputs[this.sources.owners[value]].isPlain);
    const results = times(plan.clear.count, (index) => plan.clear.results.get(index)).flat();
    this.plainCount = plainValues.length;
    this.clearValues = Int32Array.from([...plainValues, ...results]);
    this.values = new Float32Array(this.plainCount > 0 ? plan.valueCount : 0);
    this.clearPlaces = new Int32Array(this.values.length).fill(-1);
    for (const [place, value] of this.clearValues.entries()) this.clearPlaces[value] = place;
  }

  /** The salt of a row's first bootstrap. */
  saltOf(inputs: readonly RowInput[]): number {
    return this.shape.inputs.reduce(
      (salt, { blocks, isPlain }, index) =>
        isPlain ? salt : mixWord(salt, fingerprintOf(inputs[index] as Blocks | DeviceBlocks, blocks)),
      0,
    );
  }

  /** Does the look-ups that need no key, which also give the seeds of the draws. */
  computeClear(inputs: readonly RowInput[]): { clear: ClearBlocks; draws: DrawnBlocks[] } {
    const { plan, values, clearValues } = this;
    const { owners, places } = this.sources;
    for (let place = 0; place < this.plainCount; place++) {
      const value = clearValues[place];
      values[value] = (inputs[owners[value]] as readonly number[])[places[value]];
    }
    runInTheClear(plan, plan.clear, values);
    return {
      clear: { clear: clearValues.map((value) => toWord(values[value])) },
      draws: drawsOf(plan, values),
    };
  }
}

export class Row {
  private readonly clear: ClearBlocks;
  /** The inputs, then the draws. */
  private readonly sources: readonly (RowInput | DrawnBlocks)[];
  readonly salt: number;
  /** The words of each output, once they have been allocated. */
  readonly outputs: Uint32Array[] = [];

  /** `addresses` says where each output goes, if they stay on the device. */
  constructor(
    private readonly layout: RowLayout,
    inputs: readonly RowInput[],
    private readonly addresses: readonly number[] = [],
  ) {
    this.salt = layout.saltOf(inputs);
    const { clear, draws } = layout.computeClear(inputs);
    this.clear = clear;
    this.sources = [...inputs, ...draws];
  }

  /** For a thousand rows this takes tens of milliseconds, so the runner does it while the device is busy. */
  allocateOutputs(): void {
    if (this.outputs.length > 0) return;
    for (const blocks of this.layout.shape.outputBlocks)
      this.outputs.push(new Uint32Array(blocks * BLOCK_WORDS));
  }

  load(value: number, slot: number): Load {
    const { sources, clearPlaces } = this.layout;
    if (value < clearPlaces.length && clearPlaces[value] >= 0)
      return { slot, from: this.clear, index: clearPlaces[value] };
    return { slot, from: this.sources[sources.owners[value]] as Load['from'], index: sources.places[value] };
  }

  addressOf(output: number): number {
    const { owners, places } = this.layout.outputs;
    return this.addresses[owners[output]] + places[output] * SLOT_BYTES;
  }

  receive(output: number, block: Uint32Array): void {
    const { owners, places } = this.layout.outputs;
    this.allocateOutputs();
    this.outputs[owners[output]].set(block, places[output] * BLOCK_WORDS);
  }
}
