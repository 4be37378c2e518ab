/**
 * Finds conditions that JavaScript tested by itself. A symbolic bool is an object, so `if`, `?:`, `&&` and `filter` take
 * it as true, and nothing can trap that. What gives them away is a bool that the function got and never used.
 */
import { warnOfBody } from '../../circuit/trace.ts';
import { BOOL } from '../scalar.ts';
import { noteCondition, type Wire } from './tracer.ts';

/**
 * For an object of values that the function did not ask for one by one, such as its inputs or `{ value, overflow }`.
 * Each bool in it counts as a condition only once it has been read. Returns the object.
 */
export function watchReads<Values extends object>(values: Values): Values {
  for (const [name, initial] of Object.entries(values)) {
    const wire: Wire | undefined = Array.isArray(initial) ? undefined : initial.wire;
    if (wire?.type !== BOOL) continue;
    let value = initial;
    Object.defineProperty(values, name, {
      get() {
        noteCondition(wire);
        return value;
      },
      set(replacement) {
        value = replacement;
      },
    });
  }
  return values;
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
