import { CipherloomError, kindOf } from './errors.ts';

/** Whether `value` is an object literal or the like, rather than an array or an instance of a class. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** Refuses a misspelt option, which would otherwise be ignored in silence. */
export function checkOptions(caller: string, options: unknown, known: readonly string[]): void {
  if (!isRecord(options)) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `${caller} takes an object of options, not ${kindOf(options)}.`,
    );
  }
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `${caller} has no option '${unknown}'. Its options are: ${known.join(', ')}.`,
    );
  }
}

/** Refuses an option that is present but of the wrong kind. */
export function checkOptionKind(name: string, value: unknown, kind: 'boolean' | 'function'): void {
  if (value !== undefined && typeof value !== kind) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The option '${name}' must be a ${kind}, not ${kindOf(value)}.`,
    );
  }
}
