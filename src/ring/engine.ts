/**
 * Primes with their tables on a device, and the launches that transform rows modulo them. Every kernel in those launches
 * has given a known answer on the device.
 */
import type { Backend } from '../device/backend.ts';
import { loadChecked } from '../device/known-answer.ts';
import type { Arena } from '../device/memory.ts';
import type { Launch } from '../kernel/builder.ts';
import { bytesOf } from '../support/arrays.ts';
import { runInSlices } from '../support/tasks.ts';
import { kindOfPrime, type WideField, wordBytes } from './kernels/field.ts';
import type { RowArguments, RowShape } from './kernels/rows.ts';
import type { NttSchedule, Passes } from './ntt/steps.ts';
import { makeTable, type Transform, tableBytes } from './ntt/tables.ts';
import { threadSchedule } from './ntt/threads.ts';
import { vectorSchedule } from './ntt/vectors.ts';
import { RingChecks } from './self-check.ts';

/** Some of an engine's primes, in an order, as kernels read them. */
export interface Basis {
  readonly primes: number;
  readonly limbs: number;
}

/** Device addresses, and how many rows lie there. */
export interface Rows {
  readonly to: number;
  readonly from: number;
  readonly rows: number;
  readonly basis: Basis;
  /** For transforms: the rows from the start of one group of the basis's limbs to the next. By default they are packed. */
  readonly stride?: number;
}

export class RingEngine {
  readonly rowBytes: number;
  private readonly bases = new Map<string, Promise<Basis>>();

  private constructor(
    readonly backend: Backend,
    private readonly arena: Arena,
    readonly shape: RowShape,
    readonly schedule: NttSchedule,
    private readonly tables: number,
    readonly checks: RingChecks,
  ) {
    this.rowBytes = wordBytes(shape.kind) << shape.logSize;
  }

  /** The primes must all take the same size of word, and wide ones need `wideField`. The arena owns the tables. */
  static async open(
    backend: Backend,
    arena: Arena,
    logSize: number,
    transforms: readonly Transform[],
    wideField?: WideField,
  ): Promise<RingEngine> {
    const largest = transforms.reduce((most, { prime }) => (prime > most ? prime : most), 0n);
    const shape = { kind: kindOfPrime(largest), logSize, wideField };
    const { target } = backend;
    const schedule = target.style === 'gpu' ? threadSchedule(target, shape) : vectorSchedule(target, shape);
    const tables = await arena.allocate(transforms.length * tableBytes(shape));
    let checks: RingChecks | undefined;
    for (const [index, transform] of transforms.entries()) {
      const table = await runInSlices(makeTable(shape, schedule.steps, transform));
      // A check serves every engine on the device, so it brings its own copy of a table.
      if (transform.prime === largest) checks = new RingChecks(shape, transform, bytesOf(table).slice());
      await backend.submit([{ kind: 'write', to: tables + index * tableBytes(shape), data: bytesOf(table) }]);
    }
    return new RingEngine(backend, arena, shape, schedule, tables, checks as RingChecks);
  }

  /** An entry of a basis, for the prime at this place in the list that the engine was opened with. */
  entry(place: number, from: number, to: number): number[] {
    return [place * tableBytes(this.shape), from, to, 0];
  }

  /** The primes at these places in the list that the engine was opened with. */
  basis(places: readonly number[]): Promise<Basis> {
    const key = places.join();
    if (!this.bases.has(key)) {
      const starts = Uint32Array.from(places.flatMap((place, limb) => this.entry(place, limb, limb)));
      const basis = this.arena.upload(starts).then((primes) => ({ primes, limbs: places.length }));
      this.bases.set(key, basis);
      basis.catch(() => this.bases.delete(key));
    }
    return this.bases.get(key) as Promise<Basis>;
  }

  /** Makes the forward and inverse transforms ready, which otherwise happens at their first use. */
  loadTransforms(): Promise<Record<'forward' | 'inverse', Passes>> {
    return loadChecked(this.backend, {
      key: ['ntt', this.shape],
      what: 'number-theoretic transform',
      define: () => {
        const [forward, inverse] = [this.schedule.define('forward'), this.schedule.define('inverse')];
        return { forward, inverse, kernels: [...forward.kernels, ...inverse.kernels] };
      },
      isRight: ({ forward, inverse }, probe) => this.checks.transforms(forward, inverse, probe),
    });
  }

  /** Between natural order and evaluations in bit-reversed order. */
  async transform(direction: 'forward' | 'inverse', rows: Rows): Promise<Launch[]> {
    return (await this.loadTransforms())[direction].launches(this.argumentsFor(rows));
  }

  argumentsFor({ to, from, rows, basis, stride = basis.limbs }: Rows): RowArguments {
    return { to, from, rows, stride, ...basis, tables: this.tables };
  }
}
