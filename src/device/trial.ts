/**
 * The trial that every device passes as it opens. It allocates, compiles, copies in, launches and copies out, so that
 * a device that can do only some of these is found out while another can still be chosen.
 */
import { type DefinedKernel, defineKernel, shareAmongThreads, WORD } from '../kernel/builder.ts';
import type { Target } from '../kernel/ir.ts';
import { bytesOf, wordsOf } from '../support/arrays.ts';
import { CipherloomError } from '../support/errors.ts';
import type { Backend } from './backend.ts';

const WORDS = [3, 5, 0x10001, 0xffffffff];

/** output[i] = input[i]^2 + 1, modulo 2^32. */
export function trialKernel(target: Target): DefinedKernel<{ output: 'global'; input: 'global' }> {
  const parameters = { output: 'global', input: 'global' } as const;
  return defineKernel({ name: 'trial', target, threads: 32, parameters }, ({ output, input }) =>
    shareAmongThreads(WORDS.length, (index) => {
      const word = input.at(index, WORD).loadWord();
      output.at(index, WORD).store(word.mulAdd(word, 1));
    }),
  );
}

export async function tryOut(backend: Backend): Promise<void> {
  const kernel = trialKernel(backend.target);
  await backend.load([kernel]);
  const bytes = WORD * WORDS.length;
  const input = await backend.allocate(2 * bytes);
  const output = input + bytes;
  const [result] = await backend.submit([
    { kind: 'write', to: input, data: bytesOf(Uint32Array.of(...WORDS, ...WORDS)) },
    kernel.launch(1, { output, input }),
    { kind: 'read', from: output, bytes },
  ]);
  await backend.free(input);
  if (WORDS.some((word, index) => wordsOf(result)[index] !== (Math.imul(word, word) + 1) >>> 0)) {
    throw new CipherloomError(
      'DEVICE_FAILURE',
      'A trial kernel gave wrong answers. Update the driver or compiler, or use another device.',
    );
  }
}
