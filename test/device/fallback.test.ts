/** Devices that are present and do not work: `auto` goes on and says why, and a name gets the reason. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { hasDevice } from '../support/environment.ts';
import { runModule, temporaryFolder } from '../support/processes.ts';
import { CAN_MOCK_CUDA, NO_LEAKS, useMockCuda } from './mock-cuda.ts';

/** A program that prints, as JSON, what each name opens. The name `list` lists the devices instead. */
const opening = (...names) => `
  import { listDevices, openDevice } from 'cipherloom';
  const outcomes = [];
  for (const name of ${JSON.stringify(names)}) {
    try {
      const device = name === 'list' ? undefined : await openDevice(name, { threads: 1 });
      outcomes.push(device ? { id: device.id, passedOver: device.passedOver } : (await listDevices()).map(({ id }) => id));
      await device?.close();
    } catch ({ code, message }) {
      outcomes.push({ code, message });
    }
  }
  console.log(JSON.stringify(outcomes));
`;

const warnings = (stderr) => stderr.match(/\[DEVICE_PASSED_OVER\] CipherloomWarning: .*/g) ?? [];
const failure = (id, reason) => ({ id, reason: expect.stringMatching(reason), failed: true });
const refusal = (reason) => ({ code: 'DEVICE_UNAVAILABLE', message: expect.stringMatching(reason) });

describe.skipIf(!CAN_MOCK_CUDA)('with a mock CUDA driver', () => {
  const run = useMockCuda();

  test('a healthy card is taken, and closing gives everything back', async () => {
    const { stdout, stderr, leaks } = await run(opening('auto'));
    expect(JSON.parse(stdout)).toEqual([{ id: 'cuda:0', passedOver: [] }]);
    expect({ stderr, leaks }).toEqual({ stderr: '', leaks: NO_LEAKS });
  });

  test.each([
    ['cuDevicePrimaryCtxRetain=46', /DEVICE_UNAVAILABLE \(46\).*busy/],
    ['cuDevicePrimaryCtxRetain=2', /OUT_OF_MEMORY \(2\).*full/],
    ['cuModuleLoadData=221', /JIT_COMPILER_NOT_FOUND \(221\).*ptxjitcompiler/],
    ['cuMemHostRegister_v2=801', /cuMemHostRegister_v2 failed with CUDA_ERROR_NOT_SUPPORTED/],
    ['cuStreamCreate=2', /cuStreamCreate failed/],
    ['cuEventQuery=700', /ILLEGAL_ADDRESS/],
    ['cuInit=803', /\(803\).*restart/],
  ])('auto goes on after %s', async (rule, reason) => {
    const { stdout, stderr, leaks } = await run(opening('auto', 'cuda'), { MOCK_CUDA_FAIL: rule });
    expect(JSON.parse(stdout)).toEqual([
      { id: 'native', passedOver: [failure('cuda:0', reason), expect.objectContaining({ failed: false })] },
      refusal(reason),
    ]);
    expect(warnings(stderr)).toEqual([expect.stringMatching(reason)]);
    expect(leaks).toEqual(NO_LEAKS);
  });

  test('a card that does not work is not listed, and is warned of once', async () => {
    const env = { MOCK_CUDA_FAIL: 'cuLaunchKernel=1' };
    const { stdout, stderr } = await run(opening('list', 'auto', 'auto'), env);
    expect(JSON.parse(stdout)[0]).not.toContain('cuda:0');
    expect(warnings(stderr)).toHaveLength(1);
  });

  test('auto takes the second card if the first is busy', async () => {
    const env = { MOCK_CUDA_CARDS: '2', MOCK_CUDA_FAIL: 'cuDevicePrimaryCtxRetain=46@1' };
    const { stdout } = await run(opening('auto'), env);
    expect(JSON.parse(stdout)).toEqual([{ id: 'cuda:1', passedOver: [failure('cuda:0', /busy/)] }]);
  });

  test('a driver with no card is no cause for a warning', async () => {
    const { stdout, stderr } = await run(opening('auto'), { MOCK_CUDA_CARDS: '0' });
    expect(JSON.parse(stdout)[0].passedOver[0]).toEqual({ ...failure('cuda:0', /NO_DEVICE/), failed: false });
    expect(stderr).toBe('');
  });

  test('closing after a sticky error releases the context, and the card opens again', async () => {
    const source = `
      import { openDevice } from 'cipherloom';
      import { createNtt } from 'cipherloom/ring';
      const device = await openDevice('cuda');
      await createNtt({ size: 8, modulus: 17, device }).catch((error) => console.log(error.code, error.message));
      await device.close();
      await (await openDevice('cuda')).close();
    `;
    const { status, stdout, leaks } = await run(source, { MOCK_CUDA_FAIL: 'cuLaunchKernel=700@2' });
    expect(stdout).toMatch(/^DEVICE_FAILURE .*ILLEGAL_ADDRESS/);
    expect({ status, leaks }).toEqual({ status: 0, leaks: NO_LEAKS });
  });
});

describe.skipIf(!hasDevice('native') || process.platform === 'win32')('with a faulty C compiler', () => {
  test.each([
    ['cannot link', 'echo "ld: cannot find crti.o" >&2; exit 1', /cannot find crti\.o/],
    ['writes no library', 'while [ "$1" != -o ]; do shift; done; echo text > "$2"', /cannot load the code/],
    ['miscompiles', `sed 's/ + 1u;/ + 2u;/' | ${process.env.CC || 'cc'} "$@"`, /wrong answers/],
  ])('cpu takes wasm if it %s', async (_, script, reason) => {
    const folder = temporaryFolder();
    const CC = join(folder, 'cc');
    const asked = `case "$*" in *-dM*) exec ${process.env.CC || 'cc'} "$@";; esac`;
    writeFileSync(CC, `#!/bin/sh\n${asked}\n${script}\n`, { mode: 0o700 });
    const { stdout, stderr } = await runModule(opening('cpu', 'native'), { CC, XDG_CACHE_HOME: folder });
    expect(JSON.parse(stdout)).toEqual([
      { id: 'wasm', passedOver: [failure('native', reason)] },
      refusal(reason),
    ]);
    expect(warnings(stderr)).toEqual([expect.stringMatching(/Using wasm, because native did not start/)]);
  });
});

test('to have no compiler is no cause for a warning', async () => {
  const { stdout, stderr } = await runModule(opening('cpu'), { CC: '', PATH: temporaryFolder() });
  expect(JSON.parse(stdout)).toMatchObject([{ id: 'wasm', passedOver: [{ id: 'native', failed: false }] }]);
  expect(stderr).toBe('');
});

test.each([
  ['requestDevice', /requestDevice was refused/],
  ['createComputePipelineAsync', /createComputePipelineAsync was refused/],
  ['silence', /wrong answers/],
])('auto goes on from a WebGPU adapter that fails in %s', async (method, reason) => {
  const script = new URL('./mock-webgpu.js', import.meta.url);
  const { stdout, stderr } = await runModule(
    `
    import { createNtt } from 'cipherloom/ring';
    import { PROVIDERS } from '#backends';
    import { webGpuProvider } from '#internal/device/webgpu/provider';
    import { startWorker } from '#internal/platform/node';
    delete PROVIDERS.cuda;
    delete PROVIDERS.native;
    PROVIDERS.webgpu = webGpuProvider(() => startWorker(new URL('${script}')));
    const { device } = await createNtt({ size: 2, modulus: 17, threads: 1 });
    const named = await createNtt({ size: 2, modulus: 17, device: 'webgpu' }).catch(({ code, message }) => ({ code, message }));
    console.log(JSON.stringify([device.id, device.passedOver[1], named]));
  `,
    { MOCK_WEBGPU_FAIL: method },
  );
  expect(JSON.parse(stdout)).toEqual(['wasm', failure('webgpu', reason), refusal(reason)]);
  expect(warnings(stderr)).toEqual([expect.stringMatching(reason)]);
});
