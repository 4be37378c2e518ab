/** The browser's side of the `#platform` import; `node.ts` describes each function. */
import { chacha20 as xorKeystream } from '@noble/ciphers/chacha.js';
import { sha256 } from '@noble/hashes/sha2.js';
import type { Hasher, Port } from './types.ts';

export { sha256 };

export function createSha256(): Hasher {
  return sha256.create();
}

export function chacha20(key: Uint8Array, nonce: Uint8Array, length: number): Uint8Array {
  return xorKeystream(key, nonce, new Uint8Array(length));
}

/** A message arrives at once, where a timer would be held back, by up to a minute in a hidden tab. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      port1.close();
      resolve();
    };
    port2.postMessage(undefined);
  });
}

/** Browsers tell no more than a power of two of GiB, rounded down and often cut off at 8, and some tell nothing. */
export function hostMemoryBytes(): number {
  const { deviceMemory = 8 } = navigator as { deviceMemory?: number };
  return 2 * deviceMemory * 2 ** 30;
}

/** As many as one device could use. Threads share memory, which takes a page that is cross-origin isolated. */
export const coreCount = (): number => (globalThis.crossOriginIsolated ? navigator.hardwareConcurrency : 1);

export function parentChannel(): Port {
  return {
    post: (message, transfer) => self.postMessage(message, { transfer }),
    listen: (handler) => self.addEventListener('message', (event) => handler(event.data)),
  };
}
