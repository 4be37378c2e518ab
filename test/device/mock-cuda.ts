/** Runs programs in a child process whose NVIDIA driver is mock-cuda.c. */
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { hasDevice, ROOT } from '../support/environment.ts';
import { runModule } from '../support/processes.ts';

/** The mock needs what `native` needs: a C compiler and koffi. */
export const CAN_MOCK_CUDA = process.platform === 'linux' && hasDevice('native');

export const NO_LEAKS = { contexts: 0, streams: 0, events: 0, modules: 0, deviceBytes: 0, pinnedBytes: 0 };

/** Call it inside `describe`. What it returns is `runModule`, with the mock's report added as `leaks`. */
export function useMockCuda() {
  let folder;
  beforeAll(() => {
    folder = mkdtempSync(join(tmpdir(), 'cipherloom-test-'));
    // Without nodelete, the mock would be unloaded, and forget, whenever a worker ends.
    const flags = ['-shared', '-fPIC', '-pthread', '-Wl,-z,nodelete', '-o', join(folder, 'libcuda.so.1')];
    execFileSync(process.env.CC || 'cc', [...flags, join(ROOT, 'test/device/mock-cuda.c')]);
  });
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  return async (source, env = {}) => {
    const report = join(folder, 'report.json');
    rmSync(report, { force: true });
    const result = await runModule(source, { LD_LIBRARY_PATH: folder, MOCK_CUDA_REPORT: report, ...env });
    return { ...result, leaks: JSON.parse(readFileSync(report, 'utf8')) };
  };
}
