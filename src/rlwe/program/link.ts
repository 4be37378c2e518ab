/** Linking drops the work that nothing reads, merges launches, and gives each limb a place for as long as it lives. */

import { IntList, roundUp } from '../../support/arrays.ts';
import { remembered } from '../../support/caches.ts';
import type { Task } from '../../support/tasks.ts';
import { bypassPool, type LiveOperation, type Outside } from './bypass.ts';
import { directPlace } from './kernels/tiling.ts';
import type { Lasting } from './lasting.ts';
import { type MergeLimits, mergeLaunches, type Node } from './merging.ts';
import {
  type Access,
  type Encoder,
  type Instruction,
  type JobList,
  type KernelName,
  type OnDevice,
  type Operation,
  type Port,
  type Program,
  type ProgramWriter,
  UNUSED,
} from './program.ts';

class Table implements Encoder {
  readonly words = new IntList();
  /** Of the launch that is being encoded: the ends that its jobs reach directly, and their numbers. */
  readonly ports = new Map<object, number>();
  private readonly starts = new Map<string | Uint32Array, number>();

  constructor(
    private readonly places: Int32Array,
    private readonly lastings: ReadonlyMap<Lasting, number>,
    private readonly outside: ReadonlyMap<number, Outside<never>>,
  ) {
    for (let word = 0; word < 4 * lastings.size; word++) this.words.push(0);
  }

  placeOf(limb: number): number {
    const { end, index = 0 } = this.outside.get(limb) ?? {};
    return end
      ? directPlace(
          remembered(this.ports, end, () => this.ports.size),
          index,
        )
      : this.places[limb];
  }

  addressOf(lasting: Lasting): number {
    return 4 * (this.lastings.get(lasting) as number);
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

  /** `lastUses` has the last launch that reads each limb, or UNUSED. */
  constructor(
    private readonly lastUses: Int32Array,
    private readonly outside: ReadonlyMap<number, unknown>,
  ) {
    this.places = new Int32Array(lastUses.length).fill(UNUSED);
  }

  /** Places the limbs that a launch writes, and then frees those that it is the last to touch. */
  step(launch: number, jobs: readonly Access[]): void {
    const { places, lastUses, outside } = this;
    const readers = new Map<number, number>();
    for (const limb of jobs.flatMap((job) => [...new Set(job.reads)])) {
      if (lastUses[limb] === launch && !outside.has(limb)) readers.set(limb, (readers.get(limb) ?? 0) + 1);
    }
    for (const { writes, overwrites } of jobs) {
      for (const [index, limb] of writes.entries()) {
        if (outside.has(limb)) continue;
        const spent = overwrites?.[index].find((other) => readers.get(other) === 1);
        if (spent !== undefined) readers.delete(spent);
        places[limb] = spent === undefined ? (this.free.pop() ?? this.size++) : places[spent];
      }
    }
    const unread = jobs
      .flatMap((job) => job.writes)
      .filter((limb) => lastUses[limb] === UNUSED && !outside.has(limb));
    for (const limb of [...readers.keys(), ...unread]) this.free.push(places[limb]);
  }
}

/** A limb of the pool, and the port and word outside it that it is copied to or from. */
type Copy = readonly [limb: number, port: number, word: number, words: number];

type Of<Inputs, Kind> = Extract<Operation<Inputs>, { kind: Kind }>;

class Linker<Inputs> {
  private readonly isLive: Uint8Array;
  private readonly lastUses: Int32Array;
  private readonly pool: Pool;
  private readonly table: Table;
  private readonly outside = new Map<number, Outside<Inputs>>();

  constructor(
    private readonly writer: ProgramWriter<Inputs>,
    private readonly degree: number,
  ) {
    this.isLive = new Uint8Array(writer.limbCount);
    this.lastUses = new Int32Array(writer.limbCount).fill(UNUSED);
    this.pool = new Pool(this.lastUses, this.outside);
    this.table = new Table(this.pool.places, writer.lastings, this.outside);
  }

  *link(limits: MergeLimits): Task<Program<Inputs>> {
    const operations = bypassPool(yield* this.findLive(), this.writer.limbCount, this.outside);
    const launches = yield* mergeLaunches(this.nodesOf(operations), limits);
    for (const [launch, numbers] of launches.entries()) {
      for (const number of numbers) for (const limb of operations[number].reads) this.lastUses[limb] = launch;
    }
    const instructions: Instruction<Inputs>[] = [];
    const ends = { parameters: [] as number[], results: [] as number[] };
    for (const [launch, numbers] of launches.entries()) {
      const merged = numbers.map((number) => operations[number].operation);
      const [first] = merged;
      if (first.kind === 'parameters' || first.kind === 'results') {
        this.pool.step(launch, this.accessesOf(first));
        ends[first.kind] = first.limbs.map((limb) => this.pool.places[limb]);
      } else {
        instructions.push(this.instructionOf(launch, merged));
      }
      yield;
    }
    return {
      instructions,
      table: this.table.words.toArray(),
      lastings: [...this.writer.lastings.keys()] as Lasting<Inputs>[],
      poolLimbs: this.pool.size,
      parameterPlaces: ends.parameters,
      resultPlaces: ends.results,
    };
  }

  private live(limbs: readonly number[]): number[] {
    return limbs.filter((limb) => this.isLive[limb]);
  }

  /** What is left of an operation once dead work has gone. Stores are side effects, so they always stay. */
  private accessesOf(operation: Operation<Inputs>): Access[] {
    if (operation.kind === 'compute')
      return operation.jobs().filter(({ writes }) => this.live(writes).length > 0);
    if (operation.kind === 'store' || operation.kind === 'results')
      return [{ reads: operation.limbs, writes: [] }];
    const writes = this.live(operation.limbs);
    const reads =
      operation.kind === 'call'
        ? operation.given.filter((_, index) => operation.routine.parameterPlaces[index] !== UNUSED)
        : [];
    return writes.length > 0 || operation.kind === 'parameters' ? [{ reads, writes }] : [];
  }

  private *findLive(): Task<LiveOperation<Inputs>[]> {
    const found: LiveOperation<Inputs>[] = [];
    for (const operation of this.writer.operations.toReversed()) {
      const accesses = this.accessesOf(operation);
      if (accesses.length === 0) continue;
      const reads = Int32Array.from(accesses.flatMap((access) => access.reads));
      for (const limb of reads) this.isLive[limb] = 1;
      found.push({ operation, reads, writes: Int32Array.from(accesses.flatMap((access) => access.writes)) });
      yield;
    }
    return found.reverse();
  }

  private nodesOf(operations: readonly LiveOperation<Inputs>[]): Node[] {
    const makers = new Int32Array(this.writer.limbCount).fill(UNUSED);
    return operations.map(({ operation, reads, writes }, number): Node => {
      for (const limb of writes) makers[limb] = number;
      const needs = [...new Set(reads.map((limb) => makers[limb]))].filter((maker) => maker !== UNUSED);
      const own = operation.kind === 'call' ? operation.routine : operation.kind;
      const kind = operation.kind === 'compute' ? operation.kernel.join() : own;
      const frame = operation.kind === 'call' ? operation.routine.poolLimbs : 0;
      return { kind, needs, made: writes.length, traffic: reads.length + writes.length + frame };
    });
  }

  private instructionOf(launch: number, merged: Operation<Inputs>[]): Instruction<Inputs> {
    const [first] = merged;
    if (first.kind === 'compute') {
      const jobs = (merged as Of<Inputs, 'compute'>[])
        .flatMap((operation) => operation.jobs())
        .filter(({ writes }) => this.live(writes).length > 0)
        .sort((a, b) => (a.rank ?? 0) - (b.rank ?? 0));
      this.pool.step(launch, jobs);
      this.table.ports.clear();
      const start = this.table.add(jobs.flatMap((job) => job.encode(this.table)));
      const traffic = jobs.reduce((sum, { reads, writes }) => sum + reads.length + writes.length, 0);
      const ports = [...this.table.ports.keys()].map((end) => ({
        end: end as OnDevice<Inputs>,
        first: 0,
        count: 0,
      }));
      const kernel = (ports.length > 0 ? [...first.kernel, 'direct'] : first.kernel) as KernelName;
      return { kind: 'compute', kernel, ports, jobs: { start, count: jobs.length, traffic } };
    }
    this.pool.step(
      launch,
      merged.flatMap((operation) => this.accessesOf(operation)),
    );
    if (first.kind === 'call') return this.callOf(merged as Of<Inputs, 'call'>[]);
    if (first.kind === 'load')
      return { kind: 'load', ...this.transferOf(merged as Of<Inputs, 'load'>[], ({ source }) => source) };
    return { kind: 'store', ...this.transferOf(merged as Of<Inputs, 'store'>[], ({ sink }) => sink) };
  }

  private copiesOf(copies: readonly Copy[]): JobList {
    const start = this.table.add(copies.flatMap(([limb, ...rest]) => [this.pool.places[limb], ...rest]));
    return { start, count: copies.length, traffic: 2 * copies.length };
  }

  private transferOf<Transfer extends { readonly limbs: readonly number[] }, End extends object>(
    transfers: readonly Transfer[],
    endOf: (transfer: Transfer) => End,
  ): { ports: Port<End>[]; jobs: JobList } {
    const copies: Copy[] = [];
    const ports = transfers.map((transfer, port) => {
      const [{ limbs }, end] = [transfer, endOf(transfer)];
      const words = 'words' in end ? (end.words as number) : this.degree;
      const first = limbs.findIndex((limb) => this.isLive[limb]);
      const used = limbs.slice(first, limbs.findLastIndex((limb) => this.isLive[limb]) + 1);
      for (const [index, limb] of used.entries())
        if (this.isLive[limb]) copies.push([limb, port, index * words, words]);
      return { end, first, count: used.length };
    });
    return { ports, jobs: this.copiesOf(copies) };
  }

  /** A row's calls have their pools end to end, behind one port. */
  private callOf(calls: readonly Of<Inputs, 'call'>[]): Instruction<Inputs> {
    const [{ routine }] = calls;
    const copies = (side: 'given' | 'limbs', places: readonly number[]): Copy[] =>
      calls.flatMap((call, number) =>
        call[side].flatMap((limb, index): Copy[] => {
          const word = (number * routine.poolLimbs + places[index]) * this.degree;
          return places[index] !== UNUSED && this.isLive[limb] ? [[limb, 0, word, this.degree]] : [];
        }),
      );
    return {
      kind: 'call',
      routine,
      calls: calls.length,
      given: this.copiesOf(copies('given', routine.parameterPlaces)),
      results: this.copiesOf(copies('limbs', routine.resultPlaces)),
    };
  }
}

export function link<Inputs>(
  writer: ProgramWriter<Inputs>,
  degree: number,
  limits: MergeLimits,
): Task<Program<Inputs>> {
  return new Linker(writer, degree).link(limits);
}
