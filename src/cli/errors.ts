/** How a command fails: with one message, a stable code and an exit status. */
import { getSystemErrorMap } from 'node:util';
import { CipherloomError, type ErrorCode } from '../support/errors.ts';

export const EXIT = { failure: 1, usage: 2, input: 3, unavailable: 4, output: 5, interrupted: 130 } as const;

/** A fault outside the library. Its message is all that the user needs to see. */
export abstract class CommandError extends Error {
  abstract readonly code: string;
  abstract readonly status: number;
}

/** The arguments make no sense together. */
export class UsageError extends CommandError {
  readonly code = 'USAGE';
  readonly status = EXIT.usage;
}

/** A file cannot be read, or does not hold what it should. */
export class InputError extends CommandError {
  readonly code = 'BAD_INPUT';
  readonly status = EXIT.input;
}

/** A file cannot be written, or must not be replaced. */
export class OutputError extends CommandError {
  readonly code = 'CANNOT_WRITE';
  readonly status = EXIT.output;
}

const STATUSES: Partial<Record<ErrorCode, number>> = {
  INVALID_ARGUMENT: EXIT.usage,
  INVALID_QUERY: EXIT.usage,
  DEVICE_UNAVAILABLE: EXIT.unavailable,
  DEVICE_FAILURE: EXIT.unavailable,
  OUT_OF_MEMORY: EXIT.unavailable,
  ABORTED: EXIT.interrupted,
  INTERNAL: EXIT.failure,
};

export function statusOf(error: CommandError | CipherloomError): number {
  return error instanceof CommandError ? error.status : (STATUSES[error.code] ?? EXIT.input);
}

/** The system's own words, such as "no space left on device". Undefined if the error is not the system's. */
export function systemReason(error: unknown): string | undefined {
  const { errno } = error as NodeJS.ErrnoException;
  return errno === undefined ? undefined : getSystemErrorMap().get(errno)?.[1];
}

/** What to throw for an error met while reading `path`. */
export function readFailure(path: string, error: unknown): unknown {
  const reason = systemReason(error);
  return reason ? new InputError(`Cannot read ${path}: ${reason}.`) : located(path, error);
}

/** The library's refusal, with the place in the user's files that caused it. */
export function located(place: string, error: unknown): unknown {
  if (!(error instanceof CipherloomError)) return error;
  return new CipherloomError(error.code, `${place}: ${error.message}`, { cause: error });
}
