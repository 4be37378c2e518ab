/** What the headers of all schemes have in common. */
import { CipherloomError } from '../support/errors.ts';
import { type Bytes, type Container, corrupt, type Head, type Kind, readContainer } from './container.ts';

/** A name from a header, for an error message. */
export const shown = (value: unknown): string =>
  typeof value === 'string' ? `'${value.slice(0, 40)}'` : '(unnamed)';

export function checkScheme({ kind, header }: Head, scheme: string): void {
  if (header.scheme === scheme) return;
  throw new CipherloomError(
    'WRONG_KIND',
    `This ${kind} belongs to the scheme ${shown(header.scheme)}, not to ${shown(scheme)}.`,
  );
}

export function readSchemeContainer(bytes: Bytes, kind: Kind, scheme: string): Container {
  const container = readContainer(bytes, kind);
  checkScheme(container, scheme);
  return container;
}

/** The checks on users' arguments serve for stored ones too. There, what they find means damage. */
export function whileReading<T>(kind: Kind, read: () => T): T {
  try {
    return read();
  } catch (error) {
    const isOfArguments =
      error instanceof CipherloomError &&
      ['INVALID_ARGUMENT', 'TYPE_MISMATCH', 'VALUE_OUT_OF_RANGE'].includes(error.code);
    throw isOfArguments ? corrupt(kind, error.message.split('. ')[0].replace(/\.$/, '')) : error;
  }
}
