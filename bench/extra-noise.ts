/** Measures the noise that the optional keys leave, with the secrets that made them. */
import type { Backend } from '#internal/device/backend';
import { drawFrom } from '#internal/lut/draws';
import { times } from '#internal/support/arrays';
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
  MAX_NOISE_WEIGHT,
  PACKING,
  type Parameters,
  UNIT,
} from '#internal/tfhe/core/parameters';
import { expandBlocks, type Source } from '#internal/tfhe/core/pieces';
import { encryptCompact, generateEncryptionKey } from '#internal/tfhe/core/public-key';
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

  /** Random blocks under a public key. */
  private async encrypted(count: number): Promise<{ values: number[]; blocks: Blocks }> {
    const values = times(count, () => Number(randomBits(2)));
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

  /** Fresh blocks go in, whose own noise would add a fifth of a percent if they were the results of bootstraps. */
  async compressionNoise(
    samples: number,
    expanded: number,
  ): Promise<Record<'compressed' | 'decompressed', Measurement>> {
    const { engine, optionalKeys, secrets } = this;
    const values = times(samples, () => Number(randomBits(2)));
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
  async squashingNoise(pairs: number): Promise<Measurement> {
    const { small, squashing } = this.secrets;
    const { values, blocks } = await this.encrypted(2 * pairs);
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
    const value = formulas.failureLog2(MAX_NOISE_WEIGHT * variance + switches);
    yield {
      name: `failure of a bootstrap on ${name} blocks`,
      value,
      unit: 'log2',
      note: `${note}, and the switches' formulas`,
    };
  }
  await probe.engine.close();
};
