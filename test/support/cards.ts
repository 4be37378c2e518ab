/** NVIDIA's cards as kernels see them, for the interpreter and the assembler. */
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { emitPtx } from '#internal/kernel/emit/ptx';
import { temporaryFolder } from './processes.ts';

const card = (architecture, kibibytes, fastDoubles = false) => ({
  style: 'gpu',
  architecture,
  maxSharedBytes: 1024 * kibibytes,
  maxThreads: 1024,
  fastDoubles,
});

export const CARDS = {
  Turing: card(75, 64),
  Ampere: card(80, 163, true),
  Ada: card(89, 99),
  Hopper: card(90, 227, true),
  Blackwell: card(100, 227, true),
  'Blackwell for games': card(120, 99),
};

/** WebGPU's default limits. */
export const WEBGPU = { ...card(0, 16), maxThreads: 256 };

/** Returns the report of ptxas. */
export function assemble(kernel, target) {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, 'kernel.ptx'), emitPtx(kernel, target));
  return execFileSync('sh', ['-c', `ptxas -v -arch=sm_${target.architecture} kernel.ptx 2>&1`], {
    cwd,
    encoding: 'utf8',
  });
}
