/** The keys that a server holds. None of them can decrypt. */

import { type Bytes, type Container, corrupt, type Kind, writeContainer } from '../format/container.ts';
import { readKeyId } from '../format/header.ts';
import { SEED_BYTES } from '../random/seed.ts';
import { chunks } from '../support/arrays.ts';
import { isRecord } from '../support/options.ts';
import { keyIdOfStored, type SwitchingKeyId, storedNumberOf } from './core/key-ids.ts';
import { type SwitchingKey, switchingKeyLayout } from './core/keys.ts';
import { type Parameters, type SchemeName, topLevel } from './core/parameters.ts';
import type { Limbs } from './program/polynomial.ts';
import type { Scheme } from './scheme.ts';
import { headerOf, type Identity, readObject, readSections, type Section } from './storage.ts';

/** @internal */
export type SwitchingKeys = ReadonlyMap<SwitchingKeyId, SwitchingKey>;

function writeKeys(kind: Kind, header: object, keys: SwitchingKeys): Uint8Array<ArrayBuffer> {
  const list = [...keys].map(([id, { level, masks }]) => ({
    move: storedNumberOf(id),
    level,
    seeded: 'seed' in masks,
  }));
  const parts = [...keys.values()].flatMap(({ masks, bodies }) => [
    ...('seed' in masks ? [masks.seed] : masks.limbs),
    ...bodies,
  ]);
  return writeContainer(kind, { ...header, keys: list }, parts);
}

function readKeys(container: Container, parameters: Parameters): SwitchingKeys {
  const isBelow = (value: unknown, bound: number): boolean =>
    Number.isInteger(value) && (value as number) >= 0 && (value as number) < bound;
  const isEntry = (entry: unknown): entry is { move: number; level: number; seeded: boolean } =>
    isRecord(entry) &&
    isBelow(entry.move, parameters.degree) &&
    isBelow(entry.level, parameters.levels.length) &&
    typeof entry.seeded === 'boolean';
  const list = container.header.keys;
  if (
    !Array.isArray(list) ||
    !list.every(isEntry) ||
    new Set(list.map(({ move }) => move)).size < list.length
  ) {
    throw corrupt(container.kind, 'its list of keys is malformed');
  }
  const sections = list.flatMap(({ level, seeded }): Section[] => {
    const { digits, primes } = switchingKeyLayout(parameters, level);
    const polynomials = { count: digits.length, primes };
    return [seeded ? SEED_BYTES : polynomials, polynomials];
  });
  const parts = chunks<Uint8Array | Limbs>(readSections(container, parameters.degree, sections), 2);
  return new Map(
    list.map(({ move, level }, index) => {
      const [masks, bodies] = parts[index];
      return [
        keyIdOfStored(move),
        {
          level,
          bodies: bodies as Limbs,
          masks: masks instanceof Uint8Array ? { seed: masks } : { limbs: masks },
        },
      ];
    }),
  );
}

/** What a server needs to run the circuits that it was made for. */
export class ServerKey<S extends SchemeName = SchemeName> {
  readonly scheme: S;
  /** The same as the client key's. */
  readonly keyId: string;
  /** Whether it was made with toy parameters, and so hides nothing. */
  readonly insecure: boolean;
  readonly #identity: Identity;
  readonly #keys: SwitchingKeys;

  /** @internal */
  constructor(identity: Identity, keys: SwitchingKeys) {
    this.scheme = identity.scheme.name as S;
    this.keyId = identity.keyId;
    this.insecure = identity.parameters.insecure;
    this.#identity = identity;
    this.#keys = keys;
  }

  /** @internal */
  get contents(): { identity: Identity; keys: SwitchingKeys } {
    return { identity: this.#identity, keys: this.#keys };
  }

  toBytes(): Uint8Array<ArrayBuffer> {
    return writeKeys('server key', headerOf(this.#identity), this.#keys);
  }
}

/** @internal */
export function readServerKey(scheme: Scheme, bytes: Bytes): ServerKey {
  const { container, identity } = readObject(scheme, bytes, 'server key');
  return new ServerKey(identity, readKeys(container, identity.parameters));
}

/** Moves ciphertexts from one client key to another. */
export class SwitchKey<S extends SchemeName = SchemeName> {
  readonly scheme: S;
  /** Of the key that it moves ciphertexts from. */
  readonly keyId: string;
  readonly newKeyId: string;
  /** Whether it was made with toy parameters, and so hides nothing. */
  readonly insecure: boolean;
  readonly #identity: Identity;
  readonly #key: SwitchingKey;

  /** @internal */
  constructor(identity: Identity, newKeyId: string, key: SwitchingKey) {
    this.scheme = identity.scheme.name as S;
    this.keyId = identity.keyId;
    this.newKeyId = newKeyId;
    this.insecure = identity.parameters.insecure;
    this.#identity = identity;
    this.#key = key;
  }

  /** @internal */
  get contents(): { identity: Identity; key: SwitchingKey } {
    return { identity: this.#identity, key: this.#key };
  }

  toBytes(): Uint8Array<ArrayBuffer> {
    return writeKeys(
      'switch key',
      { ...headerOf(this.#identity), newKeyId: this.newKeyId },
      new Map([[keyIdOfStored(0), this.#key]]),
    );
  }
}

/** @internal */
export function readSwitchKey(scheme: Scheme, bytes: Bytes): SwitchKey {
  const { container, identity } = readObject(scheme, bytes, 'switch key');
  const [key, ...others] = readKeys(container, identity.parameters).values();
  if (key?.level !== topLevel(identity.parameters) || others.length > 0)
    throw corrupt('switch key', 'it is not one key for all levels');
  return new SwitchKey(identity, readKeyId('switch key', container.header.newKeyId), key);
}
