/** The browser's side of the `#backends` import: the kinds of device that can exist here. */
import type { WorkerHandle } from '../platform/types.ts';
import type { BackendProvider, DeviceKind } from './backend.ts';
import { wasmProvider } from './wasm/provider.ts';
import { webGpuProvider } from './webgpu/provider.ts';

function handleOf(worker: Worker): WorkerHandle {
  return {
    post: (message, transfer) => worker.postMessage(message, { transfer }),
    listen: (handler) => worker.addEventListener('message', (event) => handler(event.data)),
    onFailure: (handler) =>
      worker.addEventListener('error', (event) => handler(event.message ?? 'its script did not load')),
    keepAlive: () => {},
    terminate: async () => worker.terminate(),
  };
}

// Bundlers find a worker's script only when it is named in exactly this form.
export const PROVIDERS: Partial<Record<DeviceKind, BackendProvider>> = {
  webgpu: webGpuProvider(() =>
    handleOf(new Worker(new URL('./webgpu/worker.js', import.meta.url), { type: 'module' })),
  ),
  wasm: wasmProvider({
    startWorker: () => handleOf(new Worker(new URL('./wasm/worker.js', import.meta.url), { type: 'module' })),
    cores: () => navigator.hardwareConcurrency,
    singleThreadReason: () =>
      globalThis.crossOriginIsolated ? undefined : 'the page is not cross-origin isolated',
  }),
};
