/** The operations that take lists, or nothing encrypted at all. */
import { CipherloomError, kindOf } from '../../support/errors.ts';
import { isList, toInteger } from '../../support/integers.ts';
import { checkOptions } from '../../support/options.ts';
import { BOOL, findScalar, MAX_BITS, type Scalar, U32, U128 } from '../scalar.ts';
import { toScalarValue } from './clear-values.ts';
import { watchReads } from './conditions.ts';
import { constantWire, literalOf, record, type Wire } from './tracer.ts';
import { type ClearInput, type IntegerType, type ScalarType, scalarOf } from './types.ts';
import { type Amount, type Operand, Value, wireOf, wiresOf } from './value.ts';

type Bool = Value<'bool'>;

/** Values and constants of one type. */
type List<T extends ScalarType> = ArrayLike<Value<T> | ClearInput<NoInfer<T>>>;

export interface Position {
  /** 0 if nothing was found. */
  readonly index: Value<'u32'>;
  readonly found: Bool;
}

function listOf(name: string, list: unknown): unknown[] {
  if (isList(list)) return Array.from(list);
  throw new CipherloomError('INVALID_ARGUMENT', `${name} takes an array, not ${kindOf(list)}.`);
}

/** A constant as a value. Most operations take a bare constant; this is for where nothing else gives its type. */
export function constant<const T extends ScalarType>(type: T, value: ClearInput<NoInfer<T>>): Value<T> {
  const scalar = scalarOf(type);
  return new Value(constantWire(scalar, toScalarValue(scalar, value, 'The constant')));
}

/** The sum, wrapped to the values' own type: cast them to a wider one first if it may not fit. */
export function sum<T extends IntegerType>(values: List<T>): Value<T> {
  return new Value(record('sum', wiresOf('sum', listOf('sum', values)))[0]);
}

/** True for an empty list. */
export function all(bools: List<'bool'>): Bool {
  return new Value(record('all', wiresOf('all', listOf('all', bools), BOOL))[0]);
}

/** False for an empty list. */
export function any(bools: List<'bool'>): Bool {
  return new Value(record('any', wiresOf('any', listOf('any', bools), BOOL))[0]);
}

/** The index of the first bool that is true. */
export function indexOfTrue(bools: List<'bool'>): Position {
  const [index, found] = record('indexOfTrue', wiresOf('indexOfTrue', listOf('indexOfTrue', bools), BOOL));
  return watchReads({ index: new Value(index), found: new Value(found) });
}

function searchWires(name: string, list: unknown, sought: unknown): { sought: Wire; entries: Wire[] } {
  const entries = listOf(name, list);
  if (entries.length === 0) return { sought: constantWire(BOOL, 0n), entries: [] };
  const wires = wiresOf(name, [sought, ...entries]);
  return { sought: wires[0], entries: wires.slice(1) };
}

function matches({ sought, entries }: ReturnType<typeof searchWires>): Bool[] {
  return entries.map((entry) => new Value(record('eq', [sought, entry])[0]));
}

export function contains<T extends ScalarType>(
  list: List<T>,
  sought: Value<T> | ClearInput<NoInfer<T>>,
): Bool {
  return any(matches(searchWires('contains', list, sought)));
}

/** The index of the first entry that equals `sought`. */
export function firstIndexOf<T extends ScalarType>(
  list: List<T>,
  sought: Value<T> | ClearInput<NoInfer<T>>,
): Position {
  return indexOfTrue(matches(searchWires('firstIndexOf', list, sought)));
}

/** For lists of distinct entries. Equal constants are refused; of equal encrypted entries it finds the first. */
export function indexOf<T extends ScalarType>(
  list: List<T>,
  sought: Value<T> | ClearInput<NoInfer<T>>,
): Position {
  const search = searchWires('indexOf', list, sought);
  const literals = search.entries.map(literalOf).filter((literal) => literal !== undefined);
  if (new Set(literals).size < literals.length) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      'indexOf was given a list with equal entries. Use firstIndexOf for such lists.',
    );
  }
  return indexOfTrue(matches(search));
}

/** The narrowest of u8, u16, u32, ... that holds all these constants; signed if one is negative. */
function narrowestType(constants: readonly unknown[]): Scalar {
  if (constants.every((value) => typeof value === 'boolean')) return BOOL;
  const integers = constants.map((value) => toInteger(value, 'An operand of at'));
  const letter = integers.some((value) => value < 0n) ? 'i' : 'u';
  for (let bits = 8; ; bits *= 2) {
    const type = findScalar(`${letter}${bits}`) as Scalar;
    if (bits === MAX_BITS || integers.every((value) => value >= type.min && value <= type.max)) return type;
  }
}

/** The entry at an index, or 0 if the index is past the end. `type` is that of a list of constants. */
export function at<const T extends ScalarType>(list: List<NoInfer<T>>, index: Amount, type: T): Value<T>;
export function at(list: ArrayLike<boolean>, index: Amount): Bool;
export function at(list: ArrayLike<bigint | number>, index: Amount): Value<IntegerType>;
export function at<T extends ScalarType>(list: List<T>, index: Amount): Value<T>;
export function at(list: unknown, index: Amount, type?: ScalarType): Value {
  const entries = listOf('at', list);
  if (entries.length === 0)
    throw new CipherloomError('INVALID_ARGUMENT', 'at needs a list with at least one entry.');
  const isClear = !entries.some((entry) => entry instanceof Value);
  let scalar = type === undefined ? undefined : scalarOf(type);
  if (isClear) scalar ??= narrowestType(entries);
  const [entry] = record('at', [wireOf(index, U32, 'The index of at'), ...wiresOf('at', entries, scalar)]);
  if (scalar !== undefined && entry.type !== scalar) {
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `at was asked for ${scalar.name}, but its list holds ${entry.type.name}.`,
    );
  }
  return new Value(entry);
}

/**
 * A uniform value that the server cannot see, or one of only the lowest `bits` bits. The seed is public. The same
 * keys, seed and number of bits always give the same value, so each draw needs its own seed, such as `seed.add(1)`.
 */
export function random<const T extends ScalarType>(
  type: T,
  seed: Operand<'u128'>,
  options: { readonly bits?: number } = {},
): Value<T> {
  checkOptions('random', options, ['bits']);
  const scalar = scalarOf(type);
  const constants = [toInteger(options.bits ?? scalar.bits, "The option 'bits'")];
  return new Value(
    record('random', [wireOf(seed, U128, 'The seed of random')], { type: scalar, constants })[0],
  );
}

/** As `random`, from 0 to `bound - 1`. It is uniform if the bound is a power of two, and else within 2^-64 of that. */
export function randomBelow<const T extends IntegerType>(
  type: T,
  seed: Operand<'u128'>,
  bound: bigint | number,
): Value<T> {
  const call = { type: scalarOf(type), constants: [toInteger(bound, 'The bound of randomBelow')] };
  return new Value(record('randomBelow', [wireOf(seed, U128, 'The seed of randomBelow')], call)[0]);
}
