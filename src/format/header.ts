/** What the headers of all schemes have in common. */
import { CipherloomError } from '../support/errors.ts';
import { type Bytes, type Container, corrupt, type Kind, readContainer } from './container.ts';

export const toHex = (bytes: Uint8Array): string =>
  Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');

export const KEY_ID_BYTES = 16;

export function readKeyId(kind: Kind, keyId: unknown): string {
  if (typeof keyId === 'string' && /^[0-9a-f]{32}$/.test(keyId)) return keyId;
  throw corrupt(kind, 'it has no valid key id');
}

/** A name from a header, for an error message. */
export const shown = (value: unknown): string =>
  typeof value === 'string' ? `'${value.slice(0, 40)}'` : '(unnamed)';

export function readSchemeContainer(bytes: Bytes, kind: Kind, scheme: string): Container {
  const container = readContainer(bytes, kind);
  if (container.header.scheme === scheme) return container;
  throw new CipherloomError(
    'WRONG_KIND',
    `This ${kind} belongs to the scheme ${shown(container.header.scheme)}, not to ${scheme.toUpperCase()}.`,
  );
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
