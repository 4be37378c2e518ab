/** The browser's side of the `#backends` import: the kinds of device that can exist here. */
import type { WorkerHandle } from '../platform/types.ts';
import { CipherloomError, messageOf } from '../support/errors.ts';
import type { BackendProvider, DeviceKind } from './backend.ts';
import { wasmProvider } from './wasm/provider.ts';
import { webGpuProvider } from './webgpu/provider.ts';

function handleOf(worker: Worker): WorkerHandle {
  return {
    post: (message, transfer) => worker.postMessage(message, { transfer }),
    listen: (handler) => worker.addEventListener('message', (event) => handler(event.data)),
    onFailure: (handler) =>
      worker.addEventListener('error', (event) =>
        handler(event.message || "its script did not load, or the page's Content-Security-Policy forbids it"),
      ),
    keepAlive: () => {},
    terminate: async () => worker.terminate(),
  };
}

/** A page may not start a worker from another origin, such as a CDN, but a worker of its own may import from one. */
function importingWorker(path: string): Worker | undefined {
  const script = new URL(path, import.meta.url);
  if (!script.protocol.startsWith('http') || script.origin === globalThis.origin) return undefined;
  const source = new Blob([`import ${JSON.stringify(script.href)};`], { type: 'text/javascript' });
  const address = URL.createObjectURL(source);
  try {
    return new Worker(address, { type: 'module' });
  } finally {
    URL.revokeObjectURL(address);
  }
}

function start(path: string, fromOwnOrigin: () => Worker): WorkerHandle {
  try {
    return handleOf(importingWorker(path) ?? fromOwnOrigin());
  } catch (cause) {
    throw new CipherloomError(
      'DEVICE_UNAVAILABLE',
      `Every device needs Web Workers, and this runtime cannot start one: ${messageOf(cause)}. Compute elsewhere.`,
      { cause },
    );
  }
}

// Bundlers find a worker's script only when it is named in exactly this form.
const webGpuWorker = (): Worker =>
  new Worker(new URL('./webgpu/worker.js', import.meta.url), { type: 'module' });
const wasmWorker = (): Worker => new Worker(new URL('./wasm/worker.js', import.meta.url), { type: 'module' });

export const PROVIDERS: Partial<Record<DeviceKind, BackendProvider>> = {
  webgpu: webGpuProvider(() => start('./webgpu/worker.js', webGpuWorker)),
  wasm: wasmProvider({
    startWorker: () => start('./wasm/worker.js', wasmWorker),
    cores: () => globalThis.navigator?.hardwareConcurrency ?? 1,
    singleThreadReason: () =>
      globalThis.crossOriginIsolated ? undefined : 'the page is not cross-origin isolated',
  }),
};
