/** From users' values to vectors and back. Errors name the place of a value, and never the value. */
import { times } from '../support/arrays.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { isList } from '../support/integers.ts';
import { isRecord } from '../support/options.ts';
import { elementAt, type Numeric, type Vector } from './circuit/semantics/numbers.ts';
import { MAX_ENTRIES, MAX_LENGTH, type Shape } from './circuit/semantics/operations.ts';
import type { SchemeName } from './core/parameters.ts';
import { nameOf, toNumeric } from './types.ts';

export interface Clear extends Vector {
  /** Only a matrix has this. */
  readonly columns?: number;
}

const mismatch = (message: string): CipherloomError => new CipherloomError('TYPE_MISMATCH', message);

/** `packed` is a matrix whose entries are kept off the JavaScript heap, as doubles or as 64-bit integers. */
type Arrangement = 'vector' | 'matrix' | 'packed';

const [LEAST_PACKED, MOST_PACKED] = [-(2n ** 63n), 2n ** 63n - 1n];

/** Nothing but `matVec` takes a matrix, and it only reads entries, so a typed array can stand for their list. */
function roomFor(scheme: SchemeName, arrangement: Arrangement, length: number): Numeric[] {
  if (arrangement !== 'packed') return [];
  return new (scheme === 'bfv' ? BigInt64Array : Float64Array)(length) as unknown as Numeric[];
}

function readReal(scheme: SchemeName, value: unknown, what: string, arrangement: Arrangement): Clear {
  const [isMatrix, isPacked] = [arrangement !== 'vector', arrangement === 'packed'];
  if (!isList(value)) {
    if (isMatrix || typeof value === 'object')
      throw mismatch(`${what} must be an array, not ${kindOf(value)}.`);
    return { length: 1, re: [toNumeric(scheme, value, () => what)] };
  }
  const columns = isMatrix && isList(value[0]) ? value[0].length : 1;
  const length = value.length * columns;
  if (length === 0) throw mismatch(`${what} is empty.`);
  const most = isPacked ? MAX_ENTRIES : MAX_LENGTH;
  if (length > most)
    throw new CipherloomError('TOO_LARGE', `${what} has ${length} elements; the limit is ${most}.`);
  if (!isMatrix)
    return {
      length,
      re: times(length, (index) => toNumeric(scheme, value[index], () => `${what} at [${index}]`)),
    };

  const re = roomFor(scheme, arrangement, length);
  for (let index = 0; index < value.length; index++) {
    const row = value[index];
    if (!isList(row) || row.length !== columns) {
      throw mismatch(
        `${what} must be rows of one length, but row ${index} ${isList(row) ? `has ${row.length} and row 0 has ${columns}` : `is ${kindOf(row)}`}.`,
      );
    }
    let column = 0;
    const place = (): string => `${what} at [${index}][${column}]`;
    for (; column < columns; column++) {
      const entry = toNumeric(scheme, row[column], place);
      // An integer that would wrap round is held as the nearest that does not, which is still outside the matrix's range.
      const wraps = isPacked && typeof entry === 'bigint' && BigInt.asIntN(64, entry) !== entry;
      re[index * columns + column] = wraps ? (entry < 0n ? LEAST_PACKED : MOST_PACKED) : entry;
    }
  }
  return { length, columns, re };
}

/** A number, a list, or rows; or for CKKS, two of those as { re, im }. */
export function readClear(
  scheme: SchemeName,
  value: unknown,
  what: string,
  arrangement: Arrangement = 'vector',
): Clear {
  if (scheme === 'bfv' || !isRecord(value) || !('re' in value && 'im' in value))
    return readReal(scheme, value, what, arrangement);
  const [re, im] = ['re', 'im'].map((part) =>
    readReal(scheme, value[part], `${what}, in its part '${part}',`, arrangement),
  );
  if (re.length !== im.length || re.columns !== im.columns)
    throw mismatch(`${what} has parts 're' and 'im' of different sizes.`);
  return { ...re, im: im.re };
}

/** Checks that `value` is one of this shape. */
export function toVector(scheme: SchemeName, shape: Shape, value: unknown, what: string): Vector {
  const [low, high] = shape.range;
  const canPack = scheme === 'ckks' || (low > LEAST_PACKED && high < MOST_PACKED);
  const clear = readClear(
    scheme,
    value,
    what,
    shape.columns === undefined ? 'vector' : canPack ? 'packed' : 'matrix',
  );
  if (clear.length !== shape.length || clear.columns !== shape.columns) {
    const size =
      clear.columns === undefined
        ? `has ${clear.length} elements`
        : `is ${clear.length / clear.columns} by ${clear.columns}`;
    throw mismatch(`${what} ${size}, where a ${nameOf(shape)} was expected.`);
  }
  if (clear.im && !shape.isComplex)
    throw mismatch(`${what} is complex. Declare its type with { complex: true }.`);
  const vector = { ...clear, im: clear.im ?? (shape.isComplex ? [0] : undefined) };
  for (const part of [vector.re, vector.im ?? []]) {
    const index = part.findIndex((element) => element < low || element > high);
    if (index < 0) continue;
    const place =
      shape.columns === undefined
        ? `[${index}]`
        : `[${Math.floor(index / shape.columns)}][${index % shape.columns}]`;
    throw new CipherloomError(
      'VALUE_OUT_OF_RANGE',
      `${what} at ${place} is ${part[index] < low ? 'below' : 'above'} its range, [${low}, ${high}]. Widen the range, and make keys for it.`,
    );
  }
  return vector;
}

/** A vector as users get it. */
export function fromVector({ length, re, im = [0] }: Vector, { isComplex }: Shape): unknown {
  const whole = (list: readonly Numeric[]): Numeric[] => times(length, (index) => elementAt(list, index));
  if (typeof re[0] === 'bigint') return whole(re);
  const doubles = (list: readonly Numeric[]): Float64Array => Float64Array.from(whole(list) as number[]);
  return isComplex ? { re: doubles(re), im: doubles(im) } : doubles(re);
}
