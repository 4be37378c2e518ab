/** A bucket whose connections break. The server here speaks just enough of S3's protocol. */
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { createEvaluator, startWorker } from 'cipherloom/cluster';
import { describe, expect, onTestFinished, test } from 'vitest';
import { openStore } from '#internal/cluster/store';
import { hasProgram } from '../support/environment.ts';
import { decryptAll, listen, newCluster, rowsOf, scale, toy } from './support.ts';

const credentials = { accessKeyId: 'tester', secretAccessKey: 'a-secret-for-tests' };
const LISTING = Buffer.from('<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>');

/** `breaks(request, count)` chooses the transfers that `cut` ends halfway. It is told how often each has been tried. */
async function startCluster(breaks, cut) {
  const [objects, counts] = [new Map(), new Map()];
  const port = await listen(
    createServer(async (request, response) => {
      const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1');
      const what = `${request.method} ${pathname}`;
      counts.set(what, (counts.get(what) ?? 0) + 1);
      const isBroken = breaks(what, counts.get(what));
      if (request.method === 'PUT') {
        if (isBroken) return request.once('data', () => cut(request.socket));
        objects.set(pathname, await buffer(request));
        return response.end();
      }
      if (request.method === 'DELETE') return response.writeHead(objects.delete(pathname) ? 204 : 200).end();
      const body = searchParams.has('list-type') ? LISTING : objects.get(pathname);
      if (!body) return response.writeHead(404).end('<Error><Code>NoSuchKey</Code></Error>');
      response.writeHead(200, { 'content-length': body.length });
      if (request.method === 'HEAD' || !isBroken) return response.end(body);
      // The pause lets the headers arrive first.
      response.write(body.subarray(0, body.length / 2), () => setTimeout(cut, 50, request.socket));
    }),
  );
  const { cluster } = await newCluster();
  await cluster.startRedis();
  const store = `s3://work?endpoint=http://127.0.0.1:${port}&region=us-east-1`;
  const address = { redis: cluster.redis, store, credentials };
  const problems = [];
  const onEvent = ({ message }) => message && problems.push(message);
  const worker = await startWorker({ ...address, device: 'cpu', threads: 1, onEvent });
  onTestFinished(() => worker.close());
  return { evaluator: await createEvaluator(toy.serverKey, address), problems, counts };
}

const reset = (socket) => socket.resetAndDestroy();

describe.skipIf(!hasProgram('redis-server'))('a transfer', () => {
  test.each([
    ['reset', reset],
    ['closed', (socket) => socket.destroy()],
  ])('that is %s in mid-body is tried again, in both directions', async (_, cut) => {
    const { evaluator, problems, counts } = await startCluster((_, count) => count <= 2, cut);
    const { rows, expected } = await rowsOf(3);
    expect(await decryptAll(await evaluator.runAll(scale, rows))).toEqual(expected);
    expect(problems).toEqual([]);
    // The listing, then the key, circuit, input and output each way.
    expect([...counts].filter(([what]) => /^(GET|PUT)/.test(what)).map(([, count]) => count)).toEqual(
      Array(9).fill(3),
    );
  });

  test('of a key that always breaks does not pass for damage, and the key stays', async () => {
    const { evaluator, counts } = await startCluster((what) => /^GET .*keys/.test(what), reset);
    await expect(evaluator.run(scale, (await rowsOf(1)).rows[0])).rejects.toMatchObject({
      code: 'DEVICE_UNAVAILABLE',
      message: expect.stringMatching(/the download of keys\/.* broke off 5 times/),
    });
    expect([...counts.keys()].filter((what) => /^DELETE .*keys/.test(what))).toEqual([]);
  });

  test('that always breaks ends the run, and is named', async () => {
    const { evaluator } = await startCluster((what) => /^GET .*\.out$/.test(what), reset);
    await expect(evaluator.run(scale, (await rowsOf(1)).rows[0])).rejects.toMatchObject({
      code: 'DEVICE_UNAVAILABLE',
      message: expect.stringMatching(
        /store, s3:\/\/work, failed: the download of jobs\/.*\.out broke off 5 times/,
      ),
    });
  });
});

test.each([
  [400, 'EntityTooLarge', 'TOO_LARGE', 'Raise its limit'],
  [403, 'QuotaExceeded', 'DEVICE_UNAVAILABLE', 'Make room in it'],
])(
  'a bucket that answers %i %s to a part keeps none, and the remedy is given',
  async (status, name, code, remedy) => {
    const methods = [];
    const port = await listen(
      createServer(async (request, response) => {
        methods.push(request.method);
        for await (const _ of request);
        if (request.method === 'PUT') response.writeHead(status).end(`<Error><Code>${name}</Code></Error>`);
        else response.end('<Result><UploadId>1</UploadId></Result>');
      }),
    );
    const url = new URL(`s3://work?endpoint=http://127.0.0.1:${port}&region=us-east-1`);
    const contents = { byteLength: 200_000_000, pieces: () => Array(200).fill(new Uint8Array(1_000_000)) };
    const bucket = await openStore({ store: url, credentials });
    await expect(bucket.write('keys/large', contents)).rejects.toMatchObject({
      code,
      message: expect.stringMatching(`cannot take the 200,000,000 bytes of keys/large: .*${remedy}`),
    });
    expect(methods).toEqual(['POST', 'PUT', 'DELETE']);
  },
);
