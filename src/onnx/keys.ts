/** A model's keys are those of its scheme. Here they are read and checked for a program that need not know which that is. */
import * as ckks from '../ckks/index.ts';
import * as columns from '../columns/index.ts';
import type { DeviceOptions } from '../device/device.ts';
import { type Bytes, type Kind, peekHeader, tooLong } from '../format/container.ts';
import { shown } from '../format/header.ts';
import { peekContainer } from '../format/peek.ts';
import { ByteReader, type ByteSource } from '../format/stream.ts';
import type { AnyClientKey } from '../schemes/schemes.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { readWatchers, type Watchers } from '../support/watchers.ts';
import * as tfhe from '../tfhe/index.ts';
import type { SchemeName } from './engine.ts';

export type ClientKey = ckks.ClientKey | tfhe.ClientKey | columns.ClientKey;
export type ServerKey = ckks.ServerKey | tfhe.ServerKey | columns.ServerKey;

type Classes = Record<SchemeName, { [Symbol.hasInstance](value: unknown): boolean }>;

// These are functions, so that a bundler can drop the one that is not in use.
const clientKeys = (): Record<SchemeName, typeof ClientKey> => ({
  ckks: ckks.ClientKey,
  tfhe: tfhe.ClientKey,
  columns: columns.ClientKey,
});
const serverKeys = (): Record<SchemeName, typeof ServerKey> => ({
  ckks: ckks.ServerKey,
  tfhe: tfhe.ServerKey,
  columns: columns.ServerKey,
});

export function readScheme(kind: Kind, scheme: unknown): SchemeName {
  if (scheme === 'ckks' || scheme === 'tfhe' || scheme === 'columns') return scheme;
  throw new CipherloomError(
    'WRONG_KIND',
    `This ${kind} belongs to the scheme ${shown(scheme)}, and models run on ckks, tfhe or columns.`,
  );
}

const schemeOf = (classes: Classes, key: unknown): string | undefined =>
  Object.entries(classes).find(([, each]) => each[Symbol.hasInstance](key))?.[0];

/** The secret key of whichever scheme its bytes name. */
export const ClientKey: {
  /** The options say where a key of CKKS or columns encrypts and decrypts. */
  fromBytes(bytes: Bytes, options?: DeviceOptions): ClientKey;
  [Symbol.hasInstance](value: unknown): boolean;
} = {
  fromBytes: (bytes, options) =>
    clientKeys()[readScheme('client key', peekHeader(bytes, 'client key').scheme)].fromBytes(bytes, options),
  [Symbol.hasInstance]: (value) => schemeOf(clientKeys(), value) !== undefined,
};

/** The server key of whichever scheme its bytes name. */
export const ServerKey: {
  fromBytes(bytes: Bytes): ServerKey;
  /** For a key of any size. Progress counts bytes. */
  fromStream(source: ByteSource, options?: Watchers): Promise<ServerKey>;
  [Symbol.hasInstance](value: unknown): boolean;
} = {
  fromBytes: (bytes) =>
    serverKeys()[readScheme('server key', peekHeader(bytes, 'server key').scheme)].fromBytes(bytes),
  async fromStream(source, options = {}) {
    const watchers = readWatchers('fromStream', options);
    const reader = new ByteReader(source, 'server key', watchers.signal);
    try {
      const { header, pieces, byteLength } = await peekContainer(reader);
      const key = await serverKeys()[readScheme('server key', header.scheme)].fromStream(pieces, watchers);
      if (await reader.isAtEnd()) return key;
      throw tooLong('server key', BigInt(byteLength));
    } finally {
      reader.close();
    }
  },
  [Symbol.hasInstance]: (value) => schemeOf(serverKeys(), value) !== undefined,
};

function checkKey(caller: string, name: string, classes: Classes, given: unknown, wanted: SchemeName): void {
  const scheme = schemeOf(classes, given);
  if (scheme === wanted) return;
  if (scheme)
    throw new CipherloomError(
      'KEY_MISMATCH',
      `This model runs on ${wanted}, but the key is of ${scheme}. Make its keys with its client's generateKeys.`,
    );
  const remedy = ArrayBuffer.isView(given) ? ` Read it with ${name}.fromBytes.` : '';
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `${caller} takes a ${name} first, not ${kindOf(given, name)}.${remedy}`,
  );
}

export function toClientKey(caller: string, given: unknown, scheme: SchemeName): AnyClientKey {
  checkKey(caller, 'ClientKey', clientKeys(), given, scheme);
  return given as AnyClientKey;
}

export function toServerKey(caller: string, given: unknown, scheme: SchemeName): ServerKey {
  checkKey(caller, 'ServerKey', serverKeys(), given, scheme);
  return given as ServerKey;
}
