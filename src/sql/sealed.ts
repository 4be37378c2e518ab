/**
 * What only the client may read, yet travels with a table or a query: dictionaries, and how to finish an answer. It is JSON
 * under XChaCha20-Poly1305, with a fresh key that is itself a homomorphic ciphertext. So a public key can seal too.
 */
import { xchacha20poly1305 } from '@noble/ciphers/chacha.js';
import { bytesToHex, hexToBytes, randomBytes } from '@noble/hashes/utils.js';
import { corrupt } from '../format/container.ts';
import { roundUp } from '../support/arrays.ts';
import { isRecord } from '../support/options.ts';
import type { Cipher } from './keys.ts';

/** Both are hexadecimal. */
export interface Sealed {
  readonly key: string;
  readonly box: string;
}

/** A key seals once, so the nonce can be fixed. */
const NONCE = new Uint8Array(24);

/** The text is padded to a power of two, and to at least this many bytes, so that its length tells little. */
const LEAST_BYTES = 4096;

const isHex = (text: unknown): boolean =>
  typeof text === 'string' && text.length === roundUp(text.length, 2) && !/[^0-9a-f]/.test(text);

export const isSealed = (value: unknown): value is Sealed =>
  isRecord(value) && isHex(value.key) && isHex(value.box);

export const randomId = (): string => bytesToHex(randomBytes(12));

/** JSON has no big integers, so they are written as `{ "$": digits }`. */
const replacer = (_: string, value: unknown): unknown =>
  typeof value === 'bigint' ? { $: String(value) } : value;

const reviver = (_: string, value: unknown): unknown =>
  isRecord(value) && typeof value.$ === 'string' ? BigInt(value.$) : value;

export async function seal(cipher: Cipher, contents: object): Promise<Sealed> {
  const text = new TextEncoder().encode(JSON.stringify(contents, replacer));
  const padded = new Uint8Array(Math.max(LEAST_BYTES, 2 ** Math.ceil(Math.log2(text.length)))).fill(0x20);
  padded.set(text);
  const key = randomBytes(32);
  const encrypted = await cipher.encrypt('u256', [BigInt(`0x${bytesToHex(key)}`)]);
  return {
    key: bytesToHex(encrypted.toBytes()),
    box: bytesToHex(xchacha20poly1305(key, NONCE).encrypt(padded)),
  };
}

/** `kind` names the owner in an error. */
export async function unseal<Contents>(cipher: Cipher, sealed: Sealed, kind: string): Promise<Contents> {
  const [number] = await cipher.decrypt(cipher.read(hexToBytes(sealed.key)));
  try {
    const key = hexToBytes((number as bigint).toString(16).padStart(64, '0'));
    const text = xchacha20poly1305(key, NONCE).decrypt(hexToBytes(sealed.box));
    return JSON.parse(new TextDecoder().decode(text), reviver);
  } catch {
    throw corrupt(kind, 'the part that only the client can read was altered');
  }
}
