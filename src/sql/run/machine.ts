/**
 * What a query runs on. It runs twice: first on a machine that only counts, which checks every circuit and gives the cost of
 * each call, and then on an evaluator, whose progress those costs weigh.
 */
import {
  type Circuit,
  type Column,
  concat,
  type EncryptedType,
  type PlannedReduction,
  plan,
  type Reduction,
} from '../../columns/index.ts';
import { resultTypeOf } from '../../columns/plan/totals.ts';
import { shapeOf, typeOf } from '../../integer/circuit/types.ts';
import type { AnyEvaluator, AnyRunOptions, Inputs, Storable } from '../../schemes/schemes.ts';
import { throwIfAborted } from '../../support/tasks.ts';
import { progressOf, type Watchers } from '../../support/watchers.ts';

/** A ciphertext or a column. */
export interface Encrypted {
  readonly type: EncryptedType;
  readonly length?: number;
}

export type Named = Record<string, Encrypted>;

export interface Term<Operand = Encrypted> {
  readonly reduction: Reduction;
  readonly column: Operand;
  readonly where?: Operand;
}

/** The last two are only for columns. */
export interface Machine {
  runAll(circuit: Circuit, sets: readonly Inputs[]): Promise<Named[]>;
  reduceAll(terms: readonly Term[]): Promise<Encrypted[]>;
  concat(columns: readonly Encrypted[]): Encrypted;
}

const lengthOf = (inputs: readonly unknown[]): number =>
  inputs.reduce<number>((most, input) => Math.max(most, (input as Encrypted | undefined)?.length ?? 1), 1);

export class Counter implements Machine {
  /** The time of each call, in bootstraps. */
  readonly costs: number[] = [];
  bootstraps = 0;

  constructor(private readonly identity: { scheme: string; insecure: boolean }) {}

  private add(bootstraps: number, work: number): void {
    this.bootstraps += bootstraps;
    this.costs.push(work);
  }

  private count(options: Parameters<typeof plan>[0]): void {
    const { bootstraps, work } = plan({ ...options, insecure: this.identity.insecure });
    this.add(bootstraps, work);
  }

  async runAll(circuit: Circuit, sets: readonly Inputs[]): Promise<Named[]> {
    const length = lengthOf(Object.values(sets[0]));
    if (this.identity.scheme === 'columns') this.count({ circuits: [circuit], rows: length });
    else {
      const bootstraps = sets.length * circuit.cost().bootstraps;
      this.add(bootstraps, bootstraps);
    }
    const outputs = Object.fromEntries(
      Object.entries(circuit.outputs).map(([name, type]) => [name, { type, length }]),
    );
    return sets.map(() => outputs);
  }

  async reduceAll(terms: readonly Term[]): Promise<Encrypted[]> {
    const reductions = terms.map(({ reduction, column, where }) => ({
      reduction,
      type: column.type,
      where: where?.type,
    }));
    this.count({
      reductions: reductions as PlannedReduction[],
      rows: lengthOf(terms.flatMap(({ column, where }) => [column, where])),
    });
    return terms.map(({ reduction, column, where }) => {
      const [own, filter] = [column.type, where?.type ?? 'bool'].map(shapeOf);
      const shape = {
        ...own,
        scalar: resultTypeOf(reduction, own.scalar),
        lengths: [...filter.lengths, ...own.lengths],
      };
      return { type: typeOf(shape) as EncryptedType, length: 1 };
    });
  }

  concat(columns: readonly Encrypted[]): Encrypted {
    return { type: columns[0].type, length: columns.reduce((sum, { length = 1 }) => sum + length, 0) };
  }
}

/** Its calls must be those that `costs` came from, in order. Progress counts the time of bootstraps. */
export class Metered implements Machine {
  private readonly total: number;
  private calls = 0;
  private done = 0;

  constructor(
    private readonly evaluator: Pick<AnyEvaluator, 'runAll' | 'reduceAll'>,
    private readonly costs: readonly number[],
    private readonly options: Watchers,
  ) {
    this.total = Math.ceil(costs.reduce((sum, cost) => sum + cost, 1));
  }

  private next(): AnyRunOptions {
    const { onProgress, signal } = this.options;
    const [start, cost] = [this.done, this.costs[this.calls++] ?? 0];
    throwIfAborted(signal);
    this.done += cost;
    const report = ({ fraction }: { fraction: number }): void =>
      onProgress?.(progressOf(Math.floor(start + fraction * cost), this.total));
    return { signal, onProgress: report };
  }

  runAll(circuit: Circuit, sets: readonly Inputs[]): Promise<Named[]> {
    return this.evaluator.runAll(circuit, sets, this.next()) as Promise<never>;
  }

  reduceAll(terms: readonly Term[]): Promise<Encrypted[]> {
    return this.evaluator.reduceAll?.(terms as unknown as Term<Storable>[], this.next()) as Promise<never>;
  }

  concat(columns: readonly Encrypted[]): Encrypted {
    return concat(columns as Column[]);
  }

  finish(): void {
    this.options.onProgress?.(progressOf(this.total, this.total));
  }
}
