/** The entry point of each thread of the `native` device. */
import { times } from '../../support/arrays.ts';
import { Executor } from '../cpu/executor.ts';
import { loadKoffi } from '../koffi.ts';
import { serve } from '../remote.ts';

serve(
  new Executor<string>(async (path, kernels, memory) => {
    const koffi = await loadKoffi('native');
    const library = koffi.load(path);
    // A shared memory never moves, even when it grows.
    const heap = koffi.address(new Uint8Array(memory.buffer));
    return kernels.map(({ name, parameters }) =>
      library.func(name, 'void', ['void *', ...times(2 + parameters, () => 'uint32_t')]).bind(null, heap),
    );
  }),
);
