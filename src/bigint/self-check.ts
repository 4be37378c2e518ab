/**
 * The known answers of the big-integer kernels, against BigInt. No kernel's code depends on a value, so the checks
 * bring their own: a modulus of the full width, dense operands, and exponents short enough to be cheap.
 */
import type { Probe } from '../device/known-answer.ts';
import { times, wordsOf } from '../support/arrays.ts';
import { powerMod } from '../support/modular.ts';
import { runNow } from '../support/tasks.ts';
import { describeForInverse, type InverseKernel } from './kernels/inverse.ts';
import type { Multiplier } from './kernels/multiplier.ts';
import { digitsOf, gridFor, lanesOf, vectorBytes } from './kernels/numbers.ts';
import { type ProgramKernel, programArguments } from './kernels/program.ts';
import { encodeSteps } from './kernels/step-loop.ts';
import type { Program, Step } from './kernels/steps.ts';
import { resultWords, type UnsignedKernel, type UnsignedOperation } from './kernels/unsigned.ts';
import { pack, unpack } from './packing.ts';

/** The first `bits` binary places of a fraction over 1019, which repeat only every 1018. */
const fraction = (numerator: number, bits: number): bigint => (BigInt(numerator) << BigInt(bits)) / 1019n;

/** A different dense number for each serial, below `modulusOf` for as many bits. */
const dense = (serial: number, bits: number): bigint => fraction(1 + ((389 * serial + 600) % 997), bits);

/** Odd, and no multiple of three. */
function modulusOf(words: number): bigint {
  const odd = fraction(1000, 32 * words) | 1n;
  return odd % 3n === 0n ? odd + 2n : odd;
}

function upload(probe: Probe, values: readonly bigint[], words: number): Promise<number> {
  return probe.input(runNow(pack(values.length, (index) => values[index], words)));
}

function numbersIn(bytes: Uint8Array, count: number, words: number): bigint[] {
  const values: bigint[] = [];
  runNow(unpack(wordsOf(bytes), count, words, values));
  return values;
}

/** At least three numbers, and one for every lane. */
function gridOf({ backend: { target, units } }: Probe, lanes: number): ReturnType<typeof gridFor> {
  return gridFor(target, units, Math.max(3, lanes), lanes);
}

/** Several windows. The longer ones also cross from one word to the next. */
const exponentBits = (window: number): number => (window < 3 ? 3 * window : 36);

/** The constants of a program for the check's modulus, and the value of each constant or constant exponent, by step. */
function constantsFor(
  { steps, words, listAt }: Program,
  multiplier: Multiplier,
  length: number,
): { constants: Uint32Array; values: bigint[] } {
  const modulus = modulusOf(words);
  const constants = new Uint32Array(length);
  constants.set(multiplier.describe(modulus));
  if (listAt !== undefined) constants.set(encodeSteps(steps), listAt);
  const values = steps.map((_, index) => dense(index, 32 * words));
  for (const [index, step] of steps.entries()) {
    if (step.kind !== 'power') continue;
    const { exponent, window, of } = step;
    values[of[1]] = (1n << BigInt(multiplier.radixBits)) % modulus;
    values[index] = dense(index, exponentBits(window));
    constants[exponent.bitsAt] = exponentBits(window);
    if ('start' in exponent) constants.set(digitsOf(values[index], { count: 2, bits: 32 }), exponent.start);
  }
  for (const [index, step] of steps.entries())
    if (step.kind === 'constant') constants.set(multiplier.encode(values[index]), step.start);
  return { constants, values };
}

/** `constantWords` is the length of the program's constants. */
export async function checkProgram(
  kernel: ProgramKernel,
  probe: Probe,
  { program, multiplier, constantWords }: { program: Program; multiplier: Multiplier; constantWords: number },
): Promise<boolean> {
  const { steps, words, inputCount } = program;
  const modulus = modulusOf(words);
  const { constants, values } = constantsFor(program, multiplier, constantWords);
  const grid = gridOf(probe, multiplier.lanes);
  const { count } = grid;

  const inputs = times(inputCount, (input) => {
    const power = steps.find(
      (step) => step.kind === 'power' && 'input' in step.exponent && step.exponent.input === input,
    );
    const bits = power?.kind === 'power' ? exponentBits(power.window) : 32 * words;
    const largest = power ? (1n << BigInt(bits)) - 1n : modulus - 1n;
    const numbers = times(count, (place) =>
      place === 0 ? largest : dense(500 + input * count + place, bits),
    );
    return { numbers, words: Math.ceil(bits / 32) };
  });

  const radix = 1n << BigInt(multiplier.radixBits);
  const radixInverse = powerMod((modulus + 1n) / 2n, BigInt(multiplier.radixBits), modulus);
  const answer = (place: number): bigint => {
    const results: bigint[] = [];
    const unreduced = (step: Step, index: number): bigint => {
      const [a, b] = step.of.map((operand) => results[operand]);
      switch (step.kind) {
        case 'input':
          return inputs[step.input].numbers[place];
        case 'constant':
          return values[index];
        case 'add':
          return a + b;
        case 'sub':
          return a + modulus - b;
        case 'multiply':
          return a * b * radixInverse;
        case 'power': {
          const exponent =
            'input' in step.exponent ? inputs[step.exponent.input].numbers[place] : values[index];
          return powerMod((a * radixInverse) % modulus, exponent, modulus) * radix;
        }
      }
    };
    for (const [index, step] of steps.entries()) results.push(unreduced(step, index) % modulus);
    return results[steps.length - 1];
  };

  const addresses = await Promise.all(inputs.map((input) => upload(probe, input.numbers, input.words)));
  const output = await probe.output(vectorBytes(count, words));
  const launch = kernel.launch(grid.blocks, {
    ...grid,
    ...programArguments(multiplier, constants, addresses),
    output,
    constants: await probe.input(constants),
  });
  const [bytes] = await probe.run([launch], output);
  return numbersIn(bytes, count, words).every((value, place) => value === answer(place));
}

/** Two numbers that have inverses, and one that has none. */
export async function checkInverse(kernel: InverseKernel, probe: Probe, words: number): Promise<boolean> {
  const modulus = modulusOf(words);
  const units = [modulus - 1n, powerMod(3n, BigInt(41 * words), modulus)];
  const grid = gridOf(probe, 1);
  const [output, failures] = [
    await probe.output(vectorBytes(grid.count, words)),
    await probe.output(4 * grid.count),
  ];
  const input = await upload(probe, [...units, 0n], words);
  const described = await probe.input(describeForInverse(modulus, words));
  const launch = kernel.launch(grid.blocks, { ...grid, output, failures, input, described });
  const [bytes, flags] = await probe.run([launch], output, failures);
  return (
    wordsOf(flags).every((flag, index) => (flag === 0) === index < units.length) &&
    numbersIn(bytes, units.length, words).every(
      (value, index) => value < modulus && (value * units[index]) % modulus === 1n,
    )
  );
}

const UNSIGNED_ANSWERS: Record<UnsignedOperation, (a: bigint, b: bigint, bits: number) => bigint> = {
  add: (a, b, bits) => BigInt.asUintN(bits, a + b),
  sub: (a, b, bits) => BigInt.asUintN(bits, a - b),
  mul: (a, b) => a * b,
  compare: (a, b) => BigInt.asUintN(32, BigInt(a > b) - BigInt(a < b)),
};

/** The first three pairs are equal, greater and less, and carry or borrow through every word. */
export async function checkUnsigned(
  kernel: UnsignedKernel,
  probe: Probe,
  operation: UnsignedOperation,
  bits: number,
): Promise<boolean> {
  const words = Math.ceil(bits / 32);
  const grid = gridOf(probe, lanesOf(probe.backend.target));
  const { count } = grid;
  const largest = (1n << BigInt(bits)) - 1n;
  const left = times(count, (place) => [largest, largest, 0n][place] ?? dense(place, bits));
  const right = times(count, (place) => (place === 0 ? largest : dense(count + place, bits)));
  const [a, b] = [await upload(probe, left, words), await upload(probe, right, words)];
  const outputWords = resultWords(operation, words);
  const output = await probe.output(vectorBytes(count, outputWords));
  const [bytes] = await probe.run([kernel.launch(grid.blocks, { ...grid, output, a, b })], output);
  return numbersIn(bytes, count, outputWords).every(
    (value, place) => value === UNSIGNED_ANSWERS[operation](left[place], right[place], bits),
  );
}
