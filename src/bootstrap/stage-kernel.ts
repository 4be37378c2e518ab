/**
 * For one prime of one ciphertext: the sum over the baby steps of diagonal times rotated ciphertext, for every giant step
 * at once. On a GPU it makes the rotations too, from the digits and the keys, so that each key is read once and no rotated
 * ciphertext is ever stored. A CPU's vectors cannot gather, so there the rotations are given. A job's quads are:
 *
 *   prime, its inverse modulo 2^32, the factor that extends the ciphertext, the diagonals' shift
 *   where the diagonals' address is, the prime's place among the limbs of a key or diagonal, their count
 *   the limbs of the body, the mask and each digit
 *   two limbs to write for each giant step
 *   for each baby step: where its order is and where its key's address is; or on a CPU, its two limbs
 *
 * diagonals.ts has their layout.
 */
import { ProductSum, U32, WORD } from '../kernel/builder.ts';
import type { Target } from '../kernel/ir.ts';
import type { PrimeKind } from '../ring/kernels/field.ts';
import { inverseMod } from '../rlwe/algebra/residues.ts';
import {
  below,
  defineLimbKernel,
  type LimbKernel,
  QUAD,
  reduce,
  type Tile,
  termsPerReduction,
} from '../rlwe/program/kernels/tiling.ts';
import type { Lasting } from '../rlwe/program/lasting.ts';
import type { Job } from '../rlwe/program/program.ts';
import { chunks, roundUp, times } from '../support/arrays.ts';
import { remembered } from '../support/caches.ts';

export interface StageShape {
  readonly babies: number;
  readonly giants: number;
  readonly digits: number;
  /** The baby step that is no rotation and has no key, or -1. */
  readonly identity: number;
  readonly isPacked: boolean;
}

/** Diagonals are packed only if all the lanes of a CPU's vector would read the same word. */
export const MIN_SHIFT = 4;

export const rotatesOn = ({ style }: Target): boolean => style === 'gpu';

/** How many Montgomery reductions lie on the way to a result. */
export const reductionsOn = (target: Target): number => (rotatesOn(target) ? 2 : 1);

const quadsFor = (words: number): number => Math.ceil(words / 4);

/**
 * A rotation takes two or four neighbouring evaluations from as many neighbours, since they differ only in the highest
 * bits of their exponents. Counted with the two bits of a place exchanged, it turns them round by the first one's source.
 */
function inRotatedOrder(values: U32[], source: U32): U32[] {
  const turn = (list: U32[], bit: number, picks: number[]): U32[] => {
    const stays = source.and(bit).eq(0);
    return list.map((value, place) => stays.select(value, list[picks[place]]));
  };
  const halfTurned = turn(values, 1, [1, 0, 3, 2]);
  return values.length === 2 ? halfTurned : turn(halfTurned, 2, [2, 3, 1, 0]);
}

function writeStage(tile: Tile, kind: PrimeKind, shape: StageShape, index: U32): void {
  const { babies, giants, digits, identity, isPacked } = shape;
  const { held, lanes } = tile;
  const { job } = tile.buffers;
  const [prime, primeInverse, factor] = tile.spread(job, 3);
  let nextQuad = 0;
  const words = (count: number): U32[] =>
    times(quadsFor(count), () => job.at(nextQuad++, QUAD).loadWords(4))
      .flat()
      .slice(0, count);
  const [, , , shift, address, place, limbCount] = words(7);
  const [body, mask, ...digitLimbs] = words(2 + digits);
  const outputs = words(2 * giants);
  const firstBaby = nextQuad;
  const finish = (sum: ProductSum, terms: number): U32 => {
    const value = reduce(sum, prime, primeInverse);
    // Four products leave less than twice a prime of 30 bits.
    return below(terms > 4 ? below(value, prime.add(prime)) : value, prime);
  };

  const diagonals = tile.follow(tile.record(address));
  const quads = new Map<number, U32[]>();
  const diagonalOf = (number: number): U32[] => {
    if (!isPacked) return tile.load(limbCount.mulAdd(number, place), index, diagonals);
    const quad = remembered(quads, number >> 2, () => {
      const first = U32.of(number & ~3);
      const polynomial = first.shr(shift);
      const word = index.shr(shift).sub(polynomial).shl(shift).add(first);
      return tile.spread(tile.element(limbCount.mulAdd(polynomial, place), word, diagonals));
    });
    return times(held, () => quad[number & 3]);
  };

  const rotationOf = (baby: number): U32[][] => {
    const [first, second] = job.at(firstBaby + baby, QUAD).loadWords(2);
    if (!rotatesOn(tile.target)) return [first, second].map((limb) => tile.load(limb, index));
    if (baby === identity)
      return [body, mask].map((limb) =>
        tile.load(limb, index).map((value) => finish(ProductSum.of(value, factor), 1)),
      );
    const source = tile.record(first).at(index, WORD).loadWord();
    const [from, key] = [source.and(~(held - 1) >>> 0), tile.follow(tile.record(second))];
    const [own, ...parts] = [body, ...digitLimbs].map((limb) => tile.load(limb, from));
    return times(2, (half) => {
      const keys = parts.map((_, digit) => tile.load(limbCount.mulAdd(2 * digit + half, place), from, key));
      const switched = times(held, (at) => {
        const start = half === 0 ? ProductSum.of(own[at], factor) : ProductSum.zero(lanes);
        const sum = parts.reduce((total, part, digit) => total.addProduct(part[at], keys[digit][at]), start);
        return finish(sum, digits + 1);
      });
      return inRotatedOrder(switched, source);
    });
  };

  let totals: U32[][] = [];
  const runs = Math.ceil(babies / termsPerReduction(kind));
  for (const run of chunks(
    times(babies, (baby) => baby),
    Math.ceil(babies / runs),
  )) {
    const sums = outputs.map(() => times(held, () => ProductSum.zero(lanes)));
    for (const baby of run) {
      const halves = rotationOf(baby);
      for (let giant = 0; giant < giants; giant++) {
        const diagonal = diagonalOf(baby * giants + giant);
        for (const [half, values] of halves.entries())
          sums[2 * giant + half] = sums[2 * giant + half].map((sum, at) =>
            sum.addProduct(values[at], diagonal[at]),
          );
      }
    }
    const before = totals;
    totals = sums.map((own, output) =>
      own.map((sum, at) => {
        const value = finish(sum, run.length);
        return before.length > 0 ? below(before[output][at].add(value), prime) : value;
      }),
    );
  }
  for (const [output, limb] of outputs.entries()) tile.store(limb, index, totals[output]);
}

export const stageKernelName = ({ babies, giants, digits, identity, isPacked }: StageShape): string =>
  `stage${[babies, giants, digits, identity + 1, Number(isPacked)].join('_')}`;

export function stageKernel(target: Target, kind: PrimeKind, shape: StageShape): LimbKernel {
  const { babies, giants, digits } = shape;
  const jobQuads = 2 + quadsFor(2 + digits) + quadsFor(2 * giants) + babies;
  // Each giant step takes four registers for each element that a thread holds.
  const held = rotatesOn(target) ? (giants > 2 ? 2 : 4) : 1;
  return defineLimbKernel(
    target,
    { name: stageKernelName(shape), jobQuads, held, residentBlocks: 4 },
    (tile) => tile.eachIndex((index) => writeStage(tile, kind, shape, index)),
  );
}

/** One job's operands. Limbs are of the pool. */
export interface StageOperands {
  readonly prime: number;
  readonly factor: number;
  readonly diagonals: {
    readonly location: Lasting;
    readonly primes: readonly number[];
    readonly shift: number;
  };
  /** The body, the mask and the digits. Modulo a special prime the factor is 0, so any limbs do for the first two. */
  readonly inputs: readonly number[];
  readonly outputs: readonly number[];
  readonly babies: readonly ({ readonly order: Uint32Array; readonly key: Lasting } | readonly number[])[];
}

export function stageJob({ prime, factor, diagonals, inputs, outputs, babies }: StageOperands): Job {
  const padded = (list: readonly number[]): number[] => times(roundUp(list.length, 4), (at) => list[at] ?? 0);
  const { location, primes, shift } = diagonals;
  return {
    reads: [...inputs, ...babies.flatMap((baby) => ('key' in baby ? [] : baby))],
    writes: outputs,
    rank: prime,
    encode(encoder) {
      const placesOf = (limbs: readonly number[]): number[] => limbs.map((limb) => encoder.placeOf(limb));
      return [
        [prime, inverseMod(prime, 2 ** 32), factor, shift],
        [encoder.addressOf(location), primes.indexOf(prime), primes.length],
        placesOf(inputs.length > 0 ? inputs : outputs.slice(0, 2)),
        placesOf(outputs),
        ...babies.map((baby) =>
          'key' in baby ? [encoder.share(baby.order), encoder.addressOf(baby.key)] : [...placesOf(baby), 0],
        ),
      ].flatMap(padded);
    },
  };
}
