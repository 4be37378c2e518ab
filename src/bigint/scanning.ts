/** Which way of multiplying suits a size and a device. The `scanning` benchmark measures both. */
import type { Target } from '../kernel/ir.ts';
import type { Multiplier } from './kernels/multiplier.ts';
import { MAX_UNROLLED_WORDS, operandScanning } from './kernels/operand-scanning.ts';
import { productScanning } from './kernels/product-scanning.ts';

export type Scanning = 'operand' | 'product';

/** Operand scanning holds three numbers in registers, and a CUDA thread has 255. */
const MAX_WORDS_IN_REGISTERS = 64;

export function bestScanning(target: Target, words: number): Scanning {
  // Without vectors, the shortest numbers lose more to being cut into limbs than they gain.
  if (target.style === 'cpu') return !target.wideVectors && words <= 2 ? 'operand' : 'product';
  const hasCarryFlag = target.architecture > 0;
  return words <= (hasCarryFlag ? MAX_WORDS_IN_REGISTERS : MAX_UNROLLED_WORDS) ? 'operand' : 'product';
}

export function multiplierFor(target: Target, words: number, scanning: Scanning): Multiplier {
  return (scanning === 'operand' ? operandScanning : productScanning)(target, words) as Multiplier;
}
