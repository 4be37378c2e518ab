/**
 * The homomorphic DFTs between coefficients and slots, as data. The canonical embedding is a product of log2(N / 2) layers
 * of butterflies, which are merged into a few stages, each a unitary matrix with few diagonals. Slot j goes with the
 * coefficients at reverse(j) and reverse(j) + N / 2, as its real and its imaginary part.
 */
import type { Parts } from '../rlwe/algebra/embedding.ts';
import { modulo, times } from '../support/arrays.ts';
import { remembered } from '../support/caches.ts';
import type { Task } from '../support/tasks.ts';
import type { Chain, Gadget, GadgetSize, Level } from './chain.ts';
import type { KeySpec } from './keys.ts';

export interface StageRecipe {
  readonly layers: number;
  readonly babies: number;
  /** The primes that it spends. */
  readonly drop: number;
  /** log2 of its diagonals' scale. One stage of a transform has none, and takes the scale that the others leave. */
  readonly bits?: number;
  /** Its keys' primes in a digit, and their special primes. */
  readonly digits: readonly [digitSize: number, special: number];
  /** Whether the short primes join those, which may save a digit. */
  readonly isWidened?: boolean;
}

export interface Stage {
  readonly toward: 'coefficients' | 'slots';
  readonly slots: number;
  /** Its butterflies join slots that are from `stride` to `period / 2` apart. Its diagonals repeat after `period`. */
  readonly stride: number;
  readonly period: number;
  /** Each diagonal's offset, in strides, is a baby step plus a giant step. Both lists rise, and have a 0. */
  readonly babies: readonly number[];
  readonly giants: readonly number[];
  readonly from: Level;
  readonly to: Level;
  readonly diagonalScale: number;
  readonly gadget: Gadget;
  /** Only the stage that follows modulus raising has one: see front.ts. */
  readonly gain?: number;
}

/** Baby steps start at 0 or lie about it, whichever needs fewer giant steps to cover the offsets. */
function stepsFor(least: number, most: number, count: number): Pick<Stage, 'babies' | 'giants'> {
  const [fromZero, centred] = [0, -Math.floor((count - 1) / 2)].map((first) => {
    const [low, high] = [least, most].map((offset) => Math.floor((offset - first) / count));
    return {
      babies: times(count, (index) => first + index),
      giants: times(high - low + 1, (index) => (low + index) * count),
    };
  });
  return centred.giants.length < fromZero.giants.length ? centred : fromZero;
}

/** The stages that lead from the scale `fromScale` to the level `to`, in the order in which they run. */
export function planStages(
  chain: Chain,
  toward: Stage['toward'],
  recipes: readonly StageRecipe[],
  { fromScale, to }: { fromScale: number; to: Level },
): Stage[] {
  const slots = chain.degree / 2;
  const top = recipes.reduce((limbs, { drop }) => limbs + drop, to.limbs);
  const allDiagonals = (to.scale * chain.ratio({ limbs: top }, to)) / fromScale;
  const remaining = recipes.reduce((scale, { bits = 0 }) => scale / 2 ** bits, allDiagonals);
  let [from, done]: [Level, number] = [{ limbs: top, scale: fromScale }, 1];
  return recipes.map(({ layers, babies, drop, bits, digits, isWidened }, index) => {
    const width = 2 ** layers;
    const stride = toward === 'slots' ? slots / (done * width) : done;
    const diagonalScale = bits === undefined ? remaining : 2 ** bits;
    const limbs = from.limbs - drop;
    const scale = (from.scale * diagonalScale) / chain.between(limbs, from.limbs);
    // Offsets wrap round in the stage with the longest butterflies, which halves their number.
    const least = stride * width === slots ? 0 : 1 - width;
    const stage: Stage = {
      toward,
      slots,
      stride,
      period: stride * width,
      ...stepsFor(least, width - 1, babies),
      from,
      to: index === recipes.length - 1 ? to : { limbs, scale },
      diagonalScale,
      gadget: chain.gadget([from.limbs, ...digits] satisfies GadgetSize, isWidened),
    };
    [from, done] = [stage.to, done * width];
    return stage;
  });
}

/** The Galois index of a rotation by so many strides. */
export const rotationOf = ({ stride, slots }: Stage, steps: number): number => modulo(steps * stride, slots);

/** The key of a rotation by so many strides. No rotation needs none, unless the secret changes too. */
export function keyOf(stage: Stage, steps: number): KeySpec | undefined {
  const { gadget, gain } = stage;
  const galoisIndex = rotationOf(stage, steps);
  if (gain !== undefined) return { kind: 'fromSparse', galoisIndex, gain, gadget };
  return steps === 0 ? undefined : { kind: 'galois', galoisIndex, gadget };
}

/** Giant steps go by Horner's rule, so one key serves all those of a direction. */
export function keysOf(stage: Stage): KeySpec[] {
  const { babies, giants } = stage;
  const steps = [...babies, ...giants.filter((giant) => Math.abs(giant) === babies.length)];
  return steps.flatMap((each) => keyOf(stage, each) ?? []);
}

export const zeros = (period: number): Parts => ({
  re: new Float64Array(period),
  im: new Float64Array(period),
});

/** One period of each diagonal, by its offset modulo the number of slots. Row r takes entry r times slot r + offset. */
export function* diagonalsOf({ toward, slots, stride, period }: Stage): Task<Map<number, Parts>> {
  let matrix = new Map([[0, zeros(period)]]);
  matrix.get(0)?.re.fill(1);
  const halves = times(Math.log2(period / stride), (layer) => stride * 2 ** layer);
  for (const half of toward === 'slots' ? halves.reverse() : halves) {
    const angles = new Float64Array(half);
    for (let index = 0, power = 1; index < half; index++, power = (5 * power) % (8 * half))
      angles[index] = ((toward === 'slots' ? -Math.PI : Math.PI) * power) / (4 * half);
    const [cos, sin] = [angles.map(Math.cos), angles.map(Math.sin)];
    const product = new Map<number, Parts>();
    for (const [offset, source] of matrix) {
      const [own, above, under] = [0, half, slots - half].map((step) =>
        remembered(product, (offset + step) % slots, () => zeros(period)),
      );
      const add = (target: Parts, row: number, column: number, re: number, im: number): void => {
        target.re[row] += Math.SQRT1_2 * (re * source.re[column] - im * source.im[column]);
        target.im[row] += Math.SQRT1_2 * (re * source.im[column] + im * source.re[column]);
      };
      for (let low = 0; low < period; low++) {
        if (low & half) continue;
        // Toward coefficients a butterfly is (u + w v, u - w v). Toward slots it is that one's adjoint.
        const [high, re, im] = [low + half, cos[low % half], sin[low % half]];
        add(own, low, low, 1, 0);
        add(own, high, high, -re, -im);
        add(above, low, high, toward === 'slots' ? 1 : re, toward === 'slots' ? 0 : im);
        add(under, high, low, toward === 'slots' ? re : 1, toward === 'slots' ? im : 0);
      }
      yield;
    }
    matrix = product;
  }
  return matrix;
}
