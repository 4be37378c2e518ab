/** A WebGPU worker whose adapter computes nothing, and rejects the method that MOCK_WEBGPU_FAIL names. */
import { serve } from '#internal/device/remote';
import { WebGpuExecutor } from '#internal/device/webgpu/executor';

const failing = process.env.MOCK_WEBGPU_FAIL;

/** Takes any call, and does nothing. */
function inert(members = {}) {
  const get = (_, name) => {
    if (name === failing) return () => Promise.reject(new Error(`${name} was refused`));
    if (name in members || name === 'then') return members[name];
    return () => inert();
  };
  return new Proxy({}, { get });
}

let lose;
const lost = new Promise((resolve) => {
  lose = resolve;
});
const device = inert({
  lost,
  destroy: () => lose({}),
  queue: inert(),
  popErrorScope: async () => null,
  createBuffer: ({ size }) => inert({ size, getMappedRange: () => new ArrayBuffer(size) }),
});
const adapter = inert({
  info: { vendor: 'Mock', device: 'adapter', isFallbackAdapter: false },
  limits: new Proxy({}, { get: () => 2 ** 28 }),
  requestDevice: async () => device,
});

serve(new WebGpuExecutor(async () => inert({ requestAdapter: async () => adapter })));
