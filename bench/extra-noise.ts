/** Measures the noise that the optional keys leave, with the secrets that made them. */
import type { Backend } from '#internal/device/backend';
import { drawFrom } from '#internal/lut/draws';
import { chunks, times } from '#internal/support/arrays';
import { runInSlices } from '#internal/support/tasks';
import { Engine } from '#internal/tfhe/core/engine';
import { generateEvaluationKeys } from '#internal/tfhe/core/keys';
import { type Blocks, encryptBlocks, phase, sampleOf } from '#internal/tfhe/core/lwe';
import * as formulas from '#internal/tfhe/core/noise';
import { OptionalKeys } from '#internal/tfhe/core/optional-keys';
import {
  chooseParameters,
  EXTRAS,
  type Extra,
  PACKING,
  type Parameters,
  packingRing,
  UNIT,
} from '#internal/tfhe/core/parameters';
import { expandBlocks, type Source } from '#internal/tfhe/core/pieces';
import { encryptCompact, encryptZeros, generateEncryptionKey } from '#internal/tfhe/core/public-key';
import {
  decryptBlock,
  generateSecrets,
  MAX_COMPRESSED_ERROR,
  type Secrets,
} from '#internal/tfhe/core/secrets';
import { squashedErrors } from '#internal/tfhe/core/squashing/errors';
import { noiseRow } from './kernels.ts';
import { backendOf } from './limits.ts';
import { type Measurement, measurement } from './noise-probe.ts';
import { randomBits, type Suite } from './report.ts';

const sourcesOf = (from: Source['from'], count: number): Source[] =>
  times(count, (index) => ({ from, index }));

const randomDigit = (): number => Number(randomBits(2));

export class ExtraProbe {
  private constructor(
    readonly engine: Engine,
    private readonly optionalKeys: OptionalKeys,
    private readonly secrets: Secrets,
  ) {}

  static async open(backend: Backend, parameters: Parameters, wanted: readonly Extra[]): Promise<ExtraProbe> {
    const secrets = generateSecrets(parameters, wanted);
    const keys = await runInSlices(generateEvaluationKeys(parameters, secrets, wanted.includes('random')));
    const engine = await Engine.open(backend, keys);
    return new ExtraProbe(engine, new OptionalKeys(engine, keys), secrets);
  }

  /** Blocks under a public key. */
  private async encrypted(count: number, value = randomDigit): Promise<{ values: number[]; blocks: Blocks }> {
    const values = times(count, value);
    return {
      values,
      blocks: await runInSlices(encryptCompact(values, generateEncryptionKey(this.secrets.ring))),
    };
  }

  private check(blocks: Blocks, values: readonly number[]): void {
    if (values.some((value, index) => decryptBlock(blocks, index, this.secrets) !== value))
      throw new Error('A block came back wrong.');
  }

  private errors(
    blocks: Blocks,
    values: readonly number[],
    secret = this.secrets.ring,
    unit = UNIT,
  ): number[] {
    this.check(blocks, values);
    return values.map((value, index) => (phase(sampleOf(blocks, index), secret) - value * unit) | 0);
  }

  /** Each has a mask of its own: the blocks that share one have errors that are related. */
  async publicKeyNoise(samples: number): Promise<Measurement> {
    const errors: number[] = [];
    while (errors.length < samples) {
      const { values, blocks } = await this.encrypted(1);
      errors.push(...this.errors(blocks, values));
    }
    return measurement(errors, formulas.compactVariance());
  }

  /** The sum of `count` encryptions of zero, as a block gets that is re-randomised so often. */
  async rerandomizationNoise(samples: number, count: number): Promise<Measurement> {
    const zeros = await runInSlices(encryptZeros(samples * count, generateEncryptionKey(this.secrets.ring)));
    const errors = this.errors(
      zeros,
      times(samples * count, () => 0),
    );
    const sums = chunks(errors, count).map((run) => run.reduce((sum, error) => sum + error));
    return measurement(sums, formulas.rerandomizationVariance(count));
  }

  /** Each group is one ciphertext in every place. Its errors are related, so it counts as one sample. */
  async repeatedCompressionNoise(groups: number, value: () => number): Promise<Measurement> {
    const { parameters } = this.engine;
    const { degree } = packingRing(parameters);
    const values = times(groups, value);
    const from = await runInSlices(encryptBlocks(values, this.secrets.ring));
    const sources = times(groups * degree, (place) => ({ from, index: Math.floor(place / degree) }));
    const compressed = await (await this.optionalKeys.packer()).compress(sources, {});
    const expected = sources.map(({ index }) => values[index]);
    const errors = this.errors(compressed, expected, this.secrets.compression, PACKING.weight * UNIT);
    return { ...measurement(errors, formulas.compressedVariance(parameters)), samples: groups };
  }

  /** Fresh blocks go in, whose own noise would add a fifth of a percent if they were the results of bootstraps. */
  async compressionNoise(
    samples: number,
    expanded: number,
  ): Promise<Record<'compressed' | 'decompressed', Measurement>> {
    const { engine, optionalKeys, secrets } = this;
    const values = times(samples, randomDigit);
    const fresh = await runInSlices(encryptBlocks(values, secrets.ring));
    const compressed = await (await optionalKeys.packer()).compress(sourcesOf(fresh, samples), {});
    await optionalKeys.prepareRotations('decompression');
    const decompressed = await expandBlocks(engine, sourcesOf(compressed, expanded), {});
    return {
      compressed: measurement(
        this.errors(compressed, values, secrets.compression, PACKING.weight * UNIT),
        formulas.compressedVariance(engine.parameters),
      ),
      decompressed: measurement(
        this.errors(decompressed, values.slice(0, expanded)),
        formulas.decompressionVariance(engine.parameters),
      ),
    };
  }

  async drawNoise(samples: number): Promise<Measurement> {
    await this.optionalKeys.prepareRotations('random');
    const draw = drawFrom(randomBits(128), 'noise', 2 * samples);
    const blocks = await expandBlocks(this.engine, sourcesOf(draw, samples), {});
    // A drawn block lies half way between two whole values.
    const errors = times(
      samples,
      (index) => (phase(sampleOf(blocks, index), this.secrets.ring) & (UNIT - 1)) - UNIT / 2,
    );
    return measurement(errors, formulas.bootstrapVariance(this.engine.parameters, 'classic'));
  }

  /** The formula is that for this key's own count of ones, which for a toy may be far from half. */
  async squashingNoise(pairs: number, value = randomDigit): Promise<Measurement> {
    const { small, squashing } = this.secrets;
    const { values, blocks } = await this.encrypted(2 * pairs, value);
    const squashed = await (await this.optionalKeys.squasher()).squash(sourcesOf(blocks, values.length), {});
    this.check(squashed, values);
    const errors = squashedErrors(squashed, squashing as Uint8Array).map((error) => error * 2 ** 32);
    // The first step works on a bare table, which it takes exactly.
    const later = small.subarray(1);
    return measurement(errors, formulas.squashedVariance(later.length, later.filter(Boolean).length));
  }
}

export const extraNoise: Suite = async function* ({ device, isGpu }) {
  const parameters = chooseParameters({ lowLatency: false, insecure: false });
  const probe = await ExtraProbe.open(backendOf(device), parameters, EXTRAS);
  const rotations = isGpu ? 16_384 : 512;
  const { compressed, decompressed } = await probe.compressionNoise(isGpu ? 32_768 : 4096, rotations);
  const drawn = await probe.drawNoise(rotations);
  yield noiseRow('public-key encryption', await probe.publicKeyNoise(1000));
  yield noiseRow('re-randomisation', await probe.rerandomizationNoise(1000, 1));
  yield noiseRow('compressed block', compressed);
  yield noiseRow('decompressed block', decompressed);
  yield noiseRow('drawn block', drawn);
  yield noiseRow('squashed pair', await probe.squashingNoise(isGpu ? 2112 : 32));

  const note = 'from the measured variance';
  const value = formulas.failureLog2(compressed.variance, MAX_COMPRESSED_ERROR);
  yield { name: 'failure to decrypt a compressed block', value, unit: 'log2', note };
  const switches =
    formulas.keySwitchVariance(parameters) + formulas.modulusSwitchVariance(parameters, 'classic');
  for (const [name, { variance }] of Object.entries({ decompressed, drawn })) {
    const value = formulas.failureLog2(formulas.heaviestSumVariance(parameters, variance) + switches);
    yield {
      name: `failure of a bootstrap on ${name} blocks`,
      value,
      unit: 'log2',
      note: `${note}, and the switches' formulas`,
    };
  }
  await probe.engine.close();
};
