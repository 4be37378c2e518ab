/** Noise flooding: wide uniform noise, added to a decryption so that others learn nothing of the ciphertext's own. */
import { hashOf } from '../random/hash.ts';
import { chunks, times } from '../support/arrays.ts';
import { CipherloomError } from '../support/errors.ts';
import { type CiphertextContents, maskSeedOf, rlweCount } from './ciphertext.ts';
import { NoiseModel } from './core/noise.ts';
import type { Limbs } from './program/polynomial.ts';
import type { RingContext } from './ring-context.ts';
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

/** The limbs of each RLWE ciphertext's mask. A seed is expanded, since the same mask may come back written out in a result. */
async function masksOf(
  context: RingContext,
  { identity: { parameters }, shape, state, limbs, seed }: CiphertextContents,
): Promise<Limbs[]> {
  const primes = parameters.levels[state.level];
  if (!seed) return chunks(limbs, primes.length).filter((_, index) => index % 2 === 1);
  return context.run<Uint8Array>(
    `masks ${state.level}`,
    (program) =>
      program.store(
        program.masks(
          program.loadSeed((own) => own),
          [0],
          primes,
        ),
      ),
    times(rlweCount(parameters, shape), (rlweIndex) => maskSeedOf(seed, rlweIndex)),
  );
}

/**
 * @internal The seed of each RLWE ciphertext's flooding: a secret function of its mask and level, and of nothing else.
 *
 * A decryption shows body + mask * secret + flooding, and the body is public. So ciphertexts with one mask, such as
 * x and x + w, must get one flooding, whatever their type or their place in a vector: the second then shows nothing
 * that the first and the two bodies do not, where new flooding could be averaged away. The level is in the seed because
 * it sets the width, and two widths cut from one stream would be related.
 */
export async function floodingSeeds(
  context: RingContext,
  secret: Uint8Array,
  contents: CiphertextContents,
): Promise<Uint8Array[]> {
  const key = hashOf(['flooding', secret, String(contents.state.level)]);
  return (await masksOf(context, contents)).map((mask) => hashOf([key, ...mask]));
}
