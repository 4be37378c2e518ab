/** The one container for keys, ciphertexts and circuits. docs/format.md specifies it. */
import { sha256 } from '#platform';
import { bytesOf, roundUp } from '../support/arrays.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { isRecord } from '../support/options.ts';

/** The first byte is not text, and the last two reveal a transfer that rewrote line ends. */
const MAGIC = [0x89, 0x4c, 0x4f, 0x4f, 0x4d, 0x1a, 0x0d, 0x0a];
const FORMAT_VERSION = 1;
const PREFIX_BYTES = 24;
const CHECKSUM_BYTES = 32;
export const MAX_CONTAINER_BYTES = 2 ** 31 - 1;
const MAX_HEADER_BYTES = 2 ** 16;

/** A kind is stored as its place in this list, counted from 1. */
const KINDS = [
  'client key',
  'server key',
  'ciphertext',
  'circuit',
  'public key',
  'ciphertext list',
  'switch key',
  'committee',
  'party',
  'share',
  'table',
  'job',
] as const;
export type Kind = (typeof KINDS)[number];

export type Bytes = Uint8Array | ArrayBuffer;

export interface Container {
  readonly kind: Kind;
  readonly formatVersion: number;
  readonly header: Record<string, unknown>;
  /** A view into the caller's bytes, at any alignment. */
  readonly payload: Uint8Array;
  readonly byteLength: number;
}

const count = (bytes: number | bigint): string => `${bytes.toLocaleString('en-US')} bytes`;

export function corrupt(kind: string, reason: string): CipherloomError {
  return new CipherloomError('CORRUPT', `This ${kind} is damaged: ${reason}. Get a fresh copy of it.`);
}

function checkSize(kind: string, total: number | bigint): void {
  if (total > MAX_CONTAINER_BYTES) {
    throw new CipherloomError(
      'TOO_LARGE',
      `This ${kind} takes ${count(total)}; the limit is ${count(MAX_CONTAINER_BYTES)}. Split the data into smaller parts.`,
    );
  }
}

export function writeContainer(
  kind: Kind,
  header: object,
  parts: readonly ArrayBufferView[],
): Uint8Array<ArrayBuffer> {
  const json = new TextEncoder().encode(JSON.stringify(header));
  const headerBytes = roundUp(json.length, 8);
  const payloadBytes = parts.reduce((sum, part) => sum + part.byteLength, 0);
  const total = PREFIX_BYTES + headerBytes + payloadBytes + CHECKSUM_BYTES;
  checkSize(kind, total);
  if (headerBytes > MAX_HEADER_BYTES) {
    throw new CipherloomError(
      'TOO_LARGE',
      `This ${kind} has too many parts to list: its header takes ${count(headerBytes)}, and the limit is ${count(MAX_HEADER_BYTES)}.`,
    );
  }

  const bytes = new Uint8Array(total);
  const view = new DataView(bytes.buffer);
  bytes.set(MAGIC);
  view.setUint16(8, FORMAT_VERSION, true);
  view.setUint16(10, KINDS.indexOf(kind) + 1, true);
  view.setUint32(12, headerBytes, true);
  view.setBigUint64(16, BigInt(payloadBytes), true);
  let offset = PREFIX_BYTES + headerBytes;
  bytes.fill(0x20, PREFIX_BYTES, offset).set(json, PREFIX_BYTES);
  for (const part of parts) {
    bytes.set(bytesOf(part), offset);
    offset += part.byteLength;
  }
  bytes.set(sha256(bytes.subarray(0, offset)), offset);
  return bytes;
}

function asBytes(input: unknown, wanted: string): Uint8Array {
  if (input instanceof ArrayBuffer) return new Uint8Array(input);
  if (ArrayBuffer.isView(input)) return bytesOf(input);
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `A ${wanted} is read from a Uint8Array, not from ${kindOf(input)}.`,
  );
}

/** Reads the fixed-size start, which says what the bytes are and how many there should be. */
function readPrefix(bytes: Uint8Array, wanted: string): { kind: Kind; headerBytes: number; total: bigint } {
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
  const kind = KINDS[view.getUint16(10, true) - 1];
  if (version !== FORMAT_VERSION || kind === undefined) {
    const what = version === FORMAT_VERSION ? 'a kind of object' : `format version ${version}`;
    throw new CipherloomError(
      'UNSUPPORTED_VERSION',
      `These bytes hold ${what}, which this release (format version ${FORMAT_VERSION}) does not know. ` +
        'Upgrade Cipherloom; if it is up to date, the bytes are damaged.',
    );
  }
  const headerBytes = view.getUint32(12, true);
  const total = BigInt(PREFIX_BYTES + headerBytes + CHECKSUM_BYTES) + view.getBigUint64(16, true);
  return { kind, headerBytes, total };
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

/** Checks all that is common to every kind. Nothing is allocated on the word of a length in the bytes. */
export function readContainer(input: Bytes, expected?: Kind): Container {
  const wanted = expected ?? 'key, ciphertext or circuit';
  const bytes = asBytes(input, wanted);
  const { kind, headerBytes, total } = readPrefix(bytes, wanted);
  if (expected !== undefined && kind !== expected) {
    throw new CipherloomError('WRONG_KIND', `These bytes hold a ${kind}, where a ${expected} was expected.`);
  }
  checkSize(kind, total);
  if (bytes.length < total) {
    throw new CipherloomError(
      'TRUNCATED',
      `This ${kind} is cut short: it has ${count(bytes.length)} of ${count(total)}.`,
    );
  }
  if (bytes.length > total) {
    throw new CipherloomError(
      'TOO_LARGE',
      `This ${kind} should end after ${count(total)}, but there are ${count(bytes.length)}. Pass exactly what toBytes returned.`,
    );
  }
  const end = bytes.length - CHECKSUM_BYTES;
  if (sha256(bytes.subarray(0, end)).some((byte, index) => byte !== bytes[end + index])) {
    throw corrupt(kind, 'its checksum does not match its contents');
  }
  if (headerBytes > MAX_HEADER_BYTES) throw corrupt(kind, `its header takes ${count(headerBytes)}`);
  const payloadStart = PREFIX_BYTES + headerBytes;
  return {
    kind,
    formatVersion: FORMAT_VERSION,
    header: parseJson(kind, bytes.subarray(PREFIX_BYTES, payloadStart)),
    payload: bytes.subarray(payloadStart, end),
    byteLength: bytes.length,
  };
}

/** Copies the payload out in parts of the given sizes, which must account for all of it. */
export function splitPayload(
  { kind, payload }: Pick<Container, 'kind' | 'payload'>,
  sizes: readonly number[],
): Uint8Array[] {
  const expected = sizes.reduce((sum, size) => sum + size, 0);
  if (payload.length !== expected) {
    throw corrupt(
      kind,
      `it holds ${count(payload.length)} of data where its header calls for ${count(expected)}`,
    );
  }
  let end = 0;
  return sizes.map((size) => {
    end += size;
    return payload.slice(end - size, end);
  });
}
