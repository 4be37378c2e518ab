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
import { columnsOf, packingOutput, smallOutput } from './key-switch/key-switcher.ts';
import {
  type BootstrapKey,
  ggswsIn,
  uploadBootstrapKey,
  uploadSwitchKey,
  zeroAccumulator,
} from './key-upload.ts';
import { type EvaluationKeys, keySwitchRows } from './keys.ts';
import { keySwitchMask, type RotationKeyName } from './masks.ts';
import { KEY_KINDS, type KeyKind, type Parameters, packingDimension, rotationSteps } from './parameters.ts';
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
  /** The classic rotations under each optional key that has been added. */
  readonly optionalRotations = new Map<RotationKeyName, ReadyRotation[]>();
  buffers!: Buffers;
  /** The slots that a run should keep within. A row that needs more by itself may ask for them. */
  slotBudget = 0;
  pool = 0;
  private poolSlots = 0;
  private keySwitchKey = 0;
  private encryptedZero = 0;
  private readonly arena: Arena;
  private readonly extensions: Arena[] = [];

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
      await engine.allocateBuffers(keys.optionalBodies.packing !== undefined);
      await engine.uploadKeys(keys);
      const budget = Math.min(POOL_BYTES[backend.target.style], (await backend.availableBytes()) / 2);
      engine.slotBudget = Math.floor(budget / SLOT_BYTES);
    } catch (error) {
      await engine.close();
      throw error;
    }
    return engine;
  }

  private async allocateBuffers(compresses: boolean): Promise<void> {
    const { arena, parameters, kernels } = this;
    const count = roundUp(this.capacity, kernels.keySwitcher.countMultiple);
    const exponentSize = (kind: KeyKind, steps: number): number =>
      steps * exponentBytes(kind).perStep + exponentBytes(kind).extra;
    const exponentSizes = parameters.keyKinds.map((kind) =>
      exponentSize(kind, rotationSteps(parameters, kind)),
    );
    // Compression's key switch has fewer levels than the usual one, and a wider output.
    const output = compresses ? packingOutput(parameters) : smallOutput(parameters);
    if (compresses) exponentSizes.push(exponentSize('classic', packingDimension(parameters)));
    this.buffers = {
      sums: await arena.allocate(count * SLOT_BYTES),
      digits: await arena.allocate(count * kernels.keySwitcher.digitBytes),
      smalls: await arena.allocate(count * columnsOf(output) * WORD),
      exponents: await arena.allocate(count * Math.max(...exponentSizes)),
      starts: await arena.allocate(count * ACCUMULATOR_BYTES),
      accumulators: await arena.allocate(count * ACCUMULATOR_BYTES),
      jobs: await arena.allocate(this.jobWords * WORD),
    };
  }

  private async uploadKeys(keys: EvaluationKeys): Promise<void> {
    const { backend, arena, kernels, parameters } = this;
    this.keySwitchKey = await uploadSwitchKey({ backend, arena }, kernels.keySwitcher, {
      output: smallOutput(parameters),
      rows: keySwitchRows(parameters),
      mask: (row) => keySwitchMask(keys, row),
      body: (row) => keys.keySwitchBodies.subarray(row, row + 1),
    });
    this.encryptedZero = await arena.upload(zeroAccumulator(keys));
    for (const [index, name] of parameters.keyKinds.entries()) {
      const key = { parameters, seed: keys.seed, name, bodies: keys.bootstrapBodies[index] };
      this.rotations.push(...(await this.uploadRotations(arena, name, key)));
    }
  }

  /** Each rotator of this kind gets the key in its own layout. */
  private async uploadRotations(arena: Arena, kind: KeyKind, key: BootstrapKey): Promise<ReadyRotation[]> {
    const { backend, kernels } = this;
    const steps = ggswsIn(key) / KEY_KINDS[kind].ggswsPerGroup;
    const ready: ReadyRotation[] = [];
    for (const rotation of kernels.rotations.filter(({ rotator }) => rotator.keyKind === kind)) {
      const { rotator } = rotation;
      ready.push({
        ...rotation,
        steps,
        key: await uploadBootstrapKey({ backend, arena }, kernels, key, rotator),
        twiddles: await arena.upload(rotator.twiddles),
        scratch: await this.allocateScratch(rotator.scratchBytesPerStep * steps, rotator.wave),
      });
    }
    return ready;
  }

  /** Gives `make` device memory that lasts as long as the engine, or is freed at once if it fails. */
  async extend<T>(make: (arena: Arena) => Promise<T>): Promise<T> {
    const arena = new Arena(this.backend);
    this.extensions.push(arena);
    try {
      return await make(arena);
    } catch (error) {
      await arena.freeAll();
      throw error;
    }
  }

  async addRotations(key: BootstrapKey): Promise<void> {
    this.optionalRotations.set(
      key.name,
      await this.extend((arena) => this.uploadRotations(arena, 'classic', key)),
    );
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
  fastestRotation(count: number, among: readonly ReadyRotation[] = this.rotations): ReadyRotation {
    return among.reduce((best, other) => (timeOf(other, count) < timeOf(best, count) ? other : best));
  }

  /** A rough time for `count` bootstraps that do not depend on one another. */
  milliseconds(count: number): number {
    const time = (width: number): number => (width === 0 ? 0 : timeOf(this.fastestRotation(width), width));
    return Math.floor(count / this.wave) * time(this.wave) + time(count % this.wave);
  }

  /** From `sums` to `smalls`, and on to `exponents` and `starts`. `jobs` is the address of the bootstrap records. */
  switchLaunches(count: number, jobs: number, rotation: ReadyRotation): Launch[] {
    const { buffers, parameters, kernels } = this;
    return [
      ...kernels.keySwitcher.launches({ ...buffers, key: this.keySwitchKey }, count, smallOutput(parameters)),
      this.modulusSwitchLaunch(count, jobs, rotation),
    ];
  }

  /** The second half of `switchLaunches`. Its inputs lie in `smalls`, or else a slot apart in `sums`. */
  modulusSwitchLaunch(
    count: number,
    jobs: number,
    { switchModulus, rotator, steps }: ReadyRotation,
    from: 'smalls' | 'sums' = 'smalls',
  ): Launch {
    const { buffers, encryptedZero } = this;
    const smallBytes =
      from === 'sums' ? SLOT_BYTES : smallWords(steps * KEY_KINDS[rotator.keyKind].groupBits) * WORD;
    return switchModulus.launch(count, {
      ...buffers,
      smalls: buffers[from],
      encryptedZero,
      jobs,
      steps,
      smallBytes,
    });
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

  async close(): Promise<void> {
    await Promise.all([this.arena, ...this.extensions].map((arena) => arena.freeAll()));
  }
}

function timeOf({ rotator, steps }: ReadyRotation, count: number): number {
  return (steps * rotator.microseconds(count)) / 1000;
}
