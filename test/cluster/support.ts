import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { circuit, generateKeys, plain } from 'cipherloom/tfhe';
import { Redis } from 'ioredis';
import { expect, onTestFinished, vi } from 'vitest';
import { freePort, LocalCluster } from '../../build/bench/local-cluster.js';

export const toy = await generateKeys({ insecure: true });

export const scale = circuit({ x: 'u16', step: plain('u16') }, ({ x, step }) => ({ y: x.mul(x).add(step) }));

/** Every row has another answer, so one that is lost, doubled or out of place shows. */
export async function rowsOf(count, { clientKey } = toy) {
  const rows = [];
  for (let x = 0; x < count; x++) rows.push({ x: await clientKey.encrypt('u16', x), step: BigInt(3 * x) });
  return { rows, expected: rows.map((_, x) => BigInt(x * x + 3 * x)) };
}

export const decryptAll = (outputs, { clientKey } = toy) =>
  Promise.all(outputs.map(({ y }) => clientKey.decrypt(y)));

/** A cluster with nothing running yet, which is taken down when the test ends. */
export async function newCluster() {
  const cluster = new LocalCluster(await freePort());
  onTestFinished(() => cluster.close());
  return { cluster, address: { redis: cluster.redis, store: cluster.store } };
}

export function storedIn(cluster, folder) {
  const path = join(cluster.store, folder);
  return existsSync(path) ? readdirSync(path) : [];
}

export function redisOf(cluster) {
  const redis = new Redis(cluster.redis);
  onTestFinished(() => redis.disconnect());
  return redis;
}

/** No row is left in the store, and no job in Redis. A job's key has its id, with many dashes, in its name. */
export async function expectCleanedUp(cluster) {
  const redis = redisOf(cluster);
  await vi.waitFor(async () => {
    expect(storedIn(cluster, 'jobs')).toEqual([]);
    expect(await redis.keys('*-*-*-*')).toEqual([]);
  }, 20_000);
}
