import { CipherloomError } from '../support/errors.ts';
import { NoiseModel } from './core/noise.ts';
import type { Identity } from './storage.ts';

/** The width, in bits, of the flooding for a ciphertext at this level. It never depends on what one claims. */
export function floodingBitsAt({ scheme, parameters }: Omit<Identity, 'keyId'>, level: number): number {
  const { hiddenNoiseBits } = parameters;
  if (hiddenNoiseBits === undefined) {
    throw new CipherloomError(
      'MISSING_KEY',
      'These keys leave no room to hide noise. Make them with generateKeys({ circuits, shareable: true }).',
    );
  }
  return Math.max(
    1,
    new NoiseModel(parameters).floodingBits(hiddenNoiseBits + scheme.unitBits(parameters, level)),
  );
}
