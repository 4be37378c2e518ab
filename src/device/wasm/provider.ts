/** The `wasm` device: WebAssembly SIMD, which needs nothing but the JavaScript engine. */
import { defineKernel } from '../../kernel/builder.ts';
import { emitWasm } from '../../kernel/emit/wasm.ts';
import type { CpuTarget } from '../../kernel/ir.ts';
import { compute, constant } from '../../kernel/recorder.ts';
import { CipherloomError, messageOf } from '../../support/errors.ts';
import type { BackendProvider, DeviceInfo } from '../backend.ts';
import { describeThreads } from '../cpu/backend.ts';
import { openWasm, type WasmHost } from './backend.ts';

/** Squares the vector at address 0, and if the target fuses, subtracts one. It does without `F64`, which clients leave out. */
function probeModule(target: CpuTarget): Uint8Array<ArrayBuffer> {
  const kernel = defineKernel({ name: 'probe', target, parameters: { data: 'global' } }, ({ data }) => {
    const [value] = data.load('f64', 1, 2);
    const operand = target.fusedMulAdd
      ? compute('f64.mulAdd', 'f64', value, value, constant('f64', -1, 2))
      : compute('f64.mul', 'f64', value, value);
    data.store({ operand });
  });
  return emitWasm([kernel]);
}

/** An engine may lack relaxed SIMD, and one that has it may still round twice. It rejects if memory is refused. */
async function fusesMulAdd(target: CpuTarget): Promise<boolean> {
  const bytes = probeModule(target);
  if (!WebAssembly.validate(bytes)) return false;
  const memory = new WebAssembly.Memory({ initial: 1, maximum: 1, shared: true });
  const { instance } = await WebAssembly.instantiate(bytes, { env: { memory } });
  const data = new Float64Array(memory.buffer);
  data[0] = 1 + 2 ** -30;
  (instance.exports.probe as CallableFunction)(0, 0, 0);
  return data[0] === 2 ** -29 + 2 ** -60;
}

async function findTarget(): Promise<CpuTarget> {
  const plain: CpuTarget = { style: 'cpu', vectorBytes: 16, fusedMulAdd: false };
  const fused: CpuTarget = { ...plain, fusedMulAdd: true };
  try {
    await WebAssembly.compile(probeModule(plain));
    return (await fusesMulAdd(fused).catch(() => false)) ? fused : plain;
  } catch (cause) {
    throw new CipherloomError(
      'DEVICE_UNAVAILABLE',
      'The wasm device needs to compile WebAssembly with SIMD, and this runtime does not allow it. On a page, add ' +
        `'wasm-unsafe-eval' to the Content-Security-Policy; otherwise compute elsewhere. It said: ${messageOf(cause)}`,
      { cause },
    );
  }
}

export function wasmProvider(host: WasmHost): BackendProvider {
  const describe = (threads: number): DeviceInfo => {
    const reason = host.singleThreadReason();
    const name = `WebAssembly SIMD, ${describeThreads(threads)}${reason ? ` (${reason})` : ''}`;
    return { id: 'wasm', kind: 'wasm', name };
  };
  const usable = (wanted: number | undefined): number =>
    host.singleThreadReason() ? 1 : (wanted ?? host.cores());

  return {
    list: () =>
      findTarget().then(
        () => [describe(usable(undefined))],
        () => [],
      ),
    async open({ threads }) {
      const count = usable(threads);
      return openWasm(host, describe(count), await findTarget(), count);
    },
  };
}
