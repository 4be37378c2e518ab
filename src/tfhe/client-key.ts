import { type Bytes, corrupt, splitPayload, writeContainer } from '../format/container.ts';
import { CipherloomError } from '../support/errors.ts';
import { runInSlices, type Task } from '../support/tasks.ts';
import { Ciphertext, type CiphertextContents } from './ciphertext.ts';
import { fromBlockValues, toBlockValues } from './clear-values.ts';
import type { Secrets } from './core/keys.ts';
import { blockPhase, encryptBlocks } from './core/lwe.ts';
import { DEGREE, UNIT } from './core/parameters.ts';
import { largestBlock } from './integer/scalar.ts';
import { headerOf, type Identity, readIdentity, readTfheContainer } from './storage.ts';
import { blocksIn, type ClearInput, type ClearOutput, type EncryptedType, shapeOf } from './types.ts';

/** 2^-10 of the torus is over 23 deviations of a clean block's noise, which gets there with a chance below 2^-380. */
const MAX_CLEAN_ERROR = 2 ** 22;

function* decryptBlocks({ shape, blocks }: CiphertextContents, secret: Uint8Array): Task<number[]> {
  const values: number[] = [];
  for (let index = 0; index < blocksIn(shape); index++) {
    const phase = blockPhase(blocks, index, secret);
    const value = Math.round(phase / UNIT);
    if (value < 0 || value > largestBlock(shape.scalar) || Math.abs(phase - value * UNIT) > MAX_CLEAN_ERROR) {
      throw new CipherloomError(
        'CORRUPT',
        'This ciphertext does not decrypt to a clean value, so it was altered or computed wrongly. Do not trust its source.',
      );
    }
    values.push(value);
    yield;
  }
  return values;
}

/** The secret key, which encrypts and decrypts. Only `toBytes` reveals it: logs and JSON show just its id. */
export class ClientKey {
  /** The same for the server key and for every ciphertext made with either. */
  readonly keyId: string;
  /** Whether it was made with toy parameters, and so hides nothing. */
  readonly insecure: boolean;
  readonly #identity: Identity;
  readonly #secrets: Secrets;

  /** @internal */
  constructor(identity: Identity, secrets: Secrets) {
    this.#identity = identity;
    this.#secrets = secrets;
    this.keyId = identity.keyId;
    this.insecure = identity.parameters.insecure;
  }

  static fromBytes(bytes: Bytes): ClientKey {
    const container = readTfheContainer(bytes, 'client key');
    const identity = readIdentity(container);
    const [ring, small] = splitPayload(container, [DEGREE, identity.parameters.smallDimension]);
    if (container.payload.some((bit) => bit > 1))
      throw corrupt('client key', 'its secret is not made of bits');
    return new ClientKey(identity, { ring, small });
  }

  /** The secret itself, unprotected. Store it as you would a private key. */
  toBytes(): Uint8Array<ArrayBuffer> {
    return writeContainer('client key', headerOf(this.#identity), [this.#secrets.ring, this.#secrets.small]);
  }

  /** A value that does not fit the type is refused. */
  async encrypt<const T extends EncryptedType>(
    type: T,
    value: ClearInput<NoInfer<T>>,
  ): Promise<Ciphertext<T>> {
    const shape = shapeOf(type);
    if (shape.isPlain) {
      throw new CipherloomError(
        'INVALID_ARGUMENT',
        'A plain input is not encrypted. Pass the value itself to run.',
      );
    }
    const blocks = await runInSlices(
      encryptBlocks(toBlockValues(shape, value, 'The value'), this.#secrets.ring),
    );
    return new Ciphertext({ identity: this.#identity, shape, blocks });
  }

  async decrypt<T extends EncryptedType>(ciphertext: Ciphertext<T>): Promise<ClearOutput<T>> {
    const contents = Ciphertext.open(ciphertext, 'The value to decrypt', this.#identity);
    const values = await runInSlices(decryptBlocks(contents, this.#secrets.ring));
    return fromBlockValues(contents.shape, values) as ClearOutput<T>;
  }
}
