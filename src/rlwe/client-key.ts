import type { DeviceOptions } from '../device/device.ts';
import { type Bytes, corrupt, writeContainer } from '../format/container.ts';
import { randomSeed } from '../random/seed.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { checkHostMemory } from '../support/host-memory.ts';
import { checkOptionKind, checkOptions } from '../support/options.ts';
import {
  Ciphertext,
  type CiphertextContents,
  loadRlweCiphertext,
  maskSeedOf,
  type RlweCiphertexts,
} from './ciphertext.ts';
import { deviceSecret, phaseOf } from './core/encryption.ts';
import { BodyMaker, evaluationsOf, generateSwitchingKey, writeEncryptionKey } from './core/keys.ts';
import { type Parameters, type SchemeName, topLevel } from './core/parameters.ts';
import { SecretSampler } from './core/sampling.ts';
import { isValidSecret } from './core/secret.ts';
import { floodingBitsAt, floodingSeeds } from './flooding.ts';
import { decodeVector, encryptVector, toPlaintext } from './messages.ts';
import type { Polynomial } from './program/polynomial.ts';
import { PublicKey } from './public-key.ts';
import { DeviceBound, type RingContext } from './ring-context.ts';
import type { Scheme } from './scheme.ts';
import { switchingKeyBytes } from './search/search.ts';
import { SwitchKey } from './server-key.ts';
import { checkRoomToEncrypt } from './sizes.ts';
import {
  haveSameParameters,
  headerOf,
  type Identity,
  nameOfParameters,
  readObject,
  readSections,
} from './storage.ts';
import {
  type ClearOutput,
  type ClearVector,
  type NumbersOf,
  shapeOf,
  type Unchecked,
  type VectorType,
} from './types.ts';

export interface DecryptOptions extends DeviceOptions {
  /**
   * For results that others will see. A CKKS result includes its noise, from which whoever also has the ciphertext
   * can work out the key. This drowns that noise. The keys must have been made with `shareable` too.
   */
  readonly shareable?: boolean;
}

/** The secret key, which encrypts and decrypts. Only `toBytes` reveals it: logs and JSON show just its id. */
export class ClientKey<S extends SchemeName = SchemeName> extends DeviceBound {
  readonly scheme: S;
  /** The same for all keys and ciphertexts that belong together. */
  readonly keyId: string;
  readonly #identity: Identity;
  readonly #secret: Uint8Array;

  /** @internal */
  constructor(identity: Identity, secret: Uint8Array, options: DeviceOptions) {
    super(identity.parameters, options);
    this.keyId = identity.keyId;
    this.scheme = identity.scheme.name as S;
    this.#identity = identity;
    this.#secret = secret;
  }

  /** @internal */
  get parameters(): Parameters {
    return this.#identity.parameters;
  }

  /** The secret itself, unprotected. Store it as you would a private key. */
  toBytes(): Uint8Array<ArrayBuffer> {
    return writeContainer('client key', headerOf(this.#identity), [this.#secret]);
  }

  #negatedSecret(context: RingContext): Polynomial {
    return context.key('secret', (runner) => deviceSecret(runner, this.#identity.parameters, this.#secret));
  }

  /** A value outside the type's range is refused. The result is half the size of a public key's. */
  async encrypt<N extends NumbersOf<S>>(
    type: VectorType<N>,
    values: ClearVector<NoInfer<N>>,
    options: DeviceOptions = {},
  ): Promise<Ciphertext<N>> {
    checkOptions('encrypt', options, ['device', 'threads']);
    checkRoomToEncrypt(this.#identity.parameters, shapeOf(this.scheme, type), 1);
    const plaintext = toPlaintext(this.#identity, type, values);
    return this.contexts.use(options, async (context) => {
      const [secret, seed] = [this.#negatedSecret(context), randomSeed()];
      const contents = await encryptVector(context, this.#identity, plaintext, {
        name: 'encrypt',
        extra: { seed },
        write(program, message) {
          const maskSeed = program.loadSeed((item) => maskSeedOf(item.seed, item.rlweIndex));
          const [mask] = program.masks(maskSeed, [0], message.primes);
          const maker = new BodyMaker(program, new SecretSampler(program), secret);
          program.store([maker.body(mask, [], [[message, 1n]])]);
        },
      });
      return new Ciphertext({ ...contents, seed });
    });
  }

  async decrypt<N extends NumbersOf<S>>(
    ciphertext: Ciphertext<N>,
    options: DecryptOptions = {},
  ): Promise<unknown extends N ? Unchecked : ClearOutput<N>> {
    checkOptions('decrypt', options, ['shareable', 'device', 'threads']);
    checkOptionKind('shareable', options.shareable, 'boolean');
    const contents = Ciphertext.open(ciphertext, 'The value to decrypt', this.#identity);
    // BFV's results are exact, and hold no noise to hide.
    const floodingBits =
      options.shareable && this.scheme === 'ckks' ? floodingBitsAt(this.#identity, contents.state.level) : 0;
    return this.contexts.use(options, (context) =>
      this.#decrypt(context, contents, floodingBits),
    ) as Unchecked;
  }

  async #decrypt(context: RingContext, contents: CiphertextContents, floodingBits: number): Promise<unknown> {
    const secret = this.#negatedSecret(context);
    const isSeeded = contents.seed !== undefined;
    const primes = this.#identity.parameters.levels[contents.state.level];
    const floodSeeds = floodingBits > 0 ? await floodingSeeds(context, this.#secret, contents) : [];
    return decodeVector<{ rlweCiphertexts: RlweCiphertexts; rlweIndex: number; floodSeed: Uint8Array }>(
      context,
      contents,
      {
        name: `decrypt ${isSeeded} ${floodingBits}`,
        item: (rlweIndex) => ({ rlweCiphertexts: contents, rlweIndex, floodSeed: floodSeeds[rlweIndex] }),
        write(program) {
          const encrypted = loadRlweCiphertext(
            program,
            primes,
            isSeeded,
            ({ rlweCiphertexts, rlweIndex }) => [rlweCiphertexts, rlweIndex],
          );
          const phase = phaseOf(program, encrypted, secret);
          if (floodingBits === 0) return phase;
          const sampler = new SecretSampler(program, (item) => item.floodSeed);
          return sampler.wide(primes, floodingBits, [[phase, 1n]]);
        },
      },
    );
  }

  /** A key with which anyone can encrypt. */
  async createPublicKey(): Promise<PublicKey<S>> {
    const seed = randomSeed();
    const body = await this.contexts.use({}, ({ runner }) => {
      const program = runner.write();
      writeEncryptionKey(program, this.#identity.parameters, { secret: this.#secret, seed });
      return runner.runAlone(program);
    });
    return new PublicKey(this.#identity, { seed, body }, this.contexts.defaults);
  }

  /** A key with which an evaluator's `switchKey` moves ciphertexts to `newKey`, which can then read all of them. */
  async createSwitchKey(newKey: ClientKey<S>): Promise<SwitchKey<S>> {
    if (!(newKey instanceof ClientKey)) {
      throw new CipherloomError(
        'INVALID_ARGUMENT',
        `createSwitchKey takes the new ClientKey, not ${kindOf(newKey)}.`,
      );
    }
    const [from, to] = [this.#identity, newKey.#identity];
    if (!haveSameParameters(from, to)) {
      throw new CipherloomError(
        'KEY_MISMATCH',
        `The old key (${nameOfParameters(from.parameters)}) and the new one (${nameOfParameters(to.parameters)}) have different parameters. ` +
          'Make the new one with generateKeys({ circuits, like: oldKey }).',
      );
    }
    checkHostMemory(
      'This switch key',
      switchingKeyBytes(from.parameters, topLevel(from.parameters)),
      'Make it on a larger machine.',
    );
    const key = await this.contexts.use({}, ({ runner }) =>
      generateSwitchingKey(runner, from.parameters, topLevel(from.parameters), (program, primes) => ({
        from: evaluationsOf(program, this.#secret, primes),
        to: evaluationsOf(program, newKey.#secret, primes),
      })),
    );
    return new SwitchKey(from, to.keyId, key);
  }
}

/** @internal */
export function readClientKey(scheme: Scheme, bytes: Bytes, options: DeviceOptions = {}): ClientKey {
  checkOptions('fromBytes', options, ['device', 'threads']);
  const { container, identity } = readObject(scheme, bytes, 'client key');
  const { parameters } = identity;
  const [secret] = readSections(container, parameters.degree, [parameters.degree]);
  if (!isValidSecret(secret, parameters))
    throw corrupt('client key', 'its secret is not one of its parameters');
  return new ClientKey(identity, secret, options);
}
