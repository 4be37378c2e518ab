import type { DeviceOptions } from '../device/device.ts';
import { type Bytes, writeContainer } from '../format/container.ts';
import { SEED_BYTES } from '../random/seed.ts';
import { checkOptions } from '../support/options.ts';
import { Ciphertext } from './ciphertext.ts';
import { deviceEncryptionKey, encryptionKeyAt, encryptPublicly } from './core/encryption.ts';
import { type EncryptionKey, publicKeyPrimes } from './core/keys.ts';
import type { SchemeName } from './core/parameters.ts';
import { SecretSampler } from './core/sampling.ts';
import { encryptVector, toPlaintext } from './messages.ts';
import { DeviceBound } from './ring-context.ts';
import type { Scheme } from './scheme.ts';
import { checkRoomToEncrypt } from './sizes.ts';
import { headerOf, type Identity, readObject, readSections } from './storage.ts';
import type { ClearVector, NumbersOf, VectorType } from './types.ts';
import { shapeOf } from './types.ts';

export interface PublicKeyContents {
  readonly identity: Identity;
  readonly key: EncryptionKey;
}

/** Lets anyone encrypt. It cannot decrypt. */
export class PublicKey<S extends SchemeName = SchemeName> extends DeviceBound {
  readonly scheme: S;
  /** The same for all keys and ciphertexts that belong together. */
  readonly keyId: string;
  readonly #identity: Identity;
  readonly #key: EncryptionKey;

  /** @internal */
  constructor(identity: Identity, key: EncryptionKey, options: DeviceOptions) {
    super(identity.parameters, options);
    this.keyId = identity.keyId;
    this.scheme = identity.scheme.name as S;
    this.#identity = identity;
    this.#key = key;
  }

  /** @internal */
  get contents(): PublicKeyContents {
    return { identity: this.#identity, key: this.#key };
  }

  toBytes(): Uint8Array<ArrayBuffer> {
    return writeContainer('public key', headerOf(this.#identity), [this.#key.seed, ...this.#key.body]);
  }

  /** A value outside the type's range is refused. */
  async encrypt<N extends NumbersOf<S>>(
    type: VectorType<N>,
    values: ClearVector<NoInfer<N>>,
    options: DeviceOptions = {},
  ): Promise<Ciphertext<N>> {
    checkOptions('encrypt', options, ['device', 'threads']);
    const identity = this.#identity;
    checkRoomToEncrypt(identity.parameters, shapeOf(this.scheme, type), 2);
    const plaintext = toPlaintext(identity, type, values);
    return this.contexts.use(options, async (context) => {
      const location = context.key('public', (runner) =>
        deviceEncryptionKey(runner, identity.parameters, this.#key),
      );
      const key = encryptionKeyAt(location, identity.parameters);
      const contents = await encryptVector(context, identity, plaintext, {
        name: 'encrypt',
        extra: {},
        write: (program, message) =>
          program.store(encryptPublicly(program, new SecretSampler(program), key, message)),
      });
      return new Ciphertext(contents);
    });
  }
}

/** @internal */
export function readPublicKey(scheme: Scheme, bytes: Bytes, options: DeviceOptions = {}): PublicKey {
  checkOptions('fromBytes', options, ['device', 'threads']);
  const { container, identity } = readObject(scheme, bytes, 'public key');
  const { parameters } = identity;
  const [seed, body] = readSections(container, parameters.degree, [
    SEED_BYTES,
    { count: 1, primes: publicKeyPrimes(parameters) },
  ]);
  return new PublicKey(identity, { seed, body }, options);
}
