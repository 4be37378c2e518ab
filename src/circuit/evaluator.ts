/** What the evaluators of all schemes have in common: the checks on a call, and their devices. */
import type { Device } from '../device/device.ts';
import { DeviceUser } from '../device/workspace.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { checkOptionKind, checkOptions } from '../support/options.ts';
import { checkWatchers, WATCHERS, type Watchers } from '../support/watchers.ts';
import { checkGoal, checkRows } from './running.ts';
import type { Team } from './team/team.ts';

/** @internal The options of `run` and `runAll`. Each scheme checks that `rerandomize` is a public key of its own. */
export interface RunSettings extends Watchers {
  readonly goal?: 'latency' | 'throughput';
  readonly resident?: boolean;
  readonly rerandomize?: unknown;
}

/** @internal Checks the options of a run, and gives a copy that the caller cannot change afterwards. */
export function readRunSettings(caller: string, options: unknown): RunSettings {
  checkOptions(caller, options, [...WATCHERS, 'goal', 'resident', 'rerandomize']);
  const settings: RunSettings = { ...(options as RunSettings) };
  checkGoal(settings.goal);
  checkWatchers(settings);
  checkOptionKind('resident', settings.resident, 'boolean');
  return settings;
}

/** @internal The refusal of something that is not the server key that `createEvaluator` wanted. */
export function notAServerKey(given: unknown, wanted: string): CipherloomError {
  const reader = ArrayBuffer.isView(given) ? 'fromBytes' : given instanceof ReadableStream && 'fromStream';
  const remedy = reader ? ` Read it with ServerKey.${reader}.` : '';
  return new CipherloomError(
    'INVALID_ARGUMENT',
    `createEvaluator takes ${wanted}, not ${kindOf(given, 'ServerKey')}.${remedy}`,
  );
}

/** @internal One call of `run` or `runAll`, as a scheme carries it out. */
export interface Run<Row> {
  /** Checks one row, and copies all that its caller could change. `index` is its place in the rows of `runAll`. */
  readRow(row: unknown, index?: number): Row;
  /** Queues the call at once, and gives each row's outputs by name. */
  execute(rows: Row[]): Promise<unknown[]>;
}

/** Runs circuits under one server key, on one device or several. Calls take turns, in the order made. */
export abstract class CircuitEvaluator extends DeviceUser {
  /** All its devices, in the order given, failed or not. `device` is the first. */
  readonly devices: readonly Device[];
  readonly #team: Team;

  /** @internal */
  constructor(team: Team) {
    super(team.members[0].workspace);
    this.devices = Object.freeze(team.members.map(({ device }) => device));
    this.#team = team;
  }

  /** Waits for the calls already made, then frees its device memory, and the devices that were opened here. */
  override close(): Promise<void> {
    return this.#team.close();
  }

  /** @internal Checks the circuit, and whatever in the settings is the scheme's own. */
  protected abstract startRun(caller: string, circuit: unknown, settings: RunSettings): Run<unknown>;

  /** @internal */
  protected async runOne(circuit: unknown, inputs: unknown, options: unknown): Promise<unknown> {
    const settings = readRunSettings('run', options);
    const run = this.startRun('run', circuit, settings);
    const [outputs] = await run.execute([run.readRow(inputs)]);
    return outputs;
  }

  /** @internal All rows are checked before any work starts. */
  protected async runMany(circuit: unknown, given: unknown, options: unknown): Promise<unknown[]> {
    const settings = readRunSettings('runAll', options);
    const run = this.startRun('runAll', circuit, settings);
    checkRows(given);
    const rows = Array.from(given as unknown[], (row, index) => run.readRow(row, index));
    return run.execute(rows);
  }
}
