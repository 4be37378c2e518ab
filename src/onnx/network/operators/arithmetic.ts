/** Operators that combine tensors element by element, with broadcasting. */
import { sizeOf } from '../../../support/arrays.ts';
import type { Tensor } from '../../read/graph.ts';
import { type Algebra, selecting } from '../import/algebra.ts';
import type { Call, Operator, Operators } from '../import/call.ts';
import { check, Unsupported } from '../import/refusals.ts';
import { axisIn, broadcastPlaces, broadcastShapes, ones } from '../import/shapes.ts';
import { isEncrypted, isInteger, type Value } from '../import/values.ts';
import { extreme } from './activations.ts';

/** Each distinct exponent is a layer of its own. */
const MOST_EXPONENTS = 64;

type Combine = (a: Value, b: Value, algebra: Algebra) => Value;

/** A constant is rounded as its type would be, since a shape may be the floor of it. */
function rounded(value: Value, algebra: Algebra): Value {
  if (isEncrypted(value)) return value;
  if (value.type === 'float') return algebra.map(value, Math.fround);
  return isInteger(value.type) ? algebra.map(value, Math.trunc) : value;
}

/** Before opset 7, `axis` said where the second operand's dimensions start. */
function binary(combine: Combine): Operator {
  return {
    attributes: ['broadcast', 'axis'],
    run(call, algebra) {
      const [a, b] = [call.input(0), call.input(1)];
      const axis = call.attributes.int('axis');
      const after = axis === undefined ? 0 : a.shape.length - axisIn(a.shape.length, axis) - b.shape.length;
      return rounded(combine(a, algebra.reshape(b, [...b.shape, ...ones(after)]), algebra), algebra);
    },
  };
}

const variadic = (combine: Combine): Operator => ({
  run: (call, algebra) => call.inputs.reduce((a, b) => combine(a, b, algebra)),
});

const add: Combine = (a, b, algebra) => algebra.add(a, b);

const power: Combine = (base, exponents, algebra) => {
  if (isEncrypted(exponents)) {
    if (isEncrypted(base) || isInteger(base.type) || !base.data.every((each) => each > 0))
      throw new Unsupported('with an encrypted exponent, unless the base is a positive real constant');
    const logarithm = algebra.multiply({ ...exponents, type: base.type }, algebra.map(base, Math.log));
    return algebra.activate(logarithm, { name: 'exp' });
  }
  if (!isEncrypted(base)) return algebra.zip(base, exponents, (x, y) => x ** y);
  if (isInteger(base.type) && !exponents.data.every((each) => Number.isInteger(each) && each >= 0))
    throw new Unsupported('of encrypted integers, to a negative or fractional power');
  const shape = broadcastShapes(base.shape, exponents.shape);
  const exponent = algebra.uniform(exponents);
  if (exponent !== undefined) return algebra.broadcast(algebra.power(base, exponent), shape);
  return powers(algebra.broadcast(base, shape), algebra.broadcast(exponents, shape) as Tensor, algebra);
};

/** The elements that share an exponent are gathered, raised to it, and put back. */
function powers(base: Value, { shape, data }: Tensor, algebra: Algebra): Value {
  if (data.length === 0) return base;
  const distinct = new Set<number>();
  for (const each of data) {
    if (distinct.add(each).size > MOST_EXPONENTS)
      throw new Unsupported(`with more than ${MOST_EXPONENTS} different exponents`);
  }
  const parts = [...distinct].map((exponent) => {
    let count = 0;
    const ranks = new Int32Array(algebra.budget.spendOn(shape)).map((_, place) =>
      data[place] === exponent ? count++ : -1,
    );
    const chosen = algebra.gather(base, [count], () =>
      ranks.map((_, place) => place).filter((place) => ranks[place] >= 0),
    );
    return selecting(algebra.power(chosen, exponent), data.length, () => ranks);
  });
  return algebra.linear(shape, parts);
}

function where(call: Call, algebra: Algebra): Value {
  const [condition, a, b] = call.inputs;
  if (isEncrypted(condition)) throw new Unsupported('on an encrypted condition');
  check(call.inputs.length === 3, 'it needs three inputs');
  const shape = broadcastShapes(condition.shape, broadcastShapes(a.shape, b.shape));
  const side = (value: Value, wanted: boolean): ReturnType<typeof selecting> =>
    selecting(value, sizeOf(shape), () => {
      const tests = broadcastPlaces(condition.shape, shape);
      return broadcastPlaces(value.shape, shape).map((place, at) =>
        (condition.data[tests[at]] !== 0) === wanted ? place : -1,
      );
    });
  return algebra.linear(shape, [side(a, true), side(b, false)]);
}

export const ARITHMETIC: Operators = {
  Add: binary(add),
  Sub: binary((a, b, algebra) => algebra.subtract(a, b)),
  Mul: binary((a, b, algebra) => algebra.multiply(a, b)),
  Div: binary((a, b, algebra) => algebra.divide(a, b)),
  Pow: binary(power),
  Neg: { run: (call, algebra) => algebra.scale(call.input(0), -1) },
  Sum: variadic(add),
  Mean: {
    run: (call, algebra) =>
      algebra.scale(
        call.inputs.reduce((a, b) => algebra.add(a, b)),
        1 / call.inputs.length,
      ),
  },
  Max: variadic((a, b, algebra) => extreme('max', a, b, algebra)),
  Min: variadic((a, b, algebra) => extreme('min', a, b, algebra)),
  Where: { run: where },
};
