/** The one container for keys, ciphertexts and circuits. docs/format.md specifies it. */
import { sha256 } from '#platform';
import { bytesOf, roundUp } from '../support/arrays.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { isRecord } from '../support/options.ts';

/** The first byte is not text, and the last two reveal a transfer that rewrote line ends. */
const MAGIC = [0x89, 0x4c, 0x4f, 0x4f, 0x4d, 0x1a, 0x0d, 0x0a];
const FORMAT_VERSION = 1;
export const PREFIX_BYTES = 24;
export const CHECKSUM_BYTES = 32;
/** Of a container in one array. A stream has no limit. */
export const MAX_CONTAINER_BYTES = 2 ** 31 - 1;

/** A kind is stored as its place here, counted from 1. Each must say whether it holds a secret that cannot be made again. */
const KINDS = {
  'client key': { isSecret: true },
  'server key': { isSecret: false },
  ciphertext: { isSecret: false },
  circuit: { isSecret: false },
  'public key': { isSecret: false },
  'ciphertext list': { isSecret: false },
  'switch key': { isSecret: false },
  committee: { isSecret: false },
  party: { isSecret: true },
  share: { isSecret: false },
  table: { isSecret: false },
  job: { isSecret: false },
  model: { isSecret: false },
  'model client': { isSecret: false },
  'model input': { isSecret: false },
  'model output': { isSecret: false },
} as const satisfies Record<string, { isSecret: boolean }>;
export type Kind = keyof typeof KINDS;
const KIND_NAMES = Object.keys(KINDS) as Kind[];

export const isSecretKind = (kind: Kind): boolean => KINDS[kind].isSecret;

/** A server key's header lists its switching keys, at under 48 bytes each, and the largest ring can have 2^17. */
const maxHeaderBytes = (kind: Kind): number => (kind === 'server key' ? 2 ** 23 : 2 ** 16);

export type Bytes = Uint8Array | ArrayBuffer;

/** All that comes before a container's payload. */
export interface Head {
  readonly kind: Kind;
  readonly header: Record<string, unknown>;
  readonly payloadBytes: number;
}

/**
 * Makes an object from a container, whether that is one array or a stream. It first calls `checkPayloadSize`. Then it
 * yields the size of each part of the payload in turn, and gets that part as a new array, its own to keep.
 */
export type Decoder<T> = (head: Head) => Generator<number, T, Uint8Array>;

export interface Container extends Head {
  readonly formatVersion: number;
  /** A view into the caller's bytes, at any alignment. */
  readonly payload: Uint8Array;
  readonly byteLength: number;
}

const count = (bytes: number | bigint): string => `${bytes.toLocaleString('en-US')} bytes`;

export function corrupt(kind: string, reason: string): CipherloomError {
  return new CipherloomError('CORRUPT', `This ${kind} is damaged: ${reason}. Get a fresh copy of it.`);
}

export function cutShort(kind: Kind, bytes: number, total: bigint): CipherloomError {
  return new CipherloomError(
    'TRUNCATED',
    `This ${kind} is cut short: it has ${count(bytes)} of ${count(total)}.`,
  );
}

export function tooLong(kind: Kind, total: bigint, bytes?: number): CipherloomError {
  return new CipherloomError(
    'TOO_LARGE',
    `This ${kind} should end after ${count(total)}, but there are ${bytes ? count(bytes) : 'more'}. Pass exactly what was stored.`,
  );
}

export const badChecksum = (kind: Kind): CipherloomError =>
  corrupt(kind, 'its checksum does not match its contents');

export function checkSize(kind: string, total: number | bigint): void {
  if (total > MAX_CONTAINER_BYTES) {
    throw new CipherloomError(
      'TOO_LARGE',
      `This ${kind} takes ${count(total)}; the limit is ${count(MAX_CONTAINER_BYTES)} in one array. ` +
        'Larger keys and ciphertexts go through toStream and fromStream.',
    );
  }
}

export function checkHeaderSize(kind: Kind, headerBytes: number): void {
  if (headerBytes > maxHeaderBytes(kind)) throw corrupt(kind, `its header takes ${count(headerBytes)}`);
}

/** The bytes that come before the payload, and the length of the whole container. */
export function encodeHead(
  kind: Kind,
  header: object,
  parts: readonly { readonly byteLength: number }[],
): { head: Uint8Array; total: number } {
  const json = new TextEncoder().encode(JSON.stringify(header));
  const headerBytes = roundUp(json.length, 8);
  if (headerBytes > maxHeaderBytes(kind)) {
    throw new CipherloomError(
      'TOO_LARGE',
      `This ${kind} has too many parts to list: its header takes ${count(headerBytes)}, and the limit is ${count(maxHeaderBytes(kind))}.`,
    );
  }
  const payloadBytes = parts.reduce((sum, part) => sum + part.byteLength, 0);
  const head = new Uint8Array(PREFIX_BYTES + headerBytes).fill(0x20);
  const view = new DataView(head.buffer);
  head.set(MAGIC);
  view.setUint16(8, FORMAT_VERSION, true);
  view.setUint16(10, KIND_NAMES.indexOf(kind) + 1, true);
  view.setUint32(12, headerBytes, true);
  view.setBigUint64(16, BigInt(payloadBytes), true);
  head.set(json, PREFIX_BYTES);
  return { head, total: head.length + payloadBytes + CHECKSUM_BYTES };
}

export function writeContainer(
  kind: Kind,
  header: object,
  parts: readonly ArrayBufferView[],
): Uint8Array<ArrayBuffer> {
  const { head, total } = encodeHead(kind, header, parts);
  checkSize(kind, total);
  const bytes = new Uint8Array(total);
  let offset = 0;
  for (const part of [head, ...parts]) {
    bytes.set(bytesOf(part), offset);
    offset += part.byteLength;
  }
  bytes.set(sha256(bytes.subarray(0, offset)), offset);
  return bytes;
}

export function asBytes(input: unknown, wanted: string): Uint8Array {
  if (input instanceof ArrayBuffer) return new Uint8Array(input);
  if (ArrayBuffer.isView(input)) return bytesOf(input);
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `A ${wanted} is read from a Uint8Array, not from ${kindOf(input)}.`,
  );
}

/** Reads the fixed-size start, which says what the bytes are and how many there should be. */
export function readPrefix(
  bytes: Uint8Array,
  wanted: string,
  expected?: Kind,
): { kind: Kind; headerBytes: number; payloadBytes: number; total: bigint } {
  if (bytes.subarray(0, MAGIC.length).some((byte, index) => byte !== MAGIC[index])) {
    throw new CipherloomError(
      'WRONG_KIND',
      `These bytes are not a Cipherloom ${wanted}: they lack its signature. ` +
        'If they were stored as text, such as base64, decode them first.',
    );
  }
  if (bytes.length < PREFIX_BYTES) {
    throw new CipherloomError(
      'TRUNCATED',
      `This ${wanted} is cut short: it has only ${count(bytes.length)}.`,
    );
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset, PREFIX_BYTES);
  const version = view.getUint16(8, true);
  const kind = KIND_NAMES[view.getUint16(10, true) - 1];
  if (version !== FORMAT_VERSION || kind === undefined) {
    const what = version === FORMAT_VERSION ? 'a kind of object' : `format version ${version}`;
    throw new CipherloomError(
      'UNSUPPORTED_VERSION',
      `These bytes hold ${what}, which this release (format version ${FORMAT_VERSION}) does not know. ` +
        'Upgrade Cipherloom; if it is up to date, the bytes are damaged.',
    );
  }
  if (expected !== undefined && kind !== expected) {
    throw new CipherloomError('WRONG_KIND', `These bytes hold a ${kind}, where a ${expected} was expected.`);
  }
  const [headerBytes, payloadBytes] = [view.getUint32(12, true), view.getBigUint64(16, true)];
  const total = BigInt(PREFIX_BYTES + headerBytes + CHECKSUM_BYTES) + payloadBytes;
  return { kind, headerBytes, payloadBytes: Number(payloadBytes), total };
}

export function parseJson(kind: Kind, bytes: Uint8Array): Record<string, unknown> {
  let parsed: unknown;
  try {
    // TextDecoder refuses shared memory in browsers, hence the copy.
    parsed = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes.slice()));
  } catch {
    throw corrupt(kind, 'its description is not valid JSON');
  }
  if (!isRecord(parsed)) throw corrupt(kind, 'its description is not a JSON object');
  return parsed;
}

/** The header alone, to choose a decoder by. That decoder checks the rest, and the checksum. */
export function peekHeader(input: Bytes, expected: Kind): Record<string, unknown> {
  const bytes = asBytes(input, expected);
  const { kind, headerBytes, total } = readPrefix(bytes, expected, expected);
  if (bytes.length < total) throw cutShort(kind, bytes.length, total);
  checkHeaderSize(kind, headerBytes);
  return parseJson(kind, bytes.subarray(PREFIX_BYTES, PREFIX_BYTES + headerBytes));
}

/** The container that these bytes start with, or as much of it as there is. */
export const firstContainer = (bytes: Uint8Array, wanted: string): Uint8Array =>
  bytes.subarray(0, Number(readPrefix(bytes, wanted).total));

/** Checks all that is common to every kind. Nothing is allocated on the word of a length in the bytes. */
export function readContainer(input: Bytes, expected?: Kind): Container {
  const wanted = expected ?? 'key, ciphertext or circuit';
  const bytes = asBytes(input, wanted);
  const { kind, headerBytes, payloadBytes, total } = readPrefix(bytes, wanted, expected);
  checkSize(kind, total);
  if (bytes.length < total) throw cutShort(kind, bytes.length, total);
  if (bytes.length > total) throw tooLong(kind, total, bytes.length);
  const end = bytes.length - CHECKSUM_BYTES;
  if (sha256(bytes.subarray(0, end)).some((byte, index) => byte !== bytes[end + index]))
    throw badChecksum(kind);
  checkHeaderSize(kind, headerBytes);
  const payloadStart = PREFIX_BYTES + headerBytes;
  return {
    kind,
    formatVersion: FORMAT_VERSION,
    header: parseJson(kind, bytes.subarray(PREFIX_BYTES, payloadStart)),
    payload: bytes.subarray(payloadStart, end),
    payloadBytes,
    byteLength: bytes.length,
  };
}

/** Refuses a payload that is not as long as its header calls for. */
export function checkPayloadSize({ kind, payloadBytes }: Omit<Head, 'header'>, expected: number): void {
  if (payloadBytes === expected) return;
  throw corrupt(
    kind,
    `it holds ${count(payloadBytes)} of data where its header calls for ${count(expected)}`,
  );
}

/** For a decoder: the whole payload, in parts of these sizes. */
export function* takeParts(
  head: Omit<Head, 'header'>,
  sizes: readonly number[],
): Generator<number, Uint8Array[], Uint8Array> {
  checkPayloadSize(
    head,
    sizes.reduce((sum, size) => sum + size, 0),
  );
  const parts: Uint8Array[] = [];
  for (const size of sizes) parts.push(yield size);
  return parts;
}

/** Gives a decoder its parts from a payload that is all in memory. */
export function decodePayload<T>(payload: Uint8Array, decoding: Generator<number, T, Uint8Array>): T {
  let step = decoding.next();
  for (let end = 0; !step.done; step = decoding.next(payload.slice(end - step.value, end))) end += step.value;
  return step.value;
}

export function decodeBytes<T>(bytes: Bytes, kind: Kind, decode: Decoder<T>): T {
  const container = readContainer(bytes, kind);
  return decodePayload(container.payload, decode(container));
}

/** Copies the payload out in parts of the given sizes, which must account for all of it. */
export function splitPayload(
  { kind, payload }: Pick<Container, 'kind' | 'payload'>,
  sizes: readonly number[],
): Uint8Array[] {
  return decodePayload(payload, takeParts({ kind, payloadBytes: payload.length }, sizes));
}
