/** Works out a prime's table on the host. */
import { inverseModPowerOfTwo, inverseModPrime } from '../../support/modular.ts';
import type { Task } from '../../support/tasks.ts';
import { factorWords, HEADER, wordBytes } from '../kernels/field.ts';
import type { RowShape } from '../kernels/rows.ts';
import { nodesOf, type Step, twiddleStart } from './steps.ts';

export interface Transform {
  readonly prime: bigint;
  /** Its order is the size, or twice that if negacyclic. */
  readonly root: bigint;
  readonly negacyclic: boolean;
}

/** Fills a table with elements of type T. */
interface Filler<T> {
  readonly words: Uint32Array | BigUint64Array;
  of(value: bigint): T;
  multiply(a: T, b: T): T;
  set(place: number, value: T): void;
  /** The second word of a factor. */
  quotient(value: T): T;
}

/** Doubles are many times faster than BigInt. Products go in halves of 16 bits, which keeps them below 2^53. */
function narrowFiller(length: number, prime: number): Filler<number> {
  const words = new Uint32Array(length);
  const remainder = (value: number): number => value - Math.floor(value / prime) * prime;
  return {
    words,
    of: Number,
    multiply: (a, b) => remainder(remainder(a * (b >>> 16)) * 65536 + a * (b & 0xffff)),
    set(place, value) {
      words[place] = value;
    },
    quotient: (value) =>
      Math.floor((value * 65536) / prime) * 65536 + Math.floor((remainder(value * 65536) * 65536) / prime),
  };
}

function wideFiller(length: number, prime: bigint): Filler<bigint> {
  const words = new BigUint64Array(length);
  return {
    words,
    of: (value) => value,
    multiply: (a, b) => (a * b) % prime,
    set(place, value) {
      words[place] = value;
    },
    quotient: (value) => (value << 64n) / prime,
  };
}

export function tableBytes(shape: RowShape): number {
  return (twiddleStart(shape, true) + (factorWords(shape.kind) << shape.logSize)) * wordBytes(shape.kind);
}

/** Element k is the generator to the power whose `bits` bits are those of k, reversed. */
function reversedPowers<T>(filler: Filler<T>, generator: T, bits: number): T[] {
  const squares = [generator];
  while (squares.length < bits) squares.unshift(filler.multiply(squares[0], squares[0]));
  const powers = Array<T>(2 ** bits).fill(filler.of(1n));
  for (let bit = 0; bit < bits; bit++) {
    for (let index = 0; index < 1 << bit; index++)
      powers[(1 << bit) + index] = filler.multiply(powers[index], squares[bit]);
  }
  return powers;
}

function* fill<T>(
  filler: Filler<T>,
  shape: RowShape,
  steps: readonly Step[],
  { prime, root, negacyclic }: Transform,
): Task<void> {
  const { kind, logSize } = shape;
  const words = factorWords(kind);
  const setFactor = (place: number, value: T, gap = 1): void => {
    filler.set(place, value);
    if (words === 2) filler.set(place + gap, filler.quotient(value));
  };
  const wordBits = 8 * wordBytes(kind);
  const sizeInverse = filler.of(inverseModPrime(1n << BigInt(logSize), prime));
  filler.set(HEADER.prime, filler.of(prime));
  filler.set(HEADER.primeInverse, filler.of(inverseModPowerOfTwo(prime, wordBits)));
  setFactor(HEADER.radix, filler.of((1n << BigInt(wordBits)) % prime));
  setFactor(HEADER.sizeInverse, sizeInverse);

  for (const isInverse of [false, true]) {
    const generator = filler.of(isInverse ? inverseModPrime(root, prime) : root);
    const powers = reversedPowers(filler, generator, logSize);
    yield;

    /** The twiddle of block `block` of the stage `level` from the top. */
    const twiddle = (level: number, block: number): T => {
      const power = powers[negacyclic ? (1 << level) + block : 2 * block];
      return isInverse && level === 0 ? filler.multiply(power, sizeInverse) : power;
    };
    /** One twiddle of every node of a step. */
    const setAll = (step: Step, number: number): void => {
      const { low, bits, group, isSplit } = step;
      const start = twiddleStart(shape, isInverse) + step.start;
      const stage = 31 - Math.clz32(number);
      for (let node = 0, nodes = nodesOf(shape, step); node < nodes; node++) {
        const inGroup = node % group;
        const run = ((node - inGroup) * ((1 << bits) - 1) + (number - 1) * group) * words;
        const value = twiddle(logSize - low - bits + stage, (node << stage) + number - (1 << stage));
        setFactor(start + run + (isSplit ? inGroup : inGroup * words), value, isSplit ? group : 1);
      }
    };
    for (const step of steps) {
      for (let number = 1; number < 2 ** step.bits; number++) {
        setAll(step, number);
        yield;
      }
    }
  }
}

export function* makeTable(
  shape: RowShape,
  steps: readonly Step[],
  transform: Transform,
): Task<ArrayBufferView> {
  const length = tableBytes(shape) / wordBytes(shape.kind);
  if (wordBytes(shape.kind) === 4) {
    const filler = narrowFiller(length, Number(transform.prime));
    yield* fill(filler, shape, steps, transform);
    return filler.words;
  }
  const filler = wideFiller(length, transform.prime);
  yield* fill(filler, shape, steps, transform);
  return filler.words;
}
