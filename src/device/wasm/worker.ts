/** The entry point of each thread of the `wasm` device. */
import { type BlockFunction, Executor } from '../cpu/executor.ts';
import { serve } from '../remote.ts';

serve(
  new Executor<WebAssembly.Module>(async (module, kernels, memory) => {
    const { exports } = await WebAssembly.instantiate(module, { env: { memory } });
    return kernels.map(({ name }) => exports[name] as BlockFunction);
  }),
);
