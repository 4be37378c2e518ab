/**
 * Device memory that outlasts a run: keys, encoded constants and programs' tables. Each piece is filled when a run first
 * needs it. All can be made again from what the host holds, so the least recently used give way when memory is short.
 */
import type { Arena } from '../../device/memory.ts';
import { CipherloomError } from '../../support/errors.ts';

/** The place of one key, constant or table. Only constants count against the budget. */
export class Home {
  /** Undefined unless it is on the device, and filled. */
  address: number | undefined;

  constructor(
    readonly kind: 'key' | 'constant' | 'table',
    readonly bytes: number,
  ) {}
}

/** Limbs that a program reads and never writes. Which ones may depend on a run's inputs, but not on the row. */
export interface Lasting<Inputs = never> {
  homeFor(inputs: Inputs): Home;
  /** Writes the limbs at this address. It may run other programs. */
  fill(address: number, inputs: Inputs): Promise<unknown>;
}

/** A home, and how to fill it if it is not on the device. */
export interface Need {
  readonly home: Home;
  fill(address: number): Promise<unknown>;
}

/** A key that is the same in every run. */
export function lastingKey(bytes: number, fill: Need['fill']): Lasting<unknown> {
  const home = new Home('key', bytes);
  return { homeFor: () => home, fill };
}

export const isOutOfMemory = (error: unknown): boolean =>
  error instanceof CipherloomError && error.code === 'OUT_OF_MEMORY';

export const bytesIn = (homes: Iterable<Home>): number =>
  [...homes].reduce((sum, { bytes }) => sum + bytes, 0);

export class LastingMemory {
  /** The most bytes that constants may take. */
  budget = 0;
  /** How many homes have been given up. */
  drops = 0;
  /** From the least recently used. */
  private readonly loaded = new Set<Home>();
  /** The homes of each run in progress. Filling one is a run within a run. */
  private readonly held: ReadonlySet<Home>[] = [];

  constructor(private readonly arena: Arena) {}

  /** Keeps these homes from being evicted until `work` ends. */
  async holding<T>(needs: readonly Need[], work: () => Promise<T>): Promise<T> {
    this.held.push(new Set(needs.map(({ home }) => home)));
    try {
      return await work();
    } finally {
      this.held.pop();
    }
  }

  /** The homes that may be evicted now, from the least recently used. */
  idle(): Home[] {
    return [...this.loaded].filter((home) => !this.held.some((homes) => homes.has(home)));
  }

  bytesOf(kind: Home['kind']): number {
    return bytesIn([...this.loaded].filter((home) => home.kind === kind));
  }

  /** Puts a held home on the device, unless it is there. If filling fails, nothing of it is left. */
  async load({ home, fill }: Need): Promise<void> {
    if (home.address === undefined) {
      if (home.kind === 'constant') await this.trimConstants(this.budget - home.bytes);
      const address = await this.makingRoom(() => this.arena.allocate(home.bytes));
      try {
        await fill(address);
      } catch (error) {
        await Promise.allSettled([this.arena.free(address)]);
        throw error;
      }
      home.address = address;
    }
    this.touch([home]);
  }

  /** Notes a use of homes that are on the device. */
  touch(homes: readonly Home[]): void {
    for (const home of homes) {
      this.loaded.delete(home);
      this.loaded.add(home);
    }
  }

  async drop(home: Home): Promise<void> {
    const { address } = home;
    home.address = undefined;
    this.drops++;
    if (this.loaded.delete(home)) await this.arena.free(address as number);
  }

  /** Tries an allocation again, with one more idle home evicted each time, until it succeeds or none is left. */
  async makingRoom<T>(allocate: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await allocate();
      } catch (error) {
        const [oldest] = this.idle();
        if (!oldest || !isOutOfMemory(error)) throw error;
        await this.drop(oldest);
      }
    }
  }

  private async trimConstants(most: number): Promise<void> {
    let bytes = this.bytesOf('constant');
    for (const home of this.idle()) {
      if (bytes <= most) return;
      if (home.kind !== 'constant') continue;
      bytes -= home.bytes;
      await this.drop(home);
    }
  }
}
