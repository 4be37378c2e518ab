/** What a cluster costs and how it scales: one-thread workers against a one-thread local evaluator. */
import { spawnSync } from 'node:child_process';
import { createEvaluator as createClusterEvaluator } from 'cipherloom/cluster';
import { circuit, createEvaluator, type Evaluator, generateKeys } from 'cipherloom/tfhe';
import { freePort, LocalCluster } from './local-cluster.ts';
import { randomBits, type Suite, verify } from './report.ts';

const ROWS = 192;
const ROUNDS = 3;

const addition = circuit({ a: 'u16', b: 'u16' }, ({ a, b }) => ({ sum: a.add(b) }));

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

export const cluster: Suite = async function* ({ isGpu }) {
  if (isGpu || spawnSync('redis-server', ['--version']).status !== 0) return;
  const { clientKey, serverKey } = await generateKeys();
  const clear = Array.from({ length: ROWS }, () => ({ a: randomBits(16), b: randomBits(16) }));
  const rows = await Promise.all(
    clear.map(async ({ a, b }) => ({
      a: await clientKey.encrypt('u16', a),
      b: await clientKey.encrypt('u16', b),
    })),
  );
  const time = async (evaluator: Pick<Evaluator, 'runAll'>, count = ROWS): Promise<number> => {
    const start = performance.now();
    const outputs = await evaluator.runAll(addition, rows.slice(0, count));
    const milliseconds = performance.now() - start;
    for (const [index, { a, b }] of clear.slice(0, count).entries()) {
      await verify(clientKey, outputs[index], { sum: BigInt.asUintN(16, a + b) });
    }
    return milliseconds;
  };

  const machines = new LocalCluster(await freePort());
  const local = await createEvaluator(serverKey, { device: 'cpu', threads: 1 });
  try {
    await machines.startRedis();
    for (const queue of ['one', 'two', 'two']) await machines.startWorker(['--queue', queue]);
    const { redis, store } = machines;
    const one = await createClusterEvaluator(serverKey, { redis, store, queue: 'one' });
    const two = await createClusterEvaluator(serverKey, { redis, store, queue: 'two' });
    // This loads the key on every worker.
    for (const evaluator of [local, one, two]) await time(evaluator, 32);

    // The three take turns, so that a change in the machine's load falls on all alike.
    const rounds: number[][] = [];
    for (let round = 0; round < ROUNDS; round++)
      rounds.push([await time(local), await time(one), await time(two)]);
    const note = `${ROWS} additions of u16, queueing and files included; median of ${ROUNDS}`;
    const overhead = median(rounds.map(([alone, single]) => single / alone));
    yield { name: "one worker's time over the local evaluator's", value: overhead, unit: 'x', note };
    const scaling = median(rounds.map(([, single, pair]) => single / pair));
    yield { name: "two workers' speed over one's", value: scaling, unit: 'x', note };
  } finally {
    await local.close();
    await machines.close();
  }
};
