/** Runs circuits on ciphertexts. It holds a server key, and no secret. */

import { CircuitEvaluator, notAServerKey, type Run, type RunSettings } from '../circuit/evaluator.ts';
import type { DeviceOptions } from '../device/device.ts';
import { type Turn, Workspace } from '../device/workspace.ts';
import { times } from '../support/arrays.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { toCount } from '../support/integers.ts';
import { checkOptions, isRecord } from '../support/options.ts';
import { ignore } from '../support/tasks.ts';
import { readWatchers, type Watchers } from '../support/watchers.ts';
import { bootstrappingOf } from './bootstrapping.ts';
import { Ciphertext, loadRlweCiphertext, rlweCount } from './ciphertext.ts';
import { Circuit, type NumbersIn, type PlanOptions } from './circuit/circuit.ts';
import { toVector } from './clear-values.ts';
import { deviceEncryptionKey } from './core/encryption.ts';
import { type DeviceKey, deviceKeyOf, KeySwitcher, switchingBase } from './core/key-switch.ts';
import type { SchemeName } from './core/parameters.ts';
import { afterKeySwitch, isShort } from './plan/fitting.ts';
import type { Lasting } from './program/lasting.ts';
import { PublicKey } from './public-key.ts';
import { RingContext } from './ring-context.ts';
import { execute } from './run/execute.ts';
import { ProgramCache } from './run/program-cache.ts';
import { copyToDevice, ResidentCiphertext, ResidentPlain, residentBytes } from './run/residents.ts';
import { type Input, RowReader } from './run/rows.ts';
import type { Target } from './run/target.ts';
import { ServerKey, SwitchKey } from './server-key.ts';
import { checkSameKey, type Identity } from './storage.ts';
import {
  type ClearInput,
  type MatrixType,
  type NumbersOf,
  type PlainType,
  shapeOf,
  type Unchecked,
  type VectorType,
} from './types.ts';

export interface RunOptions<IsResident extends boolean = false> extends Watchers, PlanOptions {
  /** Leaves the outputs on the device, as inputs for later runs. */
  readonly resident?: IsResident;
  /** Adds a new encryption of zero to each output, so that the outputs are no longer a function of the inputs. */
  readonly rerandomize?: PublicKey;
}

export interface EvaluatorOptions extends DeviceOptions {
  /**
   * The most bytes of device memory for encoded constants and uploaded plain inputs. What does not fit is encoded in
   * every run. The default is a quarter of what the device has free.
   */
  readonly constantBytes?: number;
}

type RunInput<T> = unknown extends T
  ? Unchecked
  : T extends PlainType
    ? ClearInput<T> | ResidentPlain<T>
    : Ciphertext<NumbersIn<T>> | ResidentCiphertext<NumbersIn<T>>;

/** A ciphertext for each encrypted input, and the value itself for each plain one; or for either, a resident. */
export type RunInputs<Inputs> = { readonly [Name in keyof Inputs]: RunInput<Inputs[Name]> };

type RunVector<T, IsResident extends boolean> = IsResident extends true
  ? ResidentCiphertext<NumbersIn<T>>
  : Ciphertext<NumbersIn<T>>;
type RunOutput<T, IsResident extends boolean> = unknown extends T
  ? RunVector<T, IsResident>
  : T extends readonly (infer Each)[]
    ? RunVector<Each, IsResident>[]
    : RunVector<T, IsResident>;
export type RunOutputs<Outputs, IsResident extends boolean = false> = {
  -readonly [Name in keyof Outputs]: RunOutput<Outputs[Name], IsResident>;
};

/** Of the keys that calls bring, the latest of each kind stays on the device. */
type Latest<Key> = Key & { readonly source: object; readonly location: Lasting<unknown> };

/** Runs circuits under one server key, on one device. Calls take turns, in the order made. */
export class Evaluator<S extends SchemeName = SchemeName> extends CircuitEvaluator {
  readonly #identity: Identity;
  readonly #target: Target;
  readonly #cache: ProgramCache;
  #owners = 0;
  #switchKey: Latest<DeviceKey> | undefined;
  #publicKey: Latest<object> | undefined;

  /** @internal */
  constructor(workspace: Workspace, identity: Identity, target: Target) {
    super(workspace);
    this.#identity = identity;
    this.#target = target;
    this.#cache = new ProgramCache(target);
  }

  /** @internal */
  get target(): Target {
    return this.#target;
  }

  /** A circuit that the keys, or the noise already in its inputs, leave no room for is refused before it runs. */
  run<Inputs, Outputs, IsResident extends boolean = false>(
    circuit: Circuit<S, Inputs, Outputs>,
    inputs: RunInputs<NoInfer<Inputs>>,
    options: RunOptions<IsResident> = {},
  ): Promise<RunOutputs<Outputs, NoInfer<IsResident>>> {
    return this.runOne(circuit, inputs, options) as Unchecked;
  }

  /** Runs many rows in the same launches, which is what fills a GPU. All are checked before any work starts. */
  runAll<Inputs, Outputs, IsResident extends boolean = false>(
    circuit: Circuit<S, Inputs, Outputs>,
    rows: readonly RunInputs<NoInfer<Inputs>>[],
    options: RunOptions<IsResident> = {},
  ): Promise<RunOutputs<Outputs, NoInfer<IsResident>>[]> {
    return this.runMany(circuit, rows, options) as Unchecked;
  }

  /** Puts a ciphertext on the device, where any number of runs can use it with no transfer. */
  upload<N extends NumbersOf<S>>(
    ciphertext: Ciphertext<N>,
    options?: Watchers,
  ): Promise<ResidentCiphertext<N>>;
  /** Takes a plain input that many runs will use. The first of them encodes it, and the encoding stays on the device. */
  upload<T extends PlainType<VectorType<NumbersOf<S>> | MatrixType<NumbersOf<S>>>>(
    type: T,
    values: ClearInput<NoInfer<T>>,
    options?: Watchers,
  ): Promise<ResidentPlain<T>>;
  async upload(first: unknown, second?: unknown, third: unknown = {}): Promise<unknown> {
    if (isRecord(first)) return this.#uploadPlain(first, second, readWatchers('upload', third));
    const watchers = readWatchers('upload', second ?? {});
    const contents = Ciphertext.open(first, 'The value to upload', this.#identity);
    const { identity, shape, state } = contents;
    return this.inTurn(watchers, async (turn) => {
      const buffer = await this.#target.context.runner.makingRoom(() => turn.take(residentBytes(contents)));
      await copyToDevice(this.#target, contents, buffer, watchers);
      return new ResidentCiphertext(this.workspace, turn.keep(buffer), this.#target, {
        identity,
        shape,
        state,
      });
    });
  }

  /** The same vector under the switch key's new key. */
  async switchKey<N extends NumbersOf<S>>(
    ciphertext: Ciphertext<N>,
    switchKey: SwitchKey<S>,
  ): Promise<Ciphertext<N>> {
    if (!(switchKey instanceof SwitchKey)) {
      throw new CipherloomError(
        'INVALID_ARGUMENT',
        `switchKey takes a SwitchKey second, not ${kindOf(switchKey)}.`,
      );
    }
    const { scheme, parameters } = this.#identity;
    checkSameKey(this.#identity, switchKey.contents.identity, 'The switch key');
    const contents = Ciphertext.open(ciphertext, 'The ciphertext', this.#identity);
    const state = afterKeySwitch(scheme, parameters, contents.state);
    if (isShort(scheme.shortfall(parameters, state, contents.shape))) {
      throw new CipherloomError(
        'TOO_DEEP',
        "This ciphertext has no room left for a key switch's noise. Keys keep room for one.",
      );
    }
    return this.inTurn({}, async () => {
      const { runner } = this.#target.context;
      this.#switchKey = await this.#replace(this.#switchKey, switchKey, () =>
        deviceKeyOf(runner, parameters, switchKey.contents.key),
      );
      const program = runner.write<number>();
      const switcher = new KeySwitcher(program, parameters);
      const [body, mask] = loadRlweCiphertext(
        program,
        parameters.levels[state.level],
        contents.seed !== undefined,
        (index) => [contents, index],
      );
      program.store(switcher.switch(switcher.modUp(mask), this.#switchKey, [body]));
      const stored = await runner.runOnce(
        program,
        times(rlweCount(parameters, contents.shape), (index) => index),
      );
      const identity = { ...this.#identity, keyId: switchKey.newKeyId };
      return new Ciphertext({ identity, shape: contents.shape, state, limbs: stored.flat() });
    });
  }

  /** @internal */
  protected startRun(caller: string, given: unknown, settings: RunSettings): Run<Input[]> {
    const [identity, target] = [this.#identity, this.#target];
    const definition = Circuit.open(given, `The first argument of ${caller}`, identity.scheme.name);
    const { signal, onProgress, resident = false, rerandomize } = settings;
    if (rerandomize !== undefined) checkPublicKey(identity, rerandomize);
    const reader = new RowReader(identity, this.workspace, definition);
    const run = async (rows: Input[][], turn: Turn): Promise<unknown[]> => {
      const publicKey = rerandomize ? await this.#loadPublicKey(rerandomize as PublicKey) : undefined;
      const circuit = await this.#cache.open(definition);
      const { workspace } = this;
      return execute(
        { identity, target, workspace, turn, definition, circuit, resident, publicKey, signal, onProgress },
        rows,
      );
    };
    return {
      readRow: (row, index) => reader.read(row, index),
      execute: (rows, turn) => this.#sharingPlains(rows, () => run(rows, turn)),
    };
  }

  /** A plain input that all of several rows share is kept for the length of the call. */
  async #sharingPlains<T>(rows: Input[][], work: () => Promise<T>): Promise<T> {
    const owners: number[] = [];
    for (const [place, input] of (rows.length > 1 ? rows[0] : []).entries()) {
      if (!('vector' in input) || 'owner' in input || !rows.every((row) => row[place] === input)) continue;
      const kept = { ...input, owner: this.#owners++ };
      owners.push(kept.owner);
      for (const row of rows) row[place] = kept;
    }
    try {
      return await work();
    } finally {
      for (const owner of owners) await this.#cache.forget(owner).catch(ignore);
    }
  }

  #uploadPlain(type: unknown, values: unknown, watchers: Watchers): Promise<ResidentPlain> {
    const { name } = this.#identity.scheme;
    const shape = shapeOf(name, type);
    if (!shape.isPlain) {
      throw new CipherloomError(
        'INVALID_ARGUMENT',
        'upload takes a Ciphertext, or a plain type and its values. Wrap this type in plain(), or encrypt the values.',
      );
    }
    const kept = {
      owner: this.#owners++,
      shape,
      vector: toVector(name, shape, values, 'The value to upload'),
    };
    const forget = forgetter(this.workspace, this.#cache, kept.owner);
    return this.inTurn(watchers, async () => new ResidentPlain(this.workspace, kept, forget));
  }

  async #loadPublicKey(source: PublicKey): Promise<Lasting<unknown>> {
    const { parameters, context } = this.#target;
    this.#publicKey = await this.#replace(this.#publicKey, source, () => ({
      location: deviceEncryptionKey(context.runner, parameters, source.contents.key),
    }));
    return this.#publicKey.location;
  }

  async #replace<Key>(
    last: Latest<Key> | undefined,
    source: object,
    make: () => Key & { readonly location: Lasting<unknown> },
  ): Promise<Latest<Key>> {
    if (last?.source === source) return last;
    if (last) await this.#target.context.runner.lasting.drop(last.location.homeFor(undefined));
    return { ...make(), source };
  }
}

/** It is made out here so that it holds nothing of the values that it forgets. */
function forgetter(workspace: Workspace, cache: ProgramCache, owner: number): () => void {
  return () => void workspace.inTurn(() => cache.forget(owner)).catch(ignore);
}

/** @internal */
export function checkPublicKey(identity: Identity, given: unknown): asserts given is PublicKey {
  if (!(given instanceof PublicKey)) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The option 'rerandomize' must be a PublicKey of ${identity.scheme.name.toUpperCase()}, not ${kindOf(given, 'PublicKey')}. The client makes one with createPublicKey.`,
    );
  }
  checkSameKey(identity, given.contents.identity, "The public key in the option 'rerandomize'");
}

/** Opens a device for a server key. Each of its keys goes there when a run first needs it. */
export async function createEvaluator<S extends SchemeName>(
  serverKey: ServerKey<S>,
  options: EvaluatorOptions = {},
): Promise<Evaluator<S>> {
  if (!(serverKey instanceof ServerKey)) throw notAServerKey(serverKey, 'a ServerKey of BFV or CKKS');
  checkOptions('createEvaluator', options, ['device', 'threads', 'constantBytes']);
  const { constantBytes, ...device } = options;
  if (constantBytes !== undefined)
    toCount(constantBytes, "The option 'constantBytes'", 0, Number.MAX_SAFE_INTEGER);
  const { identity, keys: stored, bootstrapKeys } = serverKey.contents;
  const { scheme, parameters } = identity;
  const bootstrapping = bootstrappingOf(scheme, parameters);
  return Workspace.open(device, async (workspace) => {
    const context = await RingContext.open(workspace, parameters, [
      ...scheme.workingPrimes(parameters),
      ...switchingBase(parameters),
      ...(bootstrapping?.primes(parameters) ?? []),
    ]);
    const { runner } = context;
    runner.lasting.budget = constantBytes ?? Math.floor((await runner.backend.availableBytes()) / 4);
    const keys = new Map([...stored].map(([id, key]) => [id, deviceKeyOf(runner, parameters, key)]));
    const bootstraps = bootstrapping?.open(runner, parameters, bootstrapKeys);
    return new Evaluator(workspace, identity, { scheme, parameters, context, keys, bootstraps });
  });
}
