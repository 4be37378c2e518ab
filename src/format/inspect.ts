import { CipherloomError } from '../support/errors.ts';
import {
  asBytes,
  type Bytes,
  type Container,
  corrupt,
  firstContainer,
  type Kind,
  readContainer,
  readPrefix,
} from './container.ts';
import { type BatchKind, isBatchKind, splitBatches } from './model.ts';
import { type Description, readDescription } from './table.ts';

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
  /** Tables: `columns`, `filter`, `statistics` or `values`; or SQL's `query` or `answer`. */
  readonly content?: string;
  /** Models, their clients, inputs and outputs: the same for all that belong together. */
  readonly modelId?: string;
  /** Columns: their length. Tables: the rows that they came from. A model's inputs and outputs: their number. */
  readonly rows?: number;
  /** Tables: their columns, as docs/table-format.md has them, or else the names of a circuit's values. */
  readonly columns?: readonly {
    readonly name: string;
    readonly kind: 'number' | 'boolean' | 'text';
    readonly bits: number;
    readonly signed: boolean;
    readonly places: number;
    readonly hasGaps: boolean;
  }[];
  readonly values?: readonly string[];
  /** Tables of statistics: those that were asked for. */
  readonly statistics?: readonly string[];
}

const FIELDS = {
  parameters: 'string',
  keyId: 'string',
  modelId: 'string',
  insecure: 'boolean',
  type: 'string',
  rows: 'number',
  seeded: 'boolean',
  form: 'string',
  types: 'strings',
  names: 'strings',
  extras: 'strings',
};

function typeOf(value: unknown): string {
  return Array.isArray(value) && value.every((item) => typeof item === 'string') ? 'strings' : typeof value;
}

/** @internal The facts that a container's prefix and header give. */
export function describeContainer({
  kind,
  formatVersion,
  byteLength,
  header,
}: Omit<Container, 'payload' | 'payloadBytes'>): Inspection {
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

/** Only their lengths are checked. */
function ciphertextsIn(bytes: Uint8Array, { records, fields }: Description): Uint8Array[] {
  const [found, count] = [[] as Uint8Array[], records * fields.length];
  let rest = bytes;
  while (found.length < count) {
    if (rest.length === 0) {
      throw new CipherloomError(
        'TRUNCATED',
        `This table is cut short: it has ${found.length} of ${count} ciphertexts.`,
      );
    }
    found.push(firstContainer(rest, 'ciphertext'));
    rest = rest.subarray(found[found.length - 1].length);
  }
  if (rest.length > 0) throw corrupt('table', 'it has more bytes after its last ciphertext');
  return found;
}

/** @internal A whole table's description, and the bytes of each of its ciphertexts. */
export function splitTable(input: Bytes): [Description, Uint8Array[]] {
  const bytes = asBytes(input, 'table');
  const head = firstContainer(bytes, 'table');
  const description = readDescription(head);
  return [description, ciphertextsIn(bytes.subarray(head.length), description)];
}

/** A table is a description and then ciphertexts. The description may be passed alone, since a file may not fit in memory. */
function inspectTable(bytes: Uint8Array): Inspection {
  const head = firstContainer(bytes, 'table');
  const { content, rows, fields, columns, statistics } = readDescription(head);
  if (bytes.length > head.length) for (const each of splitTable(bytes)[1]) readContainer(each, 'ciphertext');
  return {
    ...describeContainer(readContainer(head)),
    byteLength: bytes.length,
    content,
    rows,
    ...(content === 'values' ? { values: fields } : { columns }),
    ...(content === 'statistics' && { statistics }),
  };
}

function inspectBatches(bytes: Uint8Array, kind: BatchKind): Inspection {
  for (const [, ciphertexts] of splitBatches(bytes, kind))
    for (const each of ciphertexts) readContainer(each, 'ciphertext');
  return { ...describeContainer(readContainer(firstContainer(bytes, kind))), byteLength: bytes.length };
}

/** Says what the bytes of a key, ciphertext, circuit, model or encrypted table hold, after checking their length and checksums. */
export function inspect(bytes: Bytes): Inspection {
  const wanted = 'key, ciphertext or circuit';
  const view = asBytes(bytes, wanted);
  const { kind } = readPrefix(view, wanted);
  if (isBatchKind(kind)) return inspectBatches(view, kind);
  return kind === 'table' ? inspectTable(view) : describeContainer(readContainer(view));
}
