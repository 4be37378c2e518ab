/**
 * Work on rows as a straight list of operations, which is made once and run many times. While it is being written,
 * each row has a number of its own. Linking drops what nothing reads and gives rows places for as long as they live.
 */
import { IntList, roundUp } from '../../support/arrays.ts';
import type { Task } from '../../support/tasks.ts';

/** A kernel by its name and what it is specialised for. */
export type KernelName =
  | readonly ['forward' | 'inverse' | 'gather' | 'tensor' | 'sampleBelow' | 'sampleHeads']
  | readonly ['sums' | 'convert', number];

/** What a job needs to write itself down. */
export interface Encoder {
  placeOf(row: number): number;
  /** Puts words in the table, and returns where they start. */
  add(words: ArrayLike<number>): number;
  /** The same for a large record that many jobs share. */
  share(words: Uint32Array): number;
}

export interface Job {
  readonly reads: readonly number[];
  /** A job that writes no row of the pool, but a key's, is never dropped. */
  readonly writes: readonly number[];
  /** For each row written, the rows whose place it may take if nothing else needs them. */
  readonly overwrites?: readonly (readonly number[])[];
  encode(encoder: Encoder): number[];
}

/** `Inputs` is whatever changes from one run to the next. */
type Transfer<Inputs> =
  | { readonly kind: 'load'; readonly rows: readonly number[]; fetch(inputs: Inputs): readonly Uint32Array[] }
  | { readonly kind: 'store'; readonly rows: readonly number[] };

interface Computation {
  readonly kind: 'compute';
  readonly kernel: KernelName;
  /** The address of a key's rows: the factors of products, or the destination of transforms. */
  readonly home?: number;
  /** Jobs are many, so they are made when needed and not kept. */
  jobs(): Job[];
}

export type Instruction<Inputs> =
  | Transfer<Inputs>
  | (Omit<Computation, 'jobs'> & { readonly start: number; readonly count: number; readonly rows: number });

export interface Program<Inputs> {
  /** Rows are now places in the pool, or UNUSED. A computation's `rows` is how many it reads and writes. */
  readonly instructions: readonly Instruction<Inputs>[];
  readonly table: Int32Array;
  readonly poolRows: number;
}

export const UNUSED = -1;

class Table implements Encoder {
  readonly words = new IntList();
  private readonly starts = new Map<string | Uint32Array, number>();

  constructor(private readonly places: Int32Array) {}

  placeOf(row: number): number {
    return this.places[row];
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

  /** Places the rows that an operation writes, and then frees those that it is the last to touch. */
  step(operation: number, jobs: readonly Pick<Job, 'reads' | 'writes' | 'overwrites'>[]): void {
    const { places, lastUses } = this;
    const readers = new Map<number, number>();
    for (const row of jobs.flatMap((job) => [...new Set(job.reads)])) {
      if (lastUses[row] === operation) readers.set(row, (readers.get(row) ?? 0) + 1);
    }
    for (const { writes, overwrites } of jobs) {
      for (const [index, row] of writes.entries()) {
        const spent = overwrites?.[index].find((other) => readers.get(other) === 1);
        if (spent !== undefined) readers.delete(spent);
        places[row] = spent === undefined ? (this.free.pop() ?? this.size++) : places[spent];
      }
    }
    const unread = jobs.flatMap((job) => job.writes).filter((row) => lastUses[row] === UNUSED);
    for (const row of [...readers.keys(), ...unread]) this.free.push(places[row]);
  }
}

export class ProgramWriter<Inputs> {
  private readonly operations: (Transfer<Inputs> | Computation)[] = [];
  private rowCount = 0;

  newRows(count: number): number[] {
    return Array.from({ length: count }, () => this.rowCount++);
  }

  /** Rows from the host. An array may be shorter than a row. */
  load(count: number, fetch: (inputs: Inputs) => readonly Uint32Array[]): number[] {
    const rows = this.newRows(count);
    this.operations.push({ kind: 'load', rows, fetch });
    return rows;
  }

  /** Sends rows to the host. A run gives all that were stored, in order. */
  store(rows: readonly number[]): void {
    this.operations.push({ kind: 'store', rows });
  }

  compute(kernel: KernelName, jobs: () => Job[], home?: number): void {
    this.operations.push({ kind: 'compute', kernel, jobs, home });
  }

  *link(): Task<Program<Inputs>> {
    const lastUses = new Int32Array(this.rowCount).fill(UNUSED);
    const isLive = (row: number): boolean => lastUses[row] !== UNUSED;
    const liveJobs = ({ jobs }: Computation): Job[] =>
      jobs().filter(({ writes }) => writes.length === 0 || writes.some(isLive));
    for (let index = this.operations.length - 1; index >= 0; index--) {
      const operation = this.operations[index];
      if (operation.kind === 'load') continue;
      const reads =
        operation.kind === 'store' ? operation.rows : liveJobs(operation).flatMap((job) => job.reads);
      for (const row of reads) lastUses[row] = Math.max(lastUses[row], index);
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
        const rows = jobs.reduce((sum, { reads, writes }) => sum + reads.length + writes.length, 0);
        const { kind, kernel, home } = operation;
        instructions.push({ kind, kernel, home, start, count: jobs.length, rows });
      } else {
        const rows = operation.rows.filter(isLive);
        if (rows.length === 0) continue;
        pool.step(index, [
          operation.kind === 'load' ? { reads: [], writes: rows } : { reads: rows, writes: [] },
        ]);
        instructions.push({ ...operation, rows: operation.rows.map((row) => pool.places[row]) });
      }
      yield;
    }
    return { instructions, table: table.words.toArray(), poolRows: pool.size };
  }
}
