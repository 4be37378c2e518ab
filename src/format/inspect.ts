import { type Bytes, type Kind, readContainer } from './container.ts';

/** What stored bytes hold. It never includes a secret. */
export interface Inspection {
  readonly kind: Kind;
  readonly formatVersion: number;
  readonly byteLength: number;
  readonly scheme: string;
  /** Keys and ciphertexts: the name of the parameter set. */
  readonly parameters?: string;
  /** Keys and ciphertexts: the same for all that belong together. */
  readonly keyId?: string;
  /** Keys and ciphertexts: whether they were made with toy parameters, and so hide nothing. */
  readonly insecure?: boolean;
  /** Ciphertexts: the type of the value, such as `u64` or `u8[100]`. */
  readonly type?: string;
  /** Ciphertexts: whether the masks are stored as a seed, as they are until they have been computed on. */
  readonly seeded?: boolean;
  /** Lists, and ciphertexts that share their masks: `compact`, `paired`, `compressed` or `squashed`. */
  readonly form?: string;
  /** Lists: the type of each member, and their names if they have any. */
  readonly types?: readonly string[];
  readonly names?: readonly string[];
  /** Client and server keys: the optional keys that they include, if any. */
  readonly extras?: readonly string[];
}

const FIELDS = {
  parameters: 'string',
  keyId: 'string',
  insecure: 'boolean',
  type: 'string',
  seeded: 'boolean',
  form: 'string',
  types: 'strings',
  names: 'strings',
  extras: 'strings',
};

function typeOf(value: unknown): string {
  return Array.isArray(value) && value.every((item) => typeof item === 'string') ? 'strings' : typeof value;
}

/** Says what the bytes of a key, ciphertext or circuit hold, after checking their length and checksum. */
export function inspect(bytes: Bytes): Inspection {
  const { kind, formatVersion, byteLength, header } = readContainer(bytes);
  const present = Object.entries(FIELDS).filter(([name, type]) => typeOf(header[name]) === type);
  const scheme = typeof header.scheme === 'string' ? header.scheme : 'unknown';
  return {
    kind,
    formatVersion,
    byteLength,
    scheme,
    ...Object.fromEntries(present.map(([name]) => [name, header[name]])),
  };
}
