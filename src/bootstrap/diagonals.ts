/**
 * A stage's diagonals on the device. Diagonal number d serves baby step d / giants and giant step d % giants.
 *
 * One with a short period lies in a subring, so its evaluations come in runs of 2^shift equal ones. Then 2^shift diagonals
 * share a polynomial: within each run, diagonal d has the place d % 2^shift.
 */
import { fromSlots, toSlots } from '../rlwe/algebra/embedding.ts';
import { type Lasting, lastingKey } from '../rlwe/program/lasting.ts';
import { everywhere, type Polynomial } from '../rlwe/program/polynomial.ts';
import type { ProgramRunner } from '../rlwe/program/runner.ts';
import { chunks, modulo, times } from '../support/arrays.ts';
import { invariant } from '../support/errors.ts';
import { runInSlices, type Task } from '../support/tasks.ts';
import { digitLimbs, loadIntegers } from './constants.ts';
import { MIN_SHIFT, reductionsOn } from './stage-kernel.ts';
import { diagonalsOf, rotationOf, type Stage, zeros } from './stages.ts';

export interface Diagonals {
  readonly location: Lasting<unknown>;
  readonly primes: readonly number[];
  readonly shift: number;
}

const countOf = ({ babies, giants }: Stage): number => babies.length * giants.length;

export const shiftOf = ({ slots, period }: Stage): number =>
  slots / period >= 2 ** MIN_SHIFT ? Math.log2(slots / period) : 0;

function layoutOf(stage: Stage): Omit<Diagonals, 'location'> & { limbs: number } {
  const { gadget } = stage;
  const primes = [...gadget.primes, ...gadget.specialPrimes];
  const shift = shiftOf(stage);
  return { primes, shift, limbs: primes.length * Math.ceil(countOf(stage) / 2 ** shift) };
}

export const diagonalLimbsOf = (stage: Stage): number => layoutOf(stage).limbs;

/**
 * A bound on the 2-norm of any row or column of the matrix by which the rounded diagonals miss the exact ones. Each entry
 * is a sum of 2 period roundings, and the norm of so many passes its mean by four of their deviations with a chance of
 * e^-16. The diagonals are the same for all keys and data, and `encode` holds them to it.
 */
export function roundingNorm(stage: Stage): number {
  return ((Math.sqrt(countOf(stage)) + 4) * Math.sqrt(stage.period / 6)) / stage.diagonalScale;
}

/** The whole coefficients of each diagonal, rotated back by its giant step. */
function* encode(stage: Stage): Task<Float64Array[]> {
  const { babies, giants, period, diagonalScale } = stage;
  const matrix = yield* diagonalsOf(stage);
  const [rows, columns] = times(2, () => new Float64Array(period));
  const encoded: Float64Array[] = [];
  for (const [baby, giant] of babies.flatMap((own) => giants.map((other) => [own, other]))) {
    const [offset, back] = [rotationOf(stage, baby + giant), rotationOf(stage, giant)];
    const exact = matrix.get(offset) ?? zeros(period);
    // Steps that cover more than the offsets may come to one twice.
    matrix.delete(offset);
    const rotated = (values: Float64Array): Float64Array =>
      values.map((_, slot) => values[modulo(slot - back, period)]);
    const { high, low } = fromSlots(rotated(exact.re), rotated(exact.im), diagonalScale);
    const whole = high.map((value, index) => Math.round(value + low[index]));
    const { re, im } = toSlots({ high: whole.map((value, at) => value - high[at] - low[at]) }, period);
    for (let row = 0; row < period; row++) {
      const slot = (row + back) % period;
      const square = re[slot] ** 2 + im[slot] ** 2;
      rows[row] += square;
      columns[(row + offset) % period] += square;
    }
    encoded.push(whole);
    yield;
  }
  const most = (roundingNorm(stage) * diagonalScale) ** 2;
  invariant(matrix.size === 0, 'the steps of a stage miss a diagonal');
  invariant(
    [rows, columns].every((squares) => squares.every((square) => square <= most)),
    'rounded diagonals pass their bound',
  );
  return encoded;
}

/** They are encoded when a run first needs them. */
export function diagonalsOn(runner: ProgramRunner, stage: Stage): Diagonals {
  const { degree, limbBytes } = runner;
  const { primes, shift, limbs } = layoutOf(stage);
  // Each of the kernel's Montgomery reductions divides by 2^32.
  const factor = 1n << BigInt(32 * reductionsOn(runner.backend.target));
  const selectorOf = (place: number): Uint32Array[] => {
    const selector = new Uint32Array(degree);
    for (let index = place; index < degree; index += 1 << shift) selector[index] = 1;
    return [selector];
  };
  const location = lastingKey(limbs * limbBytes, async (address) => {
    for (const [number, group] of chunks(await runInSlices(encode(stage)), 2 ** shift).entries()) {
      const program = runner.write();
      let packed: Polynomial[] = [];
      for (const [place, coefficients] of group.entries()) {
        const diagonal = loadIntegers(program, () => digitLimbs(coefficients, degree), primes);
        const [selector] = program.loadLimbs(1, () => selectorOf(place));
        const outputs = [{ terms: packed.map((sum) => [sum, 1n] as const) }];
        packed = program.sums([
          { ...diagonal, outputs, products: [[diagonal, everywhere(selector, primes)]] },
        ]);
      }
      const start = address + number * primes.length * limbBytes;
      program.storeAt(() => start, [program.sumOf([packed[0], factor])], 'evaluations');
      await runner.runAlone(program);
    }
  });
  return { location, primes, shift };
}
