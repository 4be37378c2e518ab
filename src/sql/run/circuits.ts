/** Formulas as operations of an integer circuit. */

import { times } from '../../support/arrays.ts';
import { all, any, constant, type IntegerType, type ScalarType, sum, type Value } from '../../tfhe/index.ts';
import { partsOf } from '../graph.ts';
import { type Formula, rankBitsOf } from '../plan/formulas.ts';
import { damaged } from '../plan/plan.ts';
import { typeOfWidth, widthOf } from '../tables/cells.ts';

export type Integer = Value<IntegerType>;
export type Flag = Value<'bool'>;

/** A list of one is passed as a scalar. */
export type Values = Value | readonly Values[];

export const listed = <T = Value>(values: unknown): T[] => [values].flat(Infinity) as T[];

export const shaped = (values: readonly Value[]): Values => (values.length === 1 ? values[0] : values);

export const asType = (value: Value, type: ScalarType): Integer =>
  (value.type === type ? value : value.cast(type as IntegerType)) as Integer;

export const asInteger = (value: Value): Integer =>
  value.type === 'bool' ? value.cast('u2') : (value as Integer);

/** One that holds all their values. */
export function commonType(formulas: readonly Formula[]): IntegerType {
  const ends = formulas.flatMap(({ least, most }) => [least, most]).sort((a, b) => (a < b ? -1 : 1));
  return typeOfWidth(widthOf(ends[0], ends[ends.length - 1]));
}

/** `row` is the number of rows from this one to the end. */
function operate({ op, operands, detail, type }: Formula, values: readonly Value[], row?: Value): Value {
  // The result fits its type, so arithmetic modulo that type's size is exact.
  const [a, b] =
    op === 'add' || op === 'subtract' || op === 'multiply' ? values.map((value) => asType(value, type)) : [];
  const compared = (): Integer[] => values.map((value) => asType(value, commonType(operands)));
  const flags = values as Flag[];
  switch (op) {
    case 'constant':
      return constant(type, type === 'bool' ? detail === 'true' : BigInt(detail));
    case 'add':
      return a.add(b);
    case 'subtract':
      return a.sub(b);
    case 'multiply':
      return a.mul(b);
    case 'remainder':
      return asType(
        compared().reduce((x, y) => x.rem(y)),
        type,
      );
    case 'abs': {
      // The magnitude of the most negative value fits only when it is read as unsigned.
      const value = asInteger(values[0]);
      return asType(value.abs().cast(value.type.replace('i', 'u') as IntegerType), type);
    }
    case 'less':
    case 'equal': {
      const [x, y] = compared();
      return op === 'less' ? x.lt(y) : x.eq(y);
    }
    case 'and':
      return flags.length === 2 ? flags[0].and(flags[1]) : all(flags);
    case 'or':
      return flags.length === 2 ? flags[0].or(flags[1]) : any(flags);
    case 'not':
      return flags[0].not();
    case 'select':
      return flags[0].select(asType(values[1], type), asType(values[2], type));
    case 'reverse': {
      const [text, count] = [asType(values[0], type), Number(detail)];
      return sum(
        times(count, (byte) => asType(text.shr(8 * byte).cast('u8'), type).shl(8 * (count - 1 - byte))),
      );
    }
    case 'nibble':
      return asInteger(values[0])
        .shr(4 * Number(detail))
        .cast('u4');
    case 'ranked': {
      const place = row as Integer;
      return asType(values[0], type)
        .shl(Number(place.type.slice(1)))
        .add(asType(place, type));
    }
    default:
      throw damaged('list of formulas');
  }
}

export const typeOfRow = (rows: number): IntegerType => `u${rankBitsOf(rows)}`;

/** `given` has a value for each formula that is an input of the circuit. */
export function compute(
  roots: readonly Formula[],
  given: (formula: Formula) => Value | undefined,
  row?: Value,
): Value[] {
  const values = new Map<Formula, Value>();
  for (const formula of partsOf(roots, (each) => given(each) !== undefined)) {
    const operands = (): Value[] => formula.operands.map((operand) => values.get(operand) as Value);
    values.set(formula, given(formula) ?? operate(formula, operands(), row));
  }
  return roots.map((root) => values.get(root) as Value);
}
