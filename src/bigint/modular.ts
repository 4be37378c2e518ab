/** Arithmetic modulo one odd number, on many numbers at once. */
import type { DeviceOptions } from '../device/device.ts';
import { loadChecked } from '../device/known-answer.ts';
import { Workspace } from '../device/workspace.ts';
import { roundUp, wordsOf } from '../support/arrays.ts';
import { CipherloomError } from '../support/errors.ts';
import { isList, toCount, toInteger } from '../support/integers.ts';
import { bitLength } from '../support/modular.ts';
import { checkOptions } from '../support/options.ts';
import { compileFormula } from './compile.ts';
import { EXPONENTS, type Formula, MAX_BITS, MAX_INPUTS, type Residue, traceFormula } from './formula.ts';
import { describeForInverse, inverseKernel } from './kernels/inverse.ts';
import type { Multiplier } from './kernels/multiplier.ts';
import { gridFor } from './kernels/numbers.ts';
import { programArguments, programKernel } from './kernels/program.ts';
import { bestScanning, multiplierFor, type Scanning } from './scanning.ts';
import { checkInverse, checkProgram } from './self-check.ts';
import {
  type Numbers,
  type Operand,
  PackedVector,
  type Result,
  VectorUser,
  writeConstants,
} from './vectors.ts';

/** The length of the longest exponent. Elements that are no exponent at all are refused when they are packed. */
function longestExponent(exponents: ArrayLike<unknown>): number {
  let all = 1n;
  for (let index = 0; index < exponents.length && exponents[index] !== undefined; index++) {
    const exponent = exponents[index];
    const value = Number.isSafeInteger(exponent) ? BigInt(exponent as number) : exponent;
    if (typeof value === 'bigint' && value > 0n && value < EXPONENTS.bound) all |= value;
  }
  return bitLength(all);
}

export class ModularField extends VectorUser {
  readonly modulus: bigint;
  /** The R of `montgomeryMul`: 2^(32 w), for the w 32-bit words that the modulus takes. */
  readonly montgomeryRadix: bigint;
  readonly #scanning: Scanning;
  readonly #multiplier: Multiplier;

  /** @internal */
  constructor(workspace: Workspace, modulus: bigint, scanning?: Scanning) {
    const words = Math.ceil(bitLength(modulus) / 32);
    const radix = 1n << BigInt(32 * words);
    super(workspace, { words, range: { bound: radix, name: `2^${32 * words}` }, modulus });
    const { target } = workspace.backend;
    this.modulus = modulus;
    this.montgomeryRadix = radix;
    this.#scanning = scanning ?? bestScanning(target, words);
    this.#multiplier = multiplierFor(target, words, this.#scanning);
  }

  add<A extends Numbers, B extends Numbers>(a: A, b: B): Promise<Result<[A, B]>> {
    return this.#map('add', (x, y) => x.add(y), [a, b]);
  }

  sub<A extends Numbers, B extends Numbers>(a: A, b: B): Promise<Result<[A, B]>> {
    return this.#map('sub', (x, y) => x.sub(y), [a, b]);
  }

  mul<A extends Numbers, B extends Numbers>(a: A, b: B): Promise<Result<[A, B]>> {
    return this.#map('mul', (x, y) => x.mul(y), [a, b]);
  }

  /** a * b / R, for R = `montgomeryRadix`. */
  montgomeryMul<A extends Numbers, B extends Numbers>(a: A, b: B): Promise<Result<[A, B]>> {
    return this.#map('montgomeryMul', (x, y) => x.montgomeryMul(y), [a, b]);
  }

  /** Exponents may have up to 8192 bits, whatever the modulus. 0^0 is 1. */
  async pow<A extends Numbers, B extends Numbers>(bases: A, exponents: B): Promise<Result<[A, B]>> {
    // One exponent for all goes among the constants. Its value is not part of the kernel's code.
    if (!isList(exponents)) return this.#map('pow', (base) => base.pow(exponents as bigint), [bases]);
    if (exponents instanceof PackedVector && exponents.wasReduced) {
      throw new CipherloomError(
        'VALUE_OUT_OF_RANGE',
        'Some of these exponents were reduced by the modulus when they were uploaded, which changes a power. ' +
          'Pass them as an array.',
      );
    }
    const bits =
      exponents instanceof PackedVector ? 32 * exponents.words : roundUp(longestExponent(exponents), 32);
    const operands = [
      { ...this.format, given: bases, name: 'the bases' },
      { words: bits / 32, range: EXPONENTS, given: exponents, name: 'the exponents' },
    ];
    const steps = [{ operation: { name: 'powByInput', input: 1, bits } as const, operands: [0] }];
    return this.#run('pow', { inputCount: 2, steps, result: 2 }, operands);
  }

  /** A number that shares a factor with the modulus has no inverse, and is refused. */
  async inverse<A extends Numbers>(values: A): Promise<Result<[A]>> {
    const { backend } = this.workspace;
    const { words } = this.format;
    const operands = [{ ...this.format, given: values, name: 'the values' }];
    const result = await this.compute(
      'inverse',
      operands,
      { words },
      async ({ turn, output, inputs: [input], first, count }) => {
        const kernel = await loadChecked(backend, {
          key: ['modular inverse', words],
          what: 'modular inverse',
          define: () => inverseKernel(backend.target, words),
          isRight: (defined, probe) => checkInverse(defined, probe, words),
        });
        const { address: described, write } = await writeConstants(
          turn,
          describeForInverse(this.modulus, words),
        );
        const { address: failures, bytes } = await turn.take(4 * count);
        const grid = gridFor(backend.target, backend.units, count, 1);
        const launch = kernel.launch(grid.blocks, { ...grid, output, failures, input, described });
        const [flags] = await backend.submit([write, launch, { kind: 'read', from: failures, bytes }]);
        const failed = wordsOf(flags).findIndex((flag) => flag !== 0);
        if (failed < 0) return;
        throw new CipherloomError(
          'VALUE_OUT_OF_RANGE',
          `Element ${first + failed} has no inverse: it is zero, or shares a factor with the modulus.`,
        );
      },
    );
    return result as Result<[A]>;
  }

  /** Computes a whole formula in one kernel, so that what lies between its steps never goes to memory. */
  async map<const Inputs extends readonly Numbers[]>(
    formula: (...values: { [Index in keyof Inputs]: Residue }) => Residue,
    ...inputs: Inputs
  ): Promise<Result<Inputs>> {
    toCount(inputs.length, 'The number of inputs to map', 1, MAX_INPUTS);
    return this.#map('map', formula as unknown as () => Residue, inputs);
  }

  async #map<T>(
    caller: string,
    body: (...values: Residue[]) => Residue,
    inputs: readonly unknown[],
  ): Promise<T> {
    return this.#run(caller, traceFormula(this.format.range, inputs.length, body), this.operands(...inputs));
  }

  async #run<T>(caller: string, formula: Formula, operands: Operand[]): Promise<T> {
    const { backend } = this.workspace;
    const multiplier = this.#multiplier;
    const { words } = this.format;
    const { program, constants } = compileFormula(formula, multiplier, this.modulus, words);
    const result = await this.compute(
      caller,
      operands,
      { words },
      async ({ turn, output, inputs, count }) => {
        const kernel = await loadChecked(backend, {
          key: ['formula', this.#scanning, program],
          what: `modular '${caller}'`,
          define: () => programKernel(backend.target, multiplier, program),
          isRight: (defined, probe) =>
            checkProgram(defined, probe, { program, multiplier, constantWords: constants.length }),
        });
        const { address, write } = await writeConstants(turn, constants);
        const grid = gridFor(backend.target, backend.units, count, multiplier.lanes);
        const values = {
          ...grid,
          ...programArguments(multiplier, constants, inputs),
          output,
          constants: address,
        };
        await backend.submit([write, kernel.launch(grid.blocks, values)]);
      },
    );
    return result as T;
  }
}

/** `scanning` overrides the choice of how to multiply, so that both ways can be measured. */
export async function openField(
  value: unknown,
  options: DeviceOptions,
  scanning?: Scanning,
): Promise<ModularField> {
  checkOptions('modular', options, ['device', 'threads']);
  const modulus = toInteger(value, 'The modulus');
  if (modulus < 3n || bitLength(modulus) > MAX_BITS || modulus % 2n === 0n) {
    const problem =
      modulus < 3n ? 'is below 3' : modulus % 2n === 0n ? 'is even' : `has ${bitLength(modulus)} bits`;
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The modulus ${problem}. It must be odd, at least 3, and of at most ${MAX_BITS} bits.`,
    );
  }
  return Workspace.open(options, async (workspace) => new ModularField(workspace, modulus, scanning));
}

/** Arithmetic modulo any odd number of up to 8192 bits. It need not be prime. */
export function modular(modulus: bigint | number, options: DeviceOptions = {}): Promise<ModularField> {
  return openField(modulus, options);
}
