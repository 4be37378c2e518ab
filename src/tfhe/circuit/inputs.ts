import { CipherloomError, kindOf } from '../../support/errors.ts';
import { isRecord } from '../../support/options.ts';
import { nameOf } from '../types.ts';
import type { Port } from './definition.ts';

/**
 * Reads exactly a circuit's inputs from an object, in order. `read` is also told how to name each in an error.
 * `row` is its place in a list of rows, if it is in one.
 */
export function readInputs<T>(
  ports: readonly Port[],
  given: unknown,
  read: (port: Port, value: unknown, what: string) => T,
  row?: number,
): T[] {
  const where = row === undefined ? '' : ` of row ${row}`;
  if (!isRecord(given)) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The inputs${where} must be an object with each by name, not ${kindOf(given)}.`,
    );
  }
  const values = ports.map((port) => {
    const what = `Input '${port.name}'${where}`;
    if (!Object.hasOwn(given, port.name) || given[port.name] === undefined) {
      throw new CipherloomError('MISSING_INPUT', `${what}, a ${nameOf(port.shape)}, is missing.`);
    }
    return read(port, given[port.name], what);
  });
  if (Object.keys(given).length > ports.length) {
    const names = new Set(ports.map((port) => port.name));
    const extra = Object.keys(given).find((name) => !names.has(name));
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The inputs${where} include '${extra}', which the circuit does not take. It takes: ${[...names].join(', ') || 'nothing'}.`,
    );
  }
  return values;
}
