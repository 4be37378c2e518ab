/**
 * The blind rotation for narrow levels, on Hopper. A cluster of eight multiprocessors serves up to four ciphertexts, its
 * members. In each block, two warps a member do the external products (see transform.ts). Four more, the suppliers, keep
 * up to two steps ahead of them with the bundles for the block's 128 frequencies.
 *
 * A supplying thread serves one frequency. Its index is, from its lowest bit: the pair of lanes that will use its entries
 * (4 bits), k3 (2 bits) and k1 mod 2. The bundles wait in shared memory as [step mod 2][member][k1 mod 2][k3][row][column][pair].
 */
import {
  ARRIVAL_BYTES,
  allocateShared,
  arrive,
  awaitPhase,
  blockIndex,
  clusterBarrier,
  type DefinedKernel,
  defineKernel,
  initArrival,
  type Launch,
  loop,
  type Pointer,
  type Received,
  threadIndex,
  type U32,
  warpBarrier,
  when,
} from '../../../../kernel/builder.ts';
import type { GpuTarget } from '../../../../kernel/ir.ts';
import { times } from '../../../../support/arrays.ts';
import { COMPLEX, Complex } from '../../kernels/complex.ts';
import { ACCUMULATOR_BYTES } from '../../kernels/layout.ts';
import { KEY_KINDS, type KeyKind } from '../../parameters.ts';
import { ROTATION, type RotationArguments } from '../rotator.ts';
import { BLOCK_WARPS, BOX_BYTES, CLUSTER_BLOCKS, initBox, k2OfPair, rotateInWarp } from './transform.ts';

export const MAX_MEMBERS = 4;
export const SUPPLIERS = 128;
const PRODUCT_WARPS = MAX_MEMBERS * BLOCK_WARPS;

/** A row's first 16 entries are padded, so that the two columns meet different banks. */
const COLUMN_BYTES = 20 * COMPLEX;
const ROW_BYTES = COLUMN_BYTES + 16 * COMPLEX;
const BUNDLE_BYTES = BLOCK_WARPS * 4 * 2 * ROW_BYTES;

/** `twiddles` starts with the table of transform.ts. Only the supply reads `key` and `exponents`. */
const CLUSTERED = { ...ROTATION, clusters: 'u32' } as const;

export type ClusterKernel = DefinedKernel<typeof CLUSTERED>;

/** A kernel that has been loaded, and how many of its clusters the card runs at once. */
export interface Clusters {
  readonly kernel: ClusterKernel;
  readonly resident: number;
}

/** Who a supplier is. It makes the bundles' entries at the frequency k1 + 16 k2 + 256 k3. */
export interface Supplier extends Record<'cluster' | 'rank' | 'index' | 'members' | 'k1' | 'k2' | 'k3', U32> {
  ciphertextOf(member: U32): U32;
}

/**
 * Where bundles come from. All of a block's threads call it, before a barrier. For each step, a supplier then calls what
 * it returned, which starts the step's loads; and once there is room, what that returned, which stores each member's
 * entries, in the order (row, column).
 */
export type Supply = (
  values: Received<typeof ROTATION>,
  supplier: Supplier,
) => (step: U32) => (store: (member: U32, entries: Complex[]) => void) => void;

function rotate(values: Received<typeof CLUSTERED>, kind: KeyKind, supply: Supply): void {
  const { steps, count, clusters } = values;
  const thread = threadIndex();
  const [warp, lane] = [thread.shr(5), thread.and(31)];
  const [cluster, rank] = blockIndex().divRem(CLUSTER_BLOCKS);
  const [members] = count.sub(cluster).add(clusters).sub(1).divRem(clusters);
  const ciphertextOf = (member: U32): U32 => member.mulAdd(clusters, cluster);

  const index = thread.sub(32 * PRODUCT_WARPS);
  const frequency = {
    k1: rank.mulAdd(BLOCK_WARPS, index.shr(6)),
    k2: k2OfPair(index.and(15)),
    k3: index.bits(4, 2),
  };
  const startStep = supply(values, { cluster, rank, index, members, ...frequency, ciphertextOf });

  const boxes = allocateShared(PRODUCT_WARPS * BOX_BYTES);
  const buffers = allocateShared(2 * MAX_MEMBERS * BUNDLE_BYTES);
  const bundleOf = (step: U32, member: U32): Pointer =>
    buffers.at(step.and(1).mulAdd(MAX_MEMBERS, member), BUNDLE_BYTES);
  // Each of the two buffers has a barrier that counts the threads which have filled it, and one for those which have read it.
  const [filled, emptied] = times(2, () => allocateShared(2 * ARRIVAL_BYTES));
  const signal = (barriers: Pointer, step: U32): void => {
    warpBarrier();
    arrive(barriers.at(step.and(1), ARRIVAL_BYTES));
  };
  when(thread.lt(2), () => {
    initArrival(filled.at(thread, ARRIVAL_BYTES), SUPPLIERS);
    initArrival(emptied.at(thread, ARRIVAL_BYTES), members.mul(32 * BLOCK_WARPS));
  });
  when(thread.lt(PRODUCT_WARPS), () => initBox(boxes.at(thread, BOX_BYTES)));
  clusterBarrier();

  when(warp.lt(members.mul(BLOCK_WARPS)), () => {
    const [member, side] = warp.divRem(BLOCK_WARPS);
    rotateInWarp({
      warp: rank.mulAdd(BLOCK_WARPS, side),
      boxes: boxes.at(member, BLOCK_WARPS * BOX_BYTES),
      start: values.starts.at(ciphertextOf(member), ACCUMULATOR_BYTES),
      result: values.accumulators.at(ciphertextOf(member), ACCUMULATOR_BYTES),
      twiddles: values.twiddles,
      steps,
      baseLog: KEY_KINDS[kind].baseLog,
      bundle(step) {
        awaitPhase(filled.at(step.and(1), ARRIVAL_BYTES), step.shr(1));
        const own = bundleOf(step, member)
          .at(side, BUNDLE_BYTES / BLOCK_WARPS)
          .at(lane.and(1), COLUMN_BYTES)
          .at(lane.shr(1), COMPLEX);
        return times(8, (line) => Complex.load(own.at(line, ROW_BYTES)));
      },
      release: (step) => signal(emptied, step),
    });
  });

  when(index.lt(SUPPLIERS), () =>
    loop(steps, (step) => {
      const finishStep = startStep(step);
      // In the first two steps this names phase -1, which counts as over.
      awaitPhase(emptied.at(step.and(1), ARRIVAL_BYTES), step.shr(1).sub(1));
      finishStep((member, entries) => {
        const own = bundleOf(step, member)
          .at(index.shr(4), 2 * ROW_BYTES)
          .at(index.and(15), COMPLEX);
        for (const [place, entry] of entries.entries())
          entry.store(own.at(place >> 1, ROW_BYTES).at(place & 1, COLUMN_BYTES));
      });
      signal(filled, step);
    }),
  );
  clusterBarrier();
}

export function clusterKernel(target: GpuTarget, kind: KeyKind, supply: Supply): ClusterKernel {
  const shape = { threads: 32 * PRODUCT_WARPS + SUPPLIERS, clusterBlocks: CLUSTER_BLOCKS };
  return defineKernel({ name: `${kind}InClusters`, target, ...shape, parameters: CLUSTERED }, (values) =>
    rotate(values, kind, supply),
  );
}

/** A launch of at most `MAX_MEMBERS` ciphertexts for each resident cluster. The fullest sets the pace, so all are as full. */
export function launchInClusters({ kernel, resident }: Clusters, values: RotationArguments): Launch {
  const clusters = Math.ceil(values.count / Math.ceil(values.count / resident));
  return kernel.launch(clusters * CLUSTER_BLOCKS, { ...values, clusters });
}
