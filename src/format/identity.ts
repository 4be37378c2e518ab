/** Key ids tie keys and ciphertexts together. They are public, and guard against mix-ups, not against forgery. */
import { CipherloomError } from '../support/errors.ts';
import { corrupt, type Kind } from './container.ts';

export const KEY_ID_BYTES = 16;

export const toHex = (bytes: Uint8Array): string =>
  Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');

export const newKeyId = (): string => toHex(crypto.getRandomValues(new Uint8Array(KEY_ID_BYTES)));

export function readKeyId(kind: Kind, keyId: unknown): string {
  if (typeof keyId === 'string' && /^[0-9a-f]{32}$/.test(keyId)) return keyId;
  throw corrupt(kind, 'it has no valid key id');
}

/** A key as a message names it. */
export interface NamedKey {
  readonly keyId: string;
  readonly parameters: string;
}

/** The refusal of something of another key. `what` starts the sentence, as in "Input 'x' belongs to". */
export function keyMismatch(what: string, theirs: NamedKey, ours: NamedKey): CipherloomError {
  const [other, own] = [theirs, ours].map(({ keyId, parameters }) => `${keyId} (${parameters})`);
  return new CipherloomError(
    'KEY_MISMATCH',
    `${what} key ${other}, but this key is ${own}. Use keys from one call of generateKeys.`,
  );
}
