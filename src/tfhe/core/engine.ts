/**
 * A server key on a device, with the buffers that bootstraps pass through. Blocks live in numbered slots of a pool.
 * One bootstrap is: linear combination, key switch, modulus switch, blind rotation, sample extraction.
 */
import type { Backend } from '../../device/backend.ts';
import { Arena } from '../../device/memory.ts';
import { type Launch, WORD } from '../../kernel/builder.ts';
import { roundUp } from '../../support/arrays.ts';
import { type KernelSet, loadKernelSet, type Rotation } from './kernel-set.ts';
import {
  ACCUMULATOR_BYTES,
  BOOTSTRAP_JOB,
  exponentBytes,
  MAX_TERMS,
  SLOT_BYTES,
  SUM_JOB,
  smallWords,
} from './kernels/layout.ts';
import { blankAccumulator, uploadBootstrapKey, uploadKeySwitchKey } from './key-upload.ts';
import type { EvaluationKeys } from './keys.ts';
import { type Parameters, rotationSteps } from './parameters.ts';
import type { Scratch } from './rotation/rotator.ts';

/** A rotation with its key in place. */
export interface ReadyRotation extends Rotation {
  readonly key: number;
  readonly twiddles: number;
  readonly steps: number;
  readonly scratch: Scratch;
}

/** Device addresses. Each has room for `capacity` ciphertexts. */
interface Buffers {
  /** Linear combinations on their way to a key switch or to the host, and blocks on their way from the host. */
  readonly sums: number;
  readonly digits: number;
  readonly smalls: number;
  readonly exponents: number;
  readonly starts: number;
  readonly accumulators: number;
  /** The records that tell kernels what to do: `jobWords` words. */
  readonly jobs: number;
}

/** Launches this large leave little of the device idle at their ends, and still finish in a fraction of a second. */
const WAVES_PER_LAUNCH = { gpu: 4, cpu: 16 };

/** A larger pool would let more rows run together, but gain next to nothing. A CPU's pool is host memory. */
const POOL_BYTES = { gpu: 4 * 2 ** 30, cpu: 256 * 2 ** 20 };

/** The share of a device's free memory that one rotator's working memory may take. */
const SCRATCH_SHARE = 1 / 4;

export class Engine {
  /** How many bootstraps fill the device. */
  readonly wave: number;
  /** The most jobs in one launch: a whole number of waves. */
  readonly capacity: number;
  readonly jobWords: number;
  readonly rotations: ReadyRotation[] = [];
  buffers!: Buffers;
  /** The slots that a run should keep within. A row that needs more by itself may ask for them. */
  slotBudget = 0;
  pool = 0;
  private poolSlots = 0;
  private keySwitchKey = 0;
  private blank = 0;
  private readonly arena: Arena;

  private constructor(
    readonly backend: Backend,
    readonly parameters: Parameters,
    readonly kernels: KernelSet,
  ) {
    this.arena = new Arena(backend);
    this.wave = kernels.rotations[0].rotator.wave;
    this.capacity = this.wave * WAVES_PER_LAUNCH[backend.target.style];
    this.jobWords = this.capacity * (SUM_JOB.words + 2 * MAX_TERMS + BOOTSTRAP_JOB.words + 4);
  }

  static async open(backend: Backend, keys: EvaluationKeys): Promise<Engine> {
    const engine = new Engine(backend, keys.parameters, await loadKernelSet(backend, keys.parameters));
    try {
      await engine.allocateBuffers();
      await engine.uploadKeys(keys);
      const budget = Math.min(POOL_BYTES[backend.target.style], (await backend.availableBytes()) / 2);
      engine.slotBudget = Math.floor(budget / SLOT_BYTES);
    } catch (error) {
      await engine.close();
      throw error;
    }
    return engine;
  }

  private async allocateBuffers(): Promise<void> {
    const { arena, parameters, kernels } = this;
    const count = roundUp(this.capacity, kernels.keySwitcher.countMultiple);
    const exponentSizes = parameters.keyKinds.map((kind) => {
      const { perStep, extra } = exponentBytes(kind);
      return rotationSteps(parameters, kind) * perStep + extra;
    });
    this.buffers = {
      sums: await arena.allocate(count * SLOT_BYTES),
      digits: await arena.allocate(count * kernels.keySwitcher.digitBytes),
      smalls: await arena.allocate(count * smallWords(parameters) * WORD),
      exponents: await arena.allocate(count * Math.max(...exponentSizes)),
      starts: await arena.allocate(count * ACCUMULATOR_BYTES),
      accumulators: await arena.allocate(count * ACCUMULATOR_BYTES),
      jobs: await arena.allocate(this.jobWords * WORD),
    };
  }

  private async uploadKeys(keys: EvaluationKeys): Promise<void> {
    const { backend, arena, kernels } = this;
    const destination = { backend, arena, kernels };
    this.keySwitchKey = await uploadKeySwitchKey(destination, keys);
    this.blank = await arena.upload(blankAccumulator(keys));
    for (const rotation of kernels.rotations) {
      const { rotator } = rotation;
      const steps = rotationSteps(keys.parameters, rotator.keyKind);
      this.rotations.push({
        ...rotation,
        steps,
        key: await uploadBootstrapKey(destination, keys, rotator),
        twiddles: await arena.upload(rotator.twiddles),
        scratch: await this.allocateScratch(rotator.scratchBytesPerStep * steps, rotator.wave),
      });
    }
  }

  private async allocateScratch(bytesEach: number, wanted: number): Promise<Scratch> {
    if (bytesEach === 0) return { address: 0, count: this.capacity };
    const affordable = Math.floor(((await this.backend.availableBytes()) * SCRATCH_SHARE) / bytesEach);
    const count = Math.max(1, Math.min(wanted, affordable));
    return { address: await this.arena.allocate(count * bytesEach), count };
  }

  /** Makes the pool at least this large. What it held is lost. */
  async reserve(slots: number): Promise<void> {
    if (slots <= this.poolSlots) return;
    if (this.poolSlots > 0) await this.arena.free(this.pool);
    this.poolSlots = 0;
    this.pool = await this.arena.allocate(slots * SLOT_BYTES);
    this.poolSlots = slots;
  }

  /** The key and kernel that suit a launch of this width. */
  fastestRotation(count: number): ReadyRotation {
    return this.rotations.reduce((best, other) =>
      timeOf(other, count) < timeOf(best, count) ? other : best,
    );
  }

  /** A rough time for `count` bootstraps that do not depend on one another. */
  milliseconds(count: number): number {
    const time = (width: number): number => (width === 0 ? 0 : timeOf(this.fastestRotation(width), width));
    return Math.floor(count / this.wave) * time(this.wave) + time(count % this.wave);
  }

  /** From `sums` to `smalls`, and on to `exponents` and `starts`. `jobs` is the address of the bootstrap records. */
  switchLaunches(count: number, jobs: number, { switchModulus, steps }: ReadyRotation): Launch[] {
    const { buffers, parameters } = this;
    return [
      ...this.kernels.keySwitcher.launches({ ...buffers, key: this.keySwitchKey }, count, parameters),
      switchModulus.launch(count, {
        ...buffers,
        blank: this.blank,
        jobs,
        steps,
        smallBytes: smallWords(parameters) * WORD,
      }),
    ];
  }

  /** From `exponents` and `starts` to the pool. */
  rotateLaunches(
    count: number,
    jobs: number,
    { rotator, key, twiddles, steps, scratch }: ReadyRotation,
  ): Launch[] {
    const { accumulators, starts, exponents } = this.buffers;
    return [
      ...rotator.launches({ accumulators, starts, exponents, key, twiddles, steps, count }, scratch),
      this.kernels.extract.launch(count, { pool: this.pool, accumulators, jobs }),
    ];
  }

  close(): Promise<void> {
    return this.arena.freeAll();
  }
}

function timeOf({ rotator, steps }: ReadyRotation, count: number): number {
  return (steps * rotator.microseconds(count)) / 1000;
}
