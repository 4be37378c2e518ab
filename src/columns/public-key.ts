import type { DeviceOptions } from '../device/device.ts';
import { type Bytes, readContainer, writeContainer } from '../format/container.ts';
import type { ClearInput, EncryptedType } from '../integer/circuit/types.ts';
import { SEED_BYTES } from '../random/seed.ts';
import { type EncryptionKey, publicKeyPrimes } from '../rlwe/core/keys.ts';
import { DeviceBound } from '../rlwe/ring-context.ts';
import { readSections } from '../rlwe/storage.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { checkOptions } from '../support/options.ts';
import { unlessAborted } from '../support/tasks.ts';
import type { Column } from './column.ts';
import { encryptWithPublicKey } from './core/encryption.ts';
import { encryptColumn, readWorkOptions, type WorkOptions } from './encrypting.ts';
import { checkSameKey, headerOf, type Identity, readIdentity } from './storage.ts';

/** Lets anyone encrypt. It cannot decrypt. */
export class PublicKey extends DeviceBound {
  /** The same for all keys and columns that belong together. */
  readonly keyId: string;
  readonly #identity: Identity;
  readonly #key: EncryptionKey;

  /** @internal */
  constructor(identity: Identity, key: EncryptionKey, options: DeviceOptions) {
    super(identity.parameters.base, options);
    this.keyId = identity.keyId;
    this.#identity = identity;
    this.#key = key;
  }

  /** The options say where it works. */
  static fromBytes(bytes: Bytes, options: DeviceOptions = {}): PublicKey {
    checkOptions('fromBytes', options, ['device', 'threads']);
    const container = readContainer(bytes, 'public key');
    const identity = readIdentity(container);
    const { degree, base } = identity.parameters;
    const [seed, body] = readSections(container, degree, [
      SEED_BYTES,
      { count: 1, primes: publicKeyPrimes(base) },
    ]);
    return new PublicKey(identity, { seed, body }, options);
  }

  toBytes(): Uint8Array<ArrayBuffer> {
    return writeContainer('public key', headerOf(this.#identity), [this.#key.seed, ...this.#key.body]);
  }

  /** As the client key's, but the masks are stored in full, as a run's outputs' are. */
  async encrypt<const T extends EncryptedType>(
    type: T,
    values: ArrayLike<ClearInput<NoInfer<T>>>,
    options: WorkOptions = {},
  ): Promise<Column<T>> {
    const [place, watchers] = readWorkOptions('encrypt', options);
    const { base } = this.#identity.parameters;
    const encrypting = encryptColumn(this.#identity, { type, values, bytesPerBlock: 9 }, (nibbles) =>
      this.contexts.use(place, (context) =>
        encryptWithPublicKey(context, base, this.#key, nibbles, watchers),
      ),
    );
    return unlessAborted(encrypting, watchers.signal);
  }

  /** @internal The key in `value`, if it is a public key that belongs with `owner`. */
  static open(value: unknown, what: string, owner: Identity): EncryptionKey {
    if (!(value instanceof PublicKey))
      throw new CipherloomError(
        'INVALID_ARGUMENT',
        `${what} must be a PublicKey of cipherloom/columns, not ${kindOf(value, 'PublicKey')}.`,
      );
    checkSameKey(owner, value.#identity, `${what} belongs to`);
    return value.#key;
  }
}
