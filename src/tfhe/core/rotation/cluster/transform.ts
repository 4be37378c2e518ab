/**
 * One ciphertext's external products, spread over sixteen warps: two in each block of a cluster of eight. A thread holds
 * four complex values, so a transform is five passes of radix 4, and every twiddle stays in a register. With
 * k = k1 + 16 k2 + 256 k3, each warp plays two parts in turn:
 *
 *   outer (polynomial, bits 5..3 of j):  transform back, round, transform bits 9..6 of j -> k1
 *   inner (k1):                          for both polynomials: transform bits 5..0 of j, multiply, transform back
 *
 * Between the parts, values go straight to the mailbox of the warp that needs them, which waits for a count of bytes.
 * There is no other barrier. A mailbox cannot be overwritten early, since each part hears from all sixteen warps.
 */
import {
  ARRIVAL_BYTES,
  awaitPhase,
  expectBytes,
  F64,
  inBlock,
  initArrival,
  loop,
  type Pointer,
  RealVariable,
  send,
  threadIndex,
  type U32,
  WORD,
  warpBarrier,
} from '../../../../kernel/builder.ts';
import { times } from '../../../../support/arrays.ts';
import { COMPLEX, Complex, loadTwiddle, twiddleEntry } from '../../kernels/complex.ts';
import { POLYNOMIAL_BYTES } from '../../kernels/layout.ts';
import { dft } from '../../kernels/transforms.ts';
import { FREQUENCIES } from '../../roots.ts';
import { toDigit } from '../bundle.ts';
import { merge, split } from '../vector-fft.ts';

export const CLUSTER_BLOCKS = 8;
/** Of one ciphertext, in one block. */
export const BLOCK_WARPS = 2;

/** What a warp receives for each part: four values a lane. */
const MAIL_BYTES = 4 * 32 * COMPLEX;

/**
 * A warp's shared memory, in bytes. `inner` is [polynomial][bits 5..0 of j], and `outer` is [k1][bits 2..0 of j]. Values
 * change lanes through `scratch`, whose rows are padded against bank conflicts. Each part's arrival barrier follows.
 */
const BOX = {
  inner: 0,
  outer: MAIL_BYTES,
  scratch: 2 * MAIL_BYTES,
  arrivals: 2 * MAIL_BYTES + 168 * COMPLEX,
};
export const BOX_BYTES = BOX.arrivals + 128;

type Part = 'inner' | 'outer';
const arrivalOf = (box: Pointer, part: Part): Pointer =>
  box.at(BOX.arrivals, 1).at(part === 'inner' ? 0 : 1, ARRIVAL_BYTES);

/** The k2 at which a pair of neighbouring lanes multiplies, one for each column. */
export const k2OfPair = (pair: U32): U32 => pair.and(3).mulAdd(4, pair.shr(2));

/** The pass at this level that serves frequencies congruent to `frequency` modulo 4^level splits by this angle. */
const rootAt = (level: number, frequency: number): number => (4 * frequency + 1) / 4 ** (level + 2);

/** [level][frequency][power - 1] */
export function twiddleTable(): number[] {
  const roots = times(5, (level) => times(4 ** level, (frequency) => rootAt(level, frequency))).flat();
  return roots.flatMap((root) => [1, 2, 3].flatMap((power) => twiddleEntry(power * root)));
}

type Values = Complex[];

interface Pass {
  forward(values: Values): Values;
  back(values: Values): Values;
}

const FIRST_PASS: Pass = {
  forward: (values) => dft(4, 1, (j) => values[j].rotated(j * rootAt(0, 0))),
  back: (values) => dft(4, -1, (k) => values[k]).map((value, j) => value.rotated(-j * rootAt(0, 0))),
};

function loadPass(table: Pointer, level: number, frequency: U32): Pass {
  const row = table.at((4 ** level - 1) / 3, 3 * COMPLEX).at(frequency, 3 * COMPLEX);
  const twiddles = times(3, (index) => loadTwiddle(row.at(index, COMPLEX)));
  const apply = (butterfly: typeof split) => (values: Values) =>
    butterfly(
      4,
      (index) => values[index],
      (power) => twiddles[power - 1],
    );
  return { forward: apply(split), back: apply(merge) };
}

/** Four places in shared memory. */
type Places = (index: number) => Pointer;

const strided = (base: Pointer, first: U32, stride: number): Places => {
  const start = base.at(first, COMPLEX);
  return (index) => start.at(index * stride, COMPLEX);
};

const get = (from: Places): Values => times(4, (index) => Complex.load(from(index)));

function exchange(values: Values, to: Places, from: Places): Values {
  warpBarrier();
  for (const [index, value] of values.entries()) value.store(to(index));
  warpBarrier();
  return get(from);
}

/** One thread of each warp does this, before the cluster's first barrier. */
export function initBox(box: Pointer): void {
  for (const part of ['inner', 'outer'] as const) initArrival(arrivalOf(box, part));
}

export interface WarpRotation {
  /** The warp's number among the ciphertext's sixteen. */
  readonly warp: U32;
  /** The boxes of the ciphertext's two warps in this block. They lie at the same place in every block. */
  readonly boxes: Pointer;
  readonly start: Pointer;
  readonly result: Pointer;
  readonly twiddles: Pointer;
  readonly steps: U32;
  readonly baseLog: number;
  /** This lane's column of the step's bundle, as [k3][row]. */
  bundle(step: U32): Complex[];
  /** Says that the warp has read it. */
  release(step: U32): void;
}

/** Records all the steps of one warp. */
export function rotateInWarp({ warp, boxes, twiddles, baseLog, ...work }: WarpRotation): void {
  // An outer lane is (quarter, eighth). An inner one is (polynomial, high, low), and for the product (k2, column).
  const lane = threadIndex().and(31);
  const [quarter, eighth] = [lane.shr(3), lane.and(7)];
  const [polynomial, high, low] = [lane.shr(4), lane.bits(2, 2), lane.and(3)];
  const frequencies = [quarter, warp, high.mulAdd(16, warp), k2OfPair(lane.shr(1)).mulAdd(16, warp)];
  const [second, third, fourth, fifth] = frequencies.map((frequency, index) =>
    loadPass(twiddles, index + 1, frequency),
  );

  const box = boxes.at(warp.and(1), BOX_BYTES);
  const theirs = boxes.at(quarter.and(1), BOX_BYTES);
  /** Value i goes to block `rankOf(i)`. */
  const route = (part: Part, rankOf: (index: number) => U32) => {
    const place = theirs.at(BOX[part], 1).at(warp.mulAdd(8, eighth), COMPLEX);
    const targets = times(4, rankOf).map((rank) =>
      [place, arrivalOf(theirs, part)].map((at) => inBlock(rank, at)),
    );
    return (values: Values): void => {
      for (const [index, [to, arrival]] of targets.entries()) send(to, values[index].parts(), arrival);
      expectBytes(lane.eq(0), arrivalOf(box, part), MAIL_BYTES);
    };
  };
  const toInner = route('inner', (index) => polynomial.add(2 * index));
  const toOuter = route('outer', (index) => polynomial.mulAdd(4, index));

  const scratch = box.at(BOX.scratch, 1);
  const innerMail = strided(box.at(BOX.inner, 1), polynomial.mulAdd(64, lane.and(15)), 16);
  const outerMail = strided(box.at(BOX.outer, 1), lane, 32);
  // Each pair is where one pass leaves its values, and where the next takes its own.
  const [afterFirst, beforeSecond] = [
    strided(scratch, lane, 32),
    strided(scratch, quarter.mulAdd(32, eighth), 8),
  ];
  const afterThird = strided(scratch, polynomial.mulAdd(80, lane.and(15)), 20);
  const beforeFourth = strided(scratch, polynomial.mulAdd(80, high.mulAdd(20, low)), 4);
  const afterFourth = strided(scratch, polynomial.mulAdd(84, high.mulAdd(20, low)), 5);
  const maskRow = lane.shr(1).mul(5);
  const [maskBeforeFifth, bodyBeforeFifth] = times(2, (which) =>
    strided(scratch.at(84 * which, COMPLEX), maskRow, 1),
  );
  const columnBeforeFifth = strided(scratch, lane.and(1).mulAdd(84, maskRow), 1);

  /** Where the real (half 0) or the imaginary part of a held value lies in an accumulator. */
  const coefficient = (accumulator: Pointer, index: number, half: number): Pointer =>
    accumulator
      .at(warp.shr(3), POLYNOMIAL_BYTES)
      .at(quarter.mulAdd(64, warp.and(7).mulAdd(8, eighth)), WORD)
      .at(256 * index + FREQUENCIES * half, WORD);
  const digits = times(4, (index) =>
    times(
      2,
      (half) =>
        new RealVariable(
          F64.fromSigned(
            coefficient(work.start, index, half)
              .loadWord()
              .sar(32 - baseLog),
          ),
        ),
    ),
  );

  loop(work.steps, (step) => {
    let values = FIRST_PASS.forward(digits.map(([re, im]) => new Complex(re.get(), im.get())));
    toInner(second.forward(exchange(values, afterFirst, beforeSecond)));
    // The values are on their way, so this costs no time.
    const bundle = work.bundle(step);
    awaitPhase(arrivalOf(box, 'inner'), step);

    values = exchange(third.forward(get(innerMail)), afterThird, beforeFourth);
    const mask = fifth.forward(exchange(fourth.forward(values), afterFourth, maskBeforeFifth));
    const body = fifth.forward(get(bodyBeforeFifth));
    values = times(4, (k3) => body[k3].times(bundle[2 * k3 + 1], mask[k3].times(bundle[2 * k3])));
    values = exchange(fifth.back(values), columnBeforeFifth, afterFourth);
    toOuter(third.back(exchange(fourth.back(values), beforeFourth, afterThird)));
    // This sets the suppliers going. Any sooner, they would contend with the longer part.
    work.release(step);
    awaitPhase(arrivalOf(box, 'outer'), step);

    values = FIRST_PASS.back(exchange(second.back(get(outerMail)), beforeSecond, afterFirst));
    for (const [index, value] of values.entries()) {
      for (const [half, part] of value.parts().entries()) digits[index][half].set(toDigit(part, baseLog));
    }
  });

  for (const [index, halves] of digits.entries()) {
    for (const [half, digit] of halves.entries())
      coefficient(work.result, index, half).store(
        digit
          .get()
          .roundToWord()
          .shl(32 - baseLog),
      );
  }
}
