/** Polynomials modulo X^degree + 1 and a product of primes, which stay on a device. */

import type { DeviceOptions } from '../device/device.ts';
import { DeviceUser, Workspace } from '../device/workspace.ts';
import { bytesOf, times, wordsOf } from '../support/arrays.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { isList, toCount, toInteger } from '../support/integers.ts';
import { checkOptions } from '../support/options.ts';
import { runInSlices } from '../support/tasks.ts';
import { checkLength, toCoefficients, toResidues } from './coefficients.ts';
import { RingEngine } from './engine.ts';
import { toDeviceBytes } from './host-data.ts';
import { wideField } from './kernels/wide-field.ts';
import { type Form, Polynomial } from './polynomial.ts';
import { defaultRoot, toLogSize, toPrime } from './primes.ts';
import { type Operand, RnsWork } from './rns.ts';

type Integer = bigint | number;

export interface RingOptions extends DeviceOptions {
  /** A power of two from 2 to 2^17. */
  readonly degree: number;
  /** Different primes below 2^31 that are 1 modulo twice the degree, such as `findPrimes` gives. */
  readonly moduli: ArrayLike<Integer>;
}

const MAX_MODULI = 256;

const invalid = (message: string): CipherloomError => new CipherloomError('INVALID_ARGUMENT', message);

function toModuli(list: unknown, convert: (value: unknown, what: string) => bigint): bigint[] {
  if (!isList(list)) throw invalid(`The moduli must be an array, not ${kindOf(list)}.`);
  toCount(list.length, 'The number of moduli', 1, MAX_MODULI);
  const moduli = Array.from(list, (value, index) => convert(value, `Modulus ${index}`));
  const repeat = moduli.findIndex((modulus, index) => moduli.indexOf(modulus) < index);
  if (repeat >= 0)
    throw invalid(`Modulus ${repeat}, ${moduli[repeat]}, is in the list twice. The moduli must differ.`);
  return moduli;
}

export class Ring extends DeviceUser {
  readonly degree: number;
  readonly moduli: readonly bigint[];
  readonly #engine: RingEngine;

  /** @internal */
  constructor(workspace: Workspace, engine: RingEngine, moduli: bigint[]) {
    super(workspace);
    this.degree = 2 ** engine.shape.logSize;
    this.moduli = Object.freeze(moduli);
    this.#engine = engine;
  }

  /** Each coefficient must be at least 0 and below the product of `moduli`, which are by default all of the ring's. */
  async fromCoefficients(
    coefficients: ArrayLike<Integer>,
    moduli: ArrayLike<Integer> = this.moduli,
  ): Promise<Polynomial> {
    const own = this.#ownModuli(moduli);
    const list = Array.from(checkLength(coefficients, this.degree, 'The list of coefficients'));
    return this.#make([], async (work) => {
      const buffer = await work.write(await runInSlices(toResidues(list, own)));
      return { buffer, moduli: own, form: 'coefficients' };
    });
  }

  /** From the coefficients modulo each modulus in turn. */
  async fromResidues(
    rows: readonly Uint32Array[],
    moduli: ArrayLike<Integer> = this.moduli,
  ): Promise<Polynomial> {
    const own = this.#ownModuli(moduli);
    checkLength(rows, own.length, 'The list of rows, one for each modulus,');
    const words = new Uint32Array(own.length * this.degree);
    for (const [place, modulus] of own.entries()) {
      const row: unknown = rows[place];
      if (!(row instanceof Uint32Array))
        throw new CipherloomError('TYPE_MISMATCH', `Row ${place} must be a Uint32Array, not ${kindOf(row)}.`);
      checkLength(row, this.degree, `Row ${place}`);
      const what = (index: number): string => `Element ${index} of row ${place}`;
      bytesOf(words).set(toDeviceBytes(row, modulus, 1, what), place * row.byteLength);
    }
    return this.#make([], async (work) => ({
      buffer: await work.write(words),
      moduli: own,
      form: 'coefficients',
    }));
  }

  /** The coefficients modulo each of the polynomial's moduli. */
  async toResidues(polynomial: Polynomial): Promise<Uint32Array[]> {
    const input = this.#operand(polynomial);
    const [bytes] = await this.workspace.inTurn(async (turn) => {
      const work = new RnsWork(this.#engine, this.moduli, turn);
      work.read(await work.inForm(input, 'coefficients'));
      return work.submit();
    });
    return times(input.moduli.length, (row) =>
      wordsOf(bytes).slice(row * this.degree, (row + 1) * this.degree),
    );
  }

  async toCoefficients(polynomial: Polynomial): Promise<bigint[]> {
    return runInSlices(toCoefficients(await this.toResidues(polynomial), polynomial.moduli));
  }

  /** The same polynomial in a given form: a forward or inverse transform of each row, or else a copy. */
  async toForm(polynomial: Polynomial, form: Form): Promise<Polynomial> {
    if (form !== 'coefficients' && form !== 'evaluations')
      throw invalid("The form must be 'coefficients' or 'evaluations'.");
    return this.#make([polynomial], (work, [input]) =>
      input.form === form ? work.applyWith('addToAll', input, () => 0n) : work.inForm(input, form),
    );
  }

  add(a: Polynomial, b: Polynomial): Promise<Polynomial> {
    return this.#binary('add', a, b);
  }

  sub(a: Polynomial, b: Polynomial): Promise<Polynomial> {
    return this.#binary('sub', a, b);
  }

  /** The product in the ring, which is the pointwise product of evaluations. The result is in that form. */
  mul(a: Polynomial, b: Polynomial): Promise<Polynomial> {
    return this.#binary('multiply', a, b);
  }

  neg(polynomial: Polynomial): Promise<Polynomial> {
    return this.#make([polynomial], (work, [input]) => work.apply('negate', input));
  }

  /** Adds any integer, as a constant polynomial. */
  async addScalar(polynomial: Polynomial, scalar: Integer): Promise<Polynomial> {
    const value = toInteger(scalar, 'The scalar');
    return this.#make([polynomial], (work, [input]) =>
      work.applyWith(input.form === 'evaluations' ? 'addToAll' : 'addToFirst', input, () => value),
    );
  }

  /** Multiplies by any integer. */
  async mulScalar(polynomial: Polynomial, scalar: Integer): Promise<Polynomial> {
    const value = toInteger(scalar, 'The scalar');
    return this.#make([polynomial], (work, [input]) => work.applyWith('scale', input, () => value));
  }

  /** Replaces X by X^power, for any odd power. */
  async automorphism(polynomial: Polynomial, power: Integer): Promise<Polynomial> {
    const odd = toInteger(power, 'The power');
    if (odd % 2n === 0n) throw invalid(`The power of an automorphism must be odd, not ${odd}.`);
    return this.#make([polynomial], (work, [input]) => work.automorphism(input, odd));
  }

  /**
   * Fast base conversion to other moduli of the ring. Each coefficient x in [0, Q) becomes x + uQ, where u is at
   * least 0 and below the number of the polynomial's moduli.
   */
  async convert(polynomial: Polynomial, moduli: ArrayLike<Integer>): Promise<Polynomial> {
    const targets = this.#ownModuli(moduli);
    return this.#make([polynomial], (work, [input]) => work.convert(input, targets));
  }

  /** Divides each coefficient by the product of the last `count` moduli, rounds to the nearest, and drops those. */
  async divideAndRound(polynomial: Polynomial, count = 1): Promise<Polynomial> {
    const { moduli } = this.#operand(polynomial);
    if (moduli.length === 1)
      throw invalid('divideAndRound needs a polynomial with two moduli or more, since one must be left.');
    toCount(count, 'The number of moduli to drop', 1, moduli.length - 1);
    return this.#make([polynomial], (work, [input]) => work.divideAndRound(input, count));
  }

  #ownModuli(list: unknown): bigint[] {
    return toModuli(list, (value, what) => {
      const modulus = toInteger(value, what);
      if (this.moduli.includes(modulus)) return modulus;
      throw invalid(
        `${what}, ${modulus}, is not one of this ring's moduli. Give createRing every modulus that will be used.`,
      );
    });
  }

  #operand(polynomial: unknown): Operand {
    if (!(polynomial instanceof Polynomial)) {
      throw new CipherloomError(
        'TYPE_MISMATCH',
        `An operand must be a polynomial of this ring, not ${kindOf(polynomial)}.`,
      );
    }
    const { moduli, form } = polynomial;
    return { buffer: polynomial.lease('The polynomial', this.workspace).buffer, moduli, form };
  }

  async #make(
    polynomials: unknown[],
    compute: (work: RnsWork, operands: Operand[]) => Promise<Operand>,
  ): Promise<Polynomial> {
    const operands = polynomials.map((polynomial) => this.#operand(polynomial));
    return this.workspace.inTurn(async (turn) => {
      const work = new RnsWork(this.#engine, this.moduli, turn);
      const { buffer, moduli, form } = await compute(work, operands);
      await work.submit();
      return new Polynomial(this.workspace, turn.keep(buffer), moduli, form);
    });
  }

  #binary(name: 'add' | 'sub' | 'multiply', a: Polynomial, b: Polynomial): Promise<Polynomial> {
    return this.#make([a, b], async (work, [left, right]) => {
      if (left.moduli.join() !== right.moduli.join()) {
        const [first, second] = [left, right].map(({ moduli }) => `[${moduli.join(', ')}]`);
        throw new CipherloomError(
          'TYPE_MISMATCH',
          `The operands have different moduli: ${first} and ${second}. Use convert or divideAndRound.`,
        );
      }
      const form = name === 'multiply' || left.form !== right.form ? 'evaluations' : left.form;
      const other = (await work.inForm(right, form)).buffer.address;
      return work.apply(name, await work.inForm(left, form), { other });
    });
  }
}

export async function createRing(options: RingOptions): Promise<Ring> {
  checkOptions('createRing', options, ['degree', 'moduli', 'device', 'threads']);
  const logSize = toLogSize(options.degree, 'degree');
  const order = 2n << BigInt(logSize);
  const moduli = toModuli(options.moduli, (value, what) => toPrime(value, what, order, 31));
  const transforms = moduli.map((prime) => ({ prime, root: defaultRoot(prime, order), negacyclic: true }));
  return Workspace.open(options, async (workspace) => {
    const engine = await RingEngine.open(workspace.backend, workspace.arena, logSize, transforms, wideField);
    await engine.loadTransforms();
    return new Ring(workspace, engine, moduli);
  });
}
