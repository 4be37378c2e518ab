import { type Bytes, splitPayload, writeContainer } from '../format/container.ts';
import { SEED_BYTES } from '../random/seed.ts';
import { wordsOf } from '../support/arrays.ts';
import { bootstrapBodyWords, type EvaluationKeys, keySwitchRows } from './core/keys.ts';
import { headerOf, type Identity, readIdentity, readTfheContainer } from './storage.ts';

/** What a server needs to compute on one client's ciphertexts. It cannot decrypt them. */
export class ServerKey {
  /** The same as the client key's. */
  readonly keyId: string;
  /** Whether it was made with toy parameters, and so hides nothing. */
  readonly insecure: boolean;
  /** Whether it includes the multi-bit bootstrap key. */
  readonly lowLatency: boolean;
  readonly #keys: EvaluationKeys;

  /** @internal */
  constructor(keyId: string, keys: EvaluationKeys) {
    this.#keys = keys;
    this.keyId = keyId;
    this.insecure = keys.parameters.insecure;
    this.lowLatency = keys.parameters.keyKinds.includes('multiBit');
  }

  static fromBytes(bytes: Bytes): ServerKey {
    const container = readTfheContainer(bytes, 'server key');
    const { parameters, keyId } = readIdentity(container);
    const wordCounts = [
      keySwitchRows(parameters),
      ...parameters.keyKinds.map((kind) => bootstrapBodyWords(parameters, kind)),
    ];
    const [seed, ...parts] = splitPayload(container, [SEED_BYTES, ...wordCounts.map((words) => 4 * words)]);
    const [keySwitchBodies, ...bootstrapBodies] = parts.map(wordsOf);
    return new ServerKey(keyId, { parameters, seed, keySwitchBodies, bootstrapBodies });
  }

  toBytes(): Uint8Array<ArrayBuffer> {
    const { seed, keySwitchBodies, bootstrapBodies } = this.#keys;
    return writeContainer('server key', headerOf(this.identity), [seed, keySwitchBodies, ...bootstrapBodies]);
  }

  /** @internal */
  get identity(): Identity {
    return { parameters: this.#keys.parameters, keyId: this.keyId };
  }

  /** @internal */
  get keys(): EvaluationKeys {
    return this.#keys;
  }
}
