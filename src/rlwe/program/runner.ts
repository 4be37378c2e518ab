/** Runs programs on one device, for one ring. It owns the transforms' tables and the pool of limbs. */
import type { Watchers } from '../../circuit/running.ts';
import type { Backend } from '../../device/backend.ts';
import type { Arena } from '../../device/memory.ts';
import { loadOnce } from '../../device/once.ts';
import { type Launch, WORD } from '../../kernel/builder.ts';
import { RingEngine } from '../../ring/engine.ts';
import { defaultRoot } from '../../ring/primes.ts';
import { bytesOf } from '../../support/arrays.ts';
import { invariant } from '../../support/errors.ts';
import { ignore, runInSlices, throwIfAborted, unlessAborted } from '../../support/tasks.ts';
import { Batch } from './batch.ts';
import { ProgramBuilder } from './builder.ts';
import { convertKernel } from './kernels/convert.ts';
import { gatherKernel } from './kernels/gather.ts';
import { sampleKernel } from './kernels/sample.ts';
import { sumsKernel } from './kernels/sums.ts';
import { tensorKernel } from './kernels/tensor.ts';
import type { LimbKernel } from './kernels/tiling.ts';
import { type Instruction, type KernelName, type Program, UNUSED } from './program.ts';

const BATCHES_AHEAD = 2;

type Computation = Extract<Instruction<unknown>, { kind: 'compute' }>;

/** Device memory that is replaced by a larger piece when it must be. What it held is then lost. */
class GrowingBuffer {
  address = 0;
  bytes = 0;

  constructor(private readonly arena: Arena) {}

  async reserve(bytes: number): Promise<void> {
    if (bytes <= this.bytes) return;
    await this.release();
    this.address = await this.arena.allocate(bytes);
    this.bytes = bytes;
  }

  async release(): Promise<void> {
    if (this.bytes > 0) await this.arena.free(this.address);
    this.bytes = 0;
  }
}

export class ProgramRunner {
  readonly backend: Backend;
  readonly degree: number;
  readonly pool: GrowingBuffer;
  private readonly table: GrowingBuffer;
  private tableOwner: object | undefined;

  private constructor(
    private readonly engine: RingEngine,
    readonly arena: Arena,
    private readonly primes: readonly number[],
  ) {
    this.backend = engine.backend;
    this.degree = 2 ** engine.shape.logSize;
    this.pool = new GrowingBuffer(arena);
    this.table = new GrowingBuffer(arena);
  }

  /** `primes` are all that will need transforms, and include the largest of any other use. */
  static async open(
    backend: Backend,
    arena: Arena,
    degree: number,
    primes: readonly number[],
  ): Promise<ProgramRunner> {
    const transforms = primes.map(BigInt).map((prime) => {
      return { prime, root: defaultRoot(prime, 2n * BigInt(degree)), negacyclic: true };
    });
    return new ProgramRunner(
      await RingEngine.open(backend, arena, Math.log2(degree), transforms),
      arena,
      primes,
    );
  }

  /** An empty program to write. */
  write<Inputs = void>(): ProgramBuilder<Inputs> {
    return new ProgramBuilder(this.degree, (prime, from, to) => {
      invariant(this.primes.includes(prime), 'a prime has no transform');
      return this.engine.entry(this.primes.indexOf(prime), from, to);
    });
  }

  /** Room for limbs that outlast a run. */
  allocateLimbs(count: number): Promise<number> {
    return this.arena.allocate(count * this.engine.rowBytes);
  }

  /** Links and runs a program that is needed only once. */
  async runOnce({ writer }: ProgramBuilder<void>): Promise<Uint32Array[]> {
    const [limbs] = await this.run(await runInSlices(writer.link()), [undefined]);
    return limbs;
  }

  /**
   * Runs a program once for each item, and gives the limbs that each stored. The host stays two batches ahead of the
   * device. One run at a time: they share the pool.
   */
  async run<Inputs>(
    program: Program<Inputs>,
    items: readonly Inputs[],
    { signal, onProgress }: Watchers = {},
  ): Promise<Uint32Array[][]> {
    const launches = await this.prepare(program);
    const total = items.length * program.instructions.length;
    const stored = items.map((): Uint32Array[] => []);
    const inFlight: Promise<number>[] = [];
    let batch = new Batch();
    let done = 0;

    const awaitOldest = async (): Promise<void> => {
      done += await unlessAborted(inFlight.shift() as Promise<number>, signal);
      if (done < total) onProgress?.({ done, total, fraction: done / total });
    };
    const send = async (): Promise<void> => {
      if (inFlight.length >= BATCHES_AHEAD) await awaitOldest();
      throwIfAborted(signal);
      const finished = batch.submit(this.backend);
      // If the run ends early, nobody is left to hear how its last batches went.
      finished.catch(ignore);
      inFlight.push(finished);
      batch = new Batch();
    };

    for (const [item, inputs] of items.entries()) {
      for (const [index, instruction] of program.instructions.entries()) {
        batch.steps++;
        if (instruction.kind === 'compute') {
          batch.commands.push(...launches[index]);
          batch.elements += instruction.limbs * this.degree;
        } else {
          const arrays = instruction.kind === 'load' ? instruction.fetch(inputs) : undefined;
          for (const [place, limb] of instruction.limbs.entries()) {
            const address = this.pool.address + limb * this.engine.rowBytes;
            if (!arrays) batch.read(address, this.engine.rowBytes, stored[item]);
            else if (limb !== UNUSED) batch.write(address, arrays[place]);
          }
        }
        if (batch.isFull(this.backend)) await send();
      }
    }
    if (batch.steps > 0) await send();
    while (inFlight.length > 0) await awaitOldest();
    onProgress?.({ done: total, total, fraction: 1 });
    return stored;
  }

  /** Makes room for a program, and gives the launches of each instruction. They hold until the next call. */
  async prepare<Inputs>(program: Program<Inputs>): Promise<Launch[][]> {
    await this.pool.reserve(program.poolLimbs * this.engine.rowBytes);
    if (this.tableOwner !== program && program.table.length > 0) {
      this.tableOwner = undefined;
      await this.table.reserve(program.table.byteLength);
      await this.backend.submit([
        { kind: 'write', to: this.table.address, data: bytesOf(program.table.slice()) },
      ]);
      this.tableOwner = program;
    }
    return Promise.all(
      program.instructions.map((instruction) =>
        instruction.kind === 'compute' ? this.launchesOf(instruction) : [],
      ),
    );
  }

  private async launchesOf({ kernel: name, start, count, home }: Computation): Promise<Launch[]> {
    const [pool, table] = [this.pool.address, this.table.address];
    const jobs = table + start * WORD;
    if (name[0] === 'forward' || name[0] === 'inverse') {
      const basis = { primes: jobs, limbs: count };
      return this.engine.transform(name[0], { to: home ?? pool, from: pool, rows: count, basis });
    }
    const { kind, logSize } = this.engine.shape;
    const kernel = await loadOnce(this.backend, [...name, kind], () => this.define(name));
    return [
      kernel.launch(count * Math.ceil(this.degree / kernel.chunk), {
        pool,
        factors: home ?? pool,
        table,
        jobs,
        logSize,
      }),
    ];
  }

  private define(name: KernelName): LimbKernel {
    const { target } = this.backend;
    const { kind } = this.engine.shape;
    if (name[0] === 'tensor') return tensorKernel(target);
    if (name[0] === 'sums') return sumsKernel(target, kind, name[1]);
    if (name[0] === 'convert') return convertKernel(target, kind, name[1]);
    return name[0] === 'gather' ? gatherKernel(target) : sampleKernel(target, name[0] === 'sampleHeads');
  }
}
