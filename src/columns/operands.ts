/** Checks what an evaluator is given to compute on: columns, plain values, and residents of either. */
import { ResidentValue } from '../circuit/resident.ts';
import type { Team } from '../circuit/team/team.ts';
import { nameOf, type Shape } from '../integer/circuit/types.ts';
import { CipherloomError } from '../support/errors.ts';
import { Column } from './column.ts';
import { checkLength, isColumnOf, type Nibbles, toNibbles } from './core/nibbles.ts';
import { ResidentColumn, ResidentPlain } from './resident.ts';
import type { Operand } from './run/pieces.ts';
import type { Identity } from './storage.ts';

/** What a value is given to. A cluster's evaluator has no device, and so takes no residents. */
export interface Owner {
  readonly identity: Identity;
  readonly team: Team;
}

/** `what` names the value in an error. With `shape`, any other type is refused. */
export function openEncrypted(value: unknown, what: string, owner: Owner, shape?: Shape): Operand {
  if (value instanceof ResidentValue) value.claim(what, owner.team);
  if (value instanceof ResidentColumn) return { ...value.open(what, owner.team, shape), what };
  if (value instanceof ResidentPlain)
    throw new CipherloomError('TYPE_MISMATCH', `${what} must be encrypted, but is a resident plain value.`);
  return { ...Column.open(value, what, owner.identity, shape), what };
}

/** The blocks of one plain value, or of an array of them. */
export function readPlain(value: unknown, what: string, shape: Shape): Nibbles {
  if (value instanceof Column || value instanceof ResidentColumn)
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `${what} is encrypted, where a plain ${nameOf(shape)} was expected.`,
    );
  if (!isColumnOf(shape, value)) return toNibbles(shape, [value], () => what);
  checkLength(value.length, what);
  return toNibbles(shape, value, (row) => `${what}, in row ${row},`);
}

export function openPlain(value: unknown, what: string, owner: Owner, shape: Shape): Operand {
  if (value instanceof ResidentValue) value.claim(what, owner.team);
  const nibbles =
    value instanceof ResidentPlain ? value.open(what, owner.team, shape) : readPlain(value, what, shape);
  return { what, shape, rows: nibbles[0].length, nibbles };
}
