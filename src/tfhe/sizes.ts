/** What TFHE's default keys and their ciphertexts take when they are stored, less a header. */
import { bootstrapBodyWords, keySwitchRows } from './core/keys.ts';
import { BLOCK_WORDS, chooseParameters } from './core/parameters.ts';

/** In bytes. A new block is only its body, since its mask comes from a seed. */
export function sizesOf(insecure: boolean): { serverKey: number; newBlock: number; computedBlock: number } {
  const parameters = chooseParameters({ lowLatency: false, insecure });
  const words = keySwitchRows(parameters) + bootstrapBodyWords(parameters, 'classic');
  return { serverKey: 4 * words, newBlock: 4, computedBlock: 4 * BLOCK_WORDS };
}
