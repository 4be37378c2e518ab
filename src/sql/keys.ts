/** What SQL needs of a key, whichever engine it is of. */
import * as columns from '../columns/index.ts';
import { rowsPerPart } from '../format/table.ts';
import type { Decrypter, EncryptingKey, Storable } from '../schemes/schemes.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import * as tfhe from '../tfhe/index.ts';

export type ClientKey = columns.ClientKey | tfhe.ClientKey;
export type PublicKey = columns.PublicKey | tfhe.PublicKey;

export interface Identity {
  readonly scheme: string;
  readonly keyId: string;
  readonly insecure: boolean;
}

export interface Cipher {
  readonly identity: Identity;
  /** One ciphertext of a record's cells, or of one value. */
  encrypt(type: unknown, cells: readonly unknown[]): Promise<Storable>;
  decrypt(ciphertext: Storable): Promise<unknown[]>;
  read(bytes: Uint8Array): Storable;
}

export function readCiphertext({ scheme }: Identity, bytes: Uint8Array): Storable {
  return scheme === 'columns' ? columns.Column.fromBytes(bytes) : tfhe.Ciphertext.fromBytes(bytes);
}

/** In TFHE a record is one row, and in columns one part. */
export const rowsPerRecord = ({ scheme, insecure }: Pick<Identity, 'scheme' | 'insecure'>): number =>
  scheme === 'columns' ? rowsPerPart(insecure) : 1;

/** A public key serves a caller that decrypts nothing. */
export function cipherOf(caller: string, given: unknown, takesPublic = false): Cipher {
  const engine = [columns, tfhe].find(
    ({ ClientKey, PublicKey }) => given instanceof ClientKey || (takesPublic && given instanceof PublicKey),
  );
  if (!engine) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `${caller} takes a ClientKey${takesPublic ? ' or a PublicKey' : ''} of cipherloom/columns or cipherloom/tfhe first, not ${kindOf(given, 'ClientKey')}.`,
    );
  }
  const key = given as EncryptingKey & Decrypter;
  const identity = { scheme: engine === tfhe ? 'tfhe' : 'columns', keyId: key.keyId, insecure: key.insecure };
  const read = (bytes: Uint8Array): Storable => readCiphertext(identity, bytes);
  if (engine === tfhe)
    return {
      identity,
      read,
      encrypt: (type, [cell]) => key.encrypt(type, cell),
      decrypt: async (ciphertext) => [await key.decrypt(ciphertext)],
    };
  return {
    identity,
    read,
    encrypt: (type, cells) => key.encrypt(type, cells),
    decrypt: (column) => key.decrypt(column) as Promise<unknown[]>,
  };
}

/** `what` and `owner` are the subjects of a sentence. */
export function checkSameKey(what: string, actual: Identity, owner: string, expected: Identity): void {
  if (actual.keyId === expected.keyId && actual.scheme === expected.scheme) return;
  throw new CipherloomError(
    'KEY_MISMATCH',
    `${what} was encrypted under the ${actual.scheme} key ${actual.keyId}, but ${owner} is of the ${expected.scheme} key ${expected.keyId}. Use one pair of keys for the tables, the query and its result.`,
  );
}
