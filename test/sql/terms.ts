/**
 * Typed SQL expressions, each written twice. `sql` has only the parentheses that PostgreSQL's grammar needs. `reference`
 * is for DuckDB: it has them all, and casts wherever DuckDB would overflow, drop decimals or compare inexact doubles.
 *
 * A term also has a `type`, and `samples` of its values to draw literals from. A number has `scale` decimals, its samples
 * count units of 10^-scale, and `most` bounds its size. It `isDouble` if DuckDB computes it so, and then it `cancels` if
 * its error is relative to `most` and not to its value. A function here gives undefined if DuckDB could not be trusted.
 */
import { quote, typeOfCells, wideType } from './oracle.ts';
import { dateOf, daysOf } from './random.ts';

/** How tightly each kind of operator binds. */
export const [OR, AND, NOT, IS, COMPARE, BETWEEN, ADD, MULTIPLY, NEGATE, ATOM] = Array(10).keys();

/** With three more digits for a sum, numbers stay within DuckDB's 38. */
const [MOST, MOST_DECIMALS] = [1e27, 7];
/** Up to here a double's error is below 10^-10, so rounding it to nine decimals restores the ties of the exact values. */
const MOST_SNAPPED = 1e5;

const raw = (text) => ({ sql: text, reference: text, level: ATOM });
const parenthesised = (term) => ({ ...term, sql: `(${term.sql})` });

/** The term as an operand that must bind at least so tightly. */
export const at = (level, term) => (term.level < level ? parenthesised(term) : term);

/** A template tag that writes both texts. A hole is a string, a term, or a list of those to join with commas. */
export function write(level, facts = {}) {
  return (strings, ...holes) => {
    const text = (side) =>
      String.raw(
        { raw: strings },
        ...holes.map((hole) =>
          [hole]
            .flat()
            .map((each) => each[side] ?? each)
            .join(', '),
        ),
      );
    const reference = level === ATOM ? text('reference') : `(${text('reference')})`;
    return { ...facts, isColumn: false, level, sql: text('sql'), reference };
  };
}

export const BOOLEAN = { type: 'boolean', samples: [true, false] };
export const NULL = raw('NULL');

export const cast = (term, type) => ({ ...term, reference: `CAST(${term.reference} AS ${type})` });
export const widened = (term, scale = term.scale) => (term.isDouble ? term : cast(term, wideType(scale)));

const power = (scale) => 10n ** BigInt(scale);
export const unitsOf = (term) => term.most * 10 ** term.scale;
const samplesAt = (term, scale) => term.samples.map((units) => (units * power(scale)) / power(term.scale));
const checked = (term) => (term.most <= MOST && term.scale <= MOST_DECIMALS ? term : undefined);

export function column(name, cells) {
  const { type, scale } = typeOfCells(cells);
  const present = cells.filter((cell) => cell !== null);
  const term = { ...raw(name), type, scale, isColumn: true, values: new Set(cells).size, samples: present };
  if (type === 'date') return { ...term, samples: present.map(daysOf) };
  if (type !== 'number') return term;
  const toUnits = (cell) => BigInt(scale === 0 ? cell : Math.round(cell * 10 ** scale));
  const most = Math.max(1, ...present.map((cell) => Math.abs(Number(cell))));
  return { ...term, most, samples: present.length === 0 ? [0n] : present.map(toUnits) };
}

export function number(units, scale = 0) {
  if (scale > 0 && units % 10n === 0n) return number(units / 10n, scale - 1);
  const digits = String(units < 0n ? -units : units).padStart(scale + 1, '0');
  const text = `${units < 0n ? '-' : ''}${scale === 0 ? digits : `${digits.slice(0, -scale)}.${digits.slice(-scale)}`}`;
  const facts = { type: 'number', scale, most: Math.abs(Number(text)), samples: [units] };
  return write(units < 0n ? NEGATE : ATOM, facts)`${text}`;
}

export const text = (value) => ({ ...raw(quote(value)), type: 'text', samples: [value] });
export const date = (days) => ({ ...raw(`DATE '${dateOf(days)}'`), type: 'date', samples: [days] });

/** The term in a form that DuckDB orders exactly. */
export function exact(term) {
  if (!term.isDouble) return term;
  return term.most <= MOST_SNAPPED && !term.isFine ? cast(term, wideType(9)) : undefined;
}

/** Terms of one type in forms that DuckDB compares exactly. */
export function comparable(terms) {
  if (terms[0].type !== 'number') return terms;
  const scale = terms.some((term) => term.isDouble) ? 9 : Math.max(...terms.map((term) => term.scale ?? 0));
  const forms = terms.map(exact);
  return forms.includes(undefined) ? undefined : forms.map((term) => cast(term, wideType(scale)));
}

/** What is known of a value that is one of these, and their forms in its type. */
export function unified(terms) {
  const typed = terms.filter((term) => term !== NULL);
  const [{ type }] = typed;
  if (type !== 'number') return [{ type, samples: typed.flatMap((term) => term.samples) }, terms];
  const facts = factsOf(typed, Math.max(...typed.map((term) => term.scale)));
  facts.most = Math.max(...typed.map((term) => term.most));
  facts.samples = typed.flatMap((term) => samplesAt(term, facts.scale));
  return [facts, terms.map((term) => cast(term, facts.isDouble ? 'DOUBLE' : wideType(facts.scale)))];
}

function factsOf(terms, scale) {
  const any = (fact) => terms.some((term) => term[fact]);
  return { type: 'number', scale, isDouble: any('isDouble'), cancels: any('cancels'), isFine: any('isFine') };
}

const zip = (xs, ys, combine) => xs.map((x, index) => combine(x, ys[index % ys.length]));

export function add(a, operator, b) {
  const scale = Math.max(a.scale, b.scale);
  const facts = { ...factsOf([a, b], scale), most: a.most + b.most };
  facts.cancels = facts.isDouble;
  if (facts.cancels && facts.most > 1e9) return undefined;
  facts.samples = zip(samplesAt(a, scale), samplesAt(b, scale), (x, y) => (operator === '+' ? x + y : x - y));
  return checked(
    write(ADD, facts)`${at(ADD, widened(a, scale))} ${operator} ${at(MULTIPLY, widened(b, scale))}`,
  );
}

export function multiply(a, b) {
  const facts = { ...factsOf([a, b], a.scale + b.scale), most: Math.max(a.most, 1) * Math.max(b.most, 1) };
  facts.samples = zip(a.samples, b.samples, (x, y) => x * y);
  facts.isFine ||= facts.isDouble && facts.scale > 5;
  return checked(write(MULTIPLY, facts)`${at(MULTIPLY, widened(a))} * ${at(NEGATE, widened(b))}`);
}

export function remainder(a, b) {
  if (a.isDouble || b.isDouble) return undefined;
  const scale = Math.max(a.scale, b.scale);
  const facts = { type: 'number', scale, most: Math.min(a.most, b.most) };
  facts.samples = zip(samplesAt(a, scale), samplesAt(b, scale), (x, y) => (y === 0n ? 0n : x % y));
  return write(MULTIPLY, facts)`${at(MULTIPLY, widened(a, scale))} % ${at(NEGATE, widened(b, scale))}`;
}

/**
 * A quotient `isFine` if its divisor is so large that distinct values may agree in nine decimals. A double divides only
 * if it is known how near to zero it can come, which is its `least`.
 */
export function divide(a, b) {
  const least = b.isDouble ? b.least : 10 ** -b.scale;
  if (least === undefined) return undefined;
  const facts = { ...factsOf([a], 2), isDouble: true, most: a.most / least };
  facts.isFine ||= (b.most / least) * 10 ** a.scale > 1e4;
  facts.samples = zip(samplesAt(a, 2 + b.scale), b.samples, (x, y) => (y === 0n ? 0n : x / y));
  return checked(write(MULTIPLY, facts)`${at(MULTIPLY, a)} / ${at(NEGATE, b)}`);
}

export function negate(a) {
  // Two minus signs together would start a comment.
  const sign = a.level === NEGATE ? '- ' : '-';
  return write(NEGATE, { ...a, samples: a.samples.map((x) => -x) })`${sign}${at(NEGATE, widened(a))}`;
}

export function absolute(a) {
  return write(ATOM, { ...a, samples: a.samples.map((x) => (x < 0n ? -x : x)) })`ABS(${widened(a)})`;
}

export function round(a, digits) {
  const form = exact(a);
  if (form === undefined) return undefined;
  const scale = Math.max(0, a.isDouble ? (digits ?? 0) : Math.min(digits ?? 0, a.scale));
  const facts = { type: 'number', scale, most: a.most + 10, samples: samplesAt(a, scale) };
  const rounded = write(ATOM, facts)`ROUND(${digits === undefined ? form : [form, String(digits)]})`;
  if (a.isDouble) return { ...cast(rounded, 'DOUBLE'), isDouble: true };
  // Whether a rounded decimal is an integer is left open, so nothing may be built on it that would show which.
  return { ...rounded, isFinal: scale === 0 && a.scale > 0 };
}
