import { type Bytes, writeContainer } from '../format/container.ts';
import { whileReading } from '../format/header.ts';
import {
  blocksIn,
  type EncryptedType,
  nameOf,
  type Shape,
  shapeNamed,
  shapeOf,
  typeOf,
  type Unchecked,
} from '../integer/circuit/types.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { type CiphertextForm, formOf, readBlocks, writeBlocks } from './block-storage.ts';
import type { Blocks } from './core/lwe.ts';
import { checkSameKey, headerOf, type Identity, readIdentity, readTfheContainer } from './storage.ts';

/** @internal */
export interface CiphertextContents {
  readonly identity: Identity;
  readonly shape: Shape;
  readonly blocks: Blocks;
}

/** @internal */
export function checkType(actual: Shape, expected: Shape, what: string): void {
  if (nameOf(actual) === nameOf(expected)) return;
  throw new CipherloomError(
    'TYPE_MISMATCH',
    `${what} is an encrypted ${nameOf(actual)}, where ${nameOf(expected)} was expected.`,
  );
}

/** An encrypted value or array. It never changes, and is ordinary memory: there is nothing to free. */
export class Ciphertext<out T extends EncryptedType = Unchecked> {
  readonly type: T;
  /** The same as that of the keys it belongs to. */
  readonly keyId: string;
  /** Whether it was made with toy parameters, and so hides nothing. */
  readonly insecure: boolean;
  /** How it is laid out, which sets its size. Every form but `squashed` can be the input of a run. */
  readonly form: CiphertextForm;
  readonly #contents: CiphertextContents;

  /** @internal */
  constructor(contents: CiphertextContents) {
    this.#contents = contents;
    this.type = typeOf(contents.shape) as T;
    this.form = formOf(contents.blocks);
    this.keyId = contents.identity.keyId;
    this.insecure = contents.identity.parameters.insecure;
  }

  /** With `type`, a ciphertext of any other type is refused, and the result is typed accordingly. */
  static fromBytes<const T extends EncryptedType = Unchecked>(
    bytes: Bytes,
    type?: T,
  ): Ciphertext<NoInfer<T>> {
    const container = readTfheContainer(bytes, 'ciphertext');
    const identity = readIdentity(container);
    const shape = whileReading('ciphertext', () => shapeNamed(container.header.type));
    if (type !== undefined) checkType(shape, shapeOf(type), 'This');
    const blocks = readBlocks(container, identity.parameters, blocksIn(shape));
    return new Ciphertext({ identity, shape, blocks });
  }

  toBytes(): Uint8Array<ArrayBuffer> {
    const { identity, shape, blocks } = this.#contents;
    const { header, parts } = writeBlocks(blocks, blocksIn(shape));
    return writeContainer('ciphertext', { ...headerOf(identity), type: nameOf(shape), ...header }, parts);
  }

  /** @internal The contents of `value`, if it is a ciphertext, and has the key and the shape where those are given. */
  static open(value: unknown, what: string, key?: Identity, shape?: Shape): CiphertextContents {
    if (!(value instanceof Ciphertext)) {
      const remedy = ArrayBuffer.isView(value) ? ' Read it with Ciphertext.fromBytes.' : '';
      throw new CipherloomError(
        'TYPE_MISMATCH',
        `${what} must be a Ciphertext, not ${kindOf(value)}.${remedy}`,
      );
    }
    const contents = value.#contents;
    if (key) checkSameKey(key, contents.identity, what);
    if (shape) checkType(contents.shape, shape, what);
    return contents;
  }
}
