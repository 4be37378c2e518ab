/** The `native` device: kernels printed as C and built by the system's compiler for this very CPU. */
import { availableParallelism, cpus } from 'node:os';
import { emitC } from '../../kernel/emit/c.ts';
import type { CpuTarget } from '../../kernel/ir.ts';
import { startWorker } from '../../platform/node.ts';
import type { Backend, BackendProvider, DeviceInfo } from '../backend.ts';
import { CpuBackend, describeThreads } from '../cpu/backend.ts';
import { loadKoffi } from '../koffi.ts';
import { type Compiler, compile, findCompiler } from './compiler.ts';

async function findTools(): Promise<Compiler> {
  await loadKoffi('native');
  return findCompiler();
}

function describe(compiler: Compiler, threads: number): DeviceInfo {
  const model = cpus()[0]?.model.trim() || 'CPU';
  return {
    id: 'native',
    kind: 'native',
    name: `${model}, ${compiler.instructionSet}, ${describeThreads(threads)}`,
  };
}

/** `narrow` may replace the target by one with narrower vectors, so that one machine can test several. */
export async function openNative(
  threads = availableParallelism(),
  narrow = (widest: CpuTarget): CpuTarget => widest,
): Promise<Backend> {
  const compiler = await findTools();
  const target = narrow(compiler.target);
  return CpuBackend.open({
    info: describe(compiler, threads),
    target,
    threads,
    startWorker: () => startWorker(new URL('./worker.js', import.meta.url)),
    compile: (kernels) => compile(compiler, emitC(kernels, target)),
  });
}

export const nativeProvider: BackendProvider = {
  list: () =>
    findTools().then(
      (compiler) => [describe(compiler, availableParallelism())],
      () => [],
    ),
  open: ({ threads }) => openNative(threads),
};
