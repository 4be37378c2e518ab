/** Samples of every scheme, and devices that can be watched, held up and made to fail. */
import { CipherloomError, openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import * as columns from 'cipherloom/columns';
import * as tfhe from 'cipherloom/tfhe';
import { afterAll, onTestFinished, vi } from 'vitest';
import { Speed } from '#internal/circuit/team/speed';
import { Device } from '#internal/device/device';
import { BEST_CPU } from '../support/environment.ts';

export const KIND = process.env.CIPHERLOOM_TEST_DEVICE ?? BEST_CPU;

/** Devices for a whole file. Each compiles its kernels once. */
export async function openDevices(...kinds) {
  const devices = await Promise.all(kinds.map((kind) => openDevice(kind, { threads: 1 })));
  afterAll(() => Promise.all(devices.map((device) => device.close())));
  return devices;
}

const watched = new WeakMap();

/**
 * Another handle on a device, for one test. `work` counts its submissions that have launches, and `read` the bytes that
 * leave it. Each submission first awaits `before`, if that has been set.
 */
export function watch({ backend }) {
  if (!watched.has(backend)) {
    const current = {};
    watched.set(backend, current);
    for (const method of ['submit', 'exchange'].filter((name) => backend[name])) {
      const original = backend[method].bind(backend);
      backend[method] = async (given) => {
        const { state } = current;
        const isWork = method === 'exchange' || given.some(({ kind }) => kind === 'launch');
        if (state?.before) await state.before(isWork);
        if (state) state.work += Number(isWork);
        const reads = await original(given);
        if (state) state.read += reads.reduce((sum, { length }) => sum + length, 0);
        return reads;
      };
    }
  }
  const handle = new Device(backend);
  // The backend outlives this handle, so the handle is kept from the collector, which would close it.
  handles.push(handle);
  const state = { device: handle, work: 0, read: 0, before: undefined };
  watched.get(backend).state = state;
  onTestFinished(() => {
    watched.get(backend).state = undefined;
  });
  return state;
}

const handles = [];

export const fault = (code = 'DEVICE_FAILURE') => new CipherloomError(code, 'The card fell off the bus.');

/** The device does so many more submissions of work, and then fails at everything. */
export function failAfter(state, count, code) {
  let left = count;
  state.before = (isWork) => {
    left -= Number(isWork);
    if (left < 0 || count === 0) throw fault(code);
  };
}

/** An evaluator whose devices are taken to have these speeds, whatever else the machine is doing. TFHE's are bootstraps a millisecond. */
export async function openWithSpeeds(library, serverKey, states, rates = states.map(() => 0.1)) {
  const { start } = Speed;
  const spy = vi
    .spyOn(Speed, 'start')
    .mockImplementationOnce((probes) =>
      start(probes.map((probe, index) => ({ ...probe, rate: rates[index] }))),
    );
  const evaluator = await library
    .createEvaluator(serverKey, { device: states.map(({ device }) => device) })
    .finally(() => spy.mockRestore());
  onTestFinished(() => evaluator.close());
  for (const state of states) Object.assign(state, { work: 0, read: 0 });
  return evaluator;
}

/** Keeps the speeds as they were set, and lets no device repeat another's batch, so that who does what is no race. */
export function stopTheClock() {
  // A spy would record each of the millions of calls that CUDA's polling makes.
  performance.now = () => 1;
  onTestFinished(() => delete performance.now);
}

/** Gives the codes of the warnings so far. None is printed. */
export function catchWarnings() {
  const spy = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([, { code }]) => code);
}

export function progressLog() {
  const fractions = [];
  return { fractions, onProgress: ({ fraction }) => fractions.push(fraction) };
}

function integerSample(library, wrap) {
  const circuit = library.circuit({ x: 'u4', k: 'u4', w: library.plain('u4') }, ({ x, k, w }) => ({
    y: x.add(k).add(w),
  }));
  return {
    library,
    circuit,
    wrap,
    plain: (w) => w,
    keyOptions: (device) => (library === tfhe ? {} : { device }),
  };
}

function vectorSample(library) {
  const upTo = (most) => library.vector(1, { range: [0, most] });
  const [circuit, sequel] = [15, 45].map((most) =>
    library.circuit({ x: upTo(most), k: upTo(most), w: library.plain(upTo(15)) }, ({ x, k, w }) => ({
      y: x.add(k).add(w),
    })),
  );
  const wrap = (value) => [value];
  return {
    library,
    circuit,
    sequel,
    wrap,
    plain: wrap,
    keyOptions: (device) => ({ circuits: [circuit, sequel], device }),
  };
}

/** In each, y = x + k + w, for encrypted x and k and a plain w. `sequel` is the same, for inputs that are such sums. */
export const SAMPLES = {
  TFHE: integerSample(tfhe, (value) => value),
  columns: integerSample(columns, (value) => [value]),
  BFV: vectorSample(bfv),
  CKKS: vectorSample(ckks),
};

/** Toy keys, with eight rows and their answers. */
export async function prepare(name, device) {
  const { library, circuit, sequel = circuit, wrap, plain, keyOptions } = SAMPLES[name];
  const { clientKey, serverKey } = await library.generateKeys({ insecure: true, ...keyOptions(device) });
  const encrypt = (value) => clientKey.encrypt(circuit.inputs.x, wrap(value));
  const decrypt = async (y) => {
    const clear = await clientKey.decrypt('download' in y ? await y.download() : y);
    return Math.round(Number(typeof clear === 'object' ? clear[0] : clear));
  };
  const k = await encrypt(3);
  const rows = [];
  for (let x = 0; x < 8; x++) rows.push({ x: await encrypt(x), k, w: plain(x % 3) });
  const expected = rows.map((_, x) => x + 3 + (x % 3));
  const decryptAll = (outputs) => Promise.all(outputs.map(({ y }) => decrypt(y)));
  return {
    library,
    circuit,
    sequel,
    plain,
    clientKey,
    serverKey,
    encrypt,
    decrypt,
    decryptAll,
    rows,
    expected,
  };
}
