/** Secrets are drawn on the host, straight from the platform's CSPRNG. Each coefficient is held plus one: 0, 1 or 2. */
import { fillRandom } from '../../random/secret.ts';
import { toSlots } from '../algebra/embedding.ts';
import { NoiseModel } from './noise.ts';
import type { Parameters } from './parameters.ts';

/** Uniform numbers below any bound. Words from the uneven end of the range are thrown away. */
function uniformSource(): (bound: number) => number {
  const words = new Uint32Array(4096);
  let next = words.length;
  return (bound) => {
    for (;;) {
      if (next === words.length) {
        fillRandom(words);
        next = 0;
      }
      const word = words[next++];
      if (word < 2 ** 32 - (2 ** 32 % bound)) return word % bound;
    }
  };
}

function draw({ degree, secretWeight }: Parameters): Uint8Array {
  const below = uniformSource();
  if (secretWeight === undefined) return new Uint8Array(degree).map(() => below(3));
  const secret = new Uint8Array(degree).fill(1);
  for (let placed = 0; placed < secretWeight; ) {
    const index = below(degree);
    if (secret[index] !== 1) continue;
    secret[index] = 2 * below(2);
    placed++;
  }
  return secret;
}

/** Whether it has the weight and the bound that the parameters promise. */
export function isValidSecret(secret: Uint8Array, parameters: Parameters): boolean {
  if (secret.some((value) => value > 2)) return false;
  const weight = secret.reduce((count, value) => count + Math.abs(value - 1), 0);
  if (weight !== (parameters.secretWeight ?? weight)) return false;
  const { re, im } = toSlots({ high: Float64Array.from(secret, (value) => value - 1) }, secret.length);
  const bound = new NoiseModel(parameters).ownSecret;
  return re.every((real, slot) => real ** 2 + im[slot] ** 2 <= bound ** 2);
}

/** Every product multiplies noise by the secret, so a secret with one large value would fail deep circuits. */
export function generateSecret(parameters: Parameters): Uint8Array {
  for (;;) {
    const secret = draw(parameters);
    if (isValidSecret(secret, parameters)) return secret;
  }
}
