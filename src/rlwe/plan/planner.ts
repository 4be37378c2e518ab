/**
 * Turns operations on slots into steps on ciphertexts, for one set of parameters. It places relinearisations and
 * changes of level as late as it can, bounds the noise, and notes which keys are needed. Each scheme fills in its own
 * arithmetic. Planning touches no polynomial, so many parameters can be tried.
 */
import { times } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import type { Numeric } from '../circuit/semantics/numbers.ts';
import { galoisKey, RELINEARIZATION, type SwitchingKeyId } from '../core/key-ids.ts';
import { NoiseModel } from '../core/noise.ts';
import type { Parameters } from '../core/parameters.ts';
import type { Lowered } from './lower.ts';
import type { Bounds, Packing, Plain } from './slot-graph.ts';
import type { Action, Schedule, State, Step } from './steps.ts';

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

/** The highest level that each of a server's keys serves. */
export type KeyLevels = ReadonlyMap<SwitchingKeyId, number>;

export abstract class Planner {
  protected readonly model: NoiseModel;
  private readonly steps: Step[] = [];
  private readonly plaintexts = new Map<Plain, number>();
  private readonly keyLevels = new Map<SwitchingKeyId, number>();
  private readonly results = new Map<string, Cipher>();
  /** The steps that change one ciphertext, by what they do. Uses that count its noise differently still share them. */
  private readonly changes = new Map<string, number>();

  /** With `available`, it makes do with those keys wherever it can. Otherwise it asks for whichever suit it. */
  constructor(
    protected readonly parameters: Parameters,
    protected readonly available?: KeyLevels,
  ) {
    this.model = new NoiseModel(parameters);
  }

  /** log2 of what `State.noiseBits` measures noise against, in the units of `Cipher.noise`. */
  protected abstract noiseUnitBits(level: number): number;
  /** What the whole number 1 stands for in this ciphertext, in the units of its noise. */
  protected abstract unitOf(cipher: Cipher): number;
  /** The same values at a lower level. The operand must not need a rescale. */
  protected abstract lower(operand: Operand, level: number): Cipher;
  /** The same values as two polynomials, at its level's own scale. */
  protected abstract relinearizeAndRescale(operand: Operand): Cipher;
  protected abstract combine(operands: readonly Operand[], weights: readonly Numeric[]): Cipher;
  protected abstract plainProducts(operands: readonly Operand[], plains: readonly Plain[]): Cipher;
  protected abstract addPlain(operand: Operand, plain: Plain): Cipher;
  protected abstract multiply(a: Operand, b: Operand): Cipher;
  protected abstract rotate(operand: Operand, galoisIndex: number): Cipher;
  /** The lowest level that holds this output. */
  protected abstract lowestLevel(operand: Operand): number;

  /** Only a planner for keys that can bootstrap is given such steps, and has this. */
  protected bootstrap?(operand: Operand, packing: Packing, drift: number): Cipher;

  /** `start` is the level to which higher inputs are first brought. */
  schedule(
    { steps, outputs, asWritten }: Lowered,
    inputs: readonly (State | undefined)[],
    start: number,
    rerandomizes = false,
  ): Schedule {
    const values: Operand[] = [];
    // By the number of the `isolate` that set it aside.
    const heldNoise = new Map<number, number>();
    let marginBits = -Infinity;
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
          values.push(bounded(this.multiply(this.forKey(operands[0], RELINEARIZATION), operands[1])));
          break;
        case 'bootstrap':
          values.push(bounded(this.bootstrap?.(operands[0], operation.packing, operation.drift) as Cipher));
          break;
        case 'vouch': {
          const own = this.normalized(bounded({ ...operands[0], noise: 0 }));
          values.push(this.at(own, Math.min(own.level, operation.level ?? Infinity)));
          break;
        }
        case 'isolate': {
          const [{ noise }, { room, isRequired }] = [operands[0], operation];
          if (isRequired) marginBits = Math.max(marginBits, room > 0 ? Math.log2(noise / room) : Infinity);
          // Noise that a margin absorbs still shows in the result, so where flooding must hide it all, it is carried on.
          const isHeld = isRequired ? this.parameters.hiddenNoiseBits === undefined : noise <= room;
          if (isHeld) heldNoise.set(values.length, noise);
          values.push(bounded({ ...operands[0], noise: isHeld ? 0 : noise }));
          break;
        }
        case 'settle': {
          const held = operation.gains.map((gain, index) => gain * (heldNoise.get(numbers[index + 1]) ?? 0));
          // A smaller source's ModDown may be put off until after the map, and the largest has not paid for that.
          const noise = operation.takesLargest
            ? held.reduce((most, each) => Math.max(most, each)) +
              this.unitOf(operands[0]) * this.model.rounding
            : held.reduce((sum, each) => sum + each, 0);
          values.push(bounded({ ...operands[0], noise: operands[0].noise + noise }));
          break;
        }
        default: {
          const hops = this.hopsOf(operation.galoisIndex);
          const hop = (operand: Operand, index: number): Operand =>
            bounded(this.rotate(this.forKey(operand, galoisKey(index)), index));
          values.push(hops.reduce(hop, operands[0]));
        }
      }
    }
    return {
      outputs: outputs.map((numbers) =>
        this.output(
          numbers.map((number) => (rerandomizes ? this.rerandomized(values[number]) : values[number])),
          numbers.map((number) => steps[number].operation),
        ),
      ),
      steps: this.steps,
      plaintexts: [...this.plaintexts.keys()],
      keyLevels: this.keyLevels,
      marginBits,
      asWritten,
    };
  }

  /** A rotation that has no key is made of its binary digits. The highest go first, so that neighbours share their starts. */
  private hopsOf(galoisIndex: number): number[] {
    const { available, parameters } = this;
    if (!available || available.has(galoisKey(galoisIndex))) return [galoisIndex];
    const powers = times(Math.log2(parameters.degree), (place) => parameters.degree >> (place + 1));
    const hops = powers.filter((power) => galoisIndex & power);
    return hops.every((power) => available.has(galoisKey(power))) ? hops : [galoisIndex];
  }

  /** The operand at a level that the key serves. */
  private forKey(operand: Operand, id: SwitchingKeyId): Operand {
    const level = this.available?.get(id) ?? operand.level;
    if (operand.level <= level) return operand;
    const normalized = this.normalized(operand);
    return this.at(normalized, Math.min(level, normalized.level));
  }

  private input(input: number, part: number, { level, noiseBits }: State): Cipher {
    const noise = 2 ** (noiseBits + this.noiseUnitBits(level));
    return this.step([], { level, noise }, { kind: 'input', input, part });
  }

  /** It comes before an output's last rescale, if there is one, which then leaves next to nothing of its noise. */
  private rerandomized(operand: Operand): Operand {
    const noise = operand.noise + this.unitOf(operand) * this.model.publicEncryption;
    return {
      ...this.step([operand], { ...operand, noise }, { kind: 'rerandomize' }),
      magnitude: operand.magnitude,
    };
  }

  private output(parts: readonly Operand[], bounds: readonly Bounds[]): Schedule['outputs'][number] {
    const normalized = parts.map((part) => this.normalized(part));
    const highest = lowestOf(normalized.map((part) => part.level));
    const needed = normalized.reduce((most, part) => Math.max(most, this.lowestLevel(part)), -Infinity);
    const level = this.parameters.keepsDepth ? highest : Math.min(highest, needed);
    const finished = normalized.map((part) => this.at(part, level));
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
    action: Action,
  ): Cipher {
    const { level, noise, isQuadratic = false, needsRescale = false } = result;
    const add = (): number =>
      this.steps.push({ ...action, level, operands: operands.map((operand) => operand.number) }) - 1;
    const isChange = action.kind === 'rescale' || action.kind === 'relinearize' || action.kind === 'rotate';
    const change = action.kind === 'rotate' ? action.galoisIndex : action.kind;
    const number = isChange
      ? remembered(this.changes, `${operands[0].number} ${change} ${level}`, add)
      : add();
    return { number, level, noise, isQuadratic, needsRescale };
  }

  protected numberOf(plain: Plain): number {
    return remembered(this.plaintexts, plain, () => this.plaintexts.size);
  }

  /** Plans each change of a ciphertext once, however many operations want it. */
  private once(operand: Operand, change: string, make: () => Cipher): Operand {
    const result = remembered(
      this.results,
      `${operand.number} ${operand.noise} ${operand.magnitude} ${change}`,
      make,
    );
    return { ...result, magnitude: operand.magnitude };
  }

  /** The operand as two polynomials at its level's own scale, which it may be already. */
  protected normalized(operand: Operand): Operand {
    return operand.isQuadratic || operand.needsRescale
      ? this.once(operand, 'normalized', () => this.relinearizeAndRescale(operand))
      : operand;
  }

  protected at(operand: Operand, level: number): Operand {
    return level === operand.level
      ? operand
      : this.once(operand, `at ${level}`, () => this.lower(operand, level));
  }

  /** Notes the use of a key, and gives the noise that it adds, in whole numbers, before ModDown's rounding. */
  private useKey(id: SwitchingKeyId, level: number): number {
    const clamped = Math.max(level, 0);
    this.keyLevels.set(id, Math.max(this.keyLevels.get(id) ?? 0, clamped));
    return this.model.keySwitch(clamped, id === RELINEARIZATION);
  }

  /** `noiseAfter` gives the result's noise from the key's. The result is rescaled to `level` on the way. */
  protected relinearized(cipher: Cipher, level: number, noiseAfter: (fromKey: number) => number): Cipher {
    const noise = noiseAfter(this.useKey(RELINEARIZATION, cipher.level));
    return this.step([cipher], { level, noise }, { kind: 'relinearize' });
  }

  protected rotated(cipher: Cipher, galoisIndex: number): Cipher {
    const added = this.useKey(galoisKey(galoisIndex), cipher.level) + this.model.rounding;
    return this.step(
      [cipher],
      { ...cipher, noise: cipher.noise + this.unitOf(cipher) * added },
      { kind: 'rotate', galoisIndex },
    );
  }
}

export const lowestOf = (levels: readonly number[]): number =>
  levels.reduce((least, level) => Math.min(least, level));

/** The magnitude covers the drift, so that noise is measured from the drifted value. */
function withBounds(cipher: Cipher, { magnitude, drift }: Bounds): Operand {
  return { ...cipher, magnitude: magnitude + drift };
}
