/**
 * Runs programs on one device, for one ring. Rows go through in groups that share every launch, each row in a part of
 * the pool of its own. The runner owns the pool, the transfer buffer, and the memory of keys, constants and tables.
 */
import type { Backend } from '../../device/backend.ts';
import { exchange } from '../../device/exchange.ts';
import { type Arena, GrowingBuffer, outOfMemory } from '../../device/memory.ts';
import { runPipeline } from '../../device/pipeline.ts';
import type { Launch } from '../../kernel/builder.ts';
import { bytesOf, times, wordsOf } from '../../support/arrays.ts';
import { BoundedMap, remembered } from '../../support/caches.ts';
import { runInSlices, throwIfAborted } from '../../support/tasks.ts';
import type { Watchers } from '../../support/watchers.ts';
import { type Batch, batchesOf, type Footprint, footprintOf } from './batches.ts';
import { ProgramBuilder } from './builder.ts';
import { wordsOfAddress } from './kernels/tiling.ts';
import { bytesIn, Home, isOutOfMemory, LastingMemory, type Need } from './lasting.ts';
import type { Launcher } from './launcher.ts';
import type { MergeLimits } from './merging.ts';
import type { Limbs } from './polynomial.ts';
import type { KernelName, Program } from './program.ts';
import { type Tuning, tuningFor } from './tuning.ts';

/** Tables stay on the device for this many programs and subroutines, besides those that are running. */
const KEPT_TABLES = 256;

/** A program's table on the device, and the addresses of keys and constants that were last written into it. */
interface Table {
  readonly home: Home;
  written?: string;
}

/** The bytes of the pool, and those of each room of the transfer buffer, which has one for each batch in flight. */
interface Room {
  readonly pool: number;
  readonly room: number;
  readonly rooms: number;
}

/** A batch for the rows from `first` on, with its room in the transfer buffer and its launches. */
interface Round<Inputs> {
  readonly batch: Batch<Inputs>;
  readonly first: number;
  readonly count: number;
  readonly room: number;
  readonly launches: readonly Launch[];
}

/** All that a run sets up. It serves the next run too, if that has as many rows and the same homes, and nothing has moved. */
interface Setup<Inputs> {
  readonly rows: number;
  readonly layout: string;
  /** Of the footprint's keys and constants, and then of its tables. */
  readonly homes: readonly Home[];
  readonly rounds: readonly Round<Inputs>[];
}

/** What is worked out once for each program. */
interface Known<Inputs> extends Footprint<Inputs> {
  latest?: Setup<Inputs>;
  /** By the number of rows in a group. */
  readonly batches: BoundedMap<number, Batch<Inputs>[]>;
}

export class ProgramRunner {
  readonly backend: Backend;
  readonly degree: number;
  readonly limbBytes: number;
  readonly lasting: LastingMemory;
  readonly pool: GrowingBuffer;
  private readonly transfers: GrowingBuffer;
  private readonly known = new WeakMap<object, Known<never>>();
  private readonly tables = new WeakMap<object, Table>();
  /** By the addresses that they were made for. A device that sees one array again may replay it as a whole. */
  private readonly launches = new WeakMap<object, BoundedMap<string, Launch[]>>();

  /** `verify` resolves once a kernel has given known answers on this device. */
  constructor(
    private readonly launcher: Launcher,
    arena: Arena,
    private readonly verify: (kernel: KernelName) => Promise<void>,
    private readonly tuning: Tuning = tuningFor(launcher.backend),
  ) {
    ({ backend: this.backend, degree: this.degree } = launcher);
    this.limbBytes = 4 * this.degree;
    this.lasting = new LastingMemory(arena);
    this.pool = new GrowingBuffer(arena);
    this.transfers = new GrowingBuffer(arena);
  }

  /** An empty program to write. `limits` say how far its operations share launches, if not as the device's tuning has it. */
  write<Inputs = void>(limits?: MergeLimits): ProgramBuilder<Inputs> {
    const { degree, launcher, tuning } = this;
    return new ProgramBuilder({
      degree,
      limits: limits ?? {
        launchLimbs: tuning.mergedElements / degree,
        aheadLimbs: tuning.aheadElements / degree,
      },
      leastConversions: tuning.conversionElements / degree,
      transformJob: (prime, from, to) => launcher.transformJob(prime, from, to),
    });
  }

  /** Links a program that is needed for this one run, and gives the limbs that each row stored. */
  async runOnce<Inputs>(
    builder: ProgramBuilder<Inputs>,
    rows: readonly Inputs[],
    watchers?: Watchers,
  ): Promise<Limbs[]> {
    return this.runLinked(await runInSlices(builder.link()), rows, watchers);
  }

  /** The same for one that is linked. Its table does not stay on the device. */
  async runLinked<Inputs>(
    program: Program<Inputs>,
    rows: readonly Inputs[],
    watchers?: Watchers,
  ): Promise<Limbs[]> {
    try {
      return await this.run(program, rows, watchers);
    } finally {
      await Promise.allSettled([this.lasting.drop(this.tableOf(program).home)]);
    }
  }

  /** `runOnce` for a program that takes no inputs. */
  async runAlone(builder: ProgramBuilder<void>): Promise<Limbs> {
    return (await this.runOnce(builder, [undefined]))[0];
  }

  /** The steps in which one row's progress is reported. */
  stepsOf<Inputs>(program: Program<Inputs>): number {
    return this.know(program).stages;
  }

  /** Refuses a program of which not even one row fits the device. */
  async demand<Inputs>(program: Program<Inputs>, row: Inputs): Promise<void> {
    if (this.setupFor(program, row)) return;
    const needs = this.needsOf(program, row);
    await this.lasting.holding(needs, () => this.groupSize(program, 1, needs));
  }

  /** Makes an allocation outside any run, giving up the pool and then keys and constants if there is no room for it. */
  async makingRoom<T>(allocate: () => Promise<T>): Promise<T> {
    try {
      return await allocate();
    } catch (error) {
      if (!isOutOfMemory(error)) throw error;
      await this.shrink();
      return this.lasting.makingRoom(allocate);
    }
  }

  /** Gives back the pool and the transfer buffer. The next run takes them again. */
  async shrink(): Promise<void> {
    await this.pool.release();
    await this.transfers.release();
  }

  /** Runs a program on each row, and gives the limbs that each stored. One run at a time: they share the pool. */
  async run<Inputs>(
    program: Program<Inputs>,
    rows: readonly Inputs[],
    watchers: Watchers = {},
  ): Promise<Limbs[]> {
    if (rows.length === 0) return [];
    let setup = this.setupFor(program, rows[0]);
    if (setup?.rows === rows.length) this.lasting.touch(setup.homes);
    else setup = await this.setUp(program, rows, watchers.signal);

    const { backend, degree, pool } = this;
    const stored = rows.map((): Limbs[] => []);
    const { signal, onProgress } = watchers;
    const options = {
      signal,
      onProgress,
      lookAhead: this.tuning.lookAhead,
      total: rows.length * this.stepsOf(program),
    };
    await runPipeline(options, async (send) => {
      for (const { batch, first, count, room, launches } of setup.rounds) {
        const { parts, destinations } = batch.gather(rows.slice(first, first + count), pool.address, room);
        const download = { from: room + batch.downloadStart, sizes: destinations.map(({ bytes }) => bytes) };
        await send(batch.stages.length * count, async () => {
          const arrays = await exchange(backend, { upload: { to: room, parts }, launches, download });
          for (const [index, { row, store }] of destinations.entries()) {
            const words = wordsOf(arrays[index]);
            stored[first + row][store] = times(words.length / degree, (limb) =>
              words.subarray(limb * degree, (limb + 1) * degree),
            );
          }
        });
      }
    });
    return stored.map((stores) => stores.flat());
  }

  /** It changes whenever any of the runner's memory moves. */
  private get layout(): string {
    const { lasting, pool, transfers } = this;
    return `${lasting.drops} ${pool.address} ${pool.bytes} ${transfers.address} ${transfers.bytes}`;
  }

  private setupFor<Inputs>(program: Program<Inputs>, row: Inputs): Setup<Inputs> | undefined {
    const { latest, lastings } = this.know(program);
    const holds =
      latest?.layout === this.layout &&
      lastings.every((lasting, index) => lasting.homeFor(row) === latest.homes[index]);
    return holds ? latest : undefined;
  }

  private async setUp<Inputs>(
    program: Program<Inputs>,
    rows: readonly Inputs[],
    signal?: AbortSignal,
  ): Promise<Setup<Inputs>> {
    const known = this.know(program);
    known.latest = undefined;
    for (const kernel of known.kernels) await this.verify(kernel);
    const needs = this.needsOf(program, rows[0]);
    const rounds = await this.lasting.holding(needs, async () => {
      const size = await this.groupSize(program, rows.length, needs);
      const wanted = this.roomFor(program, size, rows.length);
      // Filling runs other programs. They use this pool if it is there, where one of their own would leave a hole.
      await this.reserve(wanted);
      for (const need of needs) {
        throwIfAborted(signal);
        await this.lasting.load(need);
      }
      await this.reserve(wanted);
      for (const each of known.programs) await this.writeTable(each, rows[0]);

      const list: Round<Inputs>[] = [];
      for (let first = 0; first < rows.length; first += size) {
        const count = Math.min(size, rows.length - first);
        for (const batch of this.batchesFor(program, count)) {
          const room = this.transfers.address + (list.length % wanted.rooms) * wanted.room;
          list.push({ batch, first, count, room, launches: await this.launchesOf(program, batch, room) });
        }
      }
      return list;
    });
    known.latest = { rows: rows.length, layout: this.layout, homes: needs.map(({ home }) => home), rounds };
    return known.latest;
  }

  private know<Inputs>(program: Program<Inputs>): Known<Inputs> {
    const known = this.known as WeakMap<object, unknown> as WeakMap<object, Known<Inputs>>;
    return remembered(known, program, () => ({
      ...footprintOf(program, this.degree),
      batches: new BoundedMap(8),
    }));
  }

  private batchesFor<Inputs>(program: Program<Inputs>, rows: number): Batch<Inputs>[] {
    return remembered(this.know(program).batches, rows, () =>
      batchesOf(program, rows, this.degree, this.tuning.batch),
    );
  }

  private tableOf<Inputs>(program: Program<Inputs>): Table {
    return remembered(this.tables, program, () => ({ home: new Home('table', program.table.byteLength) }));
  }

  private needsOf<Inputs>(program: Program<Inputs>, row: Inputs): Need[] {
    const { lastings, programs } = this.know(program);
    const tables = programs.map((each): Need => {
      const table = this.tableOf(each);
      const fill = async (): Promise<void> => {
        table.written = undefined;
        const idle = this.lasting.idle().filter(({ kind }) => kind === 'table');
        for (const home of idle.slice(0, -KEPT_TABLES)) await this.lasting.drop(home);
      };
      return { home: table.home, fill };
    });
    const others = lastings.map(
      (lasting): Need => ({ home: lasting.homeFor(row), fill: (address) => lasting.fill(address, row) }),
    );
    return [...others, ...tables];
  }

  /** Writes the table if it is new to the device, and its addresses if a key or constant has moved. */
  private async writeTable<Inputs>(program: Program<Inputs>, row: Inputs): Promise<void> {
    const table = this.tableOf(program);
    const addresses = program.lastings.map((lasting) => lasting.homeFor(row).address as number);
    if (table.written === addresses.join()) return;
    const words = program.table.slice(0, table.written === undefined ? undefined : 4 * addresses.length);
    for (const [index, address] of addresses.entries()) words.set(wordsOfAddress(address), 4 * index);
    table.written = undefined;
    await this.backend.submit([{ kind: 'write', to: table.home.address as number, data: bytesOf(words) }]);
    table.written = addresses.join();
  }

  private async reserve({ pool, room, rooms }: Room): Promise<void> {
    await this.lasting.makingRoom(() => this.pool.reserve(pool));
    await this.lasting.makingRoom(() => this.transfers.reserve(room * rooms));
  }

  private roomFor<Inputs>(program: Program<Inputs>, size: number, rows: number): Room {
    const batches = [size, rows % size].flatMap((count) =>
      count > 0 ? this.batchesFor(program, count) : [],
    );
    const count = Math.ceil(rows / size) * batches.length;
    return {
      pool: size * this.know(program).poolLimbs * this.limbBytes,
      room: batches.reduce((most, { bytes }) => Math.max(most, bytes), 0),
      rooms: this.backend.exchange ? Math.min(count, this.tuning.lookAhead) : 1,
    };
  }

  /** Enough rows to fill the average launch, as far as memory allows. Unless it is all the rows, it is a power of two. */
  private async groupSize<Inputs>(
    program: Program<Inputs>,
    rows: number,
    needs: readonly Need[],
  ): Promise<number> {
    const { tuning, pool, transfers } = this;
    const { stages, traffic, poolLimbs, hostBytes } = this.know(program);
    const most = Math.min(
      tuning.rows,
      (2 * tuning.launchElements * stages) / (traffic * this.degree),
      tuning.poolBytes / (poolLimbs * this.limbBytes),
      tuning.batch.hostBytes / hostBytes,
    );
    let size = rows <= most ? rows : 2 ** Math.floor(Math.log2(Math.max(1, most)));
    const homes = new Set(needs.map(({ home }) => home));
    const missing = bytesIn([...homes].filter(({ address }) => address === undefined));
    const wanted = this.roomFor(program, size, rows);
    if (missing === 0 && wanted.pool <= pool.bytes && wanted.room * wanted.rooms <= transfers.bytes)
      return size;

    const free = (await this.backend.availableBytes()) + pool.bytes + transfers.bytes;
    const bytesFor = (count: number): number => {
      const { pool: places, room, rooms } = this.roomFor(program, count, rows);
      return places + room * rooms;
    };
    // Rows only add speed, so they take at most half of what is free, and evict nothing.
    while (size > 1 && missing + 2 * bytesFor(size) > free) size = 2 ** Math.ceil(Math.log2(size) - 1);
    const [needed, available] = [missing + bytesFor(size), free + bytesIn(this.lasting.idle())];
    const present = bytesIn(homes) - missing;
    if (needed > available) throw outOfMemory(this.backend.info, needed + present, available + present);
    if (missing > free - pool.bytes - transfers.bytes) await this.shrink();
    return size;
  }

  private async launchesOf<Inputs>(
    program: Program<Inputs>,
    batch: Batch<Inputs>,
    room: number,
  ): Promise<Launch[]> {
    const pool = this.pool.address;
    const addressOf = (each: Program<Inputs>): number => this.tableOf(each).home.address as number;
    const key = [pool, room, ...this.know(program).programs.map(addressOf)].join();
    const known = remembered(this.launches, batch, () => new BoundedMap(this.tuning.lookAhead));
    let launches = known.get(key);
    if (!launches) {
      launches = [];
      for (const { stage, addresses } of batch.stages) {
        const places = { pool, table: addressOf(stage.program), ports: room + addresses };
        launches.push(...(await this.launcher.launchesOf(stage, places)));
      }
      known.set(key, launches);
    }
    return launches;
  }
}
