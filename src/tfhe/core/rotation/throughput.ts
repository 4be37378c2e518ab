/**
 * The classic blind rotation for large batches: 64 threads a ciphertext, four ciphertexts a block. It needs nearly
 * all of a Hopper multiprocessor's shared memory.
 *
 * The transform is that of two-passes.ts. Two ciphertexts are interleaved in every warp, so they share their fetches of
 * the key and of twiddles.
 *
 * A block is two teams of 128 threads, one running a pass behind the other, so that one computes while the other
 * moves data. A longer lag is slower: the loop is 55 KB of code and outgrows the instruction cache.
 */
import {
  allocateShared,
  awaitCopies,
  barrier,
  blockIndex,
  commitCopies,
  copyAsync,
  defineKernel,
  loop,
  type Pointer,
  type Received,
  threadIndex,
  type U32,
  Variable,
  WORD,
  warpBarrier,
  when,
} from '../../../kernel/builder.ts';
import type { GpuTarget } from '../../../kernel/ir.ts';
import { times } from '../../../support/arrays.ts';
import { COMPLEX, Complex } from '../kernels/complex.ts';
import { GGSW_BYTES, type KeyLayout, spectrumTables } from '../kernels/key-transform.ts';
import { exponentsOf } from '../kernels/modulus-switch.ts';
import { dft, evaluateAndReturn } from '../kernels/transforms.ts';
import { DEGREE } from '../parameters.ts';
import { AccumulatorSlice, copyToShared, prefetchKey, type StoredPolynomial } from './accumulator-slice.ts';
import { ROTATION, type Rotator } from './rotator.ts';
import {
  cross,
  innerOrder,
  middleTwiddles,
  outerTwiddles,
  RADIX,
  twiddleTable,
  visitOrder,
} from './two-passes.ts';

const TEAM_THREADS = 128;
const BLOCK_CIPHERTEXTS = 4;
/** The key arrives in batches for this many of a thread's 16 points, so that work on the first can start early. */
const BATCH_POINTS = 4;
/** Barriers 1 and 2 are the teams' own. */
const BOTH_TEAMS = 3;

/** A team's exchange matrix is [k1][side][j][polynomial][member], padded so that no access has a bank conflict. */
const CELL = 4 * COMPLEX;
const SIDE = 17 * CELL;
const PITCH = 33 * CELL + 2 * COMPLEX;

/** [warp][point, in visiting order][row][column][lane pair], as the warps consume it. */
const KEY_LAYOUT: KeyLayout = {
  scale: 2 ** 32,
  lanes: 1,
  entryAt: (place) => ({
    column: (place >> 4) & 1,
    row: (place >> 5) & 1,
    frequency: innerOrder((place & 15) + 16 * (place >> 10)) + 2 * RADIX * visitOrder((place >> 6) & 15),
  }),
};

/** Transforms a row of both polynomials, multiplies by the key, and transforms back, in place. */
function middlePass(matrix: Pointer, twiddles: Pointer, ggsw: Pointer): void {
  const thread = threadIndex();
  const side = thread.and(1);
  const k1 = thread.bits(2, 5);
  const place = k1.mulAdd(2, side);
  const twiddle = middleTwiddles(twiddles, place);
  const row = matrix.at(k1, PITCH).at(thread.bits(1, 1), COMPLEX);

  const crossing = twiddle(0);
  const polynomials = times(2, (polynomial) =>
    times(RADIX / 2, (j) => cross(row.at(j, CELL).at(2 * polynomial, COMPLEX), SIDE, crossing)),
  );
  warpBarrier();

  // The warp's eight rows are now idle, and take its quarter of the GGSW, in batches of a few points.
  const warp = thread.bits(5, 2);
  const staging = matrix.at(warp, 8 * PITCH);
  const to = staging.at(thread.and(31), COMPLEX);
  const from = ggsw.at(warp, GGSW_BYTES / 4).at(thread.and(31), COMPLEX);
  for (let line = 0; line < 32; line++) {
    copyAsync(to.at(line, 32 * COMPLEX), from.at(line, 32 * COMPLEX));
    if ((line + 1) % (2 * BATCH_POINTS) === 0) commitCopies();
  }

  const ownKey = staging.at(place.and(15), COMPLEX);
  const multiply = ([mask, body]: Complex[], point: number): Complex[] => {
    const visit = visitOrder(point);
    if (visit % BATCH_POINTS === 0) {
      awaitCopies((RADIX / 2 - visit) / BATCH_POINTS - 1);
      warpBarrier();
    }
    const entry = (keyRow: number, column: number): Complex =>
      Complex.load(ownKey.at(4 * visit + 2 * keyRow + column, 16 * COMPLEX));
    return times(2, (column) => body.times(entry(1, column), mask.times(entry(0, column))));
  };
  const products = evaluateAndReturn(polynomials, (index) => twiddle(1 + index), multiply);
  warpBarrier();

  const ownRow = row.at(side, SIDE);
  for (const [polynomial, values] of products.entries()) {
    for (const [j, value] of values.entries()) value.store(ownRow.at(j, CELL).at(2 * polynomial, COMPLEX));
  }
}

/** A team's four polynomials are interleaved word by word, and each run of 32 coefficients is in the lanes' order. */
function storedPolynomial(team: U32, slot: U32, place: U32): StoredPolynomial {
  const stride = 4 * WORD;
  const first = allocateShared(2 * DEGREE * stride)
    .at(team, DEGREE * stride)
    .at(slot, WORD);
  return {
    stride,
    own: first.at(place, stride),
    locate: (index) => first.at(index.and(-RADIX).add(index.and(15).mulAdd(2, index.bits(4, 1))), stride),
  };
}

function rotate(values: Received<typeof ROTATION>, twiddleBytes: number): void {
  const { key, steps, count } = values;
  // In the outer passes a thread's index is, from its lowest bit: side, member, polynomial, j (4 bits), team.
  const thread = threadIndex();
  const side = thread.and(1);
  const slot = thread.bits(1, 2);
  const j = thread.bits(3, 4);
  const team = thread.shr(7);
  const place = j.mulAdd(2, side);
  const ciphertext = blockIndex().mulAdd(2, team).mulAdd(2, thread.bits(1, 1));
  // Spare places in the last block repeat the last ciphertext, and do not store their results.
  const source = ciphertext.min(count.sub(1));

  const twiddles = copyToShared(values.twiddles, twiddleBytes);
  const outerTwiddle = outerTwiddles(twiddles, place);
  const matrix = allocateShared(2 * RADIX * PITCH).at(team, RADIX * PITCH);
  const column = matrix.at(j, CELL).at(slot, COMPLEX);
  const ownColumn = column.at(side, SIDE);
  const stored = storedPolynomial(team, slot, place);

  const slice = new AccumulatorSlice(thread.bits(2, 1), side.mulAdd(16, j), RADIX, values.starts, source);
  slice.publish(stored);
  const exponents = exponentsOf(values.exponents, source, 'classic', steps);
  const exponent = new Variable(exponents.loadWord());
  barrier();

  const teamBarrier = (): void => barrier(team.add(1), TEAM_THREADS);
  const meetOtherTeam = (which: number): void => when(team.eq(which), () => barrier(BOTH_TEAMS));
  loop(steps, (step) => {
    meetOtherTeam(1);
    const digits = slice.rotatedDigits(stored, exponent.get());
    exponent.set(exponents.at(step.add(1), WORD).loadWord());
    prefetchKey(key, step, steps);
    for (const [k1, value] of dft(RADIX, 1, digits).entries()) value.store(ownColumn.at(k1, PITCH));
    teamBarrier();

    meetOtherTeam(0);
    middlePass(matrix, twiddles, key.at(step, GGSW_BYTES));
    teamBarrier();

    const crossing = outerTwiddle(0);
    const product = dft(RADIX, -1, (k1) =>
      cross(column.at(k1, PITCH), SIDE, crossing).twiddled(outerTwiddle(1 + k1)),
    );
    slice.accumulate(product, stored);
    teamBarrier();
  });
  when(ciphertext.lt(count), () => slice.writeResult(values.accumulators, ciphertext));
}

/** Undefined for a card with too little shared memory. */
export function throughputRotator(target: GpuTarget, multiprocessors: number): Rotator | undefined {
  const twiddles = twiddleTable();
  const options = { name: 'rotateMany', target, threads: 2 * TEAM_THREADS, parameters: ROTATION };
  const kernel = defineKernel(options, (values) => rotate(values, twiddles.byteLength));
  if (kernel.sharedBytes > target.maxSharedBytes) return undefined;
  const wave = BLOCK_CIPHERTEXTS * multiprocessors;
  return {
    name: 'throughput',
    keyKind: 'classic',
    kernels: [kernel],
    keyTables: () => spectrumTables(KEY_LAYOUT),
    twiddles,
    wave,
    scratchBytesPerStep: 0,
    microseconds: (count) => 7 * Math.ceil(count / wave),
    launches: (values) => [kernel.launch(Math.ceil(values.count / BLOCK_CIPHERTEXTS), values)],
  };
}
