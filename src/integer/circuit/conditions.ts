/**
 * Finds conditions that JavaScript tested by itself. A symbolic bool is an object, so `if`, `?:`, `&&` and `filter` take
 * it as true, and nothing can trap that. What gives them away is a bool that the function got and never used.
 */
import { warnOfBody } from '../../circuit/trace.ts';
import { BOOL } from '../scalar.ts';
import { noteCondition, type Wire } from './tracer.ts';

/** Calls `note` whenever this property is read. It stays enumerable and writable. */
export function onRead(object: object, name: string, note: () => void): void {
  let value: unknown = Reflect.get(object, name);
  Object.defineProperty(object, name, {
    get() {
      note();
      return value;
    },
    set(replacement) {
      value = replacement;
    },
  });
}

/** For results such as `{ value, overflow }`, whose bools count as conditions only once they are read. Returns them. */
export function watchReads<Results extends object>(results: Results): Results {
  for (const [name, { wire }] of Object.entries(results) as [string, { wire: Wire }][]) {
    if (wire.type === BOOL) onRead(results, name, () => noteCondition(wire));
  }
  return results;
}

export function warnOfUnused(count: number, body: unknown): void {
  warnOfBody(
    'UNUSED_CONDITION',
    body,
    `A circuit's function has ${count === 1 ? 'an encrypted condition' : `${count} encrypted conditions`} that it never uses. ` +
      "JavaScript's if, ?:, &&, ||, ! and filter take any such condition as true, which makes the circuit wrong. " +
      'Write condition.select(a, b) to choose, and join conditions with and, or and not.',
  );
}
