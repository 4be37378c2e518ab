/**
 * The classic blind rotation with a block for each ciphertext. It is the faster one for batches too small to fill
 * the card, and it serves all batches on a card with fast doubles and less shared memory than Hopper's, such as the A100.
 */
import {
  allocateShared,
  barrier,
  blockIndex,
  defineKernel,
  loop,
  type Received,
  threadIndex,
  Variable,
  WORD,
} from '../../../kernel/builder.ts';
import type { GpuTarget } from '../../../kernel/ir.ts';
import { GGSW_BYTES, spectrumTables } from '../kernels/key-transform.ts';
import { ACCUMULATOR_BYTES } from '../kernels/layout.ts';
import { exponentsOf } from '../kernels/modulus-switch.ts';
import { prefetchKey, type StoredPolynomial } from './accumulator-slice.ts';
import { keyEntryAt, prepareExternalProduct, THREADS, threadSlice, twiddleTable } from './four-warps.ts';
import { ROTATION, type Rotator } from './rotator.ts';

/** The mask and the body are interleaved word by word. */
function storedPolynomial(): StoredPolynomial {
  const stride = 2 * WORD;
  const accumulator = allocateShared(ACCUMULATOR_BYTES);
  const first = accumulator.at(threadIndex().and(1), WORD);
  return { stride, own: accumulator.at(threadIndex(), WORD), locate: (index) => first.at(index, stride) };
}

function rotate(values: Received<typeof ROTATION>): void {
  const { key, steps } = values;
  const externalProduct = prepareExternalProduct(values.twiddles);
  const stored = storedPolynomial();
  const slice = threadSlice(values.starts);
  slice.publish(stored);
  const exponents = exponentsOf(values.exponents, blockIndex(), 'classic', steps);
  const exponent = new Variable(exponents.loadWord());
  barrier();

  loop(steps, (step) => {
    const digits = slice.rotatedDigits(stored, exponent.get());
    exponent.set(exponents.at(step.add(1), WORD).loadWord());
    prefetchKey(key, step, steps);
    slice.accumulate(externalProduct(digits, key.at(step, GGSW_BYTES)), stored);
    barrier();
  });
  slice.writeResult(values.accumulators, blockIndex());
}

export function compactRotator(target: GpuTarget, multiprocessors: number): Rotator {
  const kernel = defineKernel({ name: 'rotateEach', target, threads: THREADS, parameters: ROTATION }, rotate);
  // Registers allow two blocks on a multiprocessor, if shared memory does.
  const wave = multiprocessors * Math.min(2, Math.floor(target.maxSharedBytes / kernel.sharedBytes));
  return {
    name: 'compact',
    keyKind: 'classic',
    kernels: [kernel],
    keyTables: () => spectrumTables({ scale: 2 ** 32, lanes: 1, entryAt: keyEntryAt }),
    twiddles: twiddleTable(),
    wave,
    scratchBytesPerStep: 0,
    microseconds: (count) => (count <= multiprocessors ? 3 : 4.5 * Math.ceil(count / wave)),
    launches: (values) => [kernel.launch(values.count, values)],
  };
}
