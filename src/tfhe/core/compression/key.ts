/**
 * The packing key, which switches a block to the small ring where compressed blocks live. Row `index * levels + level`
 * is a ring ciphertext of the constant: bit `index` of the ring secret, times that level's weight.
 */
import { expandSeed, PURPOSE } from '../../../random/seed.ts';
import type { Task } from '../../../support/tasks.ts';
import type { SeededKey } from '../masks.ts';
import { DEGREE, PACKING, packingDimension, packingRing } from '../parameters.ts';
import { RingEncryptor } from '../ring-encryptor.ts';

export const PACKING_ROWS = DEGREE * PACKING.keySwitch.levels;

export function packingMask({ parameters, seed }: SeededKey, row: number): Uint32Array {
  return expandSeed(seed, PURPOSE.packingKey, row, packingDimension(parameters));
}

/**
 * With Y = X^stride, the small ring lies inside the large one. A secret in Y acts alone on each class of coefficients
 * modulo the stride, so one large encryption makes `stride` interleaved rows.
 */
export function* generatePackingBodies(
  key: SeededKey,
  ring: Uint8Array,
  secret: Uint8Array,
): Task<Uint32Array> {
  const { baseLog, levels } = PACKING.keySwitch;
  const { degree } = packingRing(key.parameters);
  const stride = DEGREE / degree;
  const spread = new Uint8Array(secret.length * stride);
  for (const [index, bit] of secret.entries()) spread[index * stride] = bit;
  const encryptor = new RingEncryptor(spread, 1, PACKING.noiseLog);

  const bodies = new Uint32Array(PACKING_ROWS * degree);
  const masks = new Uint32Array(spread.length);
  const values = new Uint32Array(DEGREE);
  const interleaved = new Uint32Array(DEGREE);
  for (let first = 0; first < PACKING_ROWS; first += stride) {
    for (let offset = 0, row = first; offset < stride; offset++, row++) {
      const mask = packingMask(key, row);
      for (let index = 0; index < mask.length; index++) masks[index * stride + offset] = mask[index];
      values[offset] = ring[Math.floor(row / levels)] << (32 - baseLog * ((row % levels) + 1));
    }
    encryptor.encrypt(masks, { values, factor: 1, shift: 0 }, interleaved);
    for (let index = 0; index < DEGREE; index++) {
      bodies[(first + (index % stride)) * degree + Math.floor(index / stride)] = interleaved[index];
    }
    yield;
  }
  encryptor.wipe();
  spread.fill(0);
  values.fill(0);
  return bodies;
}
