import { sizeOf } from '../../../support/arrays.ts';
import type { Algebra } from '../import/algebra.ts';
import { type Call, needed, type Operators } from '../import/call.ts';
import { check, Unsupported } from '../import/refusals.ts';
import { axesOf, axisIn, ones } from '../import/shapes.ts';
import { isEncrypted, type Value } from '../import/values.ts';
import { keepingOrderAlong, mean, sum, sumOfSquares } from './reductions.ts';

const epsilonOf = (call: Call): number => call.attributes.float('epsilon') ?? 1e-5;

/** The axes from the attribute `axis` on. */
function trailingAxes(call: Call): number[] {
  const { shape } = call.input(0);
  return axesOf(shape).slice(axisIn(shape.length, call.attributes.int('axis') ?? -1));
}

/** 1 / sqrt(mean(x^2) + epsilon). */
function inverseRms(x: Value, axes: readonly number[], epsilon: number, algebra: Algebra): Value {
  return algebra.power(algebra.shift(mean(algebra.power(x, 2), axes, algebra), epsilon), -0.5);
}

function standardise(
  x: Value,
  axes: readonly number[],
  epsilon: number,
  algebra: Algebra,
): [result: Value, mean: Value, inverse: Value] {
  const centre = mean(x, axes, algebra);
  const deviations = algebra.subtract(x, centre);
  const inverse = inverseRms(deviations, axes, epsilon, algebra);
  return [algebra.multiply(deviations, inverse), centre, inverse];
}

/** An input with an element for each channel of `x`, shaped to broadcast over it. */
function perChannel(x: Value, value: Value, algebra: Algebra): Value {
  return algebra.reshape(value, [x.shape[1] ?? 1, ...ones(x.shape.length - 2)]);
}

function scaledByChannel(x: Value, call: Call, algebra: Algebra): Value {
  const [scale, bias] = [1, 2].map((index) => perChannel(x, call.input(index), algebra));
  return algebra.add(algebra.multiply(x, scale), bias);
}

function batchNormalization(call: Call, algebra: Algebra): Value {
  if (call.node.outputs.slice(1).some(Boolean)) throw new Unsupported('in training mode');
  const x = call.input(0);
  // With spatial = 0, of opsets 7 and 8, there are statistics for each element.
  const [scale, bias, centre, variance] = [1, 2, 3, 4].map((index) =>
    call.flag('spatial', true)
      ? perChannel(x, call.input(index), algebra)
      : algebra.reshape(call.input(index), x.shape.slice(1)),
  );
  const factor = algebra.multiply(scale, algebra.power(algebra.shift(variance, epsilonOf(call)), -0.5));
  return algebra.add(algebra.multiply(x, factor), algebra.subtract(bias, algebra.multiply(centre, factor)));
}

function groupNormalization(call: Call, algebra: Algebra): Value {
  const x = call.input(0);
  const groups = needed(call.attributes.int('num_groups'), 'num_groups');
  check(groups > 0 && x.shape[1] % groups === 0, 'its groups do not divide its channels');
  const grouped = algebra.reshape(x, [x.shape[0], groups, sizeOf(x.shape.slice(1)) / groups]);
  const [result] = standardise(grouped, [2], epsilonOf(call), algebra);
  // Before opset 21 the scale and the bias are for each group.
  if (call.opset < 21) return algebra.reshape(scaledByChannel(result, call, algebra), x.shape);
  return scaledByChannel(algebra.reshape(result, x.shape), call, algebra);
}

/** Divided by its 1-norm or its 2-norm along an axis. */
export function normalise(x: Value, axis: number, norm: number, algebra: Algebra): Value {
  if (norm === 1 && isSoftmaxAlong(x, axis)) return x;
  const inverse =
    norm === 1
      ? algebra.power(sum(algebra.abs(x), [axis], algebra), -1)
      : algebra.power(sumOfSquares(x, [axis], algebra), -0.5);
  return keepingOrderAlong(x, [axis], algebra.multiply(x, inverse));
}

/** Such values sum to 1 already, and scikit-learn's exporter normalises them all the same. */
function isSoftmaxAlong(x: Value, axis: number): boolean {
  if (!isEncrypted(x)) return false;
  const { step } = x.signal;
  return step.kind === 'softmax' && step.groups.count === 1 && step.groups.size === x.shape[axis];
}

export const NORMALISATIONS: Operators = {
  BatchNormalization: {
    attributes: ['epsilon', 'momentum', 'spatial'],
    choices: { training_mode: [0], is_test: [1] },
    run: batchNormalization,
  },
  InstanceNormalization: {
    attributes: ['epsilon'],
    run(call, algebra) {
      const x = call.input(0);
      return scaledByChannel(
        standardise(x, axesOf(x.shape).slice(2), epsilonOf(call), algebra)[0],
        call,
        algebra,
      );
    },
  },
  GroupNormalization: { attributes: ['epsilon', 'num_groups', 'stash_type'], run: groupNormalization },
  LayerNormalization: {
    attributes: ['axis', 'epsilon', 'stash_type'],
    run(call, algebra) {
      const [result, centre, inverse] = standardise(
        call.input(0),
        trailingAxes(call),
        epsilonOf(call),
        algebra,
      );
      const [scaled, bias] = [algebra.multiply(result, call.input(1)), call.optional(2)];
      return [bias ? algebra.add(scaled, bias) : scaled, centre, inverse];
    },
  },
  RMSNormalization: {
    attributes: ['axis', 'epsilon', 'stash_type'],
    run(call, algebra) {
      const x = call.input(0);
      return algebra.multiply(
        algebra.multiply(x, inverseRms(x, trailingAxes(call), epsilonOf(call), algebra)),
        call.input(1),
      );
    },
  },
  LpNormalization: {
    attributes: ['axis'],
    choices: { p: [1, 2] },
    run: (call, algebra) =>
      normalise(call.input(0), trailingAxes(call)[0], call.attributes.int('p') ?? 2, algebra),
  },
};
