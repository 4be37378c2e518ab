/** BFV and CKKS share their classes. Each exports them in this form, tied to its own scheme. */
import type { DeviceOptions } from '../device/device.ts';
import type { Bytes } from '../format/container.ts';
import { Ciphertext, readCiphertext } from './ciphertext.ts';
import { Circuit } from './circuit/circuit.ts';
import { readCircuit } from './circuit/storage.ts';
import { ClientKey, readClientKey } from './client-key.ts';
import type { SchemeName } from './core/parameters.ts';
import { PublicKey, readPublicKey } from './public-key.ts';
import type { Scheme } from './scheme.ts';
import { readServerKey, readSwitchKey, ServerKey, SwitchKey } from './server-key.ts';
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

interface Kind {
  readonly shared: abstract new (...values: never[]) => { readonly scheme: SchemeName };
  read(scheme: Scheme, bytes: Bytes, options?: DeviceOptions): Unchecked;
}

const KINDS = {
  circuit: { shared: Circuit, read: ({ name }, bytes) => new Circuit(readCircuit(name, bytes)) },
  ciphertext: { shared: Ciphertext, read: readCiphertext },
  'client key': { shared: ClientKey, read: readClientKey },
  'public key': { shared: PublicKey, read: readPublicKey },
  'server key': { shared: ServerKey, read: readServerKey },
  'switch key': { shared: SwitchKey, read: readSwitchKey },
} satisfies Record<string, Kind>;

/** @internal */
export function storedClass<Instance>(scheme: Scheme, kind: keyof typeof KINDS): StoredKeyClass<Instance> {
  const { shared, read }: Kind = KINDS[kind];
  return Object.freeze({
    fromBytes: (bytes: Bytes, options?: DeviceOptions) => read(scheme, bytes, options),
    [Symbol.hasInstance]: (value: unknown): value is Instance =>
      value instanceof shared && value.scheme === scheme.name,
  });
}
