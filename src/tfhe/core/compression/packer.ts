/**
 * Compression. Each block is switched to a ciphertext of the small ring, which has its value in the constant
 * coefficient. Block i of a group is moved to coefficient i, the group is added up, and the sum is rounded.
 */

import { loadOnce } from '../../../device/once.ts';
import {
  blockIndex,
  type DefinedKernel,
  defineKernel,
  loopOver,
  shareAmongThreads,
  Variable,
  WORD,
} from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import { roundUp, times } from '../../../support/arrays.ts';
import type { Watchers } from '../../../support/watchers.ts';
import type { Engine } from '../engine.ts';
import { switchKeyBytes } from '../footprint.ts';
import { loadKeySwitcher } from '../kernel-set.ts';
import { columnsOf, type KeySwitcher, packingOutput } from '../key-switch/key-switcher.ts';
import { uploadSwitchKey } from '../key-upload.ts';
import type { SeededKey } from '../masks.ts';
import { PACKING, packingRing } from '../parameters.ts';
import { inPieces, type Source } from '../pieces.ts';
import { allocateBlocks, maskLayoutOf, reflect, type SharedBlocks } from '../shared-masks.ts';
import { PACKING_ROWS, packingMask } from './key.ts';

/** On a GPU the host's copying takes longer than the kernels. Cutting the work into pieces overlaps the two. */
const LEAST_PIECES = { gpu: 4, cpu: 1 };

const PACK = {
  /** The output: for each group that the launch touches, its mask polynomials and its body. */
  packed: 'global',
  /** The input: `columns` words a block. */
  smalls: 'global',
  columns: 'u32',
  degree: 'u32',
  polynomials: 'u32',
  /** The places of the first block and past the last, counted from the start of the first's group. */
  start: 'u32',
  end: 'u32',
} as const;

/** A block of the grid makes one polynomial of one group's sum, and a thread one coefficient. */
export function packKernel(target: Target): DefinedKernel<typeof PACK> {
  return defineKernel({ name: 'pack', target, threads: 256, parameters: PACK }, (values) => {
    const { smalls, columns, degree, start } = values;
    const [group, polynomial] = blockIndex().divRem(values.polynomials);
    const groupStart = group.mul(degree);
    const from = group.eq(0).select(start, groupStart);
    const to = groupStart.add(degree).min(values.end);
    const polynomials = smalls.at(polynomial.mul(degree), WORD);
    shareAmongThreads(degree, (coefficient) => {
      const sum = new Variable(0);
      loopOver(from, to, 1, (place) => {
        const source = coefficient.add(groupStart).sub(place);
        const index = place.sub(start).mulAdd(columns, source.and(degree.sub(1)));
        // A source below zero has wrapped round the ring, which negates it.
        sum.set(polynomials.at(index, WORD).loadWord().mulAdd(source.sar(31).or(1), sum.get()));
      });
      values.packed.at(blockIndex().mulAdd(degree, coefficient), WORD).store(sum.get());
    });
  });
}

function roundToStoredBits(words: Uint32Array): void {
  const step = 2 ** (32 - PACKING.storedBits);
  for (let index = 0; index < words.length; index++) words[index] = (words[index] + step / 2) & -step;
}

export class Packer {
  private constructor(
    private readonly engine: Engine,
    private readonly switcher: KeySwitcher,
    private readonly pack: DefinedKernel<typeof PACK>,
    private readonly key: number,
  ) {}

  static async open(engine: Engine, key: SeededKey, bodies: Uint32Array): Promise<Packer> {
    const { backend, parameters } = engine;
    const { degree } = packingRing(parameters);
    const switcher = await loadKeySwitcher(backend, PACKING.keySwitch);
    const pack = await loadOnce(backend, ['pack'], () => packKernel(backend.target));
    const output = packingOutput(parameters);
    const address = await engine.extend(switchKeyBytes(switcher, PACKING_ROWS, output).peak, (arena) =>
      uploadSwitchKey({ backend, arena }, switcher, {
        output,
        rows: PACKING_ROWS,
        mask: (row) => packingMask(key, row),
        body: (row) => bodies.subarray(row * degree, (row + 1) * degree),
      }),
    );
    return new Packer(engine, switcher, pack, address);
  }

  async compress(sources: readonly Source[], watchers: Watchers): Promise<SharedBlocks> {
    const { backend, parameters, buffers, capacity } = this.engine;
    const maskLayout = maskLayoutOf('compressed', parameters);
    const { degree } = maskLayout;
    const output = packingOutput(parameters);
    // A group may be spread over several launches, so their sums are added here.
    const groups = new Uint32Array(Math.ceil(sources.length / degree) * output.width);
    const size = Math.min(
      capacity,
      roundUp(sources.length / LEAST_PIECES[backend.target.style], this.switcher.countMultiple),
    );
    await inPieces(this.engine, sources, size, watchers, (batch, first, count) => {
      const start = first % degree;
      const touched = Math.ceil((start + count) / degree);
      const polynomials = maskLayout.polynomials + 1;
      batch.combine(times(count, (slot) => ({ terms: [slot, PACKING.weight], constant: 0 })));
      batch.append([
        ...this.switcher.launches({ ...buffers, key: this.key }, count, output),
        this.pack.launch(touched * polynomials, {
          packed: buffers.accumulators,
          smalls: buffers.smalls,
          columns: columnsOf(output),
          degree,
          polynomials,
          start,
          end: start + count,
        }),
        { kind: 'read', from: buffers.accumulators, bytes: touched * output.width * WORD },
      ]);
      return (words) => {
        const sums = groups.subarray(Math.floor(first / degree) * output.width);
        for (let index = 0; index < words.length; index++) sums[index] += words[index];
      };
    });

    roundToStoredBits(groups);
    const blocks = allocateBlocks('compressed', maskLayout, sources.length);
    for (let group = 0; group * degree < sources.length; group++) {
      const sum = groups.subarray(group * output.width, (group + 1) * output.width);
      for (let start = 0; start < output.dimension; start += degree)
        reflect(sum.subarray(start, start + degree));
      blocks.masks.set(sum.subarray(0, output.dimension), group * output.dimension);
      const bodies = sum.subarray(output.dimension, output.dimension + sources.length - group * degree);
      blocks.bodies.set(bodies, group * degree);
    }
    return blocks;
  }
}
