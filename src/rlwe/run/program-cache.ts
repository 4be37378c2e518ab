/**
 * What an evaluator keeps of the circuits that it has run. A circuit is known by its contents, so one that is read from
 * bytes for every request is still compiled once. A program is known by its steps, so inputs that differ only in their
 * noise, as outputs that are fed back do, are planned again but share it.
 */
import { createSha256 } from '#platform';
import { toHex } from '../../format/identity.ts';
import { hashOf } from '../../random/hash.ts';
import { bytesOf, chunks } from '../../support/arrays.ts';
import { BoundedMap, remembered } from '../../support/caches.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import type { Definition } from '../circuit/semantics/definition.ts';
import type { Shape } from '../circuit/semantics/operations.ts';
import { outputShapes } from '../circuit/semantics/ranges.ts';
import { flattened } from '../circuit/stored-layers.ts';
import { type Compiled, compile, type Variant } from '../compile.ts';
import { galoisIndexOf, type SwitchingKeyId } from '../core/key-ids.ts';
import type { Parameters } from '../core/parameters.ts';
import { type InputStates, scheduleRun } from '../plan/fitting.ts';
import type { Schedule } from '../plan/steps.ts';
import type { ConstantHomes } from './plaintexts.ts';
import type { Target } from './target.ts';

/** The least recently run circuit goes when there are more than this many, or they have more steps and constants in all. */
const KEPT_CIRCUITS = 64;
const KEPT_SIZE = 2 ** 24;
/** For each circuit. */
const KEPT_SCHEDULES = 32;
const KEPT_PROGRAMS = 8;

const toJson = (value: unknown): string =>
  JSON.stringify(value, (_, each) => (typeof each === 'bigint' ? `${each}n` : each));

const digests = new WeakMap<Definition, string>();

function digestOf(definition: Definition): string {
  return remembered(digests, definition, () => {
    const hash = createSha256();
    const add = (text: string): unknown => hash.update(new TextEncoder().encode(`${text};`));
    const { steps, shapes, layered, ...ports } = definition;
    add(toJson(ports));
    if (layered) {
      const { json, tables } = flattened(layered);
      add(toJson(json));
      for (const table of tables) hash.update(bytesOf(table));
    }
    for (const {
      operation: { constants, ...call },
      operands,
    } of steps) {
      add(toJson([call, operands, constants.length]));
      if (definition.scheme === 'ckks') hash.update(bytesOf(Float64Array.from(constants as number[])));
      else for (const run of chunks(constants, 2 ** 12)) add(run.join());
    }
    return toHex(hash.digest());
  });
}

function nameOfKey({ degree, scheme }: Parameters, id: SwitchingKeyId): string {
  const galoisIndex = galoisIndexOf(id);
  if (galoisIndex === undefined) return 'products';
  if (galoisIndex < degree / 2) return `a rotation by ${galoisIndex}`;
  return scheme === 'ckks' ? 'conjugation' : `a swap of rows with a rotation by ${galoisIndex - degree / 2}`;
}

function checkKeys({ parameters, keys }: Target, { keyLevels }: Schedule): void {
  for (const [id, level] of keyLevels) {
    const key = keys.get(id);
    if (key && key.level >= level) continue;
    const fault = key ? `has that key only up to level ${key.level}, not ${level}` : 'has no such key';
    throw new CipherloomError(
      'MISSING_KEY',
      `This circuit needs a key for ${nameOfKey(parameters, id)}, and the server key ${fault}. ` +
        "List the circuit in the option 'circuits' of generateKeys, or use its option 'general'.",
    );
  }
}

/** A schedule, and a digest of its steps. */
export interface Planned {
  readonly schedule: Schedule;
  readonly digest: string;
}

export class KnownCircuit {
  /** Plaintexts are known by their order, which differs when the circuit is lowered as written. */
  readonly homes: Record<'usual' | 'asWritten', ConstantHomes> = { usual: new Map(), asWritten: new Map() };
  readonly size: number;
  private readonly schedules = new BoundedMap<string, Planned>(KEPT_SCHEDULES);
  private readonly shapes = new BoundedMap<string, readonly Shape[]>(KEPT_SCHEDULES);
  private readonly programs = new BoundedMap<string, Compiled>(KEPT_PROGRAMS);

  constructor(
    private readonly target: Target,
    private readonly definition: Definition,
  ) {
    const { steps, layered } = definition;
    const weights = layered ? flattened(layered).tables.reduce((sum, { length }) => sum + length, 0) : 0;
    this.size = steps.reduce((sum, { operation }) => sum + 1 + operation.constants.length, weights);
  }

  *plan(states: InputStates, rerandomizes: boolean): Task<Planned> {
    const key = `${rerandomizes} ${states.map((state) => state && `${state.level} ${state.noiseBits} ${state.drift} ${state.assumes}`)}`;
    let planned = this.schedules.get(key);
    if (!planned) {
      const { target, definition } = this;
      const schedule = yield* scheduleRun(
        target.scheme,
        target.parameters,
        definition,
        states,
        rerandomizes,
        {
          levels: new Map([...target.keys].map(([id, { level }]) => [id, level])),
          check: (tried) => checkKeys(target, tried),
        },
      );
      const text = toJson([schedule.asWritten, schedule.steps, schedule.outputs.map(({ parts }) => parts)]);
      planned = { schedule, digest: toHex(hashOf([text])) };
      this.schedules.set(key, planned);
    }
    return planned;
  }

  /** What the outputs are known to be, when the inputs are known to be these. */
  outputShapes(inputs: readonly Shape[]): readonly Shape[] {
    const key = inputs.map(({ range, isComplex, assumes }) => `${range} ${isComplex} ${assumes}`).join();
    return remembered(this.shapes, key, () => outputShapes(this.definition, inputs));
  }

  *compile({ schedule, digest }: Planned, variant: Variant): Task<Compiled> {
    const key = `${digest} ${variant.inputs} ${variant.areOutputsResident} ${variant.constantBytes}`;
    const compiled =
      this.programs.get(key) ??
      (yield* compile(
        this.target,
        this.definition,
        schedule,
        variant,
        this.homes[schedule.asWritten ? 'asWritten' : 'usual'],
      ));
    this.programs.set(key, compiled);
    return compiled;
  }
}

/** Its calls free device memory, so they must be made in the evaluator's turn. */
export class ProgramCache {
  /** From the least recently run. */
  private readonly circuits = new Map<string, KnownCircuit>();

  constructor(private readonly target: Target) {}

  /** For planning alone. It frees nothing, so it needs no turn. */
  peek(definition: Definition): KnownCircuit {
    const digest = digestOf(definition);
    const circuit = this.circuits.get(digest) ?? new KnownCircuit(this.target, definition);
    if (this.circuits.size < KEPT_CIRCUITS) this.circuits.set(digest, circuit);
    return circuit;
  }

  async open(definition: Definition): Promise<KnownCircuit> {
    const { circuits } = this;
    const digest = digestOf(definition);
    const circuit = circuits.get(digest) ?? new KnownCircuit(this.target, definition);
    circuits.delete(digest);
    let size = [...circuits.values()].reduce((sum, other) => sum + other.size, 0);
    for (const [key, oldest] of circuits) {
      if (circuits.size < KEPT_CIRCUITS && size <= KEPT_SIZE) break;
      circuits.delete(key);
      size -= oldest.size;
      await this.drop(oldest, () => true);
    }
    circuits.set(digest, circuit);
    return circuit;
  }

  /** Frees the plaintexts that were made from the kept input with this number. */
  async forget(owner: number): Promise<void> {
    for (const circuit of this.circuits.values())
      await this.drop(circuit, (owners) => owners.split(',').includes(String(owner)));
  }

  private async drop({ homes }: KnownCircuit, isUnwanted: (owners: string) => boolean): Promise<void> {
    for (const byOwners of [...homes.usual.values(), ...homes.asWritten.values()]) {
      for (const [owners, home] of byOwners) {
        if (!isUnwanted(owners)) continue;
        byOwners.delete(owners);
        await this.target.context.runner.lasting.drop(home);
      }
    }
  }
}
