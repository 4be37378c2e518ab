/**
 * Messages from one party to another that a relay cannot read. The key comes from ML-KEM-768 and X25519 together, so
 * that a recording is no weaker against a quantum computer than the ciphertexts that it would open.
 */
import { chacha20poly1305 } from '@noble/ciphers/chacha.js';
import { ml_kem768_x25519 as kem } from '@noble/post-quantum/hybrid.js';
import { hashOf } from '../random/hash.ts';

export const SEALING_KEY_BYTES = 1216;
const CAPSULE_BYTES = 1120;
const TAG_BYTES = 16;
export const SEALING_OVERHEAD = CAPSULE_BYTES + TAG_BYTES;

/** Each key seals one message, so the nonce can be fixed. */
const cipherFor = (shared: Uint8Array, context: string): ReturnType<typeof chacha20poly1305> =>
  chacha20poly1305(hashOf(['sealing', shared, context]), new Uint8Array(12));

export const sealingKeyOf = (seed: Uint8Array): Uint8Array => kem.getPublicKey(seed);

/** `seed` must be secret, and may be used again only for the very same message. `context` is bound to it. */
export function seal(message: Uint8Array, key: Uint8Array, context: string, seed: Uint8Array): Uint8Array[] {
  const coins = Uint8Array.of(...hashOf([seed, 'first']), ...hashOf([seed, 'second']));
  const { cipherText, sharedSecret } = kem.encapsulate(key, coins);
  return [cipherText, cipherFor(sharedSecret, context).encrypt(message)];
}

/** Throws if it was not sealed to this seed's key, in this context. */
export function unseal(sealed: Uint8Array, context: string, seed: Uint8Array): Uint8Array {
  const shared = kem.decapsulate(sealed.subarray(0, CAPSULE_BYTES), seed);
  return cipherFor(shared, context).decrypt(sealed.subarray(CAPSULE_BYTES));
}
