/** A list of devices on the command line, under a model, and in a worker. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import { compileModel } from 'cipherloom/onnx';
import { expect, onTestFinished, test } from 'vitest';
import { Publisher } from '#internal/cluster/objects';
import { Processor } from '#internal/cluster/processor';
import { makeTicket, readRows, writeRows } from '#internal/cluster/protocol';
import { openStore } from '#internal/cluster/store';
import { Workspace } from '../cli/workspace.ts';
import { SIZE_SAMPLES, SIZE_SCORES, SIZES } from '../onnx/forests.ts';
import { temporaryFolder } from '../support/processes.ts';
import { catchWarnings, failAfter, prepare, watch } from './support.ts';

const here = new Workspace();

test('run takes names with commas between them', async () => {
  here.save(
    'double.mjs',
    `import { circuit } from 'cipherloom/tfhe'; export default circuit({ x: 'u4' }, ({ x }) => ({ y: x.add(x) }));`,
  );
  here.save('rows.csv', 'x\n1\n2\n3\n');
  const run = 'cipherloom run rows.enc --circuit double.circuit -o out.enc --threads 1 --device';
  const printed = await here.run(`cipherloom keygen --insecure -q
    cipherloom compile double.mjs -o double.circuit
    cipherloom encrypt rows.csv --circuit double.circuit -o rows.enc
    ${run} 'wasm, wasm'
    cipherloom decrypt out.enc`);
  expect(printed).toMatch(/WebAssembly SIMD, 1 thread \+ WebAssembly SIMD, 1 thread.*\ny\n2\n4\n6\n$/);
  expect(await here.attempt(`${run} wasm,`)).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/each side of every comma/),
  });
});

test('a model loads on several devices', async () => {
  const model = await compileModel(SIZES, { samples: SIZE_SAMPLES, batch: 3, insecure: true });
  const { clientKey, serverKey } = await model.client.generateKeys();
  await using server = await model.load(serverKey, { device: ['wasm', 'wasm'], threads: 1 });
  expect(server.device.name).toBe('WebAssembly SIMD, 1 thread + WebAssembly SIMD, 1 thread');
  const scores = await model.client.decrypt(
    clientKey,
    await server.run(await model.client.encrypt(clientKey, SIZE_SAMPLES)),
  );
  expect(scores).toEqual(SIZE_SCORES.map((row) => Float64Array.from(row)));
});

test('a worker takes new keys on the devices that it has left', async () => {
  const warnings = catchWarnings();
  const [sound, ailing] = await Promise.all([0, 1].map(() => openDevice('wasm', { threads: 1 })));
  onTestFinished(() => Promise.all([sound.close(), ailing.close()]));
  const state = watch(ailing);
  const store = await openStore({ store: temporaryFolder() });
  const publisher = new Publisher(store);
  const processor = new Processor(store, [state.device, sound], 1);
  for (const client of [0, 1, 2]) {
    if (client === 1) failAfter(state, 0);
    const { circuit, serverKey, rows, decrypt, expected } = await prepare('BFV', sound);
    const wire = rows.map(({ x, k, w }) => ({
      ciphertexts: { x: x.toBytes(), k: k.toBytes() },
      plain: { w },
    }));
    await store.put('jobs/1.in', writeRows({ rows: wire }));
    const key = await publisher.publish('server key', serverKey);
    await processor.process(
      '1',
      makeTicket({ key, circuit: await publisher.publish('circuit', circuit) }),
      {},
    );
    const outputs = readRows(await store.get('jobs/1.out')).rows;
    expect(
      await Promise.all(outputs.map(({ ciphertexts }) => decrypt(bfv.Ciphertext.fromBytes(ciphertexts.y)))),
    ).toEqual(expected);
  }
  await processor.close();
  expect(warnings()).toEqual(['DEVICE_FAILED']);
});
