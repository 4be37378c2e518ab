/** Runs circuits on ciphertexts. It holds a server key, and no secret. */

import { checkGoal, checkRows, checkWatchers, readNamedInputs, type Watchers } from '../circuit/running.ts';
import type { DeviceOptions } from '../device/device.ts';
import { DeviceUser, Workspace } from '../device/workspace.ts';
import { times } from '../support/arrays.ts';
import { BoundedMap, remembered } from '../support/caches.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { checkOptions } from '../support/options.ts';
import { runInSlices, type Task, throwIfAborted, unlessAborted } from '../support/tasks.ts';
import { Ciphertext, type CiphertextContents, loadRlweCiphertext, rlweCount } from './ciphertext.ts';
import { Circuit, describePort, type NumbersIn, type PlanOptions } from './circuit/circuit.ts';
import { toVector } from './clear-values.ts';
import { type Compiled, compile, type InputForms, limbsOfOutput, type Target } from './compile.ts';
import { KeySwitcher, type LoadedKey, loadSwitchingKey, switchingBase } from './core/key-switch.ts';
import type { SchemeName } from './core/parameters.ts';
import { type Definition, evaluateLazily, type Port } from './plan/definition.ts';
import { afterKeySwitch, fitsInput, isShort, scheduleRun } from './plan/fitting.ts';
import type { Vector } from './plan/numbers.ts';
import { openRingRunner } from './ring-context.ts';
import { ServerKey, SwitchKey } from './server-key.ts';
import { checkSameKey, type Identity } from './storage.ts';
import { type ClearInput, type NumbersOf, nameOf, type PlainType, type Unchecked } from './types.ts';

export interface RunOptions extends Watchers, PlanOptions {}

type RunInput<T> = unknown extends T
  ? Unchecked
  : T extends PlainType
    ? ClearInput<T>
    : Ciphertext<NumbersIn<T>>;

/** A ciphertext for each encrypted input, and the value itself for each plain one. */
export type RunInputs<Inputs> = { readonly [Name in keyof Inputs]: RunInput<Inputs[Name]> };
export type RunOutputs<Outputs> = { -readonly [Name in keyof Outputs]: Ciphertext<NumbersIn<Outputs[Name]>> };

type Row = readonly (CiphertextContents | Vector)[];

/** The rows that one program serves, by their numbers. */
interface Group {
  readonly compiled: Compiled;
  readonly members: number[];
}

const asEncrypted = (input: Row[number]): CiphertextContents | undefined =>
  'state' in input ? input : undefined;

/** For each circuit. One that is fed its own outputs meets new noise in every run. */
const KEPT_PROGRAMS = 4;

/** Runs circuits under one server key, on one device. Calls take turns, in the order made. */
export class Evaluator<S extends SchemeName = SchemeName> extends DeviceUser {
  readonly #identity: Identity;
  readonly #target: Target;
  readonly #programs = new WeakMap<Definition, BoundedMap<string, Compiled>>();
  /** The latest one stays on the device. */
  #switching: { source: SwitchKey; key: LoadedKey } | undefined;

  /** @internal */
  constructor(workspace: Workspace, identity: Identity, target: Target) {
    super(workspace);
    this.#identity = identity;
    this.#target = target;
  }

  /** @internal */
  get target(): Target {
    return this.#target;
  }

  /** A circuit that the keys, or the noise already in its inputs, leave no room for is refused before it runs. */
  async run<Inputs, Outputs>(
    circuit: Circuit<S, Inputs, Outputs>,
    inputs: RunInputs<NoInfer<Inputs>>,
    options: RunOptions = {},
  ): Promise<RunOutputs<Outputs>> {
    const definition = this.#checkRun('run', circuit, options);
    const [outputs] = await this.#runRows(definition, [this.#readRow(definition, inputs)], options);
    return outputs as RunOutputs<Outputs>;
  }

  /** Runs many rows, preparing each while the device works on the last. All are checked before any work starts. */
  async runAll<Inputs, Outputs>(
    circuit: Circuit<S, Inputs, Outputs>,
    rows: readonly RunInputs<NoInfer<Inputs>>[],
    options: RunOptions = {},
  ): Promise<RunOutputs<Outputs>[]> {
    const definition = this.#checkRun('runAll', circuit, options);
    checkRows(rows);
    const inputs = Array.from(rows, (row, index) => this.#readRow(definition, row, index));
    return (await this.#runRows(definition, inputs, options)) as RunOutputs<Outputs>[];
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
    return this.workspace.inTurn(async () => {
      const { runner } = this.#target;
      const key = await this.#load(switchKey);
      const program = runner.write<number>();
      const switcher = new KeySwitcher(program, parameters);
      const [body, mask] = loadRlweCiphertext(
        program,
        parameters.levels[state.level],
        contents.seed !== undefined,
        (pair) => [contents, pair],
      );
      program.store(switcher.switch(switcher.decompose(mask), key, [body]));
      const stored = await runner.run(
        await runInSlices(program.writer.link()),
        times(rlweCount(parameters, contents.shape), (pair) => pair),
      );
      const identity = { ...this.#identity, keyId: switchKey.newKeyId };
      return new Ciphertext({ identity, shape: contents.shape, state, limbs: stored.flat() });
    });
  }

  async #load(source: SwitchKey): Promise<LoadedKey> {
    const { runner, parameters } = this.#target;
    const last = this.#switching;
    if (last?.source === source) return last.key;
    this.#switching = undefined;
    if (last) await runner.arena.free(last.key.home);
    this.#switching = { source, key: await loadSwitchingKey(runner, parameters, source.contents.key) };
    return this.#switching.key;
  }

  #checkRun(caller: string, circuit: unknown, options: RunOptions): Definition {
    const definition = Circuit.open(circuit, `The first argument of ${caller}`, this.#identity.scheme.name);
    checkOptions(caller, options, ['signal', 'onProgress', 'goal']);
    checkGoal(options.goal);
    checkWatchers(options);
    return definition;
  }

  #readRow({ inputs, scheme }: Definition, row: unknown, index?: number): Row {
    const read = ({ shape }: Port, value: unknown, what: string): Row[number] => {
      if (shape.isPlain) return toVector(scheme, shape, value, what);
      const contents = Ciphertext.open(value, what, this.#identity);
      if (fitsInput(contents.shape, shape)) return contents;
      const code = fitsInput({ ...contents.shape, range: shape.range }, shape)
        ? 'VALUE_OUT_OF_RANGE'
        : 'TYPE_MISMATCH';
      throw new CipherloomError(
        code,
        `${what} is an encrypted ${nameOf(contents.shape)}, where a ${nameOf(shape)} was expected.`,
      );
    };
    return readNamedInputs(inputs, row, { describe: describePort, read }, index);
  }

  *#compile(definition: Definition, key: string, forms: InputForms): Task<Compiled> {
    const known = remembered(this.#programs, definition, () => new BoundedMap(KEPT_PROGRAMS));
    let compiled = known.get(key);
    if (!compiled) {
      const { scheme, parameters } = this.#identity;
      const schedule = yield* scheduleRun(
        scheme,
        parameters,
        definition,
        forms.map((form) => form?.state),
      );
      compiled = yield* compile(this.#target, definition, schedule, forms);
      known.set(key, compiled);
    }
    return compiled;
  }

  /** Rows whose inputs have the same levels and noise share a program. */
  *#group(definition: Definition, rows: readonly Row[]): Task<Group[]> {
    const groups = new Map<string, Group>();
    for (const [index, row] of rows.entries()) {
      const forms = row
        .map(asEncrypted)
        .map((input) => input && { state: input.state, isSeeded: input.seed !== undefined });
      const key = JSON.stringify(forms);
      const group = groups.get(key) ?? {
        compiled: yield* this.#compile(definition, key, forms),
        members: [],
      };
      groups.set(key, group);
      group.members.push(index);
    }
    return [...groups.values()];
  }

  #runRows(
    definition: Definition,
    rows: readonly Row[],
    { signal, onProgress }: Watchers,
  ): Promise<unknown[]> {
    const result = this.workspace.inTurn(async () => {
      throwIfAborted(signal);
      const groups = await runInSlices(this.#group(definition, rows), signal);
      const stepsOf = ({ compiled, members }: Group): number =>
        compiled.program.instructions.length * members.length;
      const total = groups.reduce((sum, group) => sum + stepsOf(group), 0);
      const outputs: unknown[] = [];
      let before = 0;
      for (const group of groups) {
        const items = group.members.map((member) => ({
          encrypted: rows[member].map(asEncrypted),
          plain: evaluateLazily(
            definition,
            rows[member].map((input) => ('state' in input ? undefined : input)),
          ),
        }));
        const stored = await this.#target.runner.run(group.compiled.program, items, {
          signal,
          onProgress: ({ done }) =>
            onProgress?.({ done: before + done, total, fraction: (before + done) / total }),
        });
        for (const [place, member] of group.members.entries())
          outputs[member] = this.#wrap(definition, group.compiled, stored[place]);
        before += stepsOf(group);
      }
      if (total === 0) onProgress?.({ done: 0, total, fraction: 1 });
      return outputs;
    });
    return unlessAborted(result, signal);
  }

  #wrap({ outputs }: Definition, compiled: Compiled, stored: readonly Uint32Array[]): unknown {
    const identity = this.#identity;
    const entries = outputs.map(({ name, shape }, index) => {
      const output = compiled.outputs[index];
      return [
        name,
        new Ciphertext({
          identity,
          shape,
          state: output.state,
          limbs: limbsOfOutput(identity.parameters, output, stored),
        }),
      ];
    });
    return Object.fromEntries(entries);
  }
}

/** Puts a server key on a device. */
export async function createEvaluator<S extends SchemeName>(
  serverKey: ServerKey<S>,
  options: DeviceOptions = {},
): Promise<Evaluator<S>> {
  if (!(serverKey instanceof ServerKey)) {
    const remedy = ArrayBuffer.isView(serverKey) ? ' Read it with ServerKey.fromBytes.' : '';
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `createEvaluator takes a ServerKey of BFV or CKKS, not ${kindOf(serverKey)}.${remedy}`,
    );
  }
  checkOptions('createEvaluator', options, ['device', 'threads']);
  const { identity, keys: stored } = serverKey.contents;
  const { scheme, parameters } = identity;
  return Workspace.open(options, async (workspace) => {
    const runner = await openRingRunner(workspace, parameters, [
      ...scheme.workingPrimes(parameters),
      ...switchingBase(parameters),
    ]);
    const keys = new Map<number, LoadedKey>();
    for (const [galoisIndex, key] of stored)
      keys.set(galoisIndex, await loadSwitchingKey(runner, parameters, key));
    await runner.pool.release();
    return new Evaluator(workspace, identity, { runner, parameters, keys });
  });
}
