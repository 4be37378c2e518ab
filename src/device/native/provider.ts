/** The `native` device: kernels printed as C and built by the system's compiler for this very CPU. */
import { availableParallelism, cpus } from 'node:os';
import { defineKernel } from '../../kernel/builder.ts';
import { emitC } from '../../kernel/emit/c.ts';
import type { CpuTarget } from '../../kernel/ir.ts';
import { startWorker } from '../../platform/node.ts';
import { CipherloomError, messageOf } from '../../support/errors.ts';
import type { Backend, BackendProvider, DeviceInfo } from '../backend.ts';
import { CpuBackend, describeThreads } from '../cpu/backend.ts';
import { loadKoffi } from '../koffi.ts';
import { type Compiler, compile, findCompiler } from './compiler.ts';

/** A compiler can be present and yet unable to link, or the cache can lie where code may not run. */
async function findWorkingCompiler(): Promise<Compiler> {
  const koffi = await loadKoffi('native');
  const compiler = await findCompiler();
  const { target } = compiler;
  const probe = defineKernel({ name: 'probe', target, parameters: { data: 'global' } }, ({ data }) => {
    const value = data.loadDoubleVector();
    data.store(value.mulAdd(value, value));
  });
  const path = await compile(compiler, emitC([probe], target));
  try {
    koffi.load(path).unload();
  } catch (cause) {
    throw new CipherloomError(
      'DEVICE_UNAVAILABLE',
      `The native device cannot load the code it compiled (${messageOf(cause)}). ` +
        'Point XDG_CACHE_HOME at a folder where programs may run, or use the wasm device.',
      { cause },
    );
  }
  return compiler;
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
  const compiler = await findWorkingCompiler();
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
    findWorkingCompiler().then(
      (compiler) => [describe(compiler, availableParallelism())],
      () => [],
    ),
  open: ({ threads }) => openNative(threads),
};
