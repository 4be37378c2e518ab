/**
 * The multi-bit blind rotation, for the lowest latency. A first kernel, spread over the whole card, sums each
 * group's 16 GGSWs times their monomials into one bundle for each ciphertext. The serial kernel is then left with
 * a quarter of the classic steps, each one external product with no monomial multiplication.
 *
 * A thread of the first kernel holds one row of all 16 GGSWs at one frequency, and goes through the ciphertexts, so
 * the key is read once for the whole batch. From its lowest bit, its index in a step is:
 *
 *   row, k2 (1 bit), half, k3 (2 bits), k2 (2 more bits), k1 (4 bits)
 *
 * in the terms of four-warps.ts. Frequencies that differ only in half and k3 have monomials an eighth of a turn
 * apart, and the table of roots keeps each such eight in different banks of shared memory.
 */
import {
  barrier,
  blockIndex,
  defineKernel,
  type Launch,
  loop,
  loopOver,
  type Pointer,
  type Received,
  threadIndex,
  U32,
  Variable,
  WORD,
} from '../../../kernel/builder.ts';
import type { GpuTarget } from '../../../kernel/ir.ts';
import { times } from '../../../support/arrays.ts';
import { COMPLEX, Complex } from '../kernels/complex.ts';
import { GGSW_BYTES, type KeyLayout, spectrumTables } from '../kernels/key-transform.ts';
import { exponentsOf } from '../kernels/modulus-switch.ts';
import { DEGREE, KEY_KINDS } from '../parameters.ts';
import { cosineAndSine, FREQUENCIES } from '../roots.ts';
import { copyToShared } from './accumulator-slice.ts';
import { type Clusters, launchInClusters, MAX_MEMBERS } from './cluster/kernel.ts';
import { twiddleTable as clusterTwiddles } from './cluster/transform.ts';
import { prepareExternalProduct, THREADS, threadSlice, twiddleTable } from './four-warps.ts';
import { piecesOf, ROTATION, type RotationArguments, type Rotator } from './rotator.ts';

const { baseLog, ggswsPerGroup } = KEY_KINDS.multiBit;
const BUNDLE_THREADS = 256;
const STEP_THREADS = 2 * FREQUENCIES;
const EIGHTH_TURN_LOG = Math.log2(DEGREE / 4);

/** [column][thread of the step] */
const KEY_LAYOUT: KeyLayout = {
  scale: 2 ** baseLog,
  lanes: 1,
  entryAt(place) {
    const k2 = ((place >> 1) & 1) + 2 * ((place >> 5) & 3);
    const frequency = ((place >> 7) & 15) + 16 * k2 + 128 * ((place >> 2) & 7);
    return { row: place & 1, column: place >> 11, frequency };
  },
};

/** exp(2 pi i e / 4096) for every e, stored as [e mod 512][e div 512]. */
function rootTable(): number[] {
  const exponentAt = (place: number): number => (place >> 3) + ((place & 7) << EIGHTH_TURN_LOG);
  return times(2 * DEGREE, (place) => cosineAndSine(exponentAt(place) / (2 * DEGREE))).flat();
}

const ROOT_TABLE_BYTES = 2 * DEGREE * COMPLEX;

function rootPlace(exponent: U32): U32 {
  return exponent.bits(0, EIGHTH_TURN_LOG).mulAdd(8, exponent.bits(EIGHTH_TURN_LOG, 3));
}

const WITH_BUNDLES = { ...ROTATION, bundles: 'global' } as const;

type Arguments = Received<typeof WITH_BUNDLES>;

/** One thread's part of one step's bundles. `index` is its index in the step. */
function bundle(
  { bundles, exponents, key, steps, count }: Arguments,
  roots: Pointer,
  step: U32,
  index: U32,
): void {
  const k1 = index.shr(7);
  const k2 = index.bits(5, 2).mulAdd(2, index.bits(1, 1));
  const frequency = index.bits(2, 3).mulAdd(128, k2.mulAdd(16, k1));
  const root = frequency.mulAdd(4, 1);

  const source = key.at(step, ggswsPerGroup * GGSW_BYTES).at(index, COMPLEX);
  const rows = times(ggswsPerGroup, (pattern) =>
    times(2, (column) => Complex.load(source.at(pattern, GGSW_BYTES).at(column, STEP_THREADS * COMPLEX))),
  );

  // The next ciphertext's exponents are loaded one iteration early: too few warps are resident to hide the latency.
  const loadPowers = (ciphertext: U32): U32[] => {
    const own = exponentsOf(exponents, ciphertext, 'multiBit', steps).at(step, ggswsPerGroup * WORD);
    return times(ggswsPerGroup / 4, (quad) => own.at(quad, 4 * WORD).loadWords(4)).flat();
  };
  const powers = loadPowers(U32.of(0)).map((power) => new Variable(power));

  // A bundle is laid out as `keyEntryAt` says.
  const halfAndK3 = index.bits(2, 1).mulAdd(4, index.bits(3, 2));
  const place = halfAndK3.mulAdd(2, index.and(1)).mulAdd(2 * THREADS, k1.mulAdd(8, k2));
  const first = bundles.at(step, GGSW_BYTES).at(place, COMPLEX);
  loop(count, (ciphertext) => {
    const places = powers.map((power) => rootPlace(power.get().mul(root)));
    for (const [pattern, power] of loadPowers(ciphertext.add(1).min(count.sub(1))).entries())
      powers[pattern].set(power);
    // The empty subset's monomial is 1.
    let sums = rows[0];
    for (let pattern = 1; pattern < ggswsPerGroup; pattern++) {
      const monomial = Complex.load(roots.at(places[pattern], COMPLEX));
      sums = sums.map((sum, column) => monomial.times(rows[pattern][column], sum));
    }
    const to = first.at(ciphertext.mul(steps), GGSW_BYTES);
    for (const [column, sum] of sums.entries()) sum.store(to.at(column, THREADS * COMPLEX));
  });
}

/** Each multiprocessor runs one block, which copies the table of roots once and then works through its share. */
function bundleAll(values: Arguments, blocks: number): void {
  const roots = copyToShared(values.twiddles, ROOT_TABLE_BYTES);
  barrier();
  const first = blockIndex().mulAdd(BUNDLE_THREADS, threadIndex());
  loopOver(first, values.steps.mul(STEP_THREADS), blocks * BUNDLE_THREADS, (work) => {
    bundle(values, roots, ...work.divRem(STEP_THREADS));
  });
}

function rotate({ accumulators, starts, bundles, twiddles, steps }: Arguments): void {
  const externalProduct = prepareExternalProduct(twiddles.at(1, ROOT_TABLE_BYTES));
  const slice = threadSlice(starts);
  const own = bundles.at(blockIndex().mul(steps), GGSW_BYTES);
  loop(steps, (step) =>
    slice.replace(externalProduct(slice.digits(baseLog), own.at(step, GGSW_BYTES)), baseLog),
  );
  slice.writeResult(accumulators, blockIndex());
}

/** With a kernel for clusters, a second rotator does the serial half in those. */
export function multiBitRotators(target: GpuTarget, multiprocessors: number, clusters?: Clusters): Rotator[] {
  const common = { target, threads: THREADS, parameters: WITH_BUNDLES };
  const bundler = defineKernel({ ...common, name: 'bundleKeys', threads: BUNDLE_THREADS }, (values) =>
    bundleAll(values, multiprocessors),
  );
  const serial = defineKernel({ ...common, name: 'rotateBundled' }, rotate);
  const ownTables = Float64Array.from([...rootTable(), ...twiddleTable()]);
  const bundling = (count: number): number => (4.6 * count) / multiprocessors;
  const inPieces =
    (most: number, finish: (piece: RotationArguments, bundles: number) => Launch): Rotator['launches'] =>
    (values, { address: bundles, count }) =>
      piecesOf(values, 'multiBit', Math.min(most, count)).flatMap((piece) => [
        bundler.launch(multiprocessors, { ...piece, bundles }),
        finish(piece, bundles),
      ]);

  const inBlocks: Rotator = {
    name: 'multi-bit',
    keyKind: 'multiBit',
    kernels: [bundler, serial],
    keyTables: () => spectrumTables(KEY_LAYOUT),
    twiddles: Float64Array.from([...ownTables, ...clusterTwiddles()]),
    wave: multiprocessors,
    scratchBytesPerStep: GGSW_BYTES,
    microseconds: (count) => 3.2 * Math.ceil(count / multiprocessors) + bundling(count),
    launches: inPieces(multiprocessors, (piece, bundles) =>
      serial.launch(piece.count, { ...piece, bundles }),
    ),
  };
  if (!clusters) return [inBlocks];

  const { kernel, resident } = clusters;
  const wave = MAX_MEMBERS * resident;
  const inClusters: Rotator = {
    ...inBlocks,
    name: 'multi-bit cluster',
    kernels: [bundler, kernel],
    wave,
    microseconds: (count) =>
      1.3 * Math.ceil(count / wave) + 0.35 * Math.ceil(count / resident) + bundling(count),
    launches: inPieces(wave, (piece, key) =>
      launchInClusters(clusters, { ...piece, key, twiddles: piece.twiddles + ownTables.byteLength }),
    ),
  };
  return [inBlocks, inClusters];
}
