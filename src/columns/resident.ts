/** Values that stay with an evaluator between runs. */
import { ResidentValue } from '../circuit/resident.ts';
import { replicasIn } from '../circuit/team/replicas.ts';
import type { Team } from '../circuit/team/team.ts';
import {
  checkType,
  type EncryptedType,
  nameOf,
  type PlainType,
  type Shape,
  typeOf,
  type Unchecked,
} from '../integer/circuit/types.ts';
import { CipherloomError } from '../support/errors.ts';
import { readWatchers, type Watchers } from '../support/watchers.ts';
import { Column } from './column.ts';
import type { Nibbles } from './core/nibbles.ts';
import type { Engine } from './run/engine.ts';
import { download, type HeldPart } from './run/residents.ts';
import type { Identity } from './storage.ts';

/** An encrypted column on an evaluator's device. It is an input like any other, to that evaluator alone. */
export class ResidentColumn<out T extends EncryptedType = Unchecked> extends ResidentValue {
  readonly type: T;
  readonly length: number;
  /** The same as that of the keys it belongs to. */
  readonly keyId: string;
  /** Whether it was made with toy parameters, and so hides nothing. */
  readonly insecure: boolean;
  readonly #team: Team<Engine>;
  readonly #identity: Identity;
  readonly #shape: Shape;
  readonly #parts: readonly HeldPart[];

  /** @internal */
  constructor(team: Team<Engine>, identity: Identity, shape: Shape, parts: readonly HeldPart[]) {
    super(team, replicasIn(parts));
    this.type = typeOf(shape) as T;
    this.length = parts.reduce((sum, { rows }) => sum + rows, 0);
    this.keyId = identity.keyId;
    this.insecure = identity.parameters.insecure;
    this.#team = team;
    this.#identity = identity;
    this.#shape = shape;
    this.#parts = parts;
  }

  /** Copies it to the host. It stays on the device too. */
  async download(options: Watchers = {}): Promise<Column<T>> {
    const watchers = readWatchers('download', options);
    this.claim('The column to download');
    const parts = await this.#team.call(watchers, (crew) => download(crew, this.#parts, watchers));
    return new Column({ identity: this.#identity, shape: this.#shape, rows: this.length, parts });
  }

  /** @internal Its parts, for a call on `owner` that is queued before the next await. */
  open(
    what: string,
    owner: Team,
    expected?: Shape,
  ): { shape: Shape; rows: number; parts: readonly HeldPart[] } {
    this.claim(what, owner);
    if (expected) checkType(this.#shape, expected, what);
    return { shape: this.#shape, rows: this.length, parts: this.#parts };
  }
}

/** A plain input that has been checked and cut into blocks once. The host keeps it, and does the work that needs no key. */
export class ResidentPlain<out T extends EncryptedType = Unchecked> extends ResidentValue {
  readonly type: PlainType<T>;
  /** 1 for a single value. */
  readonly length: number;
  readonly #shape: Shape;
  #nibbles: Nibbles;

  /** @internal */
  constructor(team: Team, shape: Shape, nibbles: Nibbles) {
    super(team);
    this.type = typeOf(shape) as PlainType<T>;
    this.length = nibbles[0].length;
    this.#shape = shape;
    this.#nibbles = nibbles;
  }

  /** @internal */
  override free(): void {
    this.#nibbles = [];
    super.free();
  }

  /** @internal */
  open(what: string, owner: Team, expected: Shape): Nibbles {
    this.claim(what, owner);
    if (nameOf(this.#shape) === nameOf(expected)) return this.#nibbles;
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `${what} is a plain ${nameOf(this.#shape)}, where ${nameOf(expected)} was expected.`,
    );
  }
}
