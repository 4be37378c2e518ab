/// <reference lib="esnext.disposable" preserve="true" />
/** An evaluator whose device is a cluster of workers. */

import type * as bfv from '../bfv/index.ts';
import { checkGoal, checkRows, checkWatchers } from '../circuit/running.ts';
import type * as ckks from '../ckks/index.ts';
import {
  type AnyCircuit,
  type AnyEvaluator,
  type AnyRunOptions,
  loadScheme,
  type Outputs,
  SCHEME_NAMES,
  type Scheme,
  type Storable,
} from '../schemes/schemes.ts';
import { remembered } from '../support/caches.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { toCount } from '../support/integers.ts';
import { checkOptions } from '../support/options.ts';
import { ignore, throwIfAborted, unlessAborted } from '../support/tasks.ts';
import type * as tfhe from '../tfhe/index.ts';
import { Link } from './link.ts';
import { ADDRESS_OPTIONS, type CheckedAddress, type ClusterAddress, checkAddress } from './options.ts';
import { circuitName, keyName, makeTicket } from './protocol.ts';
import { describeRedis } from './redis.ts';
import { type HeldRow, RowsError, rowReader } from './rows.ts';
import { type Outcome, Run } from './run.ts';
import { contentHash, openStore, type Store } from './store.ts';

export interface ClusterOptions extends ClusterAddress {
  /** For how many milliseconds a run goes on with no Redis, or with no worker. The default is 30,000. */
  readonly timeout?: number;
  /** By default, as many as a worker does in about two seconds. */
  readonly rowsPerJob?: number;
}

type AnyServerKey = tfhe.ServerKey | bfv.ServerKey | ckks.ServerKey;
type LocalEvaluator<Key> = Key extends bfv.ServerKey
  ? bfv.Evaluator
  : Key extends ckks.ServerKey
    ? ckks.Evaluator
    : tfhe.Evaluator;

/** Its `run` and `runAll` are those of the key's own scheme. Progress is counted in rows. */
export type ClusterEvaluator<Key extends AnyServerKey> = Pick<
  LocalEvaluator<Key>,
  'run' | 'runAll' | 'close' | typeof Symbol.asyncDispose
> & { readonly device: { readonly kind: 'cluster'; readonly name: string } };

const DEFAULT_TIMEOUT = 30_000;
const MAX_TIMEOUT = 2 ** 31 - 1;

type Rows = readonly (HeldRow | CipherloomError)[];

interface Setup {
  readonly address: CheckedAddress;
  readonly store: Store;
  readonly scheme: Scheme;
  readonly serverKey: Storable;
  readonly timeout: number;
  readonly rowsPerJob: number | undefined;
}

/** Gives a copy of the options, since the caller may change them once the call has returned. */
function checkRun(caller: string, scheme: Scheme, circuit: unknown, given: AnyRunOptions): AnyRunOptions {
  if (!(circuit instanceof scheme.Circuit)) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `${caller} takes a Circuit of its key's scheme first, not ${kindOf(circuit)}.`,
    );
  }
  checkOptions(caller, given, ['signal', 'onProgress', 'goal']);
  const options = { ...given };
  checkGoal(options.goal);
  checkWatchers(options);
  return options;
}

class Evaluator implements AnyEvaluator {
  readonly device: { readonly kind: 'cluster'; readonly name: string };
  readonly #setup: Setup;
  readonly #hashes = new WeakMap<Storable, string>();
  /** By name, while they last, so that runs and jobs which miss the same key store it once. */
  readonly #uploads = new Map<string, Promise<void>>();
  readonly #runs = new Set<Promise<unknown>>();
  /** Shared by the runs under way, and closed after the last, so that an idle evaluator never keeps a process alive. */
  #shared: { readonly link: Promise<Link>; users: number } | undefined;
  #isClosed = false;

  constructor(setup: Setup) {
    this.#setup = setup;
    const { redis, queue } = setup.address;
    this.device = Object.freeze({ kind: 'cluster', name: `${describeRedis(redis)}, queue ${queue}` });
  }

  static async open(setup: Setup): Promise<Evaluator> {
    const evaluator = new Evaluator(setup);
    await evaluator.#withLink(() => evaluator.#upload(setup.serverKey, keyName));
    return evaluator;
  }

  async run(circuit: AnyCircuit, inputs: unknown, options: AnyRunOptions = {}): Promise<Outputs> {
    const { scheme } = this.#setup;
    const settings = checkRun('run', scheme, circuit, options);
    const [outcome] = await this.#start(circuit, [rowReader(scheme, circuit)(inputs)], settings);
    if (outcome.status === 'rejected') throw outcome.reason;
    return outcome.value;
  }

  async runAll(
    circuit: AnyCircuit,
    rows: readonly unknown[],
    options: AnyRunOptions = {},
  ): Promise<Outputs[]> {
    const { scheme } = this.#setup;
    const settings = checkRun('runAll', scheme, circuit, options);
    checkRows(rows);
    const read = rowReader(scheme, circuit);
    const held = Array.from(rows, (row) => {
      try {
        return read(row);
      } catch (error) {
        if (error instanceof CipherloomError) return error;
        throw error;
      }
    });
    const outcomes = await this.#start(circuit, held, settings);
    return outcomes.map((outcome) => {
      if (outcome.status === 'rejected') throw new RowsError(outcomes);
      return outcome.value;
    });
  }

  /** Waits for the runs already started. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.allSettled(this.#runs);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #start(circuit: AnyCircuit, rows: Rows, options: AnyRunOptions): Promise<Outcome[]> {
    if (this.#isClosed)
      throw new CipherloomError('CLOSED', 'This evaluator has been closed. Create another.');
    throwIfAborted(options.signal);
    const result = this.#withLink((link) => this.#execute(link, circuit, rows, options));
    this.#runs.add(result);
    result.catch(ignore).finally(() => this.#runs.delete(result));
    return unlessAborted(result, options.signal);
  }

  async #execute(link: Link, circuit: AnyCircuit, rows: Rows, options: AnyRunOptions): Promise<Outcome[]> {
    const { store, scheme, serverKey, rowsPerJob } = this.#setup;
    const restore = async (): Promise<[key: string, circuit: string]> => [
      await this.#upload(serverKey, keyName),
      await this.#upload(circuit, circuitName),
    ];
    const ticket = makeTicket(...(await restore()), options.goal);
    const run = new Run({ ...options, link, store, scheme, ticket, restore, rows, rowsPerJob });
    try {
      await run.execute();
      return run.outcomes as Outcome[];
    } catch (reason) {
      // When the cluster fails midway, the caller still gets the rows that were finished.
      const hasResults = run.outcomes.some((outcome) => outcome?.status === 'fulfilled');
      if (!hasResults || !(reason instanceof CipherloomError) || reason.code === 'ABORTED') throw reason;
      return run.outcomes.map((outcome) => outcome ?? { status: 'rejected', reason });
    }
  }

  /** Puts it in the store unless it is there already, and gives its hash. */
  async #upload(object: Storable, nameOf: (hash: string) => string): Promise<string> {
    const { store } = this.#setup;
    const bytes = this.#hashes.has(object) ? undefined : object.toBytes();
    if (bytes) this.#hashes.set(object, contentHash(bytes));
    const hash = this.#hashes.get(object) as string;
    const name = nameOf(hash);
    const upload = async (): Promise<void> => {
      if (!(await store.has(name))) await store.put(name, bytes ?? object.toBytes());
    };
    await remembered(this.#uploads, name, () => upload().finally(() => this.#uploads.delete(name)));
    return hash;
  }

  async #withLink<T>(work: (link: Link) => Promise<T>): Promise<T> {
    this.#shared ??= { link: Link.open(this.#setup.address, this.#setup.timeout), users: 0 };
    const shared = this.#shared;
    shared.users++;
    try {
      return await work(await shared.link);
    } finally {
      if (--shared.users === 0) {
        this.#shared = undefined;
        await shared.link.then((link) => link.close(), ignore);
      }
    }
  }
}

/** The scheme of a server key. Anything else is refused here, so a secret never reaches the store. */
async function schemeOf(serverKey: unknown): Promise<Scheme> {
  for (const name of SCHEME_NAMES) {
    const scheme = await loadScheme(name);
    if (serverKey instanceof scheme.ServerKey) return scheme;
  }
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `createEvaluator takes a ServerKey, not ${kindOf(serverKey)}.`,
  );
}

/** Checks that Redis answers, and puts the key in the store unless it is there already. */
export async function createEvaluator<Key extends AnyServerKey>(
  serverKey: Key,
  options: ClusterOptions,
): Promise<ClusterEvaluator<Key>> {
  checkOptions('createEvaluator', options, [...ADDRESS_OPTIONS, 'timeout', 'rowsPerJob']);
  const address = checkAddress(options);
  const timeout = toCount(options.timeout ?? DEFAULT_TIMEOUT, 'timeout', 1, MAX_TIMEOUT);
  const { rowsPerJob } = options;
  if (rowsPerJob !== undefined) toCount(rowsPerJob, 'rowsPerJob', 1, Number.MAX_SAFE_INTEGER);
  const scheme = await schemeOf(serverKey);
  const store = await openStore(address);
  const evaluator = await Evaluator.open({ address, store, scheme, serverKey, timeout, rowsPerJob });
  return evaluator as unknown as ClusterEvaluator<Key>;
}
