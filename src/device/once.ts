import type { Kernel } from '../kernel/ir.ts';
import { CipherloomError } from '../support/errors.ts';
import type { Backend } from './backend.ts';

const results = new WeakMap<Backend, Map<string, Promise<unknown>>>();

/** Runs `make` at most once for each device and name, unless it fails. */
export function oncePerDevice<T>(backend: Backend, name: string, make: () => Promise<T>): Promise<T> {
  const known = results.get(backend) ?? new Map<string, Promise<unknown>>();
  results.set(backend, known);
  if (!known.has(name)) {
    const result = make();
    known.set(name, result);
    result.catch(() => known.delete(name));
  }
  return known.get(name) as Promise<T>;
}

/** Records and compiles a kernel on first use. `key` must say all that its code depends on. */
export function loadOnce<Defined extends Kernel>(
  backend: Backend,
  key: unknown[],
  define: () => Defined,
): Promise<Defined> {
  return oncePerDevice(backend, JSON.stringify(key), async () => {
    const kernel = define();
    await backend.load([kernel]);
    return kernel;
  });
}

/** For kernels that gave a wrong answer to a question whose answer was known. */
export function failedCheck(what: string, { info }: Backend): CipherloomError {
  return new CipherloomError(
    'DEVICE_FAILURE',
    `The ${what} gave wrong answers in its start-up check on ${info.name}. ` +
      'Update the driver or compiler, or use another device, and please report this.',
  );
}
