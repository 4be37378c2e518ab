/** Opening a list of devices, and closing it. */
import { availableParallelism } from 'node:os';
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as columns from 'cipherloom/columns';
import { createNtt } from 'cipherloom/ring';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Device } from '#internal/device/device';
import { CAN_MOCK_CUDA, NO_LEAKS, useMockCuda } from '../device/mock-cuda.ts';
import { catchWarnings, openDevices, prepare } from './support.ts';

const [opened] = await openDevices('wasm');
const { circuit, clientKey, serverKey, rows, expected, decryptAll } = await prepare('BFV', opened);
const refusal = (code, message) => ({ code, message: expect.stringMatching(message) });

test.each([
  [{ device: [] }, 'INVALID_ARGUMENT', /is empty/],
  [{ device: ['wasm', ['wasm']] }, 'INVALID_ARGUMENT', /^Entry 1 .* is itself a list/],
  [{ device: ['wasm', undefined] }, 'INVALID_ARGUMENT', /^Entry 1 .* is undefined/],
  [{ device: Array(65).fill('wasm') }, 'INVALID_ARGUMENT', /has 65 entries, and may have at most 64/],
  [{ device: ['wasm', opened], threads: 1 }, 'INVALID_ARGUMENT', /^Entry 1 .* already has its threads/],
  [{ device: ['wasm', 'wasm'], threads: 0 }, 'INVALID_ARGUMENT', /threads/],
  [{ device: 'wasm,wasm' }, 'INVALID_ARGUMENT', /is not a device/],
])('a bad list is refused: %#', (options, code, message) =>
  expect(bfv.createEvaluator(serverKey, options)).rejects.toMatchObject(refusal(code, message)),
);

test.each([
  ['gpu', 'INVALID_ARGUMENT', /^'gpu' is not a device/],
  ['cuda:99', 'DEVICE_UNAVAILABLE', /NVIDIA|cuda/],
])('if %s does not open, those that were opened for the list are closed', async (name, code, message) => {
  const close = vi.spyOn(Device.prototype, 'close');
  onTestFinished(() => close.mockRestore());
  await expect(bfv.createEvaluator(serverKey, { device: ['wasm', name, opened] })).rejects.toMatchObject(
    refusal(code, message),
  );
  expect(close.mock.contexts.map((device) => [device.id, device === opened])).toEqual([['wasm', false]]);
});

test('named CPU devices divide the cores, and close with the evaluator', async () => {
  const list = ['wasm', 'wasm', opened];
  const opening = bfv.createEvaluator(serverKey, { device: list });
  list.length = 0;
  const evaluator = await opening;
  const threads = Math.max(1, Math.floor(availableParallelism() / 2));
  expect(evaluator.devices[1].name).toMatch(`, ${threads} thread`);
  await evaluator.close();
  expect(evaluator.devices.map(({ isOpen }) => isOpen)).toEqual([false, false, true]);
});

test('a device that its owner closes counts as failed', async () => {
  const warnings = catchWarnings();
  const own = await openDevice('wasm', { threads: 1 });
  await using evaluator = await bfv.createEvaluator(serverKey, { device: [own, opened] });
  const outputs = evaluator.runAll(circuit, rows);
  await own.close();
  expect(await decryptAll(await outputs)).toEqual(expected);
  await evaluator.runAll(circuit, rows);
  expect(warnings()).toEqual(['DEVICE_FAILED']);
  await expect(bfv.createEvaluator(serverKey, { device: [opened, own] })).rejects.toMatchObject({
    code: 'CLOSED',
  });
});

test('closing gives back all the memory of every device', async () => {
  const second = await openDevice('wasm', { threads: 1 });
  onTestFinished(() => second.close());
  const useAndClose = async () => {
    const evaluator = await bfv.createEvaluator(serverKey, { device: [opened, second] });
    const k = await evaluator.upload(rows[0].k);
    const running = evaluator.runAll(
      circuit,
      rows.map((row) => ({ ...row, k })),
      { resident: true },
    );
    await evaluator.close();
    await expect((await running)[0].y.download()).rejects.toMatchObject({ code: 'CLOSED' });
    return [opened, second].map(({ backend }) => backend.heap.usedBytes);
  };
  // Kernels stay loaded, with their shared memory, so each device first compiles them alone.
  for (const device of [opened, second]) {
    await using alone = await bfv.createEvaluator(serverKey, { device });
    await alone.runAll(circuit, [{ ...rows[0], k: await alone.upload(rows[0].k) }], { resident: true });
  }
  expect(await useAndClose()).toEqual(await useAndClose());
});

test('whatever computes on one device refuses a list', async () => {
  const device = ['wasm', 'wasm'];
  const calls = [
    () => bfv.generateKeys({ circuits: [circuit], insecure: true, device }),
    () => columns.generateKeys({ insecure: true, device }),
    () => clientKey.decrypt(rows[0].x, { device }),
    () => bfv.ClientKey.fromBytes(clientKey.toBytes(), { device }).decrypt(rows[0].x),
    () => createNtt({ size: 4, modulus: 17, device }),
  ];
  for (const call of calls)
    await expect(call()).rejects.toMatchObject(refusal('INVALID_ARGUMENT', /takes one device/));
});

describe.skipIf(!CAN_MOCK_CUDA)("with a mock of NVIDIA's driver", () => {
  const run = useMockCuda();

  test('a card that is missing, or that gives wrong answers, leaves nothing open on the other', async () => {
    const { stdout, leaks } = await run(
      `import { createEvaluator, generateKeys } from 'cipherloom/tfhe';
      const { serverKey } = await generateKeys({ insecure: true });
      for (const device of [['cuda:0', 'cuda:2'], ['cuda:0', 'cuda:1']])
        console.log(await createEvaluator(serverKey, { device }).catch(({ code }) => code));`,
      { MOCK_CUDA_CARDS: '2' },
    );
    expect([stdout, leaks]).toEqual(['DEVICE_UNAVAILABLE\nDEVICE_FAILURE\n', NO_LEAKS]);
  });

  test("a resident's bytes go from card to card, in several pieces", async () => {
    const { stdout, stderr, leaks } = await run(
      `import { randomBytes } from 'node:crypto';
      import { Team } from './dist/circuit/team/team.js';
      const kit = { probe: async () => 1, makingRoom: (_, allocate) => allocate() };
      const team = await Team.open({ device: ['cuda:0', 'cuda:1', 'cuda:0'] }, async () => kit);
      const sent = randomBytes(2 ** 25 + 256);
      const replicas = await team.call({}, (crew) => crew.keepOnAll([], {}, async (seat) => {
        const buffer = await seat.turn.take(sent.length);
        await seat.member.workspace.backend.submit([{ kind: 'write', to: buffer.address, data: new Uint8Array(sent) }]);
        return seat.keep(buffer);
      }));
      for (const member of team.members) {
        const [got] = await member.workspace.backend.submit([{ kind: 'read', from: replicas.addressOn(member), bytes: sent.length }]);
        console.log(member.device.id, sent.equals(got));
      }
      await team.close();`,
      { MOCK_CUDA_CARDS: '2' },
    );
    expect([stdout, stderr, leaks]).toEqual(['cuda:0 true\ncuda:1 true\ncuda:0 true\n', '', NO_LEAKS]);
  });
});
