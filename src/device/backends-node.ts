/** Node's side of the `#backends` import: the kinds of device that can exist here. */
import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { startWorker } from '../platform/node.ts';
import { CipherloomError } from '../support/errors.ts';
import type { BackendProvider, DeviceKind } from './backend.ts';
import { cudaProvider } from './cuda/provider.ts';
import { nativeProvider } from './native/provider.ts';
import { wasmProvider } from './wasm/provider.ts';
import { webGpuProvider } from './webgpu/provider.ts';

const dawn = webGpuProvider(() => startWorker(new URL('./dawn/worker.js', import.meta.url)));

/** On Linux every GPU has one of these. Without one, looking for an adapter only takes time and prints warnings. */
const GPU_FILES = ['/dev/dri', '/dev/nvidiactl', '/dev/dxg'];

const webgpu: BackendProvider = {
  list: dawn.list,
  async open(options) {
    if (options.isAutomatic && process.platform === 'linux' && !GPU_FILES.some((path) => existsSync(path))) {
      throw new CipherloomError('DEVICE_UNAVAILABLE', 'This machine has no GPU.');
    }
    return dawn.open(options);
  },
};

export const PROVIDERS: Partial<Record<DeviceKind, BackendProvider>> = {
  cuda: cudaProvider,
  webgpu,
  native: nativeProvider,
  wasm: wasmProvider({
    startWorker: () => startWorker(new URL('./wasm/worker.js', import.meta.url)),
    cores: availableParallelism,
    singleThreadReason: () => undefined,
  }),
};
