/** The host's side of one row: where its input blocks come from and where its output blocks go. */

import type { Plan } from '../../lut/plan.ts';
import { drawsOf, runInTheClear } from '../../lut/simulate.ts';
import { times } from '../../support/arrays.ts';
import type { ClearBlocks, Load } from '../core/batch.ts';
import type { DrawnBlocks } from '../core/draws.ts';
import type { Blocks } from '../core/lwe.ts';
import { BLOCK_WORDS, UNIT } from '../core/parameters.ts';

/** An encrypted input, or the block values of a plain one. */
export type RowInput = Blocks | readonly number[];

/** The inputs and outputs of a circuit, as runs of blocks. */
export interface RowShape {
  readonly inputs: readonly { readonly blocks: number; readonly isPlain: boolean }[];
  readonly outputBlocks: readonly number[];
}

/** For consecutive runs of blocks: the run that each block is in, and its place there. */
function locate(sizes: readonly number[], total: number): { owners: Int32Array; places: Int32Array } {
  const owners = new Int32Array(total);
  const places = new Int32Array(total);
  let next = 0;
  for (const [owner, size] of sizes.entries()) {
    for (let place = 0; place < size; place++, next++) {
      owners[next] = owner;
      places[next] = place;
    }
  }
  return { owners, places };
}

/** The owner of every value in the clear. Its place is in the row's own list of such values. */
const CLEAR = -1;

/** What all the rows of one plan have in common. */
export class RowLayout {
  readonly values: ReturnType<typeof locate>;
  readonly outputs: ReturnType<typeof locate>;
  private readonly clearValues: number[];
  private readonly words: Int32Array;

  constructor(
    private readonly plan: Plan,
    readonly shape: RowShape,
  ) {
    const inputSizes = [
      ...shape.inputs.map((input) => input.blocks),
      ...plan.draws.map(({ bits }) => Math.ceil(bits / 2)),
    ];
    this.values = locate(inputSizes, plan.valueCount);
    this.outputs = locate(shape.outputBlocks, plan.outputs.count);
    const { owners, places } = this.values;
    this.clearValues = [
      ...times(plan.inputCount, (value) => value).filter((value) => shape.inputs[owners[value]]?.isPlain),
      ...times(plan.clear.count, (index) => plan.clear.results.get(index)).flat(),
    ];
    for (const [place, value] of this.clearValues.entries()) {
      owners[value] = CLEAR;
      places[value] = place;
    }
    this.words = new Int32Array(this.clearValues.length > 0 ? plan.valueCount : 0);
  }

  /** Does the look-ups that need no key, which also give the seeds of the draws. */
  computeClear(inputs: readonly RowInput[]): { clear: ClearBlocks; draws: DrawnBlocks[] } {
    let start = 0;
    for (const [index, input] of inputs.entries()) {
      if (Array.isArray(input))
        this.words.set(
          input.map((value) => value * UNIT),
          start,
        );
      start += this.shape.inputs[index].blocks;
    }
    runInTheClear(this.plan, this.plan.clear, this.words);
    const clear = Int32Array.from(this.clearValues, (value) => this.words[value]);
    return { clear: { clear }, draws: drawsOf(this.plan, this.words) };
  }
}

export class Row {
  private readonly clear: ClearBlocks;
  /** The inputs, then the draws. */
  private readonly sources: readonly (RowInput | DrawnBlocks)[];
  /** The words of each output, once there is room for them. */
  readonly outputs: Uint32Array[] = [];

  constructor(
    private readonly layout: RowLayout,
    inputs: readonly RowInput[],
  ) {
    const { clear, draws } = layout.computeClear(inputs);
    this.clear = clear;
    this.sources = [...inputs, ...draws];
  }

  /** This is slow enough, for a thousand rows, that it should wait until the device has work. */
  makeRoom(): void {
    if (this.outputs.length > 0) return;
    for (const blocks of this.layout.shape.outputBlocks)
      this.outputs.push(new Uint32Array(blocks * BLOCK_WORDS));
  }

  load(value: number, slot: number): Load {
    const { owners, places } = this.layout.values;
    const from = owners[value] === CLEAR ? this.clear : (this.sources[owners[value]] as Load['from']);
    return { slot, from, index: places[value] };
  }

  receive(output: number, block: Uint32Array): void {
    const { owners, places } = this.layout.outputs;
    this.makeRoom();
    this.outputs[owners[output]].set(block, places[output] * BLOCK_WORDS);
  }
}
