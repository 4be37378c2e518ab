/** Values that stay with an evaluator between runs. */
import { ResidentValue } from '../circuit/resident.ts';
import { type DeviceBuffer, NO_BUFFER, type Workspace } from '../device/workspace.ts';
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
import { unlessAborted } from '../support/tasks.ts';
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
  readonly #contents: ResidentContents;

  /** @internal `buffer` has a slot for each block. */
  constructor(workspace: Workspace, buffer: DeviceBuffer, contents: ResidentContents) {
    super(workspace, buffer);
    this.#contents = contents;
    this.type = typeOf(contents.shape) as T;
    this.keyId = contents.identity.keyId;
    this.insecure = contents.identity.parameters.insecure;
  }

  /** Copies it to the host, in `expanded` form. It stays on the device too. Progress counts blocks. */
  async download(options: Watchers = {}): Promise<Ciphertext<T>> {
    const watchers = readWatchers('download', options);
    const { workspace, buffer } = this.claim('The value to download');
    const { identity, shape } = this.#contents;
    const reading = workspace.inTurn(() =>
      readBlocksBack(workspace.backend, buffer.address, blocksIn(shape), watchers),
    );
    return new Ciphertext({ identity, shape, blocks: await unlessAborted(reading, watchers.signal) });
  }

  /** @internal Its blocks, for a call on `owner` that is queued before the next await. */
  open(what: string, owner: Workspace, expected?: Shape): { shape: Shape; blocks: DeviceBlocks } {
    const { address } = this.claim(what, owner).buffer;
    const { shape, fingerprint } = this.#contents;
    if (expected) checkType(shape, expected, what);
    return { shape, blocks: { address, fingerprint } };
  }
}

/** A plain input that has been checked and cut into blocks once. The host keeps it, and does the work that needs no key. */
export class ResidentPlain<out T extends EncryptedType = Unchecked> extends ResidentValue {
  readonly type: PlainType<T>;
  readonly #shape: Shape;
  #blockValues: readonly number[];

  /** @internal */
  constructor(workspace: Workspace, shape: Shape, blockValues: readonly number[]) {
    super(workspace, NO_BUFFER);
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
  open(what: string, owner: Workspace, expected: Shape): readonly number[] {
    this.claim(what, owner);
    if (nameOf(this.#shape) === nameOf(expected)) return this.#blockValues;
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `${what} is a plain ${nameOf(this.#shape)}, where ${nameOf(expected)} was expected.`,
    );
  }
}
