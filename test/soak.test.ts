/**
 * One device under a server's load: evaluators of every scheme that stay, others that come and go with their keys, and
 * runs that overlap and are cancelled. No result may be wrong, and memory must level off.
 */
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import * as columns from 'cipherloom/columns';
import * as tfhe from 'cipherloom/tfhe';
import { expect, onTestFinished, test } from 'vitest';
import { decryptOutputs, encryptInputs } from './support/encrypted.ts';
import { BEST_CPU, LONG_SECONDS, SEED } from './support/environment.ts';
import { seededRandom } from './support/integers.ts';
import { randomCircuit } from './support/random-circuits.ts';
import { expectClose, inputsOf, range } from './support/vectors.ts';

const DEVICE = process.env.CIPHERLOOM_TEST_DEVICE ?? BEST_CPU;
const IS_GPU = DEVICE.startsWith('cuda');
const LEAST_ROUNDS = 6;
const MOST_ROWS = IS_GPU ? 40 : 3;
const MEGABYTE = 2 ** 20;

/** How far the second half may pass the first. Drivers and heaps hand out memory in large pieces, with gaps. What a CPU has free is the whole machine's, which other programs change. */
const SLACK = {
  host: 8 * MEGABYTE,
  allocated: MEGABYTE / 4,
  unavailable: IS_GPU ? 256 * MEGABYTE : Infinity,
};

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

const transfer = tfhe.circuit({ from: 'u4', amount: 'u4' }, ({ from, amount }) => ({
  left: from.sub(from.ge(amount).select(amount, 0)),
}));

/** A tenant has keys and a circuit, and knows how to make rows and to check their results. */
async function tfheTenant(device) {
  const { clientKey, serverKey } = await tfhe.generateKeys({ insecure: !IS_GPU });
  const evaluator = await tfhe.createEvaluator(serverKey, { device });
  return {
    circuit: transfer,
    clientKey,
    evaluator,
    draw: (random) => ({ from: random.below(16), amount: random.below(16) }),
    check: async (outputs, values) =>
      expect(await decryptOutputs(clientKey, outputs)).toEqual(transfer.simulate(values)),
    close: () => evaluator.close(),
  };
}

const lesser = columns.circuit({ x: 'u4', y: 'u4' }, ({ x, y }) => ({ isLess: x.lt(y) }));

/** Its rows are whole columns, each a full toy ciphertext and a short one. */
async function columnsTenant(device) {
  const { clientKey, serverKey } = await columns.generateKeys({ insecure: true, device });
  const evaluator = await columns.createEvaluator(serverKey, { device });
  return {
    circuit: lesser,
    clientKey,
    evaluator,
    draw: (random) => ({ x: range(260, () => random.below(16)), y: range(260, () => random.below(16)) }),
    check: async ({ isLess }, { x, y }) =>
      expect(await clientKey.decrypt(isLess)).toEqual(x.map((value, row) => value < y[row])),
    close: () => Promise.all([evaluator.close(), clientKey.close()]),
  };
}

async function vectorTenant(library, device, random) {
  const circuit = randomCircuit(library, library === ckks, random);
  const parameters = { ringDegree: random.pick(IS_GPU ? [256, 4096, 16_384] : [64, 256, 512]) };
  const { clientKey, serverKey } = await library.generateKeys({
    circuits: [circuit],
    insecure: true,
    parameters,
    device,
  });
  const evaluator = await library.createEvaluator(serverKey, { device });
  return {
    circuit,
    clientKey,
    evaluator,
    draw: (own) => inputsOf(circuit, own.below(2 ** 30)),
    async check(outputs, values) {
      for (const [name, expected] of Object.entries(circuit.simulate(values))) {
        const stored = library.Ciphertext.fromBytes(outputs[name].toBytes());
        expectClose(await clientKey.decrypt(stored), expected, stored.errorBound);
      }
    },
    close: () => Promise.all([evaluator.close(), clientKey.close()]),
  };
}

const TENANTS = [
  tfheTenant,
  columnsTenant,
  (device, random) => vectorTenant(bfv, device, random),
  (device, random) => vectorTenant(ckks, device, random),
];

/** Work that overlaps gets a generator of its own, so that what it draws does not depend on timing. */
const branch = (random) => seededRandom(random.bits(64));

/** `cancel` is when its signal fires: never, before it starts, at its first progress, or after some milliseconds. */
async function request(tenant, random, tally, { count, cancel, goal }) {
  const { circuit, clientKey, evaluator } = tenant;
  const rows = range(count, () => tenant.draw(random));
  const inputs = await Promise.all(rows.map((row) => encryptInputs(clientKey, circuit, row)));
  const controller = new AbortController();
  const abort = () => controller.abort();
  if (cancel === 'before') abort();
  if (cancel === 'timer') setTimeout(abort, random.below(30));
  const options = { goal, signal: controller.signal, onProgress: cancel === 'progress' ? abort : undefined };
  const outputs = await evaluator.runAll(circuit, inputs, options).catch((error) => {
    if (error.code !== 'ABORTED' || cancel === 'never') throw error;
  });
  if (!outputs) return void tally.cancelled++;
  for (const [index, row] of rows.entries()) await tenant.check(outputs[index], row);
  tally.rows += count;
}

function serve(tenant, random, tally) {
  const requests = ['never', 'never', 'progress', random.pick(['before', 'timer', 'timer'])].map(
    (cancel) => ({
      cancel,
      count: 1 + random.below(MOST_ROWS),
      goal: random.pick(['latency', 'throughput']),
    }),
  );
  return Promise.all(requests.map((each) => request(tenant, branch(random), tally, each)));
}

async function visit(makeTenant, device, random, tally) {
  const tenant = await makeTenant(device, random);
  await serve(tenant, random, tally);
  await tenant.close();
  tally.keys++;
}

/** Counts the bytes that are allocated, which shows a leak far smaller than the device's own figure would. */
function watchMemory(backend) {
  const sizes = new Map();
  const [allocate, free] = [backend.allocate.bind(backend), backend.free.bind(backend)];
  backend.allocate = async (bytes) => {
    const address = await allocate(bytes);
    sizes.set(address, bytes);
    return address;
  };
  backend.free = (address) => {
    sizes.delete(address);
    return free(address);
  };
  return async () => {
    // Buffers are given back a moment after the collection that finds them.
    for (const _ of range(2)) {
      collectGarbage();
      await sleep(10);
    }
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    const allocated = [...sizes.values()].reduce((sum, size) => sum + size, 0);
    return { host: heapUsed + arrayBuffers, allocated, unavailable: -(await backend.availableBytes()) };
  };
}

test(`a soak on ${DEVICE}`, { timeout: 1000 * (LONG_SECONDS + 180) }, async () => {
  const device = await openDevice(DEVICE);
  onTestFinished(() => device.close());
  const measure = watchMemory(device.backend);
  const random = seededRandom(SEED);
  const tally = { keys: 0, rows: 0, cancelled: 0 };
  const residents = await Promise.all(TENANTS.map((make) => make(device, branch(random))));
  // An evaluator keeps room for its largest group of rows, so those come first. A call that is cut into several groups
  // can have smaller ones than a shorter call, so every size is tried.
  const warmUp = [
    { count: MOST_ROWS, goal: 'latency' },
    ...range(MOST_ROWS, (index) => ({ count: index + 1, goal: 'throughput' })),
  ];
  for (const each of warmUp) {
    const call = { ...each, cancel: 'never' };
    await Promise.all(residents.map((tenant) => request(tenant, branch(random), tally, call)));
  }

  const samples = [];
  for (
    const end = performance.now() + 1000 * LONG_SECONDS;
    samples.length < LEAST_ROUNDS || performance.now() < end;
  ) {
    await Promise.all([
      ...residents.map((tenant) => serve(tenant, branch(random), tally)),
      ...TENANTS.map((make) => visit(make, device, branch(random), tally)),
    ]);
    samples.push(await measure());
  }

  const halves = [samples.slice(0, samples.length / 2), samples.slice(samples.length / 2)];
  const growthOf = (name) => {
    const [first, second] = halves.map((half) => Math.max(...half.map((sample) => sample[name])));
    return second - first;
  };
  const growth = Object.fromEntries(Object.keys(SLACK).map((name) => [name, growthOf(name)]));
  if (LONG_SECONDS > 0) console.log({ rounds: samples.length, ...tally, growth });
  for (const [name, slack] of Object.entries(SLACK)) expect(growth[name], name).toBeLessThanOrEqual(slack);
  expect(tally.cancelled).toBeGreaterThan(samples.length);
});
