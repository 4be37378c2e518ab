import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { circuit, generateKeys, plain } from 'cipherloom/tfhe';
import { Redis } from 'ioredis';
import { expect, onTestFinished, vi } from 'vitest';
import { freePort, LocalCluster } from '../../build/bench/local-cluster.js';
import { runModule } from '../support/processes.ts';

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

/** A client in a process of its own, which never closes its evaluator. It prints 8n, or an error's message. */
export function runClient(address, env) {
  const program = `
    import { createEvaluator } from 'cipherloom/cluster';
    import { circuit, generateKeys } from 'cipherloom/tfhe';
    const { clientKey, serverKey } = await generateKeys({ insecure: true });
    const next = circuit({ x: 'u8' }, ({ x }) => ({ y: x.add(1) }));
    try {
      const evaluator = await createEvaluator(serverKey, ${JSON.stringify(address)});
      console.log(await clientKey.decrypt((await evaluator.run(next, { x: await clientKey.encrypt('u8', 7) })).y));
    } catch (error) {
      console.log(error.message);
    }`;
  return runModule(program, env);
}

export function storedIn(cluster, folder) {
  const path = join(cluster.store, folder);
  return existsSync(path) ? readdirSync(path) : [];
}

export function redisOf({ port }, options = {}) {
  const redis = new Redis({ host: '127.0.0.1', port, ...options });
  // Tests kill servers under their connections.
  redis.on('error', () => {});
  onTestFinished(() => redis.disconnect());
  return redis;
}

/** Has a server listen on a loopback port of its own until the test ends, and gives the port. */
export async function listen(server) {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}

/** No row is left in the store, and no job in Redis. A job's key has its id, with many dashes, in its name. */
export async function expectCleanedUp(cluster) {
  const redis = redisOf(cluster);
  await vi.waitFor(async () => {
    expect(storedIn(cluster, 'jobs')).toEqual([]);
    expect(await redis.keys('*-*-*-*')).toEqual([]);
  }, 20_000);
}
