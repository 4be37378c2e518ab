/**
 * Modular inverses by the division steps of Bernstein and Yang, for any odd modulus and any device. Starting from
 * f = modulus and g = x, steps bring g to zero and f to plus or minus their greatest common divisor, while d and e keep
 * f = d x and g = e x modulo the modulus. Thirty steps depend only on the lowest thirty bits, so they are done on one
 * word, and their matrix is then applied to the whole numbers. Every number takes the same count of steps.
 *
 * A number is limbs of thirty bits in local memory; its last limb is signed.
 */
import {
  allocateLocal,
  type DefinedKernel,
  defineKernel,
  defineRoutine,
  loop,
  loopOver,
  type Pointer,
  U32,
  U64,
  Variable,
  WideVariable,
  WORD,
} from '../../kernel/builder.ts';
import type { Target } from '../../kernel/ir.ts';
import { inverseModPowerOfTwo } from '../../support/modular.ts';
import { type Digits, digitsOf, eachNumber, GRID, regroup, StoredNumber, THREADS } from './numbers.ts';

const BITS = 30;
const MASK = 2 ** BITS - 1;

/** Values stay above minus twice the modulus, so they need two bits more than it does. */
const limbsFor = (words: number): Digits => ({ count: Math.ceil((32 * words + 2) / BITS), bits: BITS });

/** The inverse of the modulus modulo 2^30, then its limbs. */
export function describeForInverse(modulus: bigint, words: number): Uint32Array {
  return Uint32Array.of(Number(inverseModPowerOfTwo(modulus, BITS)), ...digitsOf(modulus, limbsFor(words)));
}

const widened = (word: U32): U64 => U64.join(word, word.sar(31));

/** The two rows of a matrix that gives 2^30 times the next (f, g). The entries of each add up to at most 2^30 in size. */
function divisionSteps(delta: Variable, lowF: U32, lowG: U32): U32[][] {
  const [upper, lower] = [
    [lowF, 1, 0],
    [lowG, 0, 1],
  ].map((row) => row.map((word) => new Variable(word)));
  loop(BITS, () => {
    const isOdd = lower[0].get().and(1);
    // All ones if delta is positive and g is odd. Then (f, g) becomes (g, -f) first.
    const swaps = delta.get().neg().sar(31).and(isOdd.neg());
    const negatedIfSwapping = (word: U32): U32 => word.xor(swaps).sub(swaps);
    delta.set(negatedIfSwapping(delta.get()).add(1));
    for (let place = 0; place < 3; place++) {
      const [top, bottom] = [upper[place].get(), lower[place].get()];
      const newBottom = negatedIfSwapping(top).mulAdd(isOdd, bottom);
      const newTop = top.add(newBottom.and(swaps));
      // Halving g is, for the matrix, doubling its other row.
      upper[place].set(place === 0 ? newTop : newTop.shl(1));
      lower[place].set(place === 0 ? newBottom.shr(1) : newBottom);
    }
  });
  return [upper, lower].map((row) => row.slice(1).map((word) => word.get()));
}

/** Sets each of `targets` to its row of `factors` times `sources`, divided by 2^30 if `drops`, which must be exact. */
function transform(
  count: number,
  targets: Pointer[],
  factors: U32[][],
  sources: Pointer[],
  drops: boolean,
): void {
  const weights = factors.map((row) => row.map(widened));
  const carries = targets.map(() => new WideVariable(U64.of(0)));
  const addLimb = (limb: U32 | number, store: (target: Pointer, word: U32) => void): void => {
    const limbs = sources.map((source) => widened(source.at(limb, WORD).loadWord()));
    for (const [row, carry] of carries.entries()) {
      const total = limbs.reduce(
        (sum, value, column) => sum.add(value.mul(weights[row][column])),
        carry.get(),
      );
      store(targets[row].at(limb, WORD), total.low());
      carry.set(total.sar(BITS));
    }
  };
  if (drops) {
    addLimb(0, () => {});
    loopOver(1, count, 1, (limb) =>
      addLimb(limb, (target, word) => target.at(-1, WORD).store(word.and(MASK))),
    );
    for (const [row, carry] of carries.entries()) targets[row].at(count - 1, WORD).store(carry.get().low());
  } else {
    loop(count - 1, (limb) => addLimb(limb, (target, word) => target.store(word.and(MASK))));
    addLimb(count - 1, (target, word) => target.store(word));
  }
}

const STATE = { f: 'shared', g: 'shared', d: 'shared', e: 'shared', described: 'global' } as const;

function defineDivide(count: number, words: number) {
  return defineRoutine('divide', STATE, ({ f, g, d, e, described }) => {
    const modulus = described.at(1, WORD);
    const delta = new Variable(1);
    // Bernstein and Yang's bound on the steps that numbers of this length can need.
    loop(Math.ceil((49 * 32 * words + 80) / 17 / BITS), () => {
      const matrix = divisionSteps(delta, f.loadWord(), g.loadWord());
      transform(count, [f, g], matrix, [f, g], true);

      // A multiple of the modulus makes each sum divisible. It also lifts d or e if negative, which keeps them in (-2m, m).
      const lows = [d, e].map((number) => number.loadWord());
      const signs = [d, e].map((number) =>
        number
          .at(count - 1, WORD)
          .loadWord()
          .sar(31),
      );
      const rows = matrix.map(([u, v]) => {
        const lift = u.and(signs[0]).add(v.and(signs[1]));
        const excess = u.mulAdd(lows[0], v.mul(lows[1])).mulAdd(described.loadWord(), lift).and(MASK);
        return [u, v, lift.sub(excess)];
      });
      transform(count, [d, e], rows, [d, e, modulus], true);
    });
  });
}

const INVERSE = {
  ...GRID,
  output: 'global',
  failures: 'global',
  input: 'global',
  described: 'global',
} as const;

export type InverseKernel = DefinedKernel<typeof INVERSE>;

/** `failures` gets a word for each number, which is zero unless the number has no inverse. */
export function inverseKernel(target: Target, words: number): InverseKernel {
  const limbs = limbsFor(words);
  const { count } = limbs;
  const wordDigits = { count: words, bits: 32 };
  return defineKernel({ name: 'inverse', target, threads: THREADS, parameters: INVERSE }, (values) => {
    const divide = defineDivide(count, words);
    const [f, g, d, e] = Array.from({ length: 4 }, () => allocateLocal(count * WORD));
    const { described } = values;
    const modulus = described.at(1, WORD);
    const signOf = (number: Pointer): U32 =>
      number
        .at(count - 1, WORD)
        .loadWord()
        .sar(31);
    eachNumber(target, values, 1, (index) => {
      const input = StoredNumber.at(values.input, index, words);
      regroup(wordDigits, limbs, {
        lanes: 1,
        read: (word) => input.load(word),
        write: (limb, value) => g.at(limb, WORD).storeNarrow(value),
      });
      loop(count, (limb) => {
        f.at(limb, WORD).store(modulus.at(limb, WORD).loadWord());
        d.at(limb, WORD).store(U32.of(0));
        e.at(limb, WORD).store(limb.eq(0).select(1, 0));
      });
      divide({ f, g, d, e, described });

      const sign = signOf(f).or(1);
      const lift = (factor: U32): void =>
        transform(count, [d], [[factor, signOf(d).neg().mul(factor)]], [d, modulus], false);
      lift(sign);
      lift(U32.of(1));
      const output = StoredNumber.at(values.output, index, words);
      regroup(limbs, wordDigits, {
        lanes: 1,
        read: (limb) => d.at(limb, WORD).loadNarrow(1),
        write: (word, value) => output.store(word, value),
      });

      transform(count, [f], [[sign]], [f], false);
      const difference = new Variable(f.loadWord().xor(1));
      loopOver(1, count, 1, (limb) => difference.set(difference.get().or(f.at(limb, WORD).loadWord())));
      values.failures.at(index, WORD).store(difference.get());
    });
  });
}
