/** The entry point of each thread of the `native` device. */
import { times } from '../../support/arrays.ts';
import { CipherloomError, messageOf } from '../../support/errors.ts';
import { Executor } from '../cpu/executor.ts';
import { type Koffi, loadKoffi } from '../koffi.ts';
import { serve } from '../remote.ts';

function loadLibrary(koffi: Koffi, path: string): ReturnType<Koffi['load']> {
  try {
    return koffi.load(path);
  } catch (cause) {
    throw new CipherloomError(
      'DEVICE_FAILURE',
      `The native device cannot load the code it compiled (${messageOf(cause)}). ` +
        'Point XDG_CACHE_HOME at a folder where programs may run, or use the wasm device.',
    );
  }
}

serve(
  new Executor<string>(async (path, kernels, memory) => {
    const koffi = await loadKoffi('native');
    const library = loadLibrary(koffi, path);
    // A shared memory never moves, even when it grows.
    const heap = koffi.address(new Uint8Array(memory.buffer));
    return kernels.map(({ name, parameters }) =>
      library.func(name, 'void', ['void *', ...times(2 + parameters, () => 'uint32_t')]).bind(null, heap),
    );
  }),
);
