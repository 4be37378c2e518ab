/** Brings a column down to one row, in rounds. plan/reductions.ts has their plans. */
import { BOOL, findScalar, MAX_BITS, type Scalar, U32 } from '../../integer/scalar.ts';
import type { EncryptionKey } from '../../rlwe/core/keys.ts';
import { chunks, times } from '../../support/arrays.ts';
import { BoundedMap, remembered } from '../../support/caches.ts';
import { CipherloomError } from '../../support/errors.ts';
import { ROW_BITS } from '../core/nibbles.ts';
import { FINE_LIMBS } from '../core/parameters.ts';
import { capacityOf, lanesOf, type Part } from '../core/parts.ts';
import {
  firstRound,
  maxRound,
  type Reduction,
  type Round,
  sumRound,
  windowsAfter,
} from '../plan/reductions.ts';
import { scheduleOf } from '../plan/schedule.ts';
import type { Engine } from './engine.ts';
import type { Meter } from './meter.ts';
import type { Delivery, Pass, Piece } from './piece.ts';

export function resultTypeOf(reduction: Reduction, scalar: Scalar): Scalar {
  if (reduction === 'min' || reduction === 'max') return scalar;
  if (reduction === 'count' || scalar === BOOL) return U32;
  const wider = findScalar(`${scalar.signed ? 'i' : 'u'}${scalar.bits + ROW_BITS}`);
  if (wider) return wider;
  throw new CipherloomError(
    'TOO_LARGE',
    `A sum is ${ROW_BITS} bits wider than its column, so that it never wraps, and no type has more than ${MAX_BITS} bits. Cast the ${scalar.name} to a narrower type first.`,
  );
}

/** One round over all the parts that are left: groups of `parts` parts, each cut into `windows` windows. */
interface Stage {
  readonly parts: number;
  readonly windows: number;
  readonly rows: number;
  /** For each group. */
  readonly rounds: readonly Round[];
}

const known = new BoundedMap<string, Round>(256);

/** A reduction of pieces of these lengths, planned. */
export class Reducer {
  private readonly capacity: number;
  private readonly first: readonly Round[];
  private readonly stages: Stage[] = [];
  private readonly isExtreme: boolean;

  constructor(
    { reduction, scalar, hasFilter }: { reduction: Reduction; scalar: Scalar; hasFilter: boolean },
    lengths: readonly number[],
    private readonly degree: number,
  ) {
    this.isExtreme = reduction === 'min' || reduction === 'max';
    this.capacity = capacityOf(lengths.reduce((most, rows) => Math.max(most, rows)));
    const gaps = lengths.map((rows) => rows < this.capacity);
    // A name says all that a plan depends on, which for a sum is every round before it.
    let name = `${reduction} ${scalar.name} ${hasFilter}`;
    this.first = gaps.map((has) =>
      remembered(known, `${name} ${has}`, () =>
        firstRound(reduction, scalar, { filter: hasFilter, gaps: has }),
      ),
    );
    name += ` ${[...new Set(gaps)]}`;

    const result = resultTypeOf(reduction, scalar);
    const total = lengths.reduce((sum, rows) => sum + rows);
    const bits = Math.min(
      result.bits,
      (reduction === 'count' ? 1 : scalar.bits) + Math.ceil(Math.log2(total)),
    );
    for (let [rounds, rows, isLast] = [this.first, this.capacity, false]; !isLast; ) {
      const before = [...new Set(rounds)];
      const most = this.isExtreme ? 2 : windowsAfter(before);
      const windows = Math.min(rows, 2 ** Math.max(0, Math.floor(Math.log2(most / rounds.length))));
      const counts = chunks(rounds, most / windows).map(({ length }) => length * windows);
      rows /= windows;
      isLast = rows === 1 && counts.length === 1;
      const ends = isLast;
      rounds = counts.map((count) =>
        this.isExtreme
          ? this.cheapestMax(scalar, count, lanesOf(degree, rows), ends ? reduction : undefined)
          : remembered(known, `${name};${count} ${bits} ${ends}`, () =>
              sumRound(before, count, { bits, result: ends ? result : undefined }),
            ),
      );
      name += `;${[...new Set(counts)]}`;
      this.stages.push({ parts: most / windows, windows, rows, rounds });
    }
  }

  private cheapestMax(scalar: Scalar, count: number, lanes: number, reduction?: Reduction): Round {
    const [best] = (['whole', 'throughput', 'latency'] as const)
      .map((strategy) =>
        remembered(known, `${strategy} ${scalar.name} ${count} ${reduction}`, () =>
          maxRound(strategy, scalar, count, reduction),
        ),
      )
      .sort((a, b) => scheduleOf(a.plan, lanes).cost - scheduleOf(b.plan, lanes).cost);
    return best;
  }

  /** In bootstraps: of the first round, and of each later one. */
  get costs(): number[] {
    return [{ rounds: this.first, rows: this.capacity }, ...this.stages].map(({ rounds, rows }) =>
      rounds.reduce((sum, { plan }) => sum + scheduleOf(plan, lanesOf(this.degree, rows)).cost, 0),
    );
  }

  /** The bytes that the first round's results take on the host. */
  get bytes(): number {
    return (
      this.first.length *
      Math.ceil((this.first[0].ranges.length * this.capacity) / this.degree) *
      8 *
      FINE_LIMBS *
      this.degree
    );
  }

  async run(
    engine: Engine,
    pieces: readonly Piece[],
    rerandomizer: EncryptionKey | undefined,
    meter: Meter,
  ): Promise<Part> {
    const { capacity, stages } = this;
    const meters = meter.split(this.costs);
    const passOf = ({ plan, ranges }: Round, piece: Piece, isLast: boolean): Pass => {
      const form: Delivery['form'] = isLast || this.isExtreme ? 'expanded' : 'fine';
      return {
        plan,
        piece,
        delivery: { outputs: [ranges.length], form, rerandomizer: isLast ? rerandomizer : undefined },
      };
    };
    const filled = pieces.map(({ rows, inputs }): Piece => {
      const exists = rows < capacity ? [{ plain: [new Uint8Array(rows).fill(1)], isShared: false }] : [];
      return { rows: capacity, inputs: [...inputs, ...exists] };
    });
    let parts = (
      await engine.run(
        filled.map((piece, index) => passOf(this.first[index], piece, false)),
        meters[0],
      )
    ).flat();
    for (const [number, { parts: size, windows, rows, rounds }] of stages.entries()) {
      const passes = chunks(parts, size).map((group, index) => {
        const inputs = group.flatMap((part) => times(windows, (window) => ({ part, window, windows })));
        return passOf(rounds[index], { rows, inputs }, number === stages.length - 1);
      });
      parts = (await engine.run(passes, meters[number + 1])).flat();
    }
    return parts[0];
  }
}
