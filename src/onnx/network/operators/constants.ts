/** Operators that make constants, work only on constants, or change a type: what exporters compute shapes and weights with. */
import { modulo, sizeOf } from '../../../support/arrays.ts';
import { ELEMENT_TYPES, type ElementType, type Tensor } from '../../read/graph.ts';
import type { Algebra } from '../import/algebra.ts';
import { type Call, needed, type Operator, type Operators } from '../import/call.ts';
import { check, Unsupported } from '../import/refusals.ts';
import { axisIn, ones, type Shape } from '../import/shapes.ts';
import { isEncrypted, isInteger, list, scalar, type Value } from '../import/values.ts';

const unary = (f: (x: number) => number, type?: ElementType): Operator => ({
  constantsFrom: 0,
  run: (call, algebra) => algebra.map(call.constant(0), f, type),
});

const test = (f: (x: number, y: number) => boolean): Operator => ({
  constantsFrom: 0,
  run(call, algebra) {
    if (call.constant(0).strings) throw new Unsupported('of strings');
    return algebra.zip(call.constant(0), call.constant(1), (x, y) => Number(f(x, y)), 'bool');
  },
});

function roundHalfEven(x: number): number {
  return Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x);
}

/** Narrower floats are not rounded to: the network is evaluated in doubles. */
function cast(value: Value, type: ElementType | undefined, algebra: Algebra): Value {
  if (type === value.type) return value;
  if (!type || value.type === 'string' || !/^(b?float(16)?|double|u?int(8|16|32|64)|bool)$/.test(type))
    throw new Unsupported(`from ${value.type} to ${type ?? 'an unknown type'}`);
  if (isEncrypted(value)) {
    if (type === 'bool' || (isInteger(type) && !isInteger(value.type)))
      throw new Unsupported(`of an encrypted value to ${type}`);
    return { ...value, type };
  }
  if (type === 'bool') return algebra.map(value, (x) => Number(x !== 0), type);
  if (isInteger(type)) return algebra.map(value, Math.trunc, type);
  return type === 'float' && !value.type.includes('float')
    ? algebra.map(value, Math.fround, type)
    : { ...value, type };
}

function constant({ attributes }: Call): Tensor {
  const [name] = attributes.names;
  if (name === 'value_float') return scalar(attributes.float(name) ?? 0, 'float');
  if (name === 'value_int') return scalar(attributes.int(name) ?? 0, 'int64');
  if (name === 'value_floats') return list(attributes.floats(name) ?? [], 'float');
  if (name === 'value_ints') return list(attributes.ints(name) ?? [], 'int64');
  if (name === 'value_string') return { ...scalar(0, 'string'), strings: [attributes.string(name) ?? ''] };
  if (name !== 'value_strings') return needed(attributes.tensor(name), 'a value');
  const strings = attributes.strings(name) ?? [];
  return { ...list([...strings.keys()], 'string'), strings };
}

/** A scale and a zero point, each for the whole tensor or for each index along `axis`. */
function quantisation(call: Call, algebra: Algebra): [scale: Tensor, zero: Tensor] {
  const rank = call.input(0).shape.length;
  const aligned = (value: Tensor): Tensor => {
    const size = sizeOf(value.shape);
    const shape: Shape =
      size === 1 ? [] : [size, ...ones(rank - 1 - axisIn(rank, call.attributes.int('axis') ?? 1))];
    return algebra.reshape(value, shape);
  };
  return [aligned(call.constant(1)), aligned(call.optional(2) ? call.constant(2) : scalar(0, 'uint8'))];
}

export const CONSTANTS: Operators = {
  Constant: {
    attributes: [
      'value',
      'sparse_value',
      'value_float',
      'value_floats',
      'value_int',
      'value_ints',
      'value_string',
      'value_strings',
    ],
    run: constant,
  },
  ConstantOfShape: {
    attributes: ['value'],
    constantsFrom: 0,
    run(call, algebra) {
      const { type, data, strings } = call.attributes.tensor('value') ?? scalar(0, 'float');
      check(data.length === 1 && !strings, 'its value is not a single number');
      return algebra.constant(type, needed(call.numbers(0), 'a shape'), () => () => data[0]);
    },
  },
  Shape: {
    attributes: ['start', 'end'],
    run: (call) =>
      list(call.input(0).shape.slice(call.attributes.int('start'), call.attributes.int('end')), 'int64'),
  },
  Size: { run: (call) => scalar(sizeOf(call.input(0).shape), 'int64') },
  Range: {
    constantsFrom: 0,
    run(call, algebra) {
      const [start, limit, delta] = [0, 1, 2].map((index) =>
        needed(call.number(index), `input ${index + 1}`),
      );
      const length = Math.max(Math.ceil((limit - start) / delta), 0);
      return algebra.constant(call.input(0).type, [length], () => (index) => start + index * delta);
    },
  },
  Cast: {
    attributes: ['to', 'saturate', 'round_mode'],
    passesLabels: true,
    run: (call, algebra) =>
      cast(call.input(0), ELEMENT_TYPES[needed(call.attributes.int('to'), 'a type')], algebra),
  },
  CastLike: {
    attributes: ['saturate', 'round_mode'],
    run: (call, algebra) => cast(call.input(0), call.input(1).type, algebra),
  },
  DequantizeLinear: {
    attributes: ['axis', 'output_dtype'],
    choices: { block_size: [0] },
    constantsFrom: 1,
    run(call, algebra) {
      const [scale, zero] = quantisation(call, algebra);
      return algebra.multiply(algebra.subtract({ ...call.input(0), type: scale.type }, zero), scale);
    },
  },
  QuantizeLinear: {
    attributes: ['axis', 'saturate'],
    choices: { block_size: [0], output_dtype: [0], precision: [0] },
    constantsFrom: 0,
    run(call, algebra) {
      const [scale, zero] = quantisation(call, algebra);
      const bits = Number(/^u?int(8|16)$/.exec(zero.type)?.[1]);
      if (!bits) throw new Unsupported(`to ${zero.type}`);
      const low = zero.type.startsWith('u') ? 0 : -(2 ** (bits - 1));
      const steps = algebra.zip(call.constant(0), scale, (x, y) => roundHalfEven(Math.fround(x / y)));
      return algebra.zip(
        steps,
        zero,
        (x, y) => Math.min(Math.max(x + y, low), low + 2 ** bits - 1),
        zero.type,
      );
    },
  },
  Mod: {
    attributes: ['fmod'],
    constantsFrom: 0,
    run: (call, algebra) =>
      algebra.zip(call.constant(0), call.constant(1), call.flag('fmod') ? (x, y) => x % y : modulo),
  },
  Trilu: {
    attributes: ['upper'],
    constantsFrom: 1,
    run(call, algebra) {
      const { shape } = call.input(0);
      check(shape.length >= 2, 'its input is not a matrix');
      const [rows, columns] = shape.slice(-2);
      const [diagonal, side] = [call.number(1) ?? 0, call.flag('upper', true) ? 1 : -1];
      const isKept = (at: number): boolean =>
        side * ((at % columns) - (Math.floor(at / columns) % rows) - diagonal) >= 0;
      return algebra.gather(call.input(0), shape, () =>
        new Int32Array(sizeOf(shape)).map((_, at) => (isKept(at) ? at : -1)),
      );
    },
  },
  Floor: unary(Math.floor),
  Ceil: unary(Math.ceil),
  Round: unary(roundHalfEven),
  Sign: unary(Math.sign),
  Sin: unary(Math.sin),
  Cos: unary(Math.cos),
  Not: unary((x) => Number(x === 0)),
  IsNaN: unary((x) => Number(Number.isNaN(x)), 'bool'),
  Equal: test((x, y) => x === y),
  Less: test((x, y) => x < y),
  LessOrEqual: test((x, y) => x <= y),
  Greater: test((x, y) => x > y),
  GreaterOrEqual: test((x, y) => x >= y),
  And: test((x, y) => x !== 0 && y !== 0),
  Or: test((x, y) => x !== 0 || y !== 0),
  Xor: test((x, y) => (x !== 0) !== (y !== 0)),
};
