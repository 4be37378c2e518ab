/** The container, from docs/format.md alone. It checks that page, and lets tests make well-sealed bad bytes. */
import { createHash } from 'node:crypto';
import { chacha20 } from '@noble/ciphers/chacha.js';

const MAGIC = Buffer.from('\x89LOOM\x1a\r\n', 'latin1');

export function unpack(bytes) {
  const buffer = Buffer.from(bytes);
  const payloadStart = 24 + buffer.readUInt32LE(12);
  return {
    version: buffer.readUInt16LE(8),
    kind: buffer.readUInt16LE(10),
    header: JSON.parse(buffer.toString('utf8', 24, payloadStart)),
    payload: buffer.subarray(payloadStart, payloadStart + Number(buffer.readBigUInt64LE(16))),
  };
}

export function pack({ version, kind, header, payload }) {
  const json = Buffer.from(JSON.stringify(header));
  const text = Buffer.concat([json, Buffer.alloc(-json.length & 7, ' ')]);
  const prefix = Buffer.concat([MAGIC, Buffer.alloc(16)]);
  prefix.writeUInt16LE(version, 8);
  prefix.writeUInt16LE(kind, 10);
  prefix.writeUInt32LE(text.length, 12);
  prefix.writeBigUInt64LE(BigInt(payload.length), 16);
  const body = Buffer.concat([prefix, text, payload]);
  return new Uint8Array(Buffer.concat([body, createHash('sha256').update(body).digest()]));
}

export function withHeader(bytes, changes) {
  const parts = unpack(bytes);
  return pack({ ...parts, header: { ...parts.header, ...changes } });
}

export function withPayload(bytes, change) {
  const parts = unpack(bytes);
  return pack({ ...parts, payload: change(parts.payload) });
}

/** By another ChaCha20 than the one that the library uses in Node. */
export function stream(seed, purpose, index, bytes) {
  const nonce = new Uint8Array(Uint32Array.of(purpose, index, 0).buffer);
  return Buffer.from(chacha20(Uint8Array.from(seed), nonce, new Uint8Array(bytes)));
}

/** The containers of an encrypted table. */
export function containersIn(file) {
  if (file.length === 0) return [];
  const length = 24 + file.readUInt32LE(12) + Number(file.readBigUInt64LE(16)) + 32;
  return [file.subarray(0, length), ...containersIn(file.subarray(length))];
}
