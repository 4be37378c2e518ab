/** Checks what an evaluator is given to compute on: ciphertexts, plain values, and residents of either. */
import type { Team } from '../circuit/team/team.ts';
import { toBlockValues } from '../integer/circuit/clear-values.ts';
import { nameOf, type Shape } from '../integer/circuit/types.ts';
import { CipherloomError } from '../support/errors.ts';
import { formOf } from './block-storage.ts';
import { Ciphertext } from './ciphertext.ts';
import type { DeviceBlocks } from './core/batch.ts';
import type { Blocks } from './core/lwe.ts';
import { ResidentCiphertext, ResidentPlain } from './resident.ts';
import type { Identity } from './storage.ts';

/** The evaluator that a value is given to. */
export interface Owner {
  readonly identity: Identity;
  readonly team: Team;
}

/** An encrypted value that a device can load. */
export interface Operand {
  readonly shape: Shape;
  readonly blocks: Blocks | DeviceBlocks;
}

/** `what` names the value in an error. With `shape`, any other type is refused. */
export function openEncrypted(value: unknown, what: string, owner: Owner, shape?: Shape): Operand {
  if (value instanceof ResidentCiphertext) return value.open(what, owner.team, shape);
  if (value instanceof ResidentPlain)
    throw new CipherloomError('TYPE_MISMATCH', `${what} must be encrypted, but is a resident plain value.`);
  const contents = Ciphertext.open(value, what, owner.identity, shape);
  if (formOf(contents.blocks) !== 'squashed') return contents;
  throw new CipherloomError(
    'TYPE_MISMATCH',
    `${what} has been squashed, and can only be decrypted. Pass the ciphertext that it was made from.`,
  );
}

/** The value of each block of a plain input. */
export function openPlain(value: unknown, what: string, owner: Owner, shape: Shape): readonly number[] {
  if (value instanceof ResidentPlain) return value.open(what, owner.team, shape);
  if (!(value instanceof ResidentCiphertext)) return toBlockValues(shape, value, what);
  throw new CipherloomError(
    'TYPE_MISMATCH',
    `${what} is encrypted, where a plain ${nameOf(shape)} was expected.`,
  );
}
