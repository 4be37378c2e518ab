/// <reference lib="esnext.disposable" preserve="true" />
/** An evaluator whose device is a cluster of workers. */

import { readRunSettings } from '../circuit/evaluator.ts';
import { checkRows } from '../circuit/running.ts';
import { checkPublicKey } from '../rlwe/evaluator.ts';
import type { ServerKey as VectorServerKey } from '../rlwe/server-key.ts';
import {
  type AnyCircuit,
  type AnyEvaluator,
  type AnyRunOptions,
  type AnyServerKey,
  type EncryptingKey,
  loadScheme,
  type Outputs,
  SCHEME_NAMES,
  type Scheme,
} from '../schemes/schemes.ts';
import { remembered } from '../support/caches.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { toCount } from '../support/integers.ts';
import { checkOptions } from '../support/options.ts';
import { ignore, throwIfAborted, unlessAborted } from '../support/tasks.ts';
import * as tfhe from '../tfhe/index.ts';
import { Link } from './link.ts';
import { Publisher } from './objects.ts';
import { ADDRESS_OPTIONS, type CheckedAddress, type ClusterAddress, checkAddress } from './options.ts';
import { makeTicket, type Ticket } from './protocol.ts';
import { describeRedis } from './redis.ts';
import { type HeldRow, noResidents, RowsError, rowReader, SHARING_ADVICE } from './rows.ts';
import { type Outcome, Run } from './run.ts';
import { Pace } from './sizing.ts';
import { openStore, type Store } from './store.ts';
import type { ClusterEvaluator, ServerKey } from './types.ts';

export interface ClusterOptions extends ClusterAddress {
  /** For how many milliseconds a run goes on with no Redis, or with no worker. The default is 30,000. */
  readonly timeout?: number;
  /** By default, as many as a worker does in about two seconds. */
  readonly rowsPerJob?: number;
}

const DEFAULT_TIMEOUT = 30_000;
const MAX_TIMEOUT = 2 ** 31 - 1;

type Rows = readonly (HeldRow | CipherloomError)[];

interface Setup {
  readonly address: CheckedAddress;
  readonly store: Store;
  readonly scheme: Scheme;
  readonly serverKey: AnyServerKey;
  readonly timeout: number;
  readonly rowsPerJob: number | undefined;
}

/** The local evaluator's own check. Anything but a public key is refused here, so a secret never reaches the store. */
function readPublicKey({ serverKey }: Setup, given: unknown): EncryptingKey {
  if (serverKey instanceof tfhe.ServerKey)
    tfhe.PublicKey.open(given, "The option 'rerandomize'", serverKey.identity);
  else checkPublicKey((serverKey as VectorServerKey).contents.identity, given);
  return given as EncryptingKey;
}

/** Gives a copy of the options, since the caller may change them once the call has returned. */
function checkRun(caller: string, setup: Setup, circuit: unknown, options: unknown): AnyRunOptions {
  const { resident, rerandomize, ...settings } = readRunSettings(caller, options);
  if (!(circuit instanceof setup.scheme.Circuit)) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `${caller} takes a Circuit of its key's scheme first, not ${kindOf(circuit)}.`,
    );
  }
  if (resident) {
    throw noResidents(
      "The option 'resident' is set",
      'Leave it out, and pass the outputs to the next run as they are, or make the chain of runs one circuit.',
    );
  }
  return {
    ...settings,
    rerandomize: rerandomize === undefined ? undefined : readPublicKey(setup, rerandomize),
  };
}

class Evaluator implements AnyEvaluator {
  readonly device: { readonly kind: 'cluster'; readonly name: string };
  readonly #setup: Setup;
  readonly #publisher: Publisher;
  readonly #paces = new WeakMap<AnyCircuit, Pace>();
  readonly #runs = new Set<Promise<unknown>>();
  /** Shared by the runs under way, and closed after the last, so that an idle evaluator never keeps a process alive. */
  #shared: { readonly link: Promise<Link>; users: number } | undefined;
  #isClosed = false;

  constructor(setup: Setup) {
    this.#setup = setup;
    this.#publisher = new Publisher(setup.store);
    const { redis, queue } = setup.address;
    this.device = Object.freeze({ kind: 'cluster', name: `${describeRedis(redis)}, queue ${queue}` });
  }

  static async open(setup: Setup): Promise<Evaluator> {
    const evaluator = new Evaluator(setup);
    await evaluator.#withLink(() => evaluator.#publisher.publish('server key', setup.serverKey));
    return evaluator;
  }

  async run(circuit: AnyCircuit, inputs: unknown, options: AnyRunOptions = {}): Promise<Outputs> {
    const { scheme } = this.#setup;
    const settings = checkRun('run', this.#setup, circuit, options);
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
    const settings = checkRun('runAll', this.#setup, circuit, options);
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

  /** The types do not offer it. It is here to tell a program that was written for a local evaluator what to do. */
  async upload(): Promise<never> {
    throw noResidents(
      'upload makes a resident value',
      `Pass the value itself to each run. ${SHARING_ADVICE}`,
    );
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
    const { signal, onProgress, goal, rerandomize } = options;
    const publisher = this.#publisher;
    const restore = async (): Promise<Ticket> =>
      makeTicket({
        key: await publisher.publish('server key', serverKey),
        circuit: await publisher.publish('circuit', circuit),
        rerandomize: rerandomize && (await publisher.publish('public key', rerandomize)),
        goal,
      });
    const ticket = await restore();
    const pace = remembered(this.#paces, circuit, () => new Pace());
    const run = new Run({ signal, onProgress, link, store, scheme, ticket, restore, rows, pace, rowsPerJob });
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
export async function createEvaluator<Key extends ServerKey>(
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
