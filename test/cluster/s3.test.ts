/** The store in a real S3 server, SeaweedFS, on loopback. */
import { createHash, randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { S3 } from '@aws-sdk/client-s3';
import { createEvaluator } from 'cipherloom/cluster';
import { expect, test, vi } from 'vitest';
import { openStore } from '#internal/cluster/store';
import { freePort } from '../../build/bench/local-cluster.js';
import { hasProgram } from '../support/environment.ts';
import { decryptAll, newCluster, rowsOf, scale, toy } from './support.ts';

const credentials = { accessKeyId: 'tester', secretAccessKey: 'a-secret-for-tests' };

async function startS3(cluster) {
  const config = join(cluster.folder, 's3.json');
  const keys = [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }];
  writeFileSync(
    config,
    JSON.stringify({ identities: [{ name: 'tester', credentials: keys, actions: ['Admin'] }] }),
  );
  const settings = {
    dir: cluster.folder,
    ip: '127.0.0.1',
    'master.telemetry': false,
    'master.peers': 'none',
    'master.volumeSizeLimitMB': 64,
    'volume.max': 16,
    'volume.minFreeSpace': 0,
    'filer.localSocket': join(cluster.folder, 'filer.socket'),
    s3: true,
    's3.config': config,
    's3.localSocket': join(cluster.folder, 's3.socket'),
    's3.port.iceberg': 0,
  };
  for (const part of ['master', 'volume', 'filer', 's3']) {
    for (const port of ['port', 'port.grpc']) settings[`${part}.${port}`] = await freePort();
  }
  const flags = Object.entries(settings).map(([name, value]) => `-${name}=${value}`);
  await cluster.spawn('weed', ['-logtostderr', 'server', ...flags]).printed(/Start Seaweed S3 API Server/);

  const endpoint = `http://127.0.0.1:${settings['s3.port']}`;
  const client = new S3({ endpoint, credentials, region: 'us-east-1', forcePathStyle: true });
  await vi.waitFor(() => client.createBucket({ Bucket: 'work' }), { timeout: 60_000, interval: 250 });
  const names = async () => (await client.listObjectsV2({ Bucket: 'work' })).Contents.map(({ Key }) => Key);
  return { store: `s3://work/our/cluster?endpoint=${endpoint}&region=us-east-1`, names };
}

test.skipIf(!hasProgram('redis-server') || !hasProgram('weed', 'version'))(
  'a cluster works through S3',
  async () => {
    const { cluster, address } = await newCluster();
    const [{ store, names }] = await Promise.all([startS3(cluster), cluster.startRedis()]);
    await cluster.startWorker(['--store', store], {
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_PROFILE: undefined,
      AWS_EC2_METADATA_DISABLED: 'true',
    });
    const { rows, expected } = await rowsOf(20);
    const evaluator = await createEvaluator(toy.serverKey, { redis: address.redis, store, credentials });
    expect(await decryptAll(await evaluator.runAll(scale, rows))).toEqual(expected);
    expect(await names()).toEqual([
      expect.stringMatching(/^our\/cluster\/circuits\/[0-9a-f]{64}$/),
      expect.stringMatching(/^our\/cluster\/keys\/[0-9a-f]{64}$/),
    ]);

    // Past 128 MiB a blob goes in parts. A piece of odd length makes each part differ, and end inside a piece.
    const pieces = Array(135).fill(randomBytes(1_000_003));
    const hashOf = async (source) => {
      const hash = createHash('sha256');
      for await (const piece of source) hash.update(piece);
      return hash.digest('hex');
    };
    const bucket = await openStore({ store: new URL(store), credentials });
    await bucket.write('keys/large', { byteLength: 135 * 1_000_003, pieces: () => pieces });
    expect(await bucket.read('keys/large', hashOf)).toBe(await hashOf(pieces));

    const wrong = { ...credentials, secretAccessKey: 'another' };
    await expect(
      createEvaluator(toy.serverKey, { redis: address.redis, store, credentials: wrong }),
    ).rejects.toMatchObject({
      code: 'DEVICE_UNAVAILABLE',
      message: expect.stringMatching(/store, s3:\/\/work\/our\/cluster, failed: .*403/),
    });
  },
);
