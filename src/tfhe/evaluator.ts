/// <reference lib="esnext.disposable" preserve="true" />
/** Runs circuits on ciphertexts. It holds a server key, and no secret. */

import { checkGoal, checkRows, checkWatchers, type Watchers } from '../circuit/running.ts';
import { type Device, type DeviceOptions, resolveDevice } from '../device/device.ts';
import { Circuit, type InputTypes } from '../integer/circuit/circuit.ts';
import { toBlockValues } from '../integer/circuit/clear-values.ts';
import { drawsRandom } from '../integer/circuit/definition.ts';
import { readInputs } from '../integer/circuit/inputs.ts';
import type { ClearInput, EncryptedType, PlainType, Unchecked } from '../integer/circuit/types.ts';
import type { Goal } from '../lut/graph.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { checkOptions } from '../support/options.ts';
import { ignore, runInSlices, throwIfAborted, unlessAborted } from '../support/tasks.ts';
import { Ciphertext } from './ciphertext.ts';
import type { CiphertextList, Ciphertexts } from './ciphertext-list.ts';
import { type Collection, Conversion, openInput, type TypesOf } from './conversions.ts';
import { Engine } from './core/engine.ts';
import { OptionalKeys } from './core/optional-keys.ts';
import type { Extra } from './core/parameters.ts';
import { expandBlocks } from './core/pieces.ts';
import { checkKernels, checkOptionalKernels } from './core/self-check.ts';
import { ProgramCache } from './run/program-cache.ts';
import type { RowInput } from './run/row.ts';
import { runRows } from './run/runner.ts';
import { ServerKey } from './server-key.ts';
import { type Identity, missingKey } from './storage.ts';

export interface RunOptions extends Watchers {
  /** By default, whichever plan should finish sooner on this device for this many rows. */
  readonly goal?: Goal;
}

/** A ciphertext for each encrypted input, and the value itself for each plain one. */
export type RunInputs<Inputs extends InputTypes> = {
  readonly [Name in keyof Inputs]: RunInput<Inputs[Name]>;
};

type RunInput<T> = unknown extends T
  ? Unchecked
  : [T] extends [PlainType<infer Inner>]
    ? ClearInput<Inner>
    : Ciphertext<Extract<T, EncryptedType>>;

export type RunOutputs<Outputs> = {
  -readonly [Name in keyof Outputs]: Ciphertext<Extract<Outputs[Name], EncryptedType>>;
};

/** An evaluator that nobody closed gives back its device memory once nothing refers to it. */
const abandoned = new FinalizationRegistry<Engine>((engine) => void engine.close());

function checkRun(caller: string, circuit: unknown, options: RunOptions): void {
  if (!(circuit instanceof Circuit)) {
    throw new CipherloomError('INVALID_ARGUMENT', `${caller} takes a Circuit first, not ${kindOf(circuit)}.`);
  }
  checkOptions(caller, options, ['signal', 'onProgress', 'goal']);
  checkGoal(options.goal);
  checkWatchers(options);
}

export class Evaluator {
  readonly device: Device;
  readonly #identity: Identity;
  readonly #engine: Engine;
  readonly #optionalKeys: OptionalKeys;
  readonly #extraNames: readonly Extra[];
  readonly #programs: ProgramCache;
  readonly #ownsDevice: boolean;
  /** Settles when every run so far has ended. Runs take turns, since each may use all of the device. */
  #idle: Promise<unknown> = Promise.resolve();
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(serverKey: ServerKey, engine: Engine, device: Device, ownsDevice: boolean) {
    this.device = device;
    this.#identity = serverKey.identity;
    this.#engine = engine;
    this.#optionalKeys = new OptionalKeys(engine, serverKey.keys);
    this.#extraNames = serverKey.extras;
    this.#programs = new ProgramCache(engine);
    this.#ownsDevice = ownsDevice;
    abandoned.register(this, engine, this);
  }

  /** The outputs are clean, and can be the inputs of any later run. */
  async run<Inputs extends InputTypes, Outputs extends object>(
    circuit: Circuit<Inputs, Outputs>,
    inputs: RunInputs<NoInfer<Inputs>>,
    options: RunOptions = {},
  ): Promise<RunOutputs<Outputs>> {
    checkRun('run', circuit, options);
    const [outputs] = await this.#runRows(circuit, [this.#readRow(circuit, inputs)], options);
    return outputs as RunOutputs<Outputs>;
  }

  /** Runs many rows together, which is what fills a GPU. All rows are checked before any work starts. */
  async runAll<Inputs extends InputTypes, Outputs extends object>(
    circuit: Circuit<Inputs, Outputs>,
    rows: readonly RunInputs<NoInfer<Inputs>>[],
    options: RunOptions = {},
  ): Promise<RunOutputs<Outputs>[]> {
    checkRun('runAll', circuit, options);
    checkRows(rows);
    const inputs = Array.from(rows, (row, index) => this.#readRow(circuit, row, index));
    return (await this.#runRows(circuit, inputs, options)) as RunOutputs<Outputs>[];
  }

  /**
   * Packs results for sending or storing: eight `u64` values take 2 kB, where they took 2 MB. Several
   * ciphertexts give one list. The result can be decrypted, and can be the input of a later run.
   */
  compress<T extends EncryptedType>(ciphertext: Ciphertext<T>, options?: Watchers): Promise<Ciphertext<T>>;
  compress<Types>(list: CiphertextList<Types>, options?: Watchers): Promise<CiphertextList<Types>>;
  compress<const Values extends Collection>(
    values: Values,
    options?: Watchers,
  ): Promise<CiphertextList<TypesOf<Values>>>;
  async compress(values: unknown, options: Watchers = {}): Promise<unknown> {
    this.#demand('compression', 'compress');
    const conversion = this.#readConversion('compress', values, options);
    const sources = conversion.sources('compressed');
    return this.#convert(conversion, options, async () => {
      await checkOptionalKernels(this.#engine.backend, this.#identity.parameters, 'compression');
      return conversion.wrapShared(await (await this.#optionalKeys.packer()).compress(sources, options));
    });
  }

  /** Turns any form into the one that runs give. A run does that itself, so this pays for a value used in many. */
  expand<T extends EncryptedType>(ciphertext: Ciphertext<T>, options?: Watchers): Promise<Ciphertext<T>>;
  expand<Types>(list: CiphertextList<Types>, options?: Watchers): Promise<Ciphertexts<Types>>;
  expand<const Values extends Collection>(
    values: Values,
    options?: Watchers,
  ): Promise<Ciphertexts<TypesOf<Values>>>;
  async expand(values: unknown, options: Watchers = {}): Promise<unknown> {
    const conversion = this.#readConversion('expand', values, options);
    const sources = conversion.sources('expanded');
    return this.#convert(conversion, options, async () =>
      conversion.wrapExpanded(await expandBlocks(this.#engine, sources, options)),
    );
  }

  /** Bootstraps onto a 128-bit torus with almost no noise, which leaves room for flooding. The result can only be decrypted. */
  squash<T extends EncryptedType>(ciphertext: Ciphertext<T>, options?: Watchers): Promise<Ciphertext<T>>;
  squash<Types>(list: CiphertextList<Types>, options?: Watchers): Promise<CiphertextList<Types>>;
  squash<const Values extends Collection>(
    values: Values,
    options?: Watchers,
  ): Promise<CiphertextList<TypesOf<Values>>>;
  async squash(values: unknown, options: Watchers = {}): Promise<unknown> {
    this.#demand('squashing', 'squash');
    const conversion = this.#readConversion('squash', values, options);
    const sources = conversion.sources('squashed');
    return this.#convert(conversion, options, async () => {
      await checkOptionalKernels(this.#engine.backend, this.#identity.parameters, 'squashing');
      return conversion.wrapShared(await (await this.#optionalKeys.squasher()).squash(sources, options));
    });
  }

  /** Waits for the runs already started, then frees the key's device memory, and the device if it was opened here. */
  close(): Promise<void> {
    abandoned.unregister(this);
    this.#closing ??= this.#idle.then(() => (this.#ownsDevice ? this.device.close() : this.#engine.close()));
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #readRow({ definition }: Circuit, row: unknown, index?: number): RowInput[] {
    return readInputs(
      definition.inputs,
      row,
      ({ shape }, value, what) =>
        shape.isPlain
          ? toBlockValues(shape, value, what)
          : openInput(value, what, this.#identity, shape).blocks,
      index,
    );
  }

  #readConversion(caller: string, values: unknown, options: Watchers): Conversion {
    checkOptions(caller, options, ['signal', 'onProgress']);
    checkWatchers(options);
    return new Conversion(caller, values, this.#identity);
  }

  #demand(extra: Extra, what: string): void {
    if (!this.#extraNames.includes(extra)) throw missingKey(this.#identity, extra, what);
  }

  #runRows(
    circuit: Circuit,
    rows: RowInput[][],
    { goal, signal, onProgress }: RunOptions,
  ): Promise<unknown[]> {
    const draws = drawsRandom(circuit.definition);
    if (draws) this.#demand('random', 'A circuit with random values');
    return this.#enqueue(rows, signal, async () => {
      if (draws) await this.#optionalKeys.prepareRotations('random');
      const program = await runInSlices(this.#programs.prepare(circuit, rows.length, goal), signal);
      const outputs = await runRows(this.#engine, program, rows, { signal, onProgress });
      return outputs.map((words) => this.#wrapOutputs(circuit, words));
    });
  }

  #convert<T>({ members }: Conversion, { signal }: Watchers, work: () => Promise<T>): Promise<T> {
    return this.#enqueue([members.map(({ blocks }) => blocks)], signal, work);
  }

  /** Gives `work` its turn, with the device ready to load these inputs. */
  #enqueue<T>(rows: RowInput[][], signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
    if (this.#closing) throw new CipherloomError('CLOSED', 'This evaluator has been closed. Create another.');
    const decompresses = rows.some((row) =>
      row.some((input) => 'form' in input && input.form === 'compressed'),
    );
    if (decompresses) this.#demand('compression', 'A compressed input');
    const result = this.#idle.then(async () => {
      throwIfAborted(signal);
      if (decompresses) await this.#optionalKeys.prepareRotations('decompression');
      return work();
    });
    this.#idle = result.then(ignore, ignore);
    return unlessAborted(result, signal);
  }

  #wrapOutputs({ definition }: Circuit, words: Uint32Array[]): unknown {
    const entries = definition.outputs.map(({ name, shape }, index) => [
      name,
      new Ciphertext({ identity: this.#identity, shape, blocks: { words: words[index] } }),
    ]);
    return Object.fromEntries(entries);
  }
}

/** Puts a server key on a device. The first call on each device also compiles the kernels and checks them. */
export async function createEvaluator(serverKey: ServerKey, options: DeviceOptions = {}): Promise<Evaluator> {
  if (!(serverKey instanceof ServerKey)) {
    const remedy = ArrayBuffer.isView(serverKey) ? ' Read it with ServerKey.fromBytes.' : '';
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `createEvaluator takes a ServerKey, not ${kindOf(serverKey)}.${remedy}`,
    );
  }
  checkOptions('createEvaluator', options, ['device', 'threads']);
  const { device, owned } = await resolveDevice(options, 'doubles');
  try {
    await checkKernels(device.backend, serverKey.keys.parameters);
    return new Evaluator(serverKey, await Engine.open(device.backend, serverKey.keys), device, owned);
  } catch (error) {
    if (owned) await device.close();
    throw error;
  }
}
