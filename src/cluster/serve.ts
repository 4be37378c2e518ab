/// <reference lib="esnext.disposable" preserve="true" />
/** A worker: it takes jobs from the queue, and runs them on its devices. */
import { randomUUID } from 'node:crypto';
import type { Job, Worker } from 'bullmq';
import { type Device, type DeviceOptions, resolveDevice } from '../device/device.ts';
import { allOrNone, listedDevices, type OnDevices } from '../device/device-list.ts';
import { CipherloomError, messageOf } from '../support/errors.ts';
import { toCount } from '../support/integers.ts';
import { checkOptionKind, checkOptions } from '../support/options.ts';
import { ignore } from '../support/tasks.ts';
import { ADDRESS_OPTIONS, type ClusterAddress, checkAddress } from './options.ts';
import { type JobSummary, Processor } from './processor.ts';
import { checkTicket, inputName, reasonOf } from './protocol.ts';
import { Connection, HEARTBEAT_MILLISECONDS, RETRY_MILLISECONDS } from './redis.ts';
import { openStore, type Store } from './store.ts';

export type WorkerEvent =
  | { readonly kind: 'started'; readonly job: string }
  | {
      readonly kind: 'finished';
      readonly job: string;
      readonly rows: number;
      readonly failed: number;
      readonly milliseconds: number;
    }
  | { readonly kind: 'problem'; readonly message: string };

export interface WorkerOptions extends ClusterAddress, DeviceOptions {
  /** After how many milliseconds of silence the worker's job goes to another. The default is 30,000. */
  readonly lease?: number;
  /** How many clients' keys stay on the device. The default is 4. */
  readonly cachedKeys?: number;
  readonly onEvent?: (event: WorkerEvent) => void;
}

export interface ClusterWorker {
  /** The first of `devices`. */
  readonly device: Device;
  readonly devices: readonly Device[];
  /** Resolves once it has stopped: with nothing after `close`, or with the error if all its devices failed. */
  readonly stopped: Promise<CipherloomError | undefined>;
  /** Finishes the job in hand, and stops. */
  close(): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

const CONNECT_MILLISECONDS = 10_000;
const ANSWER_MILLISECONDS = 2000;
/** How often it looks for jobs whose lease has run out. All workers share one such timer in Redis, so it is fixed. */
const LEASE_CHECK_MILLISECONDS = 1000;
const PROGRESS_MILLISECONDS = 250;
const WITHDRAWAL_CHECK_MILLISECONDS = 1000;
/** A job that takes down more workers than this is given up. */
const MAX_LOST_WORKERS = 3;
const HOUR = 3_600_000;
const ABANDONED_AFTER = 7 * 24 * HOUR;

/** A client that was killed leaves its rows behind. */
async function removeAbandoned(store: Store): Promise<void> {
  for (const name of await store.listOlder('jobs', new Date(Date.now() - ABANDONED_AFTER)))
    await store.remove(name);
}

/** Reports progress, and stops if the client withdraws the job by removing its input. */
async function runJob(job: Job, processor: Processor, store: Store): Promise<JobSummary> {
  const ticket = checkTicket(job.id, job.data);
  const id = job.id as string;
  const withdrawal = new AbortController();
  const watch = setInterval(() => {
    store.has(inputName(id)).then((isWanted) => isWanted || withdrawal.abort(), ignore);
  }, WITHDRAWAL_CHECK_MILLISECONDS);
  let reportedAt = performance.now();
  try {
    return await processor.process(id, ticket, {
      signal: withdrawal.signal,
      onProgress: ({ fraction }) => {
        if (performance.now() - reportedAt < PROGRESS_MILLISECONDS) return;
        reportedAt = performance.now();
        job.updateProgress(fraction).catch(ignore);
      },
    });
  } finally {
    clearInterval(watch);
  }
}

async function closeIfOwned({ device, owned }: { device: Device; owned: boolean }): Promise<void> {
  if (owned) await device.close();
}

/** Opens the devices, checks Redis and the store, and starts taking jobs. It keeps the process alive until it is closed. */
export async function startWorker(options: OnDevices<WorkerOptions>): Promise<ClusterWorker> {
  checkOptions('startWorker', options, [
    ...ADDRESS_OPTIONS,
    'device',
    'threads',
    'lease',
    'cachedKeys',
    'onEvent',
  ]);
  checkOptionKind('onEvent', options.onEvent, 'function');
  const { onEvent = ignore } = options;
  const places = listedDevices(options);
  const address = checkAddress(options);
  const lease = toCount(options.lease ?? 30_000, 'lease', 1000, HOUR);
  const cachedKeys = toCount(options.cachedKeys ?? 4, 'cachedKeys', 1, 10_000);
  const store = await openStore(address);
  await removeAbandoned(store);

  const redis = await Connection.open(address, CONNECT_MILLISECONDS);
  const { bullMq } = redis;
  const opening = places.map((place) => resolveDevice(place, 'doubles'));
  const opened = await allOrNone(opening, closeIfOwned).catch((error) => {
    redis.close();
    throw error;
  });
  const devices = Object.freeze(opened.map(({ device }) => device));
  const processor = new Processor(store, devices, cachedKeys);
  const name = randomUUID();

  let isStopping = false;
  const problems = new Set<string>();
  const complain = (error: unknown): void => {
    // While Redis is away, the same errors come several times a second. Each is told once between two jobs.
    const message = messageOf(error) || 'The connection to Redis failed.';
    if (problems.has(message)) return;
    problems.add(message);
    onEvent({ kind: 'problem', message });
  };

  let inHand: Promise<unknown> = Promise.resolve();
  let deviceFailure: CipherloomError | undefined;
  async function handle(job: Job): Promise<void> {
    problems.clear();
    try {
      onEvent({ kind: 'started', job: String(job.id) });
      onEvent({ kind: 'finished', job: String(job.id), ...(await runJob(job, processor, store)) });
    } catch (error) {
      complain(error);
      if (!(error instanceof CipherloomError)) throw error;
      if (error.code === 'DEVICE_FAILURE' || error.code === 'CLOSED') {
        // A broken device would take job after job, and fail them all.
        deviceFailure = error;
        requestStop();
      }
      const mayPassElsewhere = deviceFailure || ['DEVICE_UNAVAILABLE', 'OUT_OF_MEMORY'].includes(error.code);
      throw new (mayPassElsewhere ? Error : bullMq.UnrecoverableError)(reasonOf(error));
    }
  }

  const worker: Worker = new bullMq.Worker(redis.queue, (job) => (inHand = handle(job)), {
    ...redis.options,
    lockDuration: lease,
    stalledInterval: LEASE_CHECK_MILLISECONDS,
    runRetryDelay: RETRY_MILLISECONDS,
    maxStalledCount: MAX_LOST_WORKERS,
  });
  worker.on('error', complain);
  // One beat at a time, or they would pile up while Redis is away.
  let beating: Promise<unknown> | undefined;
  const beat = (): Promise<unknown> => {
    beating ??= redis.callRoll(name).finally(() => {
      beating = undefined;
    });
    return redis.within(ANSWER_MILLISECONDS, beating).catch((error) => isStopping || complain(error));
  };
  const timers = [
    setInterval(beat, HEARTBEAT_MILLISECONDS),
    setInterval(() => removeAbandoned(store).catch(complain), HOUR),
  ];

  let requestStop = ignore;
  const stopped = new Promise<void>((resolve) => {
    requestStop = resolve;
  }).then(async () => {
    isStopping = true;
    const closing = worker.close();
    await inHand.catch(ignore);
    for (const timer of timers) clearInterval(timer);
    await redis.within(ANSWER_MILLISECONDS, Promise.all([closing, redis.signOut(name)])).catch(ignore);
    redis.close();
    await processor.close();
    await Promise.all(opened.map(closeIfOwned));
    return deviceFailure;
  });
  const close = async (): Promise<void> => {
    requestStop();
    await stopped;
  };
  await beat();
  return { device: devices[0], devices, stopped, close, [Symbol.asyncDispose]: close };
}
