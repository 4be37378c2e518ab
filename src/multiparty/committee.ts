/** A committee is public: the circuits, the parameters that were chosen for them, and a seed for the common masks. */

import { BFV_PLANNING } from '../bfv/planning.ts';
import { CKKS_PLANNING } from '../ckks/planning.ts';
import type { DeviceOptions } from '../device/device.ts';
import {
  type Bytes,
  corrupt,
  MAX_CONTAINER_BYTES,
  readContainer,
  writeContainer,
} from '../format/container.ts';
import { whileReading } from '../format/header.ts';
import { KEY_ID_BYTES, toHex } from '../format/identity.ts';
import { hashOf } from '../random/hash.ts';
import { randomSeed, SEED_BYTES } from '../random/seed.ts';
import { Circuit } from '../rlwe/circuit/circuit.ts';
import { readCircuit } from '../rlwe/circuit/storage.ts';
import { storedNumberOf } from '../rlwe/core/key-ids.ts';
import { switchingKeyLayout } from '../rlwe/core/keys.ts';
import { FLOODING_BITS } from '../rlwe/core/noise.ts';
import { MAX_PARTIES, type Parameters, type SchemeName, topLevel } from '../rlwe/core/parameters.ts';
import { MAX_RUNS, PLANNING_OPTIONS, type PlanningOptions, toRequest } from '../rlwe/key-options.ts';
import { DeviceBound } from '../rlwe/ring-context.ts';
import type { PlanningScheme } from '../rlwe/scheme.ts';
import { chooseParameters } from '../rlwe/search/search.ts';
import { headerOf, type Identity, readObject, readSections } from '../rlwe/storage.ts';
import type { Unchecked } from '../rlwe/types.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { toCount } from '../support/integers.ts';
import { checkOptions } from '../support/options.ts';
import { runInSlices } from '../support/tasks.ts';

export interface CommitteeOptions<S extends SchemeName = SchemeName>
  extends Omit<PlanningOptions<S>, 'shareable' | 'general' | 'bootstrapping'>,
    DeviceOptions {
  /** The circuits that the keys must run. Flooding is sized from them, so a committee has no general keys. */
  readonly circuits: readonly Circuit<S, Unchecked, Unchecked>[];
  /** From 2 to 1000. They are numbered from 0. */
  readonly parties: number;
  /** How many of them can decrypt together. By default it takes all. */
  readonly threshold?: number;
  /** How many times a value may be refreshed and run on. Only CKKS needs to be told: its noise stays. */
  readonly refreshes?: number;
}

/** @internal */
export interface Charter extends Omit<Identity<PlanningScheme>, 'keyId'> {
  readonly threshold: number;
  readonly seed: Uint8Array;
  /** For each switching key: its Galois index (0 for relinearisation), and the highest level that it serves. */
  readonly keyLevels: readonly (readonly [keyNumber: number, level: number])[];
  readonly circuits: readonly Uint8Array[];
}

/** @internal */
export const schemeNamed = (name: unknown): PlanningScheme =>
  name === 'ckks' ? CKKS_PLANNING : BFV_PLANNING;

/** The id is a hash of everything else, so that parties which agree on it agree on all. */
function idOf(charter: Charter): string {
  const { threshold, keyLevels, seed, circuits } = charter;
  const terms = JSON.stringify([headerOf({ ...charter, keyId: '' }), threshold, keyLevels]);
  return toHex(hashOf(['committee', terms, seed, ...circuits]).subarray(0, KEY_ID_BYTES));
}

/** A few bytes can ask for any number of keys, so this comes before anything is made for them. */
function checkShareSizes({ parameters, keyLevels, threshold }: Charter): void {
  const { degree, parties, primes } = parameters;
  const keyLimbs = keyLevels.reduce(
    (sum, [, level]) => sum + switchingKeyLayout(parameters, level).limbCount,
    0,
  );
  const dealtLimbs = threshold < parties ? (parties - 1) * primes.length : 0;
  const bytes = 4 * degree * Math.max(keyLimbs, dealtLimbs);
  if (bytes <= MAX_CONTAINER_BYTES) return;
  throw new CipherloomError(
    'TOO_LARGE',
    `A key share of this committee would take over ${bytes} bytes; the limit is ${MAX_CONTAINER_BYTES}. ` +
      'Use fewer rotations, less depth or fewer parties.',
  );
}

function readKeyLevels(keys: unknown, parameters: Parameters): Charter['keyLevels'] {
  const isPair = (entry: unknown): entry is unknown[] => Array.isArray(entry) && entry.length === 2;
  if (!Array.isArray(keys) || !keys.every(isPair)) throw corrupt('committee', 'it does not list its keys');
  // Two keys with one number would share their masks.
  if (new Set(keys.map(([keyNumber]) => keyNumber)).size < keys.length)
    throw corrupt('committee', 'it lists a key twice');
  return keys.map(([keyNumber, level]) => [
    toCount(keyNumber, "a key's number", 0, parameters.degree - 1),
    toCount(level, 'a level', 0, topLevel(parameters)),
  ]);
}

function readCharter(bytes: Bytes): { charter: Charter; id: string } {
  const scheme = schemeNamed(readContainer(bytes, 'committee').header.scheme);
  const { container, identity } = readObject(scheme, bytes, 'committee');
  const { parameters, keyId: id } = identity;
  const { header } = container;
  if (
    !Array.isArray(header.circuits) ||
    header.circuits.length === 0 ||
    parameters.hiddenNoiseBits === undefined
  ) {
    throw corrupt('committee', 'it does not list its circuits and its flooding');
  }
  const sizes = header.circuits.map((size) => toCount(size, "a circuit's size", 1, MAX_CONTAINER_BYTES));
  const [seed, ...circuits] = readSections(container, parameters.degree, [SEED_BYTES, ...sizes]);
  const keyLevels = readKeyLevels(header.keys, parameters);
  const threshold = toCount(header.threshold, 'its threshold', 2, parameters.parties);
  return { id, charter: { scheme, parameters, seed, circuits, keyLevels, threshold } };
}

/** What the parties agree on before they make a key. It holds no secret. */
export class Committee<S extends SchemeName = Unchecked> extends DeviceBound {
  readonly scheme: S;
  /** Every share names it. Parties can compare it to be sure that they have the same committee. */
  readonly id: string;
  readonly parties: number;
  readonly threshold: number;
  readonly ringDegree: number;
  /**
   * What one flooded polynomial reveals beyond the result is within a statistical distance of 2 to minus this power. The
   * distances add up, over a ciphertext's polynomials and over ciphertexts.
   */
  readonly statisticalSecurity: number = FLOODING_BITS;
  readonly #charter: Charter;

  /** @internal */
  constructor(charter: Charter, options: DeviceOptions) {
    super(charter.parameters, options);
    checkShareSizes(charter);
    this.#charter = charter;
    this.scheme = charter.scheme.name as S;
    this.id = idOf(charter);
    this.parties = charter.parameters.parties;
    this.threshold = charter.threshold;
    this.ringDegree = charter.parameters.degree;
  }

  /** @internal */
  static check(value: unknown, caller: string): void {
    if (value instanceof Committee) return;
    const remedy = ArrayBuffer.isView(value) ? ' Read it with Committee.fromBytes.' : '';
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `${caller} takes a Committee first, not ${kindOf(value)}.${remedy}`,
    );
  }

  /** @internal */
  get charter(): Charter {
    return this.#charter;
  }

  /** The circuits that it was made for, and whose noise its flooding hides. */
  get circuits(): Circuit<S>[] {
    return this.#charter.circuits.map((bytes) => new Circuit(readCircuit(this.scheme, bytes)));
  }

  /** @internal Parties and keys work where the committee does, unless they are told otherwise. */
  deviceFor({ device, threads }: DeviceOptions): DeviceOptions {
    return device === undefined && threads === undefined ? this.contexts.defaults : { device, threads };
  }

  /** @internal The seed of a common mask. Each protocol, key and ciphertext has its own. */
  commonSeed(...use: (string | Uint8Array)[]): Uint8Array {
    return hashOf(['common', this.id, this.#charter.seed, ...use]);
  }

  static fromBytes(bytes: Bytes, options: DeviceOptions = {}): Committee {
    checkOptions('fromBytes', options, ['device', 'threads']);
    const { charter, id } = whileReading('committee', () => readCharter(bytes));
    const committee = new Committee(charter, options);
    if (committee.id !== id) throw corrupt('committee', 'its id is not that of its contents');
    return committee;
  }

  toBytes(): Uint8Array<ArrayBuffer> {
    const { threshold, keyLevels, seed, circuits } = this.#charter;
    const header = {
      ...headerOf({ ...this.#charter, keyId: this.id }),
      threshold,
      keys: keyLevels,
      circuits: circuits.map(({ length }) => length),
    };
    return writeContainer('committee', header, [seed, ...circuits]);
  }
}

/** Chooses parameters for the circuits, with room for the parties' noise and for flooding. */
export async function createCommittee<S extends SchemeName>(
  options: CommitteeOptions<S>,
): Promise<Committee<S>> {
  const planning = PLANNING_OPTIONS.filter(
    (name) => !['shareable', 'general', 'bootstrapping'].includes(name),
  );
  checkOptions('createCommittee', options, [
    ...planning,
    'parties',
    'threshold',
    'refreshes',
    'device',
    'threads',
  ]);
  const parties = toCount(options.parties, "The option 'parties'", 2, MAX_PARTIES);
  const threshold = toCount(options.threshold ?? parties, "The option 'threshold'", 2, parties);
  const first: unknown = Array.isArray(options.circuits) ? options.circuits[0] : {};
  if (Array.isArray(options.circuits) && first !== undefined) Circuit.open(first, 'Circuit 0');
  const scheme = schemeNamed((first as Circuit | undefined)?.scheme);
  const request = toRequest(scheme.name, options);
  toCount(request.runs, "A committee's keys cannot bootstrap, so the option 'runs'", 1, MAX_RUNS);
  const refreshes = toCount(
    options.refreshes ?? 0,
    "The option 'refreshes'",
    0,
    Math.floor(MAX_RUNS / request.runs) - 1,
  );
  const circuits = options.circuits.map((circuit) => circuit.toBytes());
  const { device, threads } = options;
  const { parameters, keyLevels } = await runInSlices(
    chooseParameters(scheme, { ...request, parties, refreshes, floods: true }),
  );
  return new Committee(
    {
      scheme,
      parameters,
      threshold,
      circuits,
      seed: randomSeed(),
      keyLevels: [...keyLevels].map(([id, level]) => [storedNumberOf(id), level]),
    },
    { device, threads },
  );
}
