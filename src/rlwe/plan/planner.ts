/**
 * Turns operations on slots into steps on ciphertexts, for one set of parameters. It places relinearisations and
 * changes of level as late as it can, bounds the noise, and notes which keys are needed. Each scheme fills in its own
 * arithmetic. Planning touches no polynomial, so many parameters can be tried.
 */
import { remembered } from '../../support/caches.ts';
import type { Form } from '../algebra/galois.ts';
import type { Encrypted } from '../core/encryption.ts';
import type { Digits, KeySwitcher, LoadedKey } from '../core/key-switch.ts';
import { type Limbs, RELINEARIZE } from '../core/keys.ts';
import { NoiseModel } from '../core/noise.ts';
import type { Parameters } from '../core/parameters.ts';
import type { Polynomial, ProgramBuilder } from '../program/builder.ts';
import type { Lowered } from './lower.ts';
import type { Numeric } from './numbers.ts';
import type { Bounds, Plain, PlainValues } from './slot-graph.ts';

/** What a ciphertext says of itself. */
export interface State {
  readonly level: number;
  /** log2 of the bound on its noise: for BFV as a share of the modulus, for CKKS in the units of its values. */
  readonly noiseBits: number;
  /** CKKS: the bound on its error from approximations and from doubles. */
  readonly drift: number;
}

/** What changes from one run of a program to the next. */
export interface RunData {
  readonly plain: PlainValues;
  /** By input: its limbs, and the seed of its masks if it has one. */
  readonly encrypted: readonly ({ readonly limbs: Limbs; readonly seed?: Uint8Array } | undefined)[];
}

/** Where steps write themselves. BFV writes each step once for each plain modulus, its copy. */
export interface Writing {
  readonly program: ProgramBuilder<RunData>;
  readonly switcher: KeySwitcher<RunData>;
  readonly plainModulusIndex: number;
  key(galoisIndex: number): LoadedKey;
  input(input: number, part: number): Encrypted;
  /** These two remember their results. */
  inForm(encrypted: Encrypted, form: Form): Encrypted;
  digitsOf(mask: Polynomial): Digits;
}

export interface CipherStep {
  readonly operands: readonly number[];
  write(writing: Writing, operands: Encrypted[]): Encrypted;
}

/** A ciphertext while it is being planned. */
export interface Cipher {
  /** Of the step that makes it. */
  readonly number: number;
  /** Below zero if the parameters are too shallow. */
  readonly level: number;
  /** In the scheme's own units. */
  readonly noise: number;
  /** Whether it has a third polynomial. */
  readonly isQuadratic: boolean;
  /** CKKS: whether its scale is still the square of its level's. */
  readonly needsRescale: boolean;
}

/** A ciphertext with the bounds on the values in it. */
export interface Operand extends Cipher {
  readonly magnitude: number;
}

export interface Schedule {
  readonly steps: readonly CipherStep[];
  /** The highest level at which each move's key is used. */
  readonly keyLevels: ReadonlyMap<number, number>;
  readonly outputs: readonly { readonly parts: readonly number[]; readonly state: State }[];
}

export abstract class Planner {
  protected readonly model: NoiseModel;
  private readonly steps: CipherStep[] = [];
  private readonly keyLevels = new Map<number, number>();
  private readonly results = new Map<string, Cipher>();

  constructor(protected readonly parameters: Parameters) {
    this.model = new NoiseModel(parameters);
  }

  /** The form in which inputs start. */
  protected abstract readonly form: Form;
  /** log2 of what `State.noiseBits` measures noise against, in the units of `Cipher.noise`. */
  protected abstract noiseUnitBits(level: number): number;
  /** The same values at a lower level, not raised. */
  protected abstract lower(operand: Operand, level: number): Cipher;
  /** The same values as a pair at its level's own scale. */
  protected abstract relinearizeAndRescale(operand: Operand): Cipher;
  protected abstract combine(operands: readonly Operand[], weights: readonly Numeric[]): Cipher;
  protected abstract plainProducts(operands: readonly Operand[], plains: readonly Plain[]): Cipher;
  protected abstract addPlain(operand: Operand, plain: Plain): Cipher;
  protected abstract multiply(a: Operand, b: Operand): Cipher;
  protected abstract rotate(operand: Operand, galoisIndex: number): Cipher;
  /** The lowest level that holds this output. */
  protected abstract lowestLevel(operand: Operand): number;

  /** `start` is the level to which higher inputs are first brought. */
  schedule({ steps, outputs }: Lowered, inputs: readonly (State | undefined)[], start: number): Schedule {
    const values: Operand[] = [];
    for (const { operation, operands: numbers } of steps) {
      const operands = numbers.map((number) => values[number]);
      const bounded = (cipher: Cipher): Operand => withBounds(cipher, operation);
      switch (operation.kind) {
        case 'input': {
          const input = bounded(
            this.input(operation.input, operation.part, inputs[operation.input] as State),
          );
          values.push(this.at(input, Math.min(input.level, start)));
          break;
        }
        case 'combine':
          values.push(bounded(this.combine(operands, operation.weights)));
          break;
        case 'plainProducts':
          values.push(bounded(this.plainProducts(operands, operation.plains)));
          break;
        case 'addPlain':
          values.push(bounded(this.addPlain(operands[0], operation.plain)));
          break;
        case 'multiply':
          values.push(bounded(this.multiply(operands[0], operands[1])));
          break;
        default:
          values.push(bounded(this.rotate(operands[0], operation.galoisIndex)));
      }
    }
    return {
      outputs: outputs.map((numbers) =>
        this.output(
          numbers.map((number) => values[number]),
          numbers.map((number) => steps[number].operation),
        ),
      ),
      steps: this.steps,
      keyLevels: this.keyLevels,
    };
  }

  private input(input: number, part: number, { level, noiseBits }: State): Cipher {
    const noise = 2 ** (noiseBits + this.noiseUnitBits(level));
    return this.step([], { level, noise }, (writing) =>
      writing.inForm(writing.input(input, part), this.form),
    );
  }

  private output(parts: readonly Operand[], bounds: readonly Bounds[]): Schedule['outputs'][number] {
    const settled = parts.map((part) => this.settled(part));
    const highest = lowestOf(settled.map((part) => part.level));
    const needed = settled.reduce((most, part) => Math.max(most, this.lowestLevel(part)), -Infinity);
    const level = this.parameters.keepsDepth ? highest : Math.min(highest, needed);
    const finished = settled.map((part) => this.at(part, level));
    const noise = finished.reduce((most, part) => Math.max(most, part.noise), 0);
    const drift =
      this.parameters.scheme === 'bfv' ? 0 : bounds.reduce((most, part) => Math.max(most, part.drift), 0);
    // Even a ciphertext times zero is said to have some noise, which keeps the logarithm finite.
    const noiseBits = Math.log2(Math.max(noise, 2 ** -300)) - this.noiseUnitBits(level);
    return { parts: finished.map((part) => part.number), state: { level, noiseBits, drift } };
  }

  protected primesAt(level: number): readonly number[] {
    return this.parameters.levels[Math.max(level, 0)];
  }

  protected step(
    operands: readonly Cipher[],
    result: Pick<Cipher, 'level' | 'noise'> & Partial<Cipher>,
    write: CipherStep['write'],
  ): Cipher {
    const number = this.steps.push({ operands: operands.map((operand) => operand.number), write }) - 1;
    const { level, noise, isQuadratic = false, needsRescale = false } = result;
    return { number, level, noise, isQuadratic, needsRescale };
  }

  /** Makes each change of a ciphertext once, however many operations want it. */
  private once(operand: Operand, change: string, make: () => Cipher): Operand {
    const result = remembered(this.results, `${operand.number} ${change}`, make);
    return { ...result, magnitude: operand.magnitude };
  }

  protected settled(operand: Operand): Operand {
    return operand.isQuadratic || operand.needsRescale
      ? this.once(operand, 'settled', () => this.relinearizeAndRescale(operand))
      : operand;
  }

  protected at(operand: Operand, level: number): Operand {
    return level === operand.level
      ? operand
      : this.once(operand, `at ${level}`, () => this.lower(operand, level));
  }

  /** Notes the use of a key, and gives the noise of it, in whole numbers, before the rounding. */
  private useKey(galoisIndex: number, level: number): number {
    const clamped = Math.max(level, 0);
    this.keyLevels.set(galoisIndex, Math.max(this.keyLevels.get(galoisIndex) ?? 0, clamped));
    return this.model.keySwitch(clamped, galoisIndex === RELINEARIZE);
  }

  /** `noiseAfter` gives the result's noise from the key's. The result is rescaled to `level` on the way. */
  protected relinearized(cipher: Cipher, level: number, noiseAfter: (fromKey: number) => number): Cipher {
    const noise = noiseAfter(this.useKey(RELINEARIZE, cipher.level));
    return this.step([cipher], { level, noise }, ({ switcher, key }, [[body, mask, square]]) =>
      switcher.switch(switcher.decompose(square), key(RELINEARIZE), [body, mask], this.primesAt(level)),
    );
  }

  /** `unit` is the size of the whole number 1, in the units of the cipher's noise. */
  protected rotated(cipher: Cipher, galoisIndex: number, unit: number): Cipher {
    const noise = cipher.noise + unit * (this.useKey(galoisIndex, cipher.level) + this.model.rounding);
    return this.step([cipher], { ...cipher, noise }, ({ program, switcher, key, digitsOf }, [[body, mask]]) =>
      program.automorphism(switcher.switch(digitsOf(mask), key(galoisIndex), [body]), galoisIndex),
    );
  }
}

export const lowestOf = (levels: readonly number[]): number =>
  levels.reduce((least, level) => Math.min(least, level));

/** The magnitude covers the drift, so that noise is measured from the drifted value. */
function withBounds(cipher: Cipher, { magnitude, drift }: Bounds): Operand {
  return { ...cipher, magnitude: magnitude + drift };
}
