/** BFV and CKKS share their classes. Each exports them in this form, tied to its own scheme. */

import type { DeviceOptions } from '../device/device.ts';
import { type Bytes, type Decoder, decodeBytes, type Head, type Kind } from '../format/container.ts';
import { type ByteSource, decodeStream } from '../format/stream.ts';
import { isRecord } from '../support/options.ts';
import type { Watchers } from '../support/watchers.ts';
import { Ciphertext, decodeCiphertext } from './ciphertext.ts';
import { type BootstrapCounter, Circuit } from './circuit/circuit.ts';
import { readCircuit } from './circuit/storage.ts';
import { ClientKey, readClientKey } from './client-key.ts';
import type { SchemeName } from './core/parameters.ts';
import { PublicKey, readPublicKey } from './public-key.ts';
import type { PlanningScheme, Scheme } from './scheme.ts';
import { decodeServerKey, decodeSwitchKey, ServerKey, SwitchKey } from './server-key.ts';
import { type Numbers, shapeOf, type Unchecked, type VectorType } from './types.ts';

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

/** The same for ciphertexts. With a `type`, one that could not be given for an input of that type is refused. */
export interface CiphertextClass<Instance, Own extends Numbers> extends StreamedClass<Instance> {
  fromBytes(bytes: Bytes): Instance;
  fromBytes<N extends Own>(bytes: Bytes, type: VectorType<N>): Ciphertext<N>;
  fromStream(source: ByteSource, options?: Watchers): Promise<Instance>;
  fromStream<N extends Own>(
    source: ByteSource,
    type: VectorType<N>,
    options?: Watchers,
  ): Promise<Ciphertext<N>>;
}

type SharedClass = abstract new (...values: never[]) => { readonly scheme: SchemeName };

const instanceTest =
  <Instance>(scheme: Scheme, shared: SharedClass) =>
  (value: unknown): value is Instance =>
    value instanceof shared && value.scheme === scheme.name;

function wholeClass<Instance>(
  scheme: Scheme,
  shared: SharedClass,
  read: (scheme: Scheme, bytes: Bytes, options?: DeviceOptions) => Unchecked,
): StoredKeyClass<Instance> {
  return Object.freeze({
    fromBytes: (bytes: Bytes, options?: DeviceOptions) => read(scheme, bytes, options),
    [Symbol.hasInstance]: instanceTest<Instance>(scheme, shared),
  });
}

function streamedClass<Instance, S extends Scheme>(
  scheme: S,
  kind: Kind,
  shared: SharedClass,
  decode: (scheme: S, head: Head) => ReturnType<Decoder<Unchecked>>,
): StreamedClass<Instance> {
  const decoder: Decoder<Unchecked> = (head) => decode(scheme, head);
  return Object.freeze({
    fromBytes: (bytes: Bytes) => decodeBytes(bytes, kind, decoder),
    fromStream: (source: ByteSource, options?: Watchers) => decodeStream(source, kind, decoder, options),
    [Symbol.hasInstance]: instanceTest<Instance>(scheme, shared),
  });
}

// Each class has a function of its own, and calls of them are marked pure, so that a bundler drops those not in use.
// A page that only encrypts then leaves out the tracer and the lowering of circuits.

/** @internal */
export const circuitClass = <Instance>(
  scheme: Scheme,
  countBootstraps?: BootstrapCounter,
): StoredClass<Instance> =>
  wholeClass(scheme, Circuit, ({ name }, bytes) => new Circuit(readCircuit(name, bytes), countBootstraps));

/** @internal */
export const clientKeyClass = <Instance>(scheme: Scheme): StoredKeyClass<Instance> =>
  wholeClass(scheme, ClientKey, readClientKey);

/** @internal */
export const publicKeyClass = <Instance>(scheme: Scheme): StoredKeyClass<Instance> =>
  wholeClass(scheme, PublicKey, readPublicKey);

/** @internal */
export function ciphertextClass<Instance, Own extends Numbers>(
  scheme: Scheme,
): CiphertextClass<Instance, Own> {
  const decoderFor = (type: unknown): Decoder<Unchecked> => {
    // `list.map(Ciphertext.fromBytes)` passes an index here.
    const expected = type === undefined || typeof type === 'number' ? undefined : shapeOf(scheme.name, type);
    return (head) => decodeCiphertext(scheme, head, expected);
  };
  return Object.freeze({
    fromBytes: (bytes: Bytes, type?: unknown) => decodeBytes(bytes, 'ciphertext', decoderFor(type)),
    async fromStream(source: ByteSource, second?: unknown, third?: Watchers) {
      const hasType = third !== undefined || (isRecord(second) && 'kind' in second);
      const [type, options] = hasType ? [second, third] : [undefined, second as Watchers | undefined];
      return decodeStream(source, 'ciphertext', decoderFor(type), options);
    },
    [Symbol.hasInstance]: instanceTest<Instance>(scheme, Ciphertext),
  });
}

/** @internal */
export const serverKeyClass = <Instance>(scheme: PlanningScheme): StreamedClass<Instance> =>
  streamedClass(scheme, 'server key', ServerKey, decodeServerKey);

/** @internal */
export const switchKeyClass = <Instance>(scheme: Scheme): StreamedClass<Instance> =>
  streamedClass(scheme, 'switch key', SwitchKey, decodeSwitchKey);
