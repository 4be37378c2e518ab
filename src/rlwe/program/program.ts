/**
 * Work on limbs as a straight list of operations, which is made once and run many times. While it is being written,
 * each limb has a number of its own. Linking drops what nothing reads and gives limbs places for as long as they live.
 */
import { IntList, roundUp } from '../../support/arrays.ts';
import type { Task } from '../../support/tasks.ts';

/** A kernel by its name and what it is specialised for. */
export type KernelName =
  | readonly ['forward' | 'inverse' | 'gather' | 'tensor' | 'sampleBelow' | 'sampleHeads']
  | readonly ['sums' | 'convert', number];

/** What a job needs to write itself down. */
export interface Encoder {
  placeOf(limb: number): number;
  /** Puts words in the table, and returns where they start. */
  add(words: ArrayLike<number>): number;
  /** The same for a large record that many jobs share. */
  share(words: Uint32Array): number;
}

export interface Job {
  readonly reads: readonly number[];
  /** A job that writes no limb of the pool, but a key's, is never dropped. */
  readonly writes: readonly number[];
  /** For each limb written, the limbs whose place it may take if nothing else needs them. */
  readonly overwrites?: readonly (readonly number[])[];
  encode(encoder: Encoder): number[];
}

/** `Inputs` is whatever changes from one run to the next. */
type Transfer<Inputs> =
  | {
      readonly kind: 'load';
      readonly limbs: readonly number[];
      fetch(inputs: Inputs): readonly Uint32Array[];
    }
  | { readonly kind: 'store'; readonly limbs: readonly number[] };

interface Computation {
  readonly kind: 'compute';
  readonly kernel: KernelName;
  /** The address of a key's limbs: the factors of products, or the destination of transforms. */
  readonly home?: number;
  /** Jobs are many, so they are made when needed and not kept. */
  jobs(): Job[];
}

export type Instruction<Inputs> =
  | Transfer<Inputs>
  | (Omit<Computation, 'jobs'> & { readonly start: number; readonly count: number; readonly limbs: number });

export interface Program<Inputs> {
  /** Limbs are now places in the pool, or UNUSED. A computation's `limbs` is how many it reads and writes. */
  readonly instructions: readonly Instruction<Inputs>[];
  readonly table: Int32Array;
  readonly poolLimbs: number;
}

export const UNUSED = -1;

class Table implements Encoder {
  readonly words = new IntList();
  private readonly starts = new Map<string | Uint32Array, number>();

  constructor(private readonly places: Int32Array) {}

  placeOf(limb: number): number {
    return this.places[limb];
  }

  add(words: ArrayLike<number>): number {
    return words.length === 0 ? 0 : this.intern(Array.prototype.join.call(words), words);
  }

  share(words: Uint32Array): number {
    return this.intern(words, words);
  }

  private intern(key: string | Uint32Array, words: ArrayLike<number>): number {
    let start = this.starts.get(key);
    if (start === undefined) {
      start = this.words.length;
      this.starts.set(key, start);
      for (let index = 0; index < roundUp(words.length, 4); index++) this.words.push(words[index] ?? 0);
    }
    return start;
  }
}

class Pool {
  readonly places: Int32Array;
  size = 0;
  private readonly free: number[] = [];

  constructor(private readonly lastUses: Int32Array) {
    this.places = new Int32Array(lastUses.length).fill(UNUSED);
  }

  /** Places the limbs that an operation writes, and then frees those that it is the last to touch. */
  step(operation: number, jobs: readonly Pick<Job, 'reads' | 'writes' | 'overwrites'>[]): void {
    const { places, lastUses } = this;
    const readers = new Map<number, number>();
    for (const limb of jobs.flatMap((job) => [...new Set(job.reads)])) {
      if (lastUses[limb] === operation) readers.set(limb, (readers.get(limb) ?? 0) + 1);
    }
    for (const { writes, overwrites } of jobs) {
      for (const [index, limb] of writes.entries()) {
        const spent = overwrites?.[index].find((other) => readers.get(other) === 1);
        if (spent !== undefined) readers.delete(spent);
        places[limb] = spent === undefined ? (this.free.pop() ?? this.size++) : places[spent];
      }
    }
    const unread = jobs.flatMap((job) => job.writes).filter((limb) => lastUses[limb] === UNUSED);
    for (const limb of [...readers.keys(), ...unread]) this.free.push(places[limb]);
  }
}

export class ProgramWriter<Inputs> {
  private readonly operations: (Transfer<Inputs> | Computation)[] = [];
  private limbCount = 0;

  newLimbs(count: number): number[] {
    return Array.from({ length: count }, () => this.limbCount++);
  }

  /** Limbs from the host. An array may be shorter than a limb. */
  load(count: number, fetch: (inputs: Inputs) => readonly Uint32Array[]): number[] {
    const limbs = this.newLimbs(count);
    this.operations.push({ kind: 'load', limbs, fetch });
    return limbs;
  }

  /** Sends limbs to the host. A run gives all that were stored, in order. */
  store(limbs: readonly number[]): void {
    this.operations.push({ kind: 'store', limbs });
  }

  compute(kernel: KernelName, jobs: () => Job[], home?: number): void {
    this.operations.push({ kind: 'compute', kernel, jobs, home });
  }

  *link(): Task<Program<Inputs>> {
    const lastUses = new Int32Array(this.limbCount).fill(UNUSED);
    const isLive = (limb: number): boolean => lastUses[limb] !== UNUSED;
    const liveJobs = ({ jobs }: Computation): Job[] =>
      jobs().filter(({ writes }) => writes.length === 0 || writes.some(isLive));
    for (let index = this.operations.length - 1; index >= 0; index--) {
      const operation = this.operations[index];
      if (operation.kind === 'load') continue;
      const reads =
        operation.kind === 'store' ? operation.limbs : liveJobs(operation).flatMap((job) => job.reads);
      for (const limb of reads) lastUses[limb] = Math.max(lastUses[limb], index);
      yield;
    }

    const pool = new Pool(lastUses);
    const table = new Table(pool.places);
    const instructions: Instruction<Inputs>[] = [];
    for (const [index, operation] of this.operations.entries()) {
      if (operation.kind === 'compute') {
        const jobs = liveJobs(operation);
        if (jobs.length === 0) continue;
        pool.step(index, jobs);
        const start = table.add(jobs.flatMap((job) => job.encode(table)));
        const limbs = jobs.reduce((sum, { reads, writes }) => sum + reads.length + writes.length, 0);
        const { kind, kernel, home } = operation;
        instructions.push({ kind, kernel, home, start, count: jobs.length, limbs });
      } else {
        const limbs = operation.limbs.filter(isLive);
        if (limbs.length === 0) continue;
        pool.step(index, [
          operation.kind === 'load' ? { reads: [], writes: limbs } : { reads: limbs, writes: [] },
        ]);
        instructions.push({ ...operation, limbs: operation.limbs.map((limb) => pool.places[limb]) });
      }
      yield;
    }
    return { instructions, table: table.words.toArray(), poolLimbs: pool.size };
  }
}
