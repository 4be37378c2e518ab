/** Why a call was refused. Codes are stable across releases; messages are for people and may change. */
export type ErrorCode =
  | 'INVALID_ARGUMENT'
  | 'TYPE_MISMATCH'
  | 'VALUE_OUT_OF_RANGE'
  | 'MISSING_INPUT'
  | 'INVALID_CIRCUIT'
  | 'INVALID_QUERY'
  | 'KEY_MISMATCH'
  | 'MISSING_KEY'
  | 'TOO_DEEP'
  | 'ASSUMPTION_FAILED'
  | 'INSECURE_PARAMETERS'
  | 'INVALID_SHARE'
  | 'TRUNCATED'
  | 'CORRUPT'
  | 'TOO_LARGE'
  | 'WRONG_KIND'
  | 'UNSUPPORTED_VERSION'
  | 'DEVICE_UNAVAILABLE'
  | 'DEVICE_FAILURE'
  | 'OUT_OF_MEMORY'
  | 'ABORTED'
  | 'CLOSED'
  | 'INTERNAL';

/** Every refusal in the library. The message names the cause, the numbers and the remedy. */
export class CipherloomError extends Error {
  override readonly name = 'CipherloomError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
  }
}

/** Guards one of the library's own invariants, so that a bug stops the work instead of spoiling a result. */
export function invariant(holds: boolean, what: string): asserts holds {
  if (!holds) {
    throw new CipherloomError(
      'INTERNAL',
      `Internal error: ${what}. This is a bug in Cipherloom; please report it.`,
    );
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For what should have been a number. Turning anything else into text may throw. */
export const numberOrKind = (value: unknown): string =>
  typeof value === 'number' ? String(value) : kindOf(value);

/**
 * Names a value's kind for an error message. It never shows the value, which may be secret. Schemes have classes
 * of the same names, so `wanted` is the name of the class that the value turned out not to be.
 */
export function kindOf(value: unknown, wanted?: string): string {
  if (value === null || value === undefined) return String(value);
  if (Array.isArray(value)) return 'an array';
  if (value instanceof Promise) return 'a Promise (is an await missing?)';
  if (typeof value !== 'object') return `a ${typeof value}`;
  // Parsed JSON may have a field of its own called `constructor`.
  const name: unknown = value.constructor?.name;
  if (wanted && name === wanted) return `another scheme's (is the import right?)`;
  return typeof name !== 'string' || name === 'Object' ? 'an object' : `an instance of ${name}`;
}
