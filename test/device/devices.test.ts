import { chmodSync, mkdirSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { listDevices, openDevice } from 'cipherloom';
import { createNtt } from 'cipherloom/ring';
import { expect, test } from 'vitest';
import { expectRefusal } from '../support/encrypted.ts';
import { hasDevice } from '../support/environment.ts';
import { runModule, temporaryFolder } from '../support/processes.ts';

test('every listed device opens, and auto takes the first that can run everything', async () => {
  const listed = await listDevices();
  expect(listed.at(-1).kind).toBe('wasm');
  const best = listed.find(({ kind }) => kind !== 'webgpu');
  for (const [name, info] of [['auto', best], ...listed.map((each) => [each.id, each])]) {
    const device = await openDevice(name);
    expect({ ...device }).toEqual(info);
    await device.close();
  }
});

test('a device that is asked for by name never falls back', async () => {
  await expectRefusal(
    () => openDevice('cuda:99'),
    'DEVICE_UNAVAILABLE',
    /needs an NVIDIA GPU|no device cuda:99/,
  );
  await expectRefusal(() => openDevice('gpu'), 'INVALID_ARGUMENT', /'gpu' is not a device.*auto, cpu, cuda/);
  await expectRefusal(() => openDevice('wasm', { threads: 0 }), 'INVALID_ARGUMENT', /from 1 to 1024, not 0/);
});

test.skipIf(!hasDevice('webgpu'))('auto passes over a software adapter', async () => {
  const ntt = await createNtt({ size: 2, modulus: 17 });
  expect(ntt.device.name).not.toMatch(/software/);
  await ntt.close();
});

const OPEN = `
  import { openDevice } from 'cipherloom';
  for (const name of ['native', 'cpu']) await openDevice(name).then((device) => console.log(device.kind), (error) => console.log(error.code, error.message));
`;

test('without a compiler, native says so and cpu takes wasm', async () => {
  const { stdout } = await runModule(OPEN, { CC: 'no-such-compiler' });
  expect(stdout).toMatch(/^DEVICE_UNAVAILABLE .*(no-such-compiler|koffi).*\nwasm\n$/);
});

test.skipIf(!hasDevice('native'))('compiled code is kept only where nobody else can write', async () => {
  const [fresh, open] = [temporaryFolder(), temporaryFolder()];
  mkdirSync(join(open, 'cipherloom'));
  chmodSync(join(open, 'cipherloom'), 0o777);
  for (const cache of [fresh, open])
    expect((await runModule(OPEN, { XDG_CACHE_HOME: cache })).stdout).toBe('native\nnative\n');
  expect(statSync(join(fresh, 'cipherloom')).mode & 0o777).toBe(0o700);
  expect(readdirSync(join(fresh, 'cipherloom'))).toContainEqual(expect.stringMatching(/^[0-9a-f]{64}\.so$/));
  expect(readdirSync(join(open, 'cipherloom'))).toEqual([]);
});

test('a process ends by itself with its evaluator still open', async () => {
  const result = await runModule(`
    import { circuit, createEvaluator, generateKeys } from 'cipherloom/tfhe';
    const { clientKey, serverKey } = await generateKeys({ insecure: true });
    globalThis.evaluator = await createEvaluator(serverKey);
    const { y } = await evaluator.run(circuit({ x: 'u8' }, ({ x }) => ({ y: x.add(1) })), { x: await clientKey.encrypt('u8', 41) });
    console.log(await clientKey.decrypt(y));
  `);
  expect(result).toEqual({ status: 0, stdout: '42n\n', stderr: '' });
});
