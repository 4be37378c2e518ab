/** Redis as it is deployed: in cluster mode, behind TLS, and failing over. Every server is a real one, on loopback. */
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createSecureContext, createServer as createTlsServer } from 'node:tls';
import { createEvaluator } from 'cipherloom/cluster';
import { describe, expect, test, vi } from 'vitest';
import { freePort } from '../../build/bench/local-cluster.js';
import { hasProgram } from '../support/environment.ts';
import {
  decryptAll,
  listen,
  newCluster,
  redisOf,
  rowsOf,
  runClient,
  scale,
  storedIn,
  toy,
} from './support.ts';

const { rows, expected } = await rowsOf(36);
const RIGHT = { status: 0, stdout: '8n\n', stderr: '' };
const SLOTS = 16384;
const PASSWORD = 'a word/for tests';

const until = (check) => vi.waitFor(check, { timeout: 60_000, interval: 100 });
const forward = (socket, port) => pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});

async function startNode(cluster, ...settings) {
  const [port, bus] = [await freePort(), await freePort()];
  const server = await cluster.startRedisOn(
    port,
    ...['--cluster-enabled', 'yes', '--cluster-port', String(bus), '--cluster-announce-ip', '127.0.0.1'],
    ...['--cluster-node-timeout', '3000', '--repl-diskless-sync-delay', '0'],
    ...['--requirepass', PASSWORD, '--masterauth', PASSWORD, ...settings],
  );
  return { port, bus, server, redis: redisOf({ port }, { password: PASSWORD }) };
}

/** Shares the slots among the primaries, and waits until all nodes know one another. */
async function form(primaries, spares = []) {
  const nodes = [...primaries, ...spares];
  const boundary = (index) => Math.floor((index * SLOTS) / primaries.length);
  for (const [index, { redis }] of primaries.entries())
    await redis.call('CLUSTER', 'ADDSLOTSRANGE', boundary(index), boundary(index + 1) - 1);
  for (const { port, bus } of nodes.slice(1))
    await nodes[0].redis.call('CLUSTER', 'MEET', '127.0.0.1', port, bus);
  for (const { redis } of nodes) {
    await until(async () => {
      expect(await redis.call('CLUSTER', 'INFO')).toMatch(
        new RegExp(`state:ok.*known_nodes:${nodes.length}`, 's'),
      );
    });
  }
}

const urlOf = (port, scheme = 'redis', host = '127.0.0.1') =>
  `${scheme}://:${encodeURIComponent(PASSWORD)}@${host}:${port}?family=4`;

/** A self-signed certificate for the name localhost, and for no address. */
function certify({ folder }) {
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(folder, name));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost'.split(
    ' ',
  );
  execFileSync(
    'openssl',
    [...request, '-addext', 'subjectAltName=DNS:localhost', '-keyout', key, '-out', cert],
    { stdio: 'ignore' },
  );
  return { key, cert, env: { NODE_EXTRA_CA_CERTS: cert } };
}

describe.skipIf(!hasProgram('redis-server'))('Redis', () => {
  test.each(['default', 'night.shift', '{tagged}'])(
    'on one server keeps the queue %s under that very name',
    async (queue) => {
      const { cluster, address } = await newCluster();
      await cluster.startRedis();
      await cluster.startWorker(['--queue', queue]);
      const evaluator = await createEvaluator(toy.serverKey, { ...address, queue });
      expect(await decryptAll([await evaluator.run(scale, rows[2])])).toEqual([expected[2]]);
      // Clients and workers of release 0.1.0 look for these.
      const keys = await redisOf(cluster).keys('*');
      expect(keys).toEqual(
        expect.arrayContaining(['alive', 'events', 'meta'].map((key) => `cipherloom:${queue}:${key}`)),
      );
      expect(keys.filter((key) => !key.startsWith(`cipherloom:${queue}:`))).toEqual([]);
    },
  );

  test("in cluster mode serves runs through any node, and through the death of the queue's", async () => {
    const { cluster } = await newCluster();
    const primaries = [await startNode(cluster), await startNode(cluster), await startNode(cluster)];
    const replica = await startNode(cluster);
    await form(primaries, [replica]);
    const slot = await replica.redis.call('CLUSTER', 'KEYSLOT', 'default');
    const [owner] = primaries.splice(Math.floor((slot * primaries.length) / SLOTS), 1);
    await replica.redis.call('CLUSTER', 'REPLICATE', await owner.redis.call('CLUSTER', 'MYID'));
    await until(async () =>
      expect(await replica.redis.info('replication')).toContain('master_link_status:up'),
    );

    const worker = await cluster.startWorker(['--redis', urlOf(owner.port), '--lease', '3']);
    const address = { redis: urlOf(primaries[0].port), store: cluster.store };
    expect(await runClient(address)).toEqual(RIGHT);
    expect(await owner.redis.keys('*')).toContain('cipherloom:{default}:alive');

    const evaluator = await createEvaluator(toy.serverKey, { ...address, rowsPerJob: 6, timeout: 60_000 });
    const onProgress = ({ done }) => done > 0 && owner.server.stop();
    expect(await decryptAll(await evaluator.runAll(scale, rows, { onProgress }))).toEqual(expected);
    expect(await replica.redis.info('replication')).toContain('role:master');
    expect(await worker.stop('SIGTERM')).toBe(0);
    expect(storedIn(cluster, 'jobs')).toEqual([]);
  });

  test.each([
    ['follows the new primary', (next) => next],
    ['holds stale data', (_, closed) => closed],
  ])('is reconnected to after a failover, when the old primary stays up and %s', async (_, choose) => {
    const { cluster, address } = await newCluster();
    const next = await freePort();
    await cluster.startRedis('--repl-diskless-sync-delay', '0');
    await cluster.startRedisOn(
      next,
      '--repl-diskless-sync-delay',
      '0',
      '--replicaof',
      '127.0.0.1',
      String(cluster.port),
    );
    // Like a host name that is pointed elsewhere, this moves only new connections.
    let primary = cluster.port;
    const redis = `redis://127.0.0.1:${await listen(createServer((socket) => forward(socket, primary)))}`;
    const worker = await cluster.startWorker(['--redis', redis, '--lease', '3']);
    const evaluator = await createEvaluator(toy.serverKey, { ...address, redis, rowsPerJob: 6 });
    const silent = await listen(createServer((socket) => socket.destroy()));

    const run = evaluator.runAll(scale, rows);
    await worker.printed(/^Started/, 2);
    await redisOf({ port: next }).replicaof('NO', 'ONE');
    primary = next;
    await redisOf(cluster).replicaof('127.0.0.1', choose(next, silent));
    expect(await decryptAll(await run)).toEqual(expected);
    expect(await redisOf(cluster).info('errorstats')).toMatch(/READONLY|LOADING/);
  });

  test('that is a replica for good is named as one', async () => {
    const { cluster, address } = await newCluster();
    const silent = await listen(createServer((socket) => socket.destroy()));
    await cluster.startRedis('--replicaof', '127.0.0.1', String(silent));
    await expect(createEvaluator(toy.serverKey, { ...address, timeout: 3000 })).rejects.toMatchObject({
      code: 'DEVICE_UNAVAILABLE',
      message: expect.stringMatching(/READONLY .*replica\. Give the address of the primary/),
    });
    const worker = await cluster.startWorker();
    await worker.printed(/^Problem: .*READONLY/);
    expect(await worker.stop('SIGTERM')).toBe(0);
  });

  describe.skipIf(!hasProgram('openssl', 'version'))('over TLS', () => {
    test('is told the name of the host, and its certificate is checked', async () => {
      const { cluster } = await newCluster();
      await cluster.startRedis('--requirepass', PASSWORD);
      const { key, cert, env } = certify(cluster);
      // Like a host that serves many names on one address, it has no certificate for a client that gives none.
      const context = createSecureContext({ key: readFileSync(key), cert: readFileSync(cert) });
      const SNICallback = (name, found) => found(null, name === 'localhost' ? context : undefined);
      const port = await listen(createTlsServer({ SNICallback }, (socket) => forward(socket, cluster.port)));
      const address = { redis: urlOf(port, 'rediss', 'localhost'), store: cluster.store };
      await cluster.startWorker(['--redis', address.redis], env);
      expect(await runClient(address, env)).toEqual(RIGHT);
      await expect(createEvaluator(toy.serverKey, address)).rejects.toThrow(
        /self.signed certificate.*NODE_EXTRA_CA_CERTS/,
      );
    });

    test("in cluster mode has nodes that give only their addresses checked against the URL's name", async () => {
      const { cluster } = await newCluster();
      const { key, cert, env } = certify(cluster);
      const port = await freePort();
      const files = ['--tls-key-file', key, '--tls-cert-file', cert, '--tls-ca-cert-file', cert];
      await form([
        await startNode(
          cluster,
          '--tls-port',
          String(port),
          '--tls-cluster',
          'yes',
          '--tls-auth-clients',
          'no',
          ...files,
        ),
      ]);
      const address = { redis: urlOf(port, 'rediss', 'localhost'), store: cluster.store };
      await cluster.startWorker(['--redis', address.redis], env);
      expect(await runClient(address, env)).toEqual(RIGHT);
      expect((await runClient({ ...address, redis: urlOf(port, 'rediss') }, env)).stdout).toMatch(
        /does not match certificate/,
      );
    });
  });
});
