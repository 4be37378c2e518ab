/** Works out a prime's table on the host. */
import { reverseBits } from '../../support/arrays.ts';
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
    const powers = [filler.of(1n)];
    while (powers.length < 2 ** logSize) powers.push(filler.multiply(powers[powers.length - 1], generator));
    yield;

    /** The twiddle of block `block` of the stage `level` from the top. */
    const twiddle = (level: number, block: number): T => {
      const power =
        powers[negacyclic ? reverseBits((1 << level) + block, logSize) : reverseBits(block, logSize - 1)];
      return isInverse && level === 0 ? filler.multiply(power, sizeInverse) : power;
    };
    for (const step of steps) {
      const { low, bits, group, isSplit } = step;
      const start = twiddleStart(shape, isInverse) + step.start;
      for (let number = 1; number < 2 ** bits; number++) {
        const stage = 31 - Math.clz32(number);
        for (let node = 0, nodes = nodesOf(shape, step); node < nodes; node++) {
          const inGroup = node % group;
          const run = ((node - inGroup) * ((1 << bits) - 1) + (number - 1) * group) * words;
          const value = twiddle(logSize - low - bits + stage, (node << stage) + number - (1 << stage));
          setFactor(start + run + (isSplit ? inGroup : inGroup * words), value, isSplit ? group : 1);
        }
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
