/** Values that stay with an evaluator between runs. */
import { ResidentValue } from '../circuit/resident.ts';
import type { Held, Replicas } from '../circuit/team/replicas.ts';
import type { Team } from '../circuit/team/team.ts';
import {
  blocksIn,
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
import { Ciphertext } from './ciphertext.ts';
import type { DeviceBlocks } from './core/batch.ts';
import { readBlocksBack } from './core/pieces.ts';
import type { Identity } from './storage.ts';

/** @internal */
export interface ResidentContents {
  readonly identity: Identity;
  readonly shape: Shape;
  /** See run/salt.ts. */
  readonly fingerprint: number;
}

/** An encrypted value or array on an evaluator's device. It is an input like any other, to that evaluator alone. */
export class ResidentCiphertext<out T extends EncryptedType = Unchecked> extends ResidentValue {
  readonly type: T;
  /** The same as that of the keys it belongs to. */
  readonly keyId: string;
  /** Whether it was made with toy parameters, and so hides nothing. */
  readonly insecure: boolean;
  readonly #team: Team;
  readonly #replicas: Replicas;
  readonly #contents: ResidentContents;

  /** @internal Its memory has a slot for each block. */
  constructor(team: Team, replicas: Replicas, contents: ResidentContents) {
    super(team, [replicas]);
    this.#team = team;
    this.#replicas = replicas;
    this.#contents = contents;
    this.type = typeOf(contents.shape) as T;
    this.keyId = contents.identity.keyId;
    this.insecure = contents.identity.parameters.insecure;
  }

  /** Copies it to the host, in `expanded` form. It stays on the device too. Progress counts blocks. */
  async download(options: Watchers = {}): Promise<Ciphertext<T>> {
    const watchers = readWatchers('download', options);
    this.claim('The value to download');
    const [{ identity, shape }, replicas] = [this.#contents, this.#replicas];
    const blocks = await this.#team.call(watchers, (crew) =>
      crew.onOne([replicas], watchers, ({ member }, steady) =>
        readBlocksBack(member.workspace.backend, replicas.addressOn(member), blocksIn(shape), steady),
      ),
    );
    return new Ciphertext({ identity, shape, blocks });
  }

  /** @internal Its blocks, for a call on `owner` that is queued before the next await. */
  open(what: string, owner: Team, expected?: Shape): { shape: Shape; blocks: DeviceBlocks & Held } {
    this.claim(what, owner);
    const { shape, fingerprint } = this.#contents;
    if (expected) checkType(shape, expected, what);
    return { shape, blocks: { address: this.#replicas.address, replicas: this.#replicas, fingerprint } };
  }
}

/** A plain input that has been checked and cut into blocks once. The host keeps it, and does the work that needs no key. */
export class ResidentPlain<out T extends EncryptedType = Unchecked> extends ResidentValue {
  readonly type: PlainType<T>;
  readonly #shape: Shape;
  #blockValues: readonly number[];

  /** @internal */
  constructor(team: Team, shape: Shape, blockValues: readonly number[]) {
    super(team);
    this.type = typeOf(shape) as PlainType<T>;
    this.#shape = shape;
    this.#blockValues = blockValues;
  }

  /** @internal */
  override free(): void {
    this.#blockValues = [];
    super.free();
  }

  /** @internal */
  open(what: string, owner: Team, expected: Shape): readonly number[] {
    this.claim(what, owner);
    if (nameOf(this.#shape) === nameOf(expected)) return this.#blockValues;
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `${what} is a plain ${nameOf(this.#shape)}, where ${nameOf(expected)} was expected.`,
    );
  }
}
