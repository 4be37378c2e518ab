/** Measures the noise after each stage of a bootstrap, by reading the device's buffers with the secret key. */
import type { Backend } from '#internal/device/backend';
import { times, wordsOf } from '#internal/support/arrays';
import { runInSlices } from '#internal/support/tasks';
import { Batch, type Bootstrap } from '#internal/tfhe/core/batch';
import { Engine, type ReadyRotation } from '#internal/tfhe/core/engine';
import { exponentBytes, smallWords } from '#internal/tfhe/core/kernels/layout';
import { DROPPED_BITS } from '#internal/tfhe/core/kernels/modulus-switch';
import { type EvaluationKeys, generateEvaluationKeys } from '#internal/tfhe/core/keys';
import { dot, encryptBlocks, phase } from '#internal/tfhe/core/lwe';
import { bootstrapVariance, keySwitchVariance, modulusSwitchVariance } from '#internal/tfhe/core/noise';
import { KEY_KINDS, type Parameters, TABLE_SIZE, UNIT } from '#internal/tfhe/core/parameters';
import { generateSecrets, type Secrets } from '#internal/tfhe/core/secrets';
import { randomBits } from './report.ts';

export interface Measurement {
  /** The mean square of the error, as a fraction of the torus, so a bias counts too. */
  readonly variance: number;
  readonly formula: number;
  readonly samples: number;
}

/** Entries just under half the torus, of one sign: the table that would add the most noise, if any did. */
const TABLE = times(TABLE_SIZE, (entry) => (15 - ((entry ** 2 + 3 * entry) % 5)) * UNIT);

/** `errors` are in units of 2^-32 of the torus. */
export function measurement(errors: number[], formula: number): Measurement {
  const squares = errors.reduce((sum, error) => sum + (error / 2 ** 32) ** 2, 0);
  return { variance: squares / errors.length, formula, samples: errors.length };
}

/** What a probe bootstraps: fresh encryptions of `value(index)`, times `weight`, through a table of 16 words. */
export interface Workload {
  readonly value: (index: number) => number;
  readonly weight: number;
  readonly table: readonly number[];
}

export const TYPICAL: Workload = { value: () => Number(randomBits(4)), weight: 1, table: TABLE };

export class NoiseProbe {
  workload = TYPICAL;

  private constructor(
    readonly engine: Engine,
    private readonly secrets: Secrets,
  ) {}

  static async open(backend: Backend, parameters: Parameters): Promise<NoiseProbe> {
    const secrets = generateSecrets(parameters);
    return NoiseProbe.onKeys(
      backend,
      await runInSlices(generateEvaluationKeys(parameters, secrets)),
      secrets,
    );
  }

  static async onKeys(backend: Backend, keys: EvaluationKeys, secrets: Secrets): Promise<NoiseProbe> {
    const engine = await Engine.open(backend, keys);
    await engine.reserve(2 * engine.capacity);
    return new NoiseProbe(engine, secrets);
  }

  /** A batch that starts by loading fresh encryptions, and a job for each. `values` are those of the jobs' inputs. */
  async freshJobs(count: number): Promise<{ batch: Batch; jobs: Bootstrap[]; values: number[] }> {
    const { value, weight, table } = this.workload;
    const values = times(count, value);
    const from = await runInSlices(encryptBlocks(values, this.secrets.ring));
    const batch = new Batch(this.engine);
    batch.load(values.map((_, index) => ({ slot: index, from, index })));
    const jobs = values.map((_, slot) => {
      const input = { terms: [slot, weight], constant: 0 };
      return { input, table, span: TABLE_SIZE, results: [this.engine.capacity + slot], salt: slot };
    });
    return { batch, jobs, values: values.map((each) => each * weight) };
  }

  /** The errors of the bootstraps that `jobs` asked for, once they have run. Throws if any result is wrong. */
  async resultErrors(values: readonly number[]): Promise<number[]> {
    const batch = new Batch(this.engine);
    batch.store(values.map((_, slot) => ({ terms: [this.engine.capacity + slot, 1], constant: 0 })));
    const blocks = await batch.submit();
    const errors = values.map(
      (value, index) => (phase(blocks[index], this.secrets.ring) - this.workload.table[value]) | 0,
    );
    if (errors.some((error) => Math.abs(error) >= UNIT / 2))
      throw new Error('A bootstrap gave a wrong result.');
    return errors;
  }

  async bootstrapNoise(rotation: ReadyRotation, samples: number): Promise<Measurement> {
    const errors: number[] = [];
    while (errors.length < samples) {
      const { batch, jobs, values } = await this.freshJobs(this.engine.capacity);
      batch.bootstrap(jobs, rotation);
      await batch.submit();
      errors.push(...(await this.resultErrors(values)));
    }
    const { keyKind, isExact } = rotation.rotator;
    return measurement(errors, bootstrapVariance(this.engine.parameters, keyKind, { isExact }));
  }

  /** For each salt, the errors of bootstrapping the same `count` ciphertexts with it. */
  async errorsBySalt(rotation: ReadyRotation, count: number, salts: readonly number[]): Promise<number[][]> {
    const { batch: loading, jobs, values } = await this.freshJobs(count);
    await loading.submit();
    const errors: number[][] = [];
    for (const salt of salts) {
      const batch = new Batch(this.engine);
      batch.bootstrap(
        jobs.map((job) => ({ ...job, salt })),
        rotation,
      );
      await batch.submit();
      errors.push(await this.resultErrors(values));
    }
    return errors;
  }

  async switchNoise(
    rotation: ReadyRotation,
    samples: number,
  ): Promise<{ keySwitch: Measurement; modulusSwitch: Measurement }> {
    const { backend, buffers, capacity, parameters } = this.engine;
    const { keyKind } = rotation.rotator;
    const { perStep, extra } = exponentBytes(keyKind);
    const pitches = {
      small: smallWords(parameters.smallDimension),
      exponents: (rotation.steps * perStep + extra) / 4,
    };
    const errors = { keySwitch: [] as number[], modulusSwitch: [] as number[] };
    while (errors.keySwitch.length < samples) {
      const { batch, jobs, values } = await this.freshJobs(capacity);
      batch.switchKeys(jobs, rotation);
      await batch.submit();
      const reads = await backend.submit([
        { kind: 'read', from: buffers.smalls, bytes: 4 * capacity * pitches.small },
        { kind: 'read', from: buffers.exponents, bytes: 4 * capacity * pitches.exponents },
      ]);
      const [smalls, exponents] = reads.map(wordsOf);
      for (const [index, value] of values.entries()) {
        const switched = phase(smalls.subarray(index * pitches.small), this.secrets.small);
        const rounded = this.roundedPhase(exponents.subarray(index * pitches.exponents), rotation);
        errors.keySwitch.push((switched - value * UNIT) | 0);
        errors.modulusSwitch.push((rounded - switched) | 0);
      }
    }
    return {
      keySwitch: measurement(errors.keySwitch, keySwitchVariance(parameters)),
      modulusSwitch: measurement(errors.modulusSwitch, modulusSwitchVariance(parameters, keyKind)),
    };
  }

  /** The phase that the blind rotation acts on: the middle of the coefficient that it will bring to the front. */
  private roundedPhase(exponents: Uint32Array, { rotator, steps }: ReadyRotation): number {
    const { groupBits, ggswsPerGroup } = KEY_KINDS[rotator.keyKind];
    const { small } = this.secrets;
    let position = exponents[(steps * exponentBytes(rotator.keyKind).perStep) / 4];
    if (rotator.keyKind === 'multiBit') {
      for (let step = 0; step < steps; step++) {
        let group = 0;
        for (let bit = 0; bit < groupBits; bit++) group |= small[step * groupBits + bit] << bit;
        position -= exponents[step * ggswsPerGroup + group];
      }
    } else {
      position -= dot(exponents, small);
    }
    return ((position + 0.5) * 2 ** DROPPED_BITS - UNIT / 2) | 0;
  }
}
