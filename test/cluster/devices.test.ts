/** A worker with several devices. */
import { createEvaluator, startWorker } from 'cipherloom/cluster';
import { describe, expect, onTestFinished, test } from 'vitest';
import { catchWarnings, prepare } from '../several-devices/support.ts';
import { hasProgram } from '../support/environment.ts';
import { newCluster } from './support.ts';

describe.skipIf(!hasProgram('redis-server'))('a worker with two devices', () => {
  test('goes on when it loses one, and closes the other when it stops', async () => {
    const warnings = catchWarnings();
    const { cluster, address } = await newCluster();
    await cluster.startRedis();
    await expect(startWorker({ ...address, device: [] })).rejects.toThrow(/list of devices is empty/);
    const worker = await startWorker({ ...address, device: ['wasm', 'wasm'], threads: 1 });
    onTestFinished(() => worker.close());
    const { circuit, serverKey, rows, expected, decryptAll } = await prepare('TFHE');
    await using evaluator = await createEvaluator(serverKey, address);
    expect(await decryptAll(await evaluator.runAll(circuit, rows))).toEqual(expected);
    await worker.devices[0].close();
    expect(await decryptAll(await evaluator.runAll(circuit, rows))).toEqual(expected);
    expect(warnings()).toEqual(['DEVICE_FAILED']);
    await worker.close();
    expect([await worker.stopped, worker.devices[1].isOpen]).toEqual([undefined, false]);
  });
});
