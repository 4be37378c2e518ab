import { type Bytes, splitPayload, writeContainer } from '../format/container.ts';
import { wordsOf } from '../support/arrays.ts';
import {
  bootstrapBodyWords,
  type EvaluationKeys,
  extrasIn,
  keySwitchRows,
  OPTIONAL_KEYS,
  type OptionalKeyName,
  optionalBodyWords,
} from './core/keys.ts';
import { seedBytes } from './core/masks.ts';
import type { Extra } from './core/parameters.ts';
import { headerOf, type Identity, readExtras, readIdentity, readTfheContainer } from './storage.ts';

const partsOf = (extras: readonly Extra[]): OptionalKeyName[] =>
  extras.flatMap((extra) => OPTIONAL_KEYS[extra]);

/** What a server needs to compute on one client's ciphertexts. It cannot decrypt them. */
export class ServerKey {
  /** The same as the client key's. */
  readonly keyId: string;
  /** Whether it was made with toy parameters, and so hides nothing. */
  readonly insecure: boolean;
  /** Whether it includes the multi-bit bootstrap key. */
  readonly lowLatency: boolean;
  /** The optional keys that it includes, by the options of `generateKeys` that ask for them. */
  readonly extras: readonly Extra[];
  readonly #keys: EvaluationKeys;

  /** @internal */
  constructor(keyId: string, keys: EvaluationKeys) {
    this.#keys = keys;
    this.keyId = keyId;
    this.insecure = keys.parameters.insecure;
    this.lowLatency = keys.parameters.keyKinds.includes('multiBit');
    this.extras = Object.freeze(extrasIn(keys));
  }

  static fromBytes(bytes: Bytes): ServerKey {
    const container = readTfheContainer(bytes, 'server key');
    const identity = readIdentity(container);
    const { parameters, keyId } = identity;
    const optionalKeys = partsOf(readExtras(container, identity));
    const wordCounts = [
      keySwitchRows(parameters),
      ...parameters.keyKinds.map((kind) => bootstrapBodyWords(parameters, kind)),
      ...optionalKeys.map((part) => optionalBodyWords(parameters, part)),
    ];
    const [seed, ...parts] = splitPayload(container, [
      seedBytes(parameters),
      ...wordCounts.map((words) => 4 * words),
    ]);
    const [keySwitchBodies, ...rest] = parts.map(wordsOf);
    const bootstrapBodies = rest.splice(0, parameters.keyKinds.length);
    const optionalBodies = Object.fromEntries(optionalKeys.map((part, index) => [part, rest[index]]));
    return new ServerKey(keyId, { parameters, seed, keySwitchBodies, bootstrapBodies, optionalBodies });
  }

  toBytes(): Uint8Array<ArrayBuffer> {
    const { seed, keySwitchBodies, bootstrapBodies, optionalBodies } = this.#keys;
    const extras = partsOf(this.extras).map((part) => optionalBodies[part] as Uint32Array);
    return writeContainer('server key', headerOf(this.identity, this.extras), [
      seed,
      keySwitchBodies,
      ...bootstrapBodies,
      ...extras,
    ]);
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
