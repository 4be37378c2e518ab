/** Noise flooding: wide uniform noise, added to a decryption so that others learn nothing of the ciphertext's own. */
import { hashOf } from '../random/hash.ts';
import { chunks, times } from '../support/arrays.ts';
import { CipherloomError } from '../support/errors.ts';
import { type CiphertextContents, pairCount, seedOfPair } from './ciphertext.ts';
import type { Rows } from './core/keys.ts';
import { NoiseModel } from './core/noise.ts';
import type { Station } from './station.ts';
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

/** The rows of each pair's mask. A seed is expanded, since the same mask may come back written out in a result. */
async function masksOf(
  station: Station,
  { identity: { parameters }, shape, state, rows, seed }: CiphertextContents,
): Promise<Rows[]> {
  const primes = parameters.levels[state.level];
  if (!seed) return chunks(rows, primes.length).filter((_, index) => index % 2 === 1);
  return station.run<Uint8Array>(
    `masks ${state.level}`,
    (program) =>
      program.store(
        program.masks(
          program.loadSeed((own) => own),
          [0],
          primes,
        ),
      ),
    times(pairCount(parameters, shape), (pair) => seedOfPair(seed, pair)),
  );
}

/**
 * @internal The seed of each pair's flooding: a secret function of its mask and level, and of nothing else.
 *
 * A decryption shows body + mask * secret + flooding, and the body is public. So pairs with one mask, such as those of
 * x and x + w, must get one flooding, whatever their type or their place in a vector: the second then shows nothing
 * that the first and the two bodies do not, where new flooding could be averaged away. The level is in the seed because
 * it sets the width, and two widths cut from one stream would be related.
 */
export async function floodingSeeds(
  station: Station,
  secret: Uint8Array,
  contents: CiphertextContents,
): Promise<Uint8Array[]> {
  const key = hashOf(['flooding', secret, String(contents.state.level)]);
  return (await masksOf(station, contents)).map((mask) => hashOf([key, ...mask]));
}
