/** What a query needs of an engine. A vector has a value for each row of a batch, and a scalar one for all. */

import type { Reduction } from '../../columns/index.ts';
import type { InputTypes } from '../../integer/circuit/circuit.ts';
import type { Inputs } from '../../schemes/schemes.ts';
import { combinedElements } from '../../schemes/totals.ts';
import { mapValues } from '../../support/arrays.ts';
import { type BoundedMap, remembered } from '../../support/caches.ts';
import type { PlainType, Value } from '../../tfhe/index.ts';
import { type Circuit, circuit, type EncryptedType } from '../../tfhe/index.ts';
import type { Values } from './circuits.ts';
import type { Encrypted, Machine, Named, Term } from './machine.ts';

export interface Vector {
  readonly type: EncryptedType | PlainType;
  /** A column, or an array with an entry for each row. */
  readonly data: unknown;
}

export type Vectors = Record<string, Vector>;

/** A circuit's function. Its name and its inputs' types must say all that it depends on. */
export type Body = (inputs: Record<string, Values>) => Record<string, Values>;

/** Some rows of the small table of a join, as inputs of one run. */
export interface Listing {
  readonly scalars: Named;
  at(inputs: Record<string, Values>, field: string, row: number): Value;
}

export abstract class Engine {
  /** A circuit keeps its plans and its compiled programs, so `circuits` lasts as long as the query. */
  constructor(
    protected readonly machine: Machine,
    private readonly circuits: BoundedMap<string, Circuit>,
  ) {}

  /** How many records go together, if a row's inputs and results take so many bits. */
  abstract recordsPerBatch(bits: number): number;
  abstract vectorOf(ciphertexts: readonly Encrypted[]): Vector;
  /** The inverse, for the answer. */
  abstract recordsOf(vectors: Vectors): Named[];
  abstract map(name: string, vectors: Vectors, scalars: Named, body: Body): Promise<Vectors>;
  /** Each total is wide enough for a table of `rows` rows. */
  abstract reduce(terms: readonly Term<Vector>[], rows: number): Promise<Encrypted[]>;
  /** Rows `start` to `end` of the small table, which all lie in one record if that has several. */
  abstract listing(records: readonly Named[], fields: readonly string[], start: number, end: number): Listing;
  /** How many of those a run takes, if each has so many bits and the scanned table so many rows. It is a power of two. */
  abstract lookupRowsPerRun(bits: number, rows: number): number;
  /** Whether a search should take many thresholds in a pass, since they cost little more than few. */
  abstract hasRoomFor(flags: number, rows: number): boolean;

  protected circuitOf(name: string, inputs: Record<string, { type: unknown }>, body: Body): Circuit {
    const types = mapValues(inputs, ({ type }) => type) as InputTypes;
    return remembered(
      this.circuits,
      `${name} ${JSON.stringify(types)}`,
      () => circuit(types, body as never) as Circuit,
    );
  }

  async once(name: string, scalars: Named, body: Body): Promise<Named> {
    const [outputs] = await this.machine.runAll(this.circuitOf(name, scalars, body), [scalars as Inputs]);
    return outputs;
  }

  /** The totals of all rows, from those of several shares of them. */
  async merge(
    reductions: readonly Reduction[],
    shares: readonly (readonly Encrypted[])[],
  ): Promise<Encrypted[]> {
    if (shares.length === 1) return [...shares[0]];
    const scalars = Object.fromEntries(
      shares.flatMap((totals, share) => totals.map((total, term) => [`${share} ${term}`, total])),
    );
    const outputs = await this.once(`merge ${reductions}`, scalars, (inputs) =>
      Object.fromEntries(
        reductions.map((reduction, term) => [
          term,
          combinedElements(
            reduction,
            shares.map((_, share) => inputs[`${share} ${term}`]),
          ),
        ]),
      ),
    );
    return reductions.map((_, term) => outputs[term]);
  }
}

/** How many things of the size `each` a budget allows: at least one, and at most `most`. */
export const fitting = (budget: number, each: number, most: number): number =>
  Math.max(1, Math.min(most, Math.floor(budget / each)));

export const powerOfTwoBelow = (count: number): number => 2 ** Math.floor(Math.log2(count));
