/**
 * Finds the value of a given rank, with no sorting. It is the greatest threshold with at most that many values below it, and
 * is found a digit at a time from the top: each pass counts the values below every choice of the next digit.
 */
import { times } from '../../support/arrays.ts';
import { bitLength } from '../../support/modular.ts';
import { constant, type IntegerType, sum, type Value } from '../../tfhe/index.ts';
import type { Formula } from '../plan/formulas.ts';
import type { Rank } from '../plan/plan.ts';
import { typeOfWidth } from '../tables/cells.ts';
import { bitsOf } from '../tables/layout.ts';
import {
  asInteger,
  asType,
  compute,
  type Flag,
  type Integer,
  listed,
  shaped,
  type Values,
} from './circuits.ts';
import type { Vector, Vectors } from './engine.ts';
import { nameOf } from './leaves.ts';
import type { Encrypted, Named } from './machine.ts';
import type { Scan } from './scan.ts';

/** The bits of a digit: few where each threshold costs bootstraps, and more where they share them. */
const DIGIT_BITS = { narrow: 2, wide: 4 };

interface Digit {
  /** The place of its rank. */
  readonly index: number;
  readonly shift: number;
  readonly bits: number;
}

const unsigned = (bits: number): IntegerType => typeOfWidth({ bits, signed: false });

export class RankSearch {
  /** For each rank, in each group: `found` has the digits so far, and `place` how many values come before the one sought. */
  private state: Named = {};
  private readonly digitBits: number;
  private digits: Digit[] = [];
  private round = 0;

  constructor(
    private readonly scan: Scan,
    private readonly ranks: readonly Rank<Formula>[],
    private readonly groupCount: number,
  ) {
    const flags = ranks.length * groupCount * 2 ** DIGIT_BITS.wide;
    this.digitBits = scan.engine.hasRoomFor(flags, scan.table.rows) ? DIGIT_BITS.wide : DIGIT_BITS.narrow;
    this.advance();
  }

  get isDone(): boolean {
    return this.digits.length === 0;
  }

  get results(): Encrypted[] {
    return this.ranks.map((_, index) => this.state[`found ${index}`]);
  }

  private advance(): void {
    const { digitBits } = this;
    this.round++;
    this.digits = this.ranks.flatMap(({ of }, index) => {
      const shift = digitBits * (Math.ceil(bitsOf(of.type) / digitBits) - this.round);
      return shift < 0 ? [] : [{ index, shift, bits: Math.min(digitBits, bitsOf(of.type) - shift) }];
    });
  }

  private stateFor(...parts: string[]): Named {
    const names = this.digits.flatMap(({ index }) => parts.map((part) => `${part} ${index}`));
    return Object.fromEntries(
      names.filter((name) => this.state[name]).map((name) => [name, this.state[name]]),
    );
  }

  /** What `thresholds` needs of each row. */
  get wanted(): Formula[] {
    const all = this.digits.flatMap(({ index }) => [this.ranks[index].of, this.ranks[index].counts]);
    return [...new Set(all)].filter(({ op, type }) => op !== 'constant' || type !== 'bool');
  }

  /** For each rank that is still open, a vector of flags: whether the row counts and is below each threshold of its group. */
  async thresholds(rows: Vectors, groups: Vector | undefined): Promise<Vector[]> {
    const { digits } = this;
    if (this.isDone) return [];
    const vectors = { ...rows, ...(groups && this.groupCount > 1 && this.round > 1 && { groups }) };
    const outputs = await this.scan.engine.map(
      `below ${JSON.stringify(digits)}`,
      vectors,
      this.stateFor('found'),
      (inputs) => Object.fromEntries(digits.map((digit) => [digit.index, this.belowEach(digit, inputs)])),
    );
    return digits.map(({ index }) => outputs[index]);
  }

  private belowEach({ index, shift, bits }: Digit, inputs: Record<string, Values>): Flag[] {
    const { of, counts } = this.ranks[index];
    const [given, isCounted] = compute([of, counts], (formula) => inputs[nameOf(formula)] as Value);
    const [value, top] = [asInteger(given), 2 ** bits - 1];
    // A row above the digits so far takes the greatest digit, which is below no threshold, and a row beneath them takes 0.
    let digit = value.shr(shift).cast(unsigned(bits));
    if (this.round > 1) {
      const high = (whole: Integer): Integer =>
        whole.shr(shift + bits).cast(unsigned(bitsOf(value.type) - shift - bits));
      const found = listed<Integer>(inputs[`found ${index}`]).map(high);
      const own = inputs.groups
        ? sum(listed<Flag>(inputs.groups).map((flag, group) => found[group].mul(flag)))
        : found[0];
      digit = high(value)
        .eq(own)
        .select(digit, high(value).lt(own).select(constant(digit.type, 0), top));
    }
    const counted = (isCounted as Flag).select(digit, top);
    return times(top, (threshold) => counted.le(threshold));
  }

  /** Takes the counts of `thresholds` and, after the first pass, the number of values of each rank. */
  async choose(below: readonly Encrypted[], counts: readonly Encrypted[]): Promise<void> {
    const { digits, ranks, scan } = this;
    if (this.isDone) return;
    const isFirst = this.round === 1;
    const scalars = {
      ...this.stateFor('found', 'place'),
      ...Object.fromEntries(digits.map(({ index }, place) => [`below ${index}`, below[place]])),
      ...(isFirst && Object.fromEntries(counts.map((count, index) => [`count ${index}`, count]))),
      ...(isFirst && scan.leaves.literalsIn(ranks.flatMap(({ times, plus }) => [times, plus]))),
    };
    const rowBits = bitLength(BigInt(scan.table.rows));
    const chosen = await scan.engine.once(
      `choose ${rowBits} ${JSON.stringify(digits)}`,
      scalars,
      (inputs) => {
        const entries = digits.flatMap(({ index, shift, bits }) => {
          const places = isFirst
            ? this.placesOf(index, inputs, rowBits)
            : listed<Integer>(inputs[`place ${index}`]);
          const [totals, earlier] = [
            listed(inputs[`below ${index}`]),
            listed<Integer>(inputs[`found ${index}`] ?? []),
          ];
          const found = places.map((place, group) => {
            const passes = totals
              .slice(group * (2 ** bits - 1), (group + 1) * (2 ** bits - 1))
              .map((total) => asType(total, place.type).le(place));
            const digit = asType(
              sum(passes.map((pass) => pass.cast(unsigned(bits)))),
              unsigned(bitsOf(ranks[index].of.type)),
            );
            return digit.shl(shift).add(earlier[group] ?? 0);
          });
          return [
            [`found ${index}`, shaped(found)],
            ...(isFirst && shift > 0 ? [[`place ${index}`, shaped(places)]] : []),
          ];
        });
        return Object.fromEntries(entries);
      },
    );
    this.state = { ...this.state, ...chosen };
    this.advance();
  }

  /** For each group. In one with no value, it may be anything. */
  private placesOf(index: number, inputs: Record<string, Values>, rowBits: number): Integer[] {
    const rank = this.ranks[index];
    const wide = unsigned(rowBits + bitLength(BigInt(rank.over)));
    const [factor, addend] = compute(
      [rank.times, rank.plus],
      (formula) => inputs[nameOf(formula)] as Value,
    ).map((value) => asType(value, wide));
    return listed(inputs[`count ${index}`]).map((count) => {
      const last = asType(asType(count, unsigned(rowBits)).sub(1), wide);
      return asType(last.mul(factor).add(addend).div(BigInt(rank.over)), unsigned(rowBits));
    });
  }
}
