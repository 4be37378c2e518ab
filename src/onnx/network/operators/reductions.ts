/** Operators that work along axes: sums, maxima and softmaxes. */
import { sizeOf } from '../../../support/arrays.ts';
import { type Algebra, mapOf } from '../import/algebra.ts';
import { type Call, needed, type Operator, type Operators } from '../import/call.ts';
import { Unsupported } from '../import/refusals.ts';
import { axesIn, axesOf, axisIn, type Shape, transposedPlaces } from '../import/shapes.ts';
import { isEncrypted, isInteger, keepingOrder, type PlannedGroups, type Value } from '../import/values.ts';

/** Its result keeps the axes, with a size of 1. */
type Reduce = (x: Value, axes: readonly number[], algebra: Algebra) => Value;

const reducedShape = (shape: Shape, axes: readonly number[]): Shape =>
  shape.map((each, axis) => (axes.includes(axis) ? 1 : each));

/** A group for each index of the other axes. */
function along(shape: Shape, axes: readonly number[]): PlannedGroups {
  const others = axesOf(shape).filter((axis) => !axes.includes(axis));
  return {
    size: sizeOf(axes.map((axis) => shape[axis])),
    count: sizeOf(reducedShape(shape, axes)),
    elements: () => transposedPlaces(shape, [...others, ...axes]),
  };
}

export const sum: Reduce = (x, axes, algebra) => {
  const { size, count, elements } = along(x.shape, axes);
  if (size === 1) return x;
  const map = mapOf(count, size * count, size * count, () => {
    const columns = elements();
    return (row, writer) => {
      for (let member = 0; member < size; member++) writer.add(columns[row * size + member], 1);
    };
  });
  return algebra.linear(reducedShape(x.shape, axes), [{ from: x, map }]);
};

export const mean: Reduce = (x, axes, algebra) => {
  const [total, { size }] = [sum(x, axes, algebra), along(x.shape, axes)];
  if (!isInteger(x.type)) return algebra.scale(total, 1 / size);
  if (isEncrypted(total)) throw new Unsupported('of encrypted integers');
  return algebra.map(total, (each) => Math.trunc(each / size));
};

export const max: Reduce = (x, axes, algebra) =>
  algebra.grouped(x, reducedShape(x.shape, axes), { kind: 'max', groups: along(x.shape, axes) });

export const sumOfSquares: Reduce = (x, axes, algebra) => sum(algebra.power(x, 2), axes, algebra);

/** The largest is taken out first, so that no exponential is above 1, and the logarithm's argument is from 1 to the count. */
const logSumExp: Reduce = (x, axes, algebra) => {
  const largest = max(x, axes, algebra);
  const total = sum(algebra.activate(algebra.subtract(x, largest), { name: 'exp' }), axes, algebra);
  return algebra.add(largest, algebra.activate(total, { name: 'log' }));
};

/** Each factor is a layer of its own. */
const MOST_FACTORS = 64;

const product: Reduce = (x, axes, algebra) => {
  const { size, count, elements } = along(x.shape, axes);
  if (isEncrypted(x)) {
    if (size > MOST_FACTORS) throw new Unsupported(`of more than ${MOST_FACTORS} encrypted values`);
    const factor = (member: number): Value =>
      algebra.gather(x, reducedShape(x.shape, axes), () => {
        const members = elements();
        return new Int32Array(count).map((_, group) => members[group * size + member]);
      });
    const between = (first: number, end: number, middle: number = (first + end) >> 1): Value =>
      end - first === 1 ? factor(first) : algebra.multiply(between(first, middle), between(middle, end));
    return between(0, size);
  }
  algebra.budget.spend('steps', x.data.length);
  return algebra.constant(x.type, reducedShape(x.shape, axes), () => {
    const members = elements();
    return (group) =>
      members.subarray(group * size, (group + 1) * size).reduce((total, at) => total * x.data[at], 1);
  });
};

function dropping(call: Call, value: Value, axes: readonly number[], algebra: Algebra): Value {
  return call.flag('keepdims', true)
    ? value
    : algebra.reshape(
        value,
        value.shape.filter((_, axis) => !axes.includes(axis)),
      );
}

function reduction(reduce: Reduce): Operator {
  return {
    attributes: ['axes', 'keepdims', 'noop_with_empty_axes'],
    constantsFrom: 1,
    run(call, algebra) {
      const x = call.input(0);
      const named = call.integers('axes', 1) ?? [];
      const axes =
        named.length > 0 || call.flag('noop_with_empty_axes')
          ? axesIn(x.shape.length, named)
          : axesOf(x.shape);
      return dropping(call, reduce(x, axes, algebra), axes, algebra);
    },
  };
}

function placeOfLargest(sign: 1 | -1): Operator {
  return {
    attributes: ['axis', 'keepdims', 'select_last_index'],
    run(call, algebra) {
      const x = algebra.scale(call.input(0), sign);
      const axes = [axisIn(x.shape.length, call.attributes.int('axis') ?? 0)];
      const step = {
        kind: 'argmax',
        groups: along(x.shape, axes),
        last: call.flag('select_last_index'),
      } as const;
      return dropping(call, algebra.grouped(x, reducedShape(x.shape, axes), step), axes, algebra);
    },
  };
}

/** Records the order as kept if the axes span the whole tensor, so that all elements are treated alike. */
export function keepingOrderAlong(x: Value, axes: readonly number[], result: Value): Value {
  return along(x.shape, axes).count === 1 ? keepingOrder(x, result) : result;
}

export function softmax(x: Value, axes: readonly number[], algebra: Algebra): Value {
  return keepingOrderAlong(
    x,
    axes,
    algebra.grouped(x, x.shape, { kind: 'softmax', groups: along(x.shape, axes) }),
  );
}

/** Before opset 13, a softmax spans every axis from `axis` on. */
function softmaxAxes(call: Call): number[] {
  const { shape } = call.input(0);
  const isOld = call.opset < 13;
  const axis = axisIn(shape.length, call.attributes.int('axis') ?? (isOld && shape.length > 1 ? 1 : -1));
  return isOld ? axesOf(shape).slice(axis) : [axis];
}

function cumulativeSum(call: Call, algebra: Algebra): Value {
  const x = call.input(0);
  const axis = axisIn(x.shape.length, needed(call.number(1), 'an axis'));
  const [size, extent, stride] = [sizeOf(x.shape), x.shape[axis], sizeOf(x.shape.slice(axis + 1))];
  const [first, direction] = [Number(call.flag('exclusive')), call.flag('reverse') ? 1 : -1];
  const map = mapOf(size, size, (size * (extent + 1)) / 2, () => (row, writer) => {
    const index = Math.floor(row / stride) % extent;
    const last = direction > 0 ? extent - 1 - index : index;
    for (let distance = first; distance <= last; distance++)
      writer.add(row + direction * distance * stride, 1);
  });
  return algebra.linear(x.shape, [{ from: x, map }]);
}

export const REDUCTIONS: Operators = {
  ReduceSum: reduction(sum),
  ReduceMean: reduction(mean),
  ReduceMax: reduction(max),
  ReduceMin: reduction((x, axes, algebra) => algebra.scale(max(algebra.scale(x, -1), axes, algebra), -1)),
  ReduceProd: reduction(product),
  ReduceSumSquare: reduction(sumOfSquares),
  ReduceL1: reduction((x, axes, algebra) => sum(algebra.abs(x), axes, algebra)),
  ReduceL2: reduction((x, axes, algebra) => algebra.power(sumOfSquares(x, axes, algebra), 0.5)),
  ReduceLogSum: reduction((x, axes, algebra) => algebra.activate(sum(x, axes, algebra), { name: 'log' })),
  ReduceLogSumExp: reduction(logSumExp),
  ArgMax: placeOfLargest(1),
  ArgMin: placeOfLargest(-1),
  CumSum: { attributes: ['exclusive', 'reverse'], constantsFrom: 1, run: cumulativeSum },
  Softmax: {
    attributes: ['axis'],
    run: (call, algebra) => softmax(call.input(0), softmaxAxes(call), algebra),
  },
  LogSoftmax: {
    attributes: ['axis'],
    run(call, algebra) {
      const [x, axes] = [call.input(0), softmaxAxes(call)];
      return keepingOrderAlong(x, axes, algebra.subtract(x, logSumExp(x, axes, algebra)));
    },
  },
};
