/** A committee is public: the circuits, the parameters that were chosen for them, and a seed for the common masks. */
import { BFV } from '../bfv/scheme.ts';
import { CKKS } from '../ckks/scheme.ts';
import type { DeviceOptions } from '../device/device.ts';
import { type Bytes, corrupt, readContainer, writeContainer } from '../format/container.ts';
import { KEY_ID_BYTES, toHex, whileReading } from '../format/header.ts';
import { hashOf } from '../random/hash.ts';
import { randomSeed, SEED_BYTES } from '../random/seed.ts';
import { Circuit } from '../rlwe/circuit/circuit.ts';
import { readCircuit } from '../rlwe/circuit/storage.ts';
import { FLOODING_BITS } from '../rlwe/core/noise.ts';
import { MAX_PARTIES, type SchemeName, topLevel } from '../rlwe/core/parameters.ts';
import { MAX_RUNS, PLANNING_OPTIONS, type PlanningOptions, toRequest } from '../rlwe/key-options.ts';
import type { Scheme } from '../rlwe/plan/scheme.ts';
import { chooseParameters } from '../rlwe/plan/search.ts';
import { Stationed } from '../rlwe/station.ts';
import { headerOf, type Identity, readObject, readSections } from '../rlwe/storage.ts';
import type { Unchecked } from '../rlwe/types.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { toCount } from '../support/integers.ts';
import { checkOptions } from '../support/options.ts';
import { runInSlices } from '../support/tasks.ts';

export interface CommitteeOptions<S extends SchemeName = SchemeName>
  extends Omit<PlanningOptions<S>, 'shareable'>,
    DeviceOptions {
  /** From 2 to 1000. They are numbered from 0. */
  readonly parties: number;
  /** How many of them can decrypt together. By default it takes all. */
  readonly threshold?: number;
  /** How many times a value may be refreshed and run on. Only CKKS needs to be told: its noise stays. */
  readonly refreshes?: number;
}

/** @internal */
export interface Charter extends Omit<Identity, 'keyId'> {
  readonly threshold: number;
  readonly seed: Uint8Array;
  /** A move and the highest level of its key, for each key. */
  readonly keyLevels: readonly (readonly [move: number, level: number])[];
  readonly circuits: readonly Uint8Array[];
}

/** @internal */
export const schemeNamed = (name: unknown): Scheme => (name === 'ckks' ? CKKS : BFV);

/** The id is a hash of everything else, so that parties which agree on it agree on all. */
function idOf(charter: Charter): string {
  const { threshold, keyLevels, seed, circuits } = charter;
  const terms = JSON.stringify([headerOf({ ...charter, keyId: '' }), threshold, keyLevels]);
  return toHex(hashOf(['committee', terms, seed, ...circuits]).subarray(0, KEY_ID_BYTES));
}

export class Committee<S extends SchemeName = Unchecked> extends Stationed {
  readonly scheme: S;
  /** Every share names it. Parties can compare it to be sure that they have the same committee. */
  readonly id: string;
  readonly parties: number;
  readonly threshold: number;
  readonly ringDegree: number;
  /** What one share reveals beyond the result is within a statistical distance of 2 to minus this power. */
  readonly statisticalSecurity: number = FLOODING_BITS;
  readonly #charter: Charter;

  /** @internal */
  constructor(charter: Charter, options: DeviceOptions) {
    super(charter.parameters, options);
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
    return device === undefined && threads === undefined ? this.stations.defaults : { device, threads };
  }

  /** @internal The seed of a common mask. Each protocol, key and ciphertext has its own. */
  commonSeed(...use: (string | Uint8Array)[]): Uint8Array {
    return hashOf(['common', this.id, this.#charter.seed, ...use]);
  }

  static fromBytes(bytes: Bytes, options: DeviceOptions = {}): Committee {
    checkOptions('fromBytes', options, ['device', 'threads']);
    const { container, identity } = readObject(
      schemeNamed(readContainer(bytes, 'committee').header.scheme),
      bytes,
      'committee',
    );
    const { scheme, parameters } = identity;
    const { threshold, keys, circuits: sizes } = container.header;
    const isPair = (entry: unknown): entry is unknown[] => Array.isArray(entry) && entry.length === 2;
    if (
      !Array.isArray(keys) ||
      !keys.every(isPair) ||
      !Array.isArray(sizes) ||
      sizes.length === 0 ||
      parameters.hiddenNoiseBits === undefined
    ) {
      throw corrupt('committee', 'it does not list its keys, its circuits and its flooding');
    }
    const committee = whileReading('committee', () => {
      const lengths = sizes.map((size) => toCount(size, "a circuit's size", 1, 2 ** 31));
      const [seed, ...circuits] = readSections(container, parameters.degree, [SEED_BYTES, ...lengths]);
      const keyLevels = keys.map(
        ([move, level]) =>
          [
            toCount(move, 'a move', 0, parameters.degree - 1),
            toCount(level, 'a level', 0, topLevel(parameters)),
          ] as const,
      );
      return new Committee(
        {
          scheme,
          parameters,
          seed,
          circuits,
          keyLevels,
          threshold: toCount(threshold, 'its threshold', 2, parameters.parties),
        },
        options,
      );
    });
    // Two keys for one move would share their masks.
    const hasRepeats = new Set(keys.map(([move]) => move)).size < keys.length;
    if (committee.id !== identity.keyId || hasRepeats)
      throw corrupt('committee', 'its id is not that of its contents');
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
  const planning = PLANNING_OPTIONS.filter((name) => name !== 'shareable');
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
  const refreshes = toCount(
    options.refreshes ?? 0,
    "The option 'refreshes'",
    0,
    Math.floor(MAX_RUNS / request.runs) - 1,
  );
  const { parameters, keyLevels } = await runInSlices(
    chooseParameters(scheme, { ...request, parties, refreshes, floods: true }),
  );
  const circuits = options.circuits.map((circuit) => circuit.toBytes());
  return new Committee(
    { scheme, parameters, threshold, circuits, seed: randomSeed(), keyLevels: [...keyLevels] },
    options,
  );
}
