import { readNamedInputs } from '../../circuit/running.ts';
import type { Port } from './definition.ts';
import { nameOf } from './types.ts';

/**
 * Reads exactly a circuit's inputs from an object, in order. `read` is also told how to name each in an error.
 * `row` and `noun` are as for `readNamedInputs`.
 */
export function readInputs<T>(
  ports: readonly Port[],
  given: unknown,
  read: (port: Port, value: unknown, what: string) => T,
  row?: number,
  noun?: string,
): T[] {
  return readNamedInputs(ports, given, { describe: ({ shape }) => nameOf(shape), read }, row, noun);
}
