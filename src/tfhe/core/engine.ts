/**
 * A server key on a device, with the buffers that bootstraps pass through. Blocks live in numbered slots of a pool.
 * One bootstrap is: linear combination, key switch, modulus switch, blind rotation, sample extraction.
 */
import type { Backend } from '../../device/backend.ts';
import { Arena, GrowingBuffer, outOfMemory } from '../../device/memory.ts';
import type { Workspace } from '../../device/workspace.ts';
import { type Launch, WORD } from '../../kernel/builder.ts';
import {
  type Buffers,
  bootstrapKeyBytes,
  bufferBytes,
  capacityOf,
  engineBytes,
  jobWordsFor,
} from './footprint.ts';
import { type KernelSet, loadKernelSet, loadRotations, type Rotation } from './kernel-set.ts';
import { SLOT_BYTES, smallWords } from './kernels/layout.ts';
import { smallOutput } from './key-switch/key-switcher.ts';
import {
  type BootstrapKey,
  type Ggsws,
  STAGING_BYTES,
  storedGgsws,
  summedGgsws,
  uploadBootstrapKey,
  uploadSwitchKey,
  zeroAccumulator,
} from './key-upload.ts';
import { type EvaluationKeys, keySwitchRows } from './keys.ts';
import { keySwitchMask, type RotationKeyName } from './masks.ts';
import { KEY_KINDS, type KeyKind, type Parameters } from './parameters.ts';
import type { Rotator, Scratch } from './rotation/rotator.ts';

/** A rotation with its key in place. */
export interface ReadyRotation extends Rotation {
  readonly key: number;
  readonly twiddles: number;
  readonly steps: number;
  readonly scratch: Scratch;
}

/** Where an engine allocates: an evaluator's workspace, or an arena of its own. */
type Memory = Pick<Workspace, 'arena' | 'freeSpares'>;

/** The pool that a run aims to keep within. More rows together would gain next to nothing. A CPU's is host memory. */
const POOL_BYTES = { gpu: 4 * 2 ** 30, cpu: 256 * 2 ** 20 };

/** The share of a device's free memory that one rotator's working memory may take. */
const SCRATCH_SHARE = 1 / 4;

/** Refuses a key that the device cannot hold, before any of it is expanded. */
export async function checkRoomForKey(backend: Backend, keys: EvaluationKeys): Promise<void> {
  const kernels = await loadKernelSet(backend, keys.parameters);
  const available = await backend.availableBytes();
  const needed = engineBytes(backend, capacityOf(backend, kernels, keys, available), kernels, keys);
  if (needed > available) throw outOfMemory(backend.info, needed, available);
}

export class Engine {
  /** How many bootstraps fill the device. */
  readonly wave: number;
  readonly jobWords: number;
  readonly rotations: ReadyRotation[] = [];
  /** The classic rotations under each optional key that has been added. */
  readonly optionalRotations = new Map<RotationKeyName, ReadyRotation[]>();
  /** Device addresses. */
  buffers!: Buffers;
  /** The most slots that a group of rows should take. A single row may take more if it must. */
  slotBudget = 0;
  private readonly slots: GrowingBuffer;
  private keySwitchKey = 0;
  private encryptedZero = 0;
  private readonly arena: Arena;

  private constructor(
    readonly backend: Backend,
    readonly parameters: Parameters,
    readonly kernels: KernelSet,
    /** The most jobs in one launch: a whole number of waves. */
    readonly capacity: number,
    private readonly memory: Memory,
  ) {
    this.arena = memory.arena;
    this.slots = new GrowingBuffer(this.arena);
    this.wave = Math.min(capacity, kernels.rotations[0].rotator.wave);
    this.jobWords = jobWordsFor(this.capacity);
  }

  /** The address of slot 0. */
  get pool(): number {
    return this.slots.address;
  }

  static async open(
    backend: Backend,
    keys: EvaluationKeys,
    memory: Memory = { arena: new Arena(backend), freeSpares: async () => false },
  ): Promise<Engine> {
    const kernels = await loadKernelSet(backend, keys.parameters);
    const capacity = capacityOf(backend, kernels, keys, await backend.availableBytes());
    const engine = new Engine(backend, keys.parameters, kernels, capacity, memory);
    try {
      await engine.allocateBuffers(bufferBytes(capacity, kernels, keys));
      await engine.uploadKeys(keys);
      const budget = Math.min(POOL_BYTES[backend.target.style], (await backend.availableBytes()) / 2);
      engine.slotBudget = Math.floor(budget / SLOT_BYTES);
    } catch (error) {
      await engine.close();
      throw error;
    }
    return engine;
  }

  private async allocateBuffers(sizes: Buffers): Promise<void> {
    const entries: [string, number][] = [];
    for (const [name, bytes] of Object.entries(sizes)) entries.push([name, await this.arena.allocate(bytes)]);
    this.buffers = { ...sizes, ...Object.fromEntries(entries) };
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
    const stored = (name: KeyKind): Ggsws =>
      storedGgsws({ ...keys, name, bodies: keys.bootstrapBodies[parameters.keyKinds.indexOf(name)] });
    const ggswsOf = (kind: KeyKind): Ggsws =>
      parameters.keyKinds.includes(kind) ? stored(kind) : summedGgsws(stored('grouped'));
    this.rotations.push(...(await this.uploadRotations(kernels.rotations, ggswsOf)));
  }

  /** Each rotator gets the key in its own layout. */
  private async uploadRotations(
    rotations: readonly Rotation[],
    ggswsOf: (kind: KeyKind) => Ggsws,
  ): Promise<ReadyRotation[]> {
    const { backend, arena, kernels } = this;
    const ready: ReadyRotation[] = [];
    for (const rotation of rotations) {
      const { rotator } = rotation;
      const ggsws = ggswsOf(rotator.keyKind);
      const steps = ggsws.count / KEY_KINDS[rotator.keyKind].ggswsPerGroup;
      const memory = ready.find((other) => other.rotator.keyTables === rotator.keyTables) ?? {
        key: await uploadBootstrapKey({ backend, arena }, kernels, ggsws, rotator),
        twiddles: await arena.upload(rotator.twiddles),
        scratch: await this.allocateScratch(rotator, steps),
      };
      ready.push({ ...memory, ...rotation, steps });
    }
    return ready;
  }

  /**
   * Refuses unless `bytes` more fit beside a pool of `poolSlots`. If need be it first gives up the pool, with what that
   * held, and the buffers that were kept for reuse.
   */
  async makeRoom(bytes: number, poolSlots = 0): Promise<void> {
    const { backend, slots } = this;
    const needed = (): number => bytes + Math.max(0, poolSlots * SLOT_BYTES - slots.bytes);
    if (needed() <= (await backend.availableBytes())) return;
    await Promise.all([this.memory.freeSpares(), slots.release()]);
    const available = await backend.availableBytes();
    if (needed() > available) throw outOfMemory(backend.info, needed(), available);
  }

  /** Lets `make` allocate about `bytes`, which last as long as the engine, or are freed at once if it fails. */
  async extend<T>(bytes: number, make: (arena: Arena) => Promise<T>): Promise<T> {
    await this.makeRoom(bytes);
    return this.arena.allOrNothing(() => make(this.arena));
  }

  async addRotations(key: BootstrapKey): Promise<void> {
    const rotations = await loadRotations(this.backend, 'classic');
    const ggsws = storedGgsws(key);
    const bytes = bootstrapKeyBytes(this.backend, rotations, () => ggsws.count) + STAGING_BYTES;
    this.optionalRotations.set(
      key.name,
      await this.extend(bytes, () => this.uploadRotations(rotations, () => ggsws)),
    );
  }

  private async allocateScratch(
    { scratchBytesPerStep, windowBytes, wave: wanted }: Rotator,
    steps: number,
  ): Promise<Scratch> {
    if (windowBytes) return { address: await this.arena.allocate(windowBytes), count: this.capacity };
    const bytesEach = scratchBytesPerStep * steps;
    if (bytesEach === 0) return { address: 0, count: this.capacity };
    const affordable = Math.floor(((await this.backend.availableBytes()) * SCRATCH_SHARE) / bytesEach);
    const count = Math.max(1, Math.min(wanted, affordable));
    return { address: await this.arena.allocate(count * bytesEach), count };
  }

  /** Makes the pool at least this large. What it held is lost. */
  async reserve(count: number): Promise<void> {
    if (count * SLOT_BYTES <= this.slots.bytes) return;
    await this.memory.freeSpares();
    await this.slots.reserve(count * SLOT_BYTES);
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

  /** Frees all of its arena. An evaluator's engine is closed with its workspace. */
  close(): Promise<void> {
    return this.arena.freeAll();
  }
}

function timeOf({ rotator, steps }: ReadyRotation, count: number): number {
  return (steps * rotator.microseconds(count)) / 1000;
}
