/** Seeded random expressions of a given type, on a row's columns or on a group's keys and aggregates. */
import { times } from '#internal/support/arrays';
import { quote } from './oracle.ts';
import { dateOf, ENDINGS } from './random.ts';
import * as terms from './terms.ts';
import { ADD, AND, ATOM, at, BETWEEN, BOOLEAN, COMPARE, IS, NOT, NULL, OR, unitsOf, write } from './terms.ts';

const COMPARISONS = ['=', '<>', '!=', '<', '<=', '>', '>=', '<', '<=', '>', '>='];
const TYPES = ['number', 'number', 'number', 'number', 'text', 'text', 'date', 'boolean'];
const FACTORS = [[2n], [3n], [-1n], [10n], [100n], [0n], [-7n], [256n], [5n, 1], [125n, 2], [-3n, 1]];
const DIVISORS = [[2n], [3n], [4n], [7n], [10n], [16n], [-2n], [-3n], [100n], [1n], [0n], [5n, 1], [25n, 1]];

export class Expressions {
  /** `leaf(type)` draws a column, key or aggregate. Among groups, anything may be a divisor or be rounded. */
  constructor(random, leaf, { isGrouped = false } = {}) {
    Object.assign(this, { random, leaf, isGrouped });
  }

  any(depth) {
    return this.of(this.random.pick(TYPES), depth);
  }

  of(type, depth) {
    if (depth <= 0 || this.random.chance(type === 'boolean' ? 8 : 35)) return this.leaf(type);
    const own = { number: 'arithmetic', date: 'shiftedDate', boolean: 'predicate' }[type];
    return this.random.choose(
      [{ number: 4, date: 1, boolean: 12, text: 0 }[type], () => this[own](depth)],
      [1, () => this.conditional(type, depth)],
    );
  }

  /** A constant at one of the term's values, at the edge of them all, just beside one, or far outside. */
  literalNear({ type, samples, scale }) {
    const { pick, choose } = this.random;
    const ends = () => pick([(a, b) => (a < b ? a : b), (a, b) => (a > b ? a : b)]);
    const value = this.random.chance(25) ? samples.reduce(ends()) : pick(samples);
    if (type === 'boolean') return write(ATOM, BOOLEAN)`${pick(['TRUE', 'FALSE'])}`;
    if (type === 'date') return terms.date(value + pick([0, 0, 0, 0, 0, 1, -1, 30, -400, 70_000, -70_000]));
    if (type === 'text')
      return terms.text(
        pick([value, value, value, value + pick(ENDINGS), this.prefixOf(value), pick(ENDINGS)]),
      );
    return choose(
      [10, () => terms.number(value, scale)],
      [4, () => terms.number(value + pick([1n, -1n]), scale)],
      [2, () => scale < 4 && terms.number(10n * value + pick([5n, -5n, 1n, -1n]), scale + 1)],
      [1, () => terms.number(pick([0n, -1n, 255n, 256n, -129n, 65_536n, 2n ** 64n, -(2n ** 63n) - 1n]))],
    );
  }

  prefixOf(value) {
    const characters = [...value];
    return characters
      .slice(0, this.random.between(Math.min(1, characters.length), characters.length))
      .join('');
  }

  /** Something to put beside the term: mostly a constant. */
  partner(term, depth) {
    return this.random.chance(70) ? this.literalNear(term) : this.of(term.type, depth - 1);
  }

  /** As `partner`, where a comparison makes a date of a string, and a constant may have an interval. */
  comparand(term, depth) {
    const { pick, chance, between } = this.random;
    if (term.type !== 'date' || chance(50)) return this.partner(term, depth);
    const constant = this.literalNear(term);
    if (chance(50)) return { ...constant, sql: quote(dateOf(constant.samples[0])) };
    const [count, unit] = [between(1, 13), pick(['day', 'month', 'year'])];
    const interval = pick([`'${count}' ${unit.toUpperCase()}`, `'${count} ${unit}s'`]);
    return write(ADD, constant)`${constant} ${pick(['+', '-'])} INTERVAL ${interval}`;
  }

  arithmetic(depth) {
    const { pick, choose, chance } = this.random;
    const operand = () => this.of('number', depth - 1);
    const constant = (list) => terms.number(...pick(list));
    const turned = (a, b) => (chance(25) ? [b, a] : [a, b]);
    // Products and remainders of wide values are slow to plan.
    const ifNarrow = (bits, make) => {
      const [a, b] = [operand(), this.leaf('number')];
      return (this.isGrouped || unitsOf(a) * unitsOf(b) < 2 ** bits) && make(a, b);
    };
    const sum = (first) => {
      const [a, b] = turned(first, chance(50) ? operand() : this.literalNear(first));
      return terms.add(a, pick(['+', '-']), b);
    };
    const days = (from) => {
      const facts = { type: 'number', scale: 0, most: 3e5, samples: [0n, 1n, -1n, 30n, -200n] };
      return write(ADD, facts)`${at(ADD, from)} - ${at(ATOM, this.partner(from, 1))}`;
    };
    return choose(
      [6, () => sum(operand())],
      [3, () => terms.multiply(...turned(operand(), constant(FACTORS)))],
      [2, () => ifNarrow(chance(10) ? 72 : 32, terms.multiply)],
      [2, () => terms.remainder(operand(), constant(DIVISORS))],
      [1, () => ifNarrow(20, terms.remainder)],
      [2, () => terms.divide(operand(), constant(DIVISORS))],
      [this.isGrouped && 3, () => terms.divide(operand(), operand())],
      [this.isGrouped && 2, () => [this.rounded(operand())].find((term) => !term?.isFinal)],
      [2, () => terms.negate(operand())],
      [2, () => terms.absolute(operand())],
      [1, () => days(this.of('date', depth - 1))],
    );
  }

  rounded(term) {
    return terms.round(term, this.random.pick([undefined, 0, 1, 1, 2, 2, -1]));
  }

  /** An interval gives DuckDB a timestamp, which is the same as a date only in a comparison. */
  shiftedDate(depth, isCompared = false) {
    const { pick } = this.random;
    const [from, sign, days] = [this.of('date', depth - 1), pick([1, -1]), pick([0, 1, 7, 31, 366])];
    const facts = { type: 'date', samples: from.samples.map((value) => value + sign * days) };
    const step = isCompared ? `INTERVAL '${days}' DAY` : String(days);
    return write(ADD, facts)`${at(ADD, from)} ${sign > 0 ? '+' : '-'} ${step}`;
  }

  conditional(type, depth) {
    const { choose, chance, between } = this.random;
    const first = this.of(type, depth - 1);
    const branch = () => (chance(10) ? NULL : this.partner(first, depth));
    const results = [first, ...times(between(1, 2), branch)];
    return choose(
      [3, () => this.caseOf(results, (count) => times(count, () => this.predicate(depth - 1)))],
      [2, () => this.simpleCaseOf(results)],
      [
        3,
        () => {
          const [facts, forms] = terms.unified(results);
          return write(ATOM, facts)`COALESCE(${forms})`;
        },
      ],
      [
        2,
        () => {
          const other = this.partner(first, depth);
          if (first.isDouble || other.isDouble) return undefined;
          const term = write(ATOM, first)`NULLIF(${terms.comparable([first, other])})`;
          return type === 'number' ? terms.widened(term) : term;
        },
      ],
    );
  }

  /** `conditionsFor(count)` gives what follows each WHEN. The last result may go to an ELSE. */
  caseOf(results, conditionsFor, subject) {
    const [facts, forms] = terms.unified(results);
    const otherwise = forms.length > 1 && this.random.chance(70) ? forms.pop() : undefined;
    let head = subject ? write(ATOM)`CASE ${subject}` : 'CASE';
    for (const [index, condition] of conditionsFor(forms.length).entries())
      head = write(ATOM)`${head} WHEN ${condition} THEN ${forms[index]}`;
    return otherwise ? write(ATOM, facts)`${head} ELSE ${otherwise} END` : write(ATOM, facts)`${head} END`;
  }

  simpleCaseOf(results) {
    const subject = this.any(0);
    const forms = terms.comparable([subject, ...results.map(() => this.literalNear(subject))]);
    return forms && this.caseOf(results, (count) => forms.slice(1, 1 + count), forms[0]);
  }

  predicate(depth) {
    const { pick, choose, chance, between } = this.random;
    const not = () => (chance(30) ? 'NOT ' : '');
    const inner = (level) => at(level, chance(15) ? this.leaf('boolean') : this.predicate(depth - 1));
    const nested = depth > 1 ? 1 : 0;
    /** Gives `make` a subject and `count` things to compare it with, as operands at that level. */
    const test = (level, count, make) => () => {
      const subject = chance(3) ? this.shiftedDate(1, true) : this.any(depth - 1);
      const others = times(count, () => (chance(4 * count) ? NULL : this.comparand(subject, depth)));
      const forms = terms.comparable([subject, ...others]);
      return forms && make(...forms.map((form) => at(level, form)));
    };
    const compare = (a, b) => write(COMPARE, BOOLEAN)`${a} ${pick(COMPARISONS)} ${b}`;
    const range = (a, ...ends) => {
      const [low, high] = ends.map(({ samples, scale = 0 }) =>
        typeof samples?.[0] === 'bigint' ? Number(samples[0]) / 10 ** scale : samples?.[0],
      );
      if (low > high && chance(90)) ends.reverse();
      return write(BETWEEN, BOOLEAN)`${a} ${not()}BETWEEN ${ends[0]} AND ${ends[1]}`;
    };
    const like = () => {
      const subject = this.of('text', depth - 1);
      const value = pick(subject.samples).replace(/[%_].*/, '');
      const pattern = chance(75) ? `${this.prefixOf(value)}%` : value;
      return write(BETWEEN, BOOLEAN)`${at(ADD, subject)} ${not()}LIKE ${quote(pattern)}`;
    };
    return choose(
      [9, test(BETWEEN, 1, (a, b) => (chance(15) ? compare(b, a) : compare(a, b)))],
      [3, test(ADD, 2, range)],
      [3, test(ADD, between(1, 4), (a, ...list) => write(BETWEEN, BOOLEAN)`${a} ${not()}IN (${list})`)],
      [2, test(COMPARE, 1, (a, b) => write(IS, BOOLEAN)`${a} IS ${not()}DISTINCT FROM ${b}`)],
      [2, test(COMPARE, 0, (a) => write(IS, BOOLEAN)`${a} IS ${pick(['', 'NOT '])}NULL`)],
      [2, like],
      [1, () => this.leaf('boolean')],
      [6 * nested, () => write(AND, BOOLEAN)`${inner(AND)} AND ${inner(NOT)}`],
      [6 * nested, () => write(OR, BOOLEAN)`${inner(OR)} OR ${inner(AND)}`],
      [3 * nested, () => write(NOT, BOOLEAN)`NOT ${inner(NOT)}`],
      [2 * nested, () => write(IS, BOOLEAN)`${inner(COMPARE)} IS ${not()}${pick(['TRUE', 'FALSE'])}`],
    );
  }
}
