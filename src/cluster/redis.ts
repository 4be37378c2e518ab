/** The connection to Redis, and the roll of the workers that are alive. */
import type { Redis } from 'ioredis';
import { CipherloomError, messageOf } from '../support/errors.ts';
import { ignore } from '../support/tasks.ts';
import type { CheckedAddress } from './options.ts';
import { importPeers } from './peers.ts';

/** The start of every key that a cluster puts in Redis. */
export const PREFIX = 'cipherloom';

export const HEARTBEAT_MILLISECONDS = 1000;
/** A worker that has been silent for this long no longer counts. */
const ALIVE_SECONDS = 5;
const RETRY_MILLISECONDS = 250;

export type BullMq = typeof import('bullmq');

/** Without the password. */
export const describeRedis = ({ protocol, host }: URL): string => `${protocol}//${host}`;

/** Settles as a command does, unless Redis takes longer than this. Every failure becomes one of ours. */
export async function within<T>(
  address: CheckedAddress,
  milliseconds: number,
  command: Promise<T>,
): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(reject, milliseconds, new Error(`no answer came in ${milliseconds} ms`));
  });
  try {
    return await Promise.race([command, late]);
  } catch (error) {
    // The error is not kept as a cause, since one from signing in holds the password.
    const reason = messageOf(error) || (error as NodeJS.ErrnoException).code;
    throw new CipherloomError(
      'DEVICE_UNAVAILABLE',
      `Cannot use Redis at ${describeRedis(address.redis)}: ${reason}. Check that it is running, and its address and password.`,
    );
  } finally {
    clearTimeout(timer);
  }
}

/** The first attempt must succeed. After that it reconnects by itself, and commands wait meanwhile. */
export async function connect(
  address: CheckedAddress,
  timeout: number,
): Promise<{ redis: Redis; bullMq: BullMq }> {
  const [bullMq, { Redis }] = await importPeers('bullmq ioredis', () =>
    Promise.all([import('bullmq'), import('ioredis')]),
  );
  const redis = new Redis(address.redis.href, {
    maxRetriesPerRequest: null,
    retryStrategy: () => RETRY_MILLISECONDS,
    // A socket that has been told to close would otherwise keep the process for two seconds more.
    disconnectTimeout: 0,
  });
  redis.on('error', ignore);
  try {
    await within(
      address,
      timeout,
      new Promise((resolve, reject) => redis.once('ready', resolve).once('error', reject)),
    );
  } catch (error) {
    redis.disconnect();
    throw error;
  }
  return { redis, bullMq };
}

const rollKey = (queue: string): string => `${PREFIX}:${queue}:alive`;

/** By Redis's own clock, since the machines' may differ. */
export async function redisMilliseconds(redis: Redis): Promise<number> {
  const [seconds, microseconds] = await redis.time();
  return 1000 * Number(seconds) + Math.floor(Number(microseconds) / 1000);
}

export async function signIn(redis: Redis, queue: string, worker: string): Promise<void> {
  const [key, now] = [rollKey(queue), await redisMilliseconds(redis)];
  await redis
    .multi()
    .zadd(key, now, worker)
    .zremrangebyscore(key, 0, now - 1000 * ALIVE_SECONDS)
    .expire(key, ALIVE_SECONDS)
    .exec();
}

export async function signOut(redis: Redis, queue: string, worker: string): Promise<void> {
  await redis.zrem(rollKey(queue), worker);
}

export async function countWorkers(redis: Redis, queue: string): Promise<number> {
  return redis.zcount(rollKey(queue), (await redisMilliseconds(redis)) - 1000 * ALIVE_SECONDS, '+inf');
}
