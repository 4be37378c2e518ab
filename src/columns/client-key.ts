import type { DeviceOptions } from '../device/device.ts';
import { type Bytes, corrupt, readContainer, splitPayload, writeContainer } from '../format/container.ts';
import type { ClearInput, ClearOutput, EncryptedType } from '../integer/circuit/types.ts';
import { randomSeed } from '../random/seed.ts';
import { writeEncryptionKey } from '../rlwe/core/keys.ts';
import { isValidSecret } from '../rlwe/core/secret.ts';
import { DeviceBound } from '../rlwe/ring-context.ts';
import { checkOptions } from '../support/options.ts';
import { runInSlices, throwIfAborted, unlessAborted } from '../support/tasks.ts';
import { progressOf } from '../support/watchers.ts';
import { Column } from './column.ts';
import { decodePhases, encryptWithSecret, phasesOf } from './core/encryption.ts';
import { fromNibbles, largestAt } from './core/nibbles.ts';
import type { HostPart } from './core/parts.ts';
import { encryptColumn, readWorkOptions, type WorkOptions } from './encrypting.ts';
import { PublicKey } from './public-key.ts';
import { headerOf, type Identity, readIdentity } from './storage.ts';

/** The secret key, which encrypts and decrypts. Only `toBytes` reveals it: logs and JSON show just its id. */
export class ClientKey extends DeviceBound {
  /** The same for the server key and for every column made with either. */
  readonly keyId: string;
  readonly #identity: Identity;
  readonly #secret: Uint8Array;

  /** @internal */
  constructor(identity: Identity, secret: Uint8Array, options: DeviceOptions) {
    super(identity.parameters.base, options);
    this.keyId = identity.keyId;
    this.#identity = identity;
    this.#secret = secret;
  }

  /** The options say where it works. */
  static fromBytes(bytes: Bytes, options: DeviceOptions = {}): ClientKey {
    checkOptions('fromBytes', options, ['device', 'threads']);
    const container = readContainer(bytes, 'client key');
    const identity = readIdentity(container);
    const [secret] = splitPayload(container, [identity.parameters.degree]);
    if (!isValidSecret(secret, identity.parameters.base))
      throw corrupt('client key', 'its secret is not one that could be drawn');
    return new ClientKey(identity, secret, options);
  }

  /** The secret itself, unprotected. Store it as you would a private key. */
  toBytes(): Uint8Array<ArrayBuffer> {
    return writeContainer('client key', headerOf(this.#identity), [this.#secret]);
  }

  /** A key with which anyone can encrypt for this one. Each call makes a new one, and all of them work. */
  async createPublicKey(options: DeviceOptions = {}): Promise<PublicKey> {
    checkOptions('createPublicKey', options, ['device', 'threads']);
    const seed = randomSeed();
    const body = await this.contexts.use(options, ({ runner }) => {
      const program = runner.write();
      writeEncryptionKey(program, this.#identity.parameters.base, { secret: this.#secret, seed });
      return runner.runAlone(program);
    });
    return new PublicKey(this.#identity, { body, seed }, this.contexts.defaults);
  }

  /** A column of any length from 1 up. A value that does not fit the type is refused, by its row. */
  async encrypt<const T extends EncryptedType>(
    type: T,
    values: ArrayLike<ClearInput<NoInfer<T>>>,
    options: WorkOptions = {},
  ): Promise<Column<T>> {
    const [place, watchers] = readWorkOptions('encrypt', options);
    const { base } = this.#identity.parameters;
    const encrypting = encryptColumn(this.#identity, { type, values, bytesPerBlock: 5 }, (nibbles) =>
      this.contexts.use(place, (context) =>
        encryptWithSecret(context, base, this.#secret, nibbles, watchers),
      ),
    );
    return unlessAborted(encrypting, watchers.signal);
  }

  /** A value for each row. Progress counts rows. */
  async decrypt<T extends EncryptedType>(
    column: Column<T>,
    options: WorkOptions = {},
  ): Promise<ClearOutput<T>[]> {
    const [place, { signal, onProgress }] = readWorkOptions('decrypt', options);
    const { shape, parts, rows } = Column.open(column, 'The column to decrypt', this.#identity);
    const values: unknown[] = [];
    const decrypting = this.contexts.use(place, async (context) => {
      for (const part of parts) {
        throwIfAborted(signal);
        const phases = await phasesOf(context, this.#identity.parameters.base, this.#secret, part);
        const nibbles = phases.map((own, block) => decodePhases(own, largestAt(shape, block)));
        await runInSlices(fromNibbles(shape, nibbles, values), signal);
        onProgress?.(progressOf(values.length, rows));
      }
    });
    await unlessAborted(decrypting, signal);
    return values as ClearOutput<T>[];
  }

  /** @internal Each block's rows before rounding, for measuring noise. */
  phasesOf(part: HostPart): Promise<Float64Array[]> {
    return this.contexts.use({}, (context) =>
      phasesOf(context, this.#identity.parameters.base, this.#secret, part),
    );
  }
}
