/** Passes over the scanned table, a batch at a time, so that memory does not grow with its rows. */

import type { Reduction } from '../../columns/index.ts';
import { times } from '../../support/arrays.ts';
import { batchesOf } from '../../support/batches.ts';
import { plain, type Value } from '../../tfhe/index.ts';
import { partsOf } from '../graph.ts';
import type { Formula } from '../plan/formulas.ts';
import { formulasOf, rootsOf, type Work } from '../plan/plan.ts';
import { bitsOf } from '../tables/layout.ts';
import { compute, shaped, typeOfRow } from './circuits.ts';
import type { Engine, Vector, Vectors } from './engine.ts';
import type { Joiner } from './join.ts';
import { type Leaves, named, nameOf } from './leaves.ts';
import type { Encrypted, Named, Term } from './machine.ts';

/** A table's ciphertexts, or what stands for them while the cost is counted. */
export interface Table {
  readonly rows: number;
  readonly rowsPerRecord: number;
  records(fields: readonly string[]): AsyncIterable<Named> | Iterable<Named>;
}

/** One formula gives a vector of its type, and several one of arrays. */
export type Wanted = readonly Formula[];

const keyOf = (wanted: Wanted): string => wanted.map(nameOf).join();

/** The flags of a search's thresholds. */
const BITS_PER_RANK = 30;

export class Batch {
  private readonly known = new Map<string, Vector>();

  /** `given` has the fields and what the join found. `first` is the place of its first row in the table. */
  constructor(
    private readonly scan: Scan,
    private readonly given: ReadonlyMap<Formula, Vector>,
    private readonly first: number,
    private readonly rows: number,
  ) {
    for (const [formula, vector] of given) this.known.set(keyOf([formula]), vector);
  }

  /** Those that are not yet known come from one circuit. */
  async vectors(all: readonly Wanted[]): Promise<Vector[]> {
    const { scan, given, known } = this;
    const missing = new Map(
      all.filter((wanted) => !known.has(keyOf(wanted))).map((wanted) => [keyOf(wanted), wanted]),
    );
    if (missing.size > 0) {
      const roots = [...missing.values()].flat();
      const isGiven = (formula: Formula): boolean => given.has(formula);
      const used = partsOf(roots, isGiven);
      const vectors: Vectors = named(used.filter(isGiven), (formula) => given.get(formula) as Vector);
      // A circuit that reads no column gets its length from this too.
      if (!used.some(isGiven) || used.some(({ op }) => op === 'ranked'))
        vectors.row = scan.rowsToEnd(this.first, this.rows);
      const outputs = await scan.engine.map(
        `rows ${[...missing.keys()].join(' ')}`,
        vectors,
        scan.leaves.literalsIn(roots, isGiven),
        (inputs) => {
          const values = compute(roots, (formula) => inputs[nameOf(formula)] as Value, inputs.row as Value);
          return Object.fromEntries(
            [...missing.values()].map(({ length }, index) => [index, shaped(values.splice(0, length))]),
          );
        },
      );
      for (const [index, key] of [...missing.keys()].entries()) known.set(key, outputs[index]);
    }
    return all.map((wanted) => known.get(keyOf(wanted)) as Vector);
  }
}

export class Scan {
  readonly recordsPerBatch: number;
  passes = 0;
  private readonly fields: readonly Formula[];
  /** A table that is one batch is read once, and what is computed of its rows serves every pass. */
  private only: Batch | undefined;

  constructor(
    readonly engine: Engine,
    readonly leaves: Leaves,
    readonly table: Table,
    work: Work<Formula>,
    private readonly joiner?: Joiner,
  ) {
    this.fields = formulasOf(work).filter(({ op }) => op === 'field');
    const held = [...new Set([...this.fields, ...(joiner?.carried ?? []), ...rootsOf(work)])];
    const bits = held.reduce((sum, { type }) => sum + bitsOf(type), BITS_PER_RANK * work.ranks.length);
    this.recordsPerBatch = engine.recordsPerBatch(work.top ? 2 * (bits + work.top.count) : bits);
  }

  /** For `count` rows from `first` on: the number of rows from each to the table's end, in the clear. */
  rowsToEnd(first: number, count: number): Vector {
    const { rows } = this.table;
    return { type: plain(typeOfRow(rows)), data: times(count, (row) => rows - first - row) };
  }

  async *batches(): AsyncGenerator<Batch> {
    const { engine, table, fields } = this;
    this.passes++;
    if (this.only) return yield this.only;
    const names = fields.map(({ detail }) => detail);
    let first = 0;
    for await (const records of batchesOf(keeping(table.records(names), names), this.recordsPerBatch)) {
      const own = new Map(
        fields.map((field) => [field, engine.vectorOf(records.map((record) => record[field.detail]))]),
      );
      const rows = Math.min(table.rows - first, records.length * table.rowsPerRecord);
      const batch = new Batch(
        this,
        new Map([...own, ...((await this.joiner?.lookUp(own, () => this.rowsToEnd(first, rows))) ?? [])]),
        first,
        rows,
      );
      if (rows === table.rows) this.only = batch;
      first += rows;
      yield batch;
    }
  }

  /** One pass, which gives the total of each term over all the batches. */
  async totals(termsOf: (batch: Batch) => Promise<Term<Vector>[]>): Promise<Encrypted[]> {
    let totals: Encrypted[] | undefined;
    for await (const batch of this.batches()) {
      const terms = await termsOf(batch);
      const own = await this.engine.reduce(terms, this.table.rows);
      const reductions: Reduction[] = terms.map(({ reduction }) => reduction);
      totals = totals ? await this.engine.merge(reductions, [totals, own]) : own;
    }
    return totals as Encrypted[];
  }
}

/** Lets go of the other fields. */
async function* keeping(
  records: ReturnType<Table['records']>,
  fields: readonly string[],
): AsyncGenerator<Named> {
  for await (const record of records) yield Object.fromEntries(fields.map((field) => [field, record[field]]));
}
