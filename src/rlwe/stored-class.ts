/** BFV and CKKS share their classes. Each exports them in this form, tied to its own scheme. */

import type { DeviceOptions } from '../device/device.ts';
import type { Bytes } from '../format/container.ts';
import { type Decoder, decodeBytes } from '../format/container.ts';
import { type ByteSource, decodeStream } from '../format/stream.ts';
import type { Watchers } from '../support/watchers.ts';
import { Ciphertext, decodeCiphertext } from './ciphertext.ts';
import { Circuit } from './circuit/circuit.ts';
import { readCircuit } from './circuit/storage.ts';
import { ClientKey, readClientKey } from './client-key.ts';
import type { SchemeName } from './core/parameters.ts';
import { PublicKey, readPublicKey } from './public-key.ts';
import type { Scheme } from './scheme.ts';
import { decodeServerKey, decodeSwitchKey, ServerKey, SwitchKey } from './server-key.ts';
import type { Unchecked } from './types.ts';

/** A class as one scheme exports it: it reads that scheme's bytes, and `instanceof` knows that scheme's objects. */
export interface StoredClass<Instance> {
  fromBytes(bytes: Bytes): Instance;
  [Symbol.hasInstance](value: unknown): value is Instance;
}

/** The same for a key that does work of its own. The options say where. */
export interface StoredKeyClass<Instance> extends StoredClass<Instance> {
  fromBytes(bytes: Bytes, options?: DeviceOptions): Instance;
}

/** The same for objects that may be too large for one array. */
export interface StreamedClass<Instance> extends StoredClass<Instance> {
  /** Reads what `toStream` or `toBytes` gave. A stream that is cut or damaged is refused, and nothing of it is kept. */
  fromStream(source: ByteSource, options?: Watchers): Promise<Instance>;
}

type SharedClass = abstract new (...values: never[]) => { readonly scheme: SchemeName };

const WHOLE = {
  circuit: { shared: Circuit, read: ({ name }, bytes) => new Circuit(readCircuit(name, bytes)) },
  'client key': { shared: ClientKey, read: readClientKey },
  'public key': { shared: PublicKey, read: readPublicKey },
} satisfies Record<
  string,
  { shared: SharedClass; read(scheme: Scheme, bytes: Bytes, options?: DeviceOptions): unknown }
>;

const STREAMED = {
  ciphertext: { shared: Ciphertext, decode: decodeCiphertext },
  'server key': { shared: ServerKey, decode: decodeServerKey },
  'switch key': { shared: SwitchKey, decode: decodeSwitchKey },
};

const instanceTest =
  <Instance>(scheme: Scheme, shared: SharedClass) =>
  (value: unknown): value is Instance =>
    value instanceof shared && value.scheme === scheme.name;

/** @internal */
export function storedClass<Instance>(scheme: Scheme, kind: keyof typeof WHOLE): StoredKeyClass<Instance> {
  const { shared, read } = WHOLE[kind];
  return Object.freeze({
    fromBytes: (bytes: Bytes, options?: DeviceOptions): Unchecked => read(scheme, bytes, options),
    [Symbol.hasInstance]: instanceTest<Instance>(scheme, shared),
  });
}

/** @internal */
export function streamedClass<Instance>(
  scheme: Scheme,
  kind: keyof typeof STREAMED,
): StreamedClass<Instance> {
  const { shared, decode } = STREAMED[kind];
  const decoder: Decoder<Unchecked> = (head) => decode(scheme, head);
  return Object.freeze({
    fromBytes: (bytes: Bytes) => decodeBytes(bytes, kind, decoder),
    fromStream: (source: ByteSource, options?: Watchers) => decodeStream(source, kind, decoder, options),
    [Symbol.hasInstance]: instanceTest<Instance>(scheme, shared),
  });
}
