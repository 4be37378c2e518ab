/**
 * Bounds on each row's error, in steps of a block's value. They add by absolute weight, so they hold for any data and
 * however two noises are related. docs/columns-noise.md derives them. All are those of the secure parameters with the most
 * noise, so a circuit has one plan whatever the keys.
 */
import type { Slots } from '../../bootstrap/arithmetic.ts';
import { interpolationError, seriesLength } from '../../bootstrap/hermite.ts';
import type { Powers } from '../../bootstrap/series.ts';
import { times } from '../../support/arrays.ts';
import { BoundedMap, remembered } from '../../support/caches.ts';
import { Operations, type Table, type WeightedSlots } from '../core/operations.ts';
import {
  FINE_RATIO,
  type Parameters,
  parametersOf,
  SMALL_KEY,
  STANDARD,
  STORED_RATIO,
} from '../core/parameters.ts';

/** The longest series that reaches the lowest level. */
export const MAX_SERIES = 32;

/** A value in slots, at the highest level that it could be had at, with its bounds at any level up to that. */
export interface Estimate {
  readonly ceiling: number;
  readonly magnitude: number;
  readonly error: number;
}

const worstOf = (values: readonly Slots[]): number => Math.max(...values.map(({ error }) => error));

export class Bounds {
  readonly operations: Operations;
  /** What a bootstrap adds to its sum before the table, as a fraction of the modulus. */
  readonly angle: number;
  /** What storing adds to an output, with a fresh encryption of zero. */
  readonly storing: number;
  private readonly all: readonly Operations[];
  private readonly powers: Powers;
  private readonly floors = new BoundedMap<string, Estimate>(4096);

  constructor(private readonly sets: readonly Parameters[]) {
    this.all = sets.map((parameters) => new Operations(parameters));
    [this.operations] = this.all;
    const { baseRounding, laneNoise } = this.operations;
    this.angle =
      Math.max(...sets.map(({ front }) => front.angleError)) + baseRounding + laneNoise / FINE_RATIO;
    this.storing = 3 * baseRounding * STORED_RATIO;
    const roots = sets.map(({ front, planning }) => front.apply(planning));
    this.powers = this.operations.powersOf({ ...roots[0], error: worstOf(roots) });
  }

  /** A table's result when its sum is exact. */
  floorOf(table: Table): Estimate {
    return remembered(this.floors, `${table.entries} ${table.order}`, () => {
      const results: Slots[] = [];
      for (const level of this.sets[0].levels.keys()) {
        const result = this.operations.lookUp(this.powers, table, level);
        if (!result) break;
        results.push(result);
      }
      return { ceiling: results.length - 1, magnitude: results[0].magnitude, error: worstOf(results) };
    });
  }

  /** A table's result when its sum is off by at most `offset` of a step between entries. */
  lookUp(table: Table, offset: number): Estimate {
    const { entries, order } = table;
    const floor = this.floorOf(table);
    return {
      ...floor,
      error: floor.error + interpolationError(entries, order, offset + this.angle * entries.length),
    };
  }

  canApply({ entries, order }: Table): boolean {
    return seriesLength(entries.length, order) <= MAX_SERIES;
  }

  /** The terms are taken to come from their ceilings, which costs the most. */
  sum(terms: readonly (readonly [Estimate, number])[], constant: number, level: number): Slots {
    const { levels } = this.sets[0];
    const weighted = terms.map(
      ([{ ceiling, magnitude, error }, weight]): WeightedSlots => [
        { ...levels[ceiling], magnitude, error, ciphertexts: [] },
        weight,
      ],
    );
    return this.operations.sum(weighted, constant, level);
  }

  /** `sideAt` gives both sides at a level. */
  product(ceiling: number, sidesAt: (level: number) => Slots[]): Estimate {
    const { operations } = this;
    const results = times(ceiling + 1, (level) => {
      const [a, b] = sidesAt(level + 1).map((side) => operations.math.real(side));
      return operations.product(a, b, level);
    });
    return { ceiling, magnitude: results[0].magnitude, error: worstOf(results) };
  }

  /** The error of a sum of values in slots, once it is in coefficients. */
  inCoefficients(terms: readonly (readonly [Estimate, number])[]): number {
    if (terms.length === 0) return 0;
    const sum = this.sum(terms, 0, 0);
    return Math.max(...this.all.map((operations) => operations.errorInCoefficients(sum)));
  }
}

let secure: Bounds | undefined;

export function secureBounds(): Bounds {
  secure ??= new Bounds([STANDARD, SMALL_KEY].map(parametersOf));
  return secure;
}
