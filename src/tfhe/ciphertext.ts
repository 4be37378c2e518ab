import { type Bytes, corrupt, splitPayload, writeContainer } from '../format/container.ts';
import { SEED_BYTES } from '../random/seed.ts';
import { wordsOf } from '../support/arrays.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import type { Blocks } from './core/lwe.ts';
import { BLOCK_WORDS } from './core/parameters.ts';
import {
  checkSameKey,
  headerOf,
  type Identity,
  readIdentity,
  readTfheContainer,
  whileReading,
} from './storage.ts';
import {
  blocksIn,
  type EncryptedType,
  nameOf,
  type Shape,
  shapeNamed,
  shapeOf,
  typeOf,
  type Unchecked,
} from './types.ts';

/** @internal */
export interface CiphertextContents {
  readonly identity: Identity;
  readonly shape: Shape;
  readonly blocks: Blocks;
}

function checkType(actual: Shape, expected: Shape, what: string): void {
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
  readonly #contents: CiphertextContents;

  /** @internal */
  constructor(contents: CiphertextContents) {
    this.#contents = contents;
    this.type = typeOf(contents.shape) as T;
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
    const { header } = container;
    const shape = whileReading('ciphertext', () => shapeNamed(header.type));
    if (type !== undefined) checkType(shape, shapeOf(type), 'This');
    if (typeof header.seeded !== 'boolean')
      throw corrupt('ciphertext', 'it does not say whether it is seeded');

    // Every word is a valid element of the torus, so the length is all there is to check.
    const bodyBytes = 4 * blocksIn(shape);
    const parts = splitPayload(
      container,
      header.seeded ? [SEED_BYTES, bodyBytes] : [BLOCK_WORDS * bodyBytes],
    );
    const blocks = header.seeded
      ? { seed: parts[0], bodies: wordsOf(parts[1]) }
      : { words: wordsOf(parts[0]) };
    return new Ciphertext({ identity, shape, blocks });
  }

  toBytes(): Uint8Array<ArrayBuffer> {
    const { identity, shape, blocks } = this.#contents;
    const seeded = 'seed' in blocks;
    const header = { ...headerOf(identity), type: nameOf(shape), seeded };
    return writeContainer('ciphertext', header, seeded ? [blocks.seed, blocks.bodies] : [blocks.words]);
  }

  /** @internal The contents of `value`, if it is a ciphertext under this key and, if one is given, of this shape. */
  static open(value: unknown, what: string, key: Identity, shape?: Shape): CiphertextContents {
    if (!(value instanceof Ciphertext)) {
      const remedy = ArrayBuffer.isView(value) ? ' Read it with Ciphertext.fromBytes.' : '';
      throw new CipherloomError(
        'TYPE_MISMATCH',
        `${what} must be a Ciphertext, not ${kindOf(value)}.${remedy}`,
      );
    }
    const contents = value.#contents;
    checkSameKey(key, contents.identity, what);
    if (shape) checkType(contents.shape, shape, what);
    return contents;
  }
}
