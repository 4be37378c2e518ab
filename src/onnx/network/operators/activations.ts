/** Functions of each element. Those made of straight pieces are sums of `relu`s. */
import { sizeOf } from '../../../support/arrays.ts';
import type { Algebra } from '../import/algebra.ts';
import type { Operator, Operators } from '../import/call.ts';
import { broadcastShapes, ones } from '../import/shapes.ts';
import { isEncrypted, scalar, type Value } from '../import/values.ts';
import type { Activation } from '../network.ts';

/** Exporters write the largest float, or near it, for a bound that is not there. */
const NO_BOUND = 1e38;

const plain = (activation: Activation): Operator => ({
  run: (call, algebra) => algebra.activate(call.input(0), activation),
});

/** slope x + (1 - slope) relu(x). */
function leaky(x: Value, slope: Value, algebra: Algebra): Value {
  const positive = algebra.relu(x);
  return algebra.add(positive, algebra.multiply(algebra.subtract(x, positive), slope));
}

/** low + relu(x - low) - relu(x - high). If the bounds cross, the upper one wins. */
function clip(x: Value, low: number, high: number, algebra: Algebra): Value {
  if (!isEncrypted(x)) return algebra.map(x, (each) => Math.min(Math.max(each, low), high));
  if (low >= high) return algebra.constant(x.type, x.shape, () => () => high);
  const above = (bound: number): Value => algebra.relu(algebra.shift(x, -bound));
  const raised = low <= -NO_BOUND ? x : algebra.shift(above(low), low);
  return high >= NO_BOUND ? raised : algebra.subtract(raised, above(high));
}

/** max(a, b) = b + relu(a - b), and min(a, b) = a - relu(a - b). */
export function extreme(which: 'max' | 'min', a: Value, b: Value, algebra: Algebra): Value {
  if (!isEncrypted(a)) return isEncrypted(b) ? extreme(which, b, a, algebra) : algebra.zip(a, b, Math[which]);
  const bound = algebra.uniform(b);
  if (bound !== undefined) {
    const [low, high] = which === 'max' ? [bound, NO_BOUND] : [-NO_BOUND, bound];
    return algebra.broadcast(clip(a, low, high, algebra), broadcastShapes(a.shape, b.shape));
  }
  const excess = algebra.relu(algebra.subtract(a, b));
  return which === 'max' ? algebra.add(b, excess) : algebra.subtract(a, excess);
}

/** Only the negative side is scaled by alpha: alpha elu(x) + (1 - alpha) relu(x). */
function elu(x: Value, alpha: number, algebra: Algebra): Value {
  return algebra.add(
    algebra.scale(algebra.activate(x, { name: 'elu' }), alpha),
    algebra.scale(algebra.relu(x), 1 - alpha),
  );
}

/** f(c x) / c. */
function stretched(x: Value, activation: Activation, c: number, algebra: Algebra): Value {
  return algebra.scale(algebra.activate(algebra.scale(x, c), activation), 1 / c);
}

export const ACTIVATIONS: Operators = {
  Relu: { run: (call, algebra) => algebra.relu(call.input(0)) },
  Abs: { run: (call, algebra) => algebra.abs(call.input(0)) },
  Sigmoid: plain({ name: 'sigmoid' }),
  Tanh: plain({ name: 'tanh' }),
  Erf: plain({ name: 'erf' }),
  Exp: plain({ name: 'exp' }),
  Log: plain({ name: 'log' }),
  HardSwish: plain({ name: 'hardSwish' }),
  Softplus: plain({ name: 'softplus' }),
  Mish: plain({ name: 'mish' }),
  Sqrt: { run: (call, algebra) => algebra.power(call.input(0), 0.5) },
  Reciprocal: { run: (call, algebra) => algebra.power(call.input(0), -1) },
  Gelu: {
    choices: { approximate: ['none', 'tanh'] },
    run: (call, algebra) =>
      algebra.activate(call.input(0), {
        name: call.attributes.string('approximate') === 'tanh' ? 'geluTanh' : 'gelu',
      }),
  },
  LeakyRelu: {
    attributes: ['alpha'],
    run: (call, algebra) => leaky(call.input(0), scalar(call.attributes.float('alpha') ?? 0.01), algebra),
  },
  PRelu: {
    run(call, algebra) {
      const [x, slope] = [call.input(0), call.input(1)];
      // Before opset 7 there was a slope for each channel, with no broadcasting.
      const shape = call.opset < 7 ? [sizeOf(slope.shape), ...ones(x.shape.length - 2)] : slope.shape;
      return leaky(x, algebra.reshape(slope, shape), algebra);
    },
  },
  Clip: {
    attributes: ['min', 'max'],
    run(call, algebra) {
      const low = call.optional(1) ?? scalar(call.attributes.float('min') ?? Number.NEGATIVE_INFINITY);
      const high = call.optional(2) ?? scalar(call.attributes.float('max') ?? Number.POSITIVE_INFINITY);
      const [least, most] = [algebra.uniform(low), algebra.uniform(high)];
      if (least !== undefined && most !== undefined) return clip(call.input(0), least, most, algebra);
      return extreme('min', extreme('max', call.input(0), low, algebra), high, algebra);
    },
  },
  HardSigmoid: {
    attributes: ['alpha', 'beta'],
    run(call, algebra) {
      const scaled = algebra.scale(call.input(0), call.attributes.float('alpha') ?? 0.2);
      return clip(algebra.shift(scaled, call.attributes.float('beta') ?? 0.5), 0, 1, algebra);
    },
  },
  Elu: {
    attributes: ['alpha'],
    run: (call, algebra) => elu(call.input(0), call.attributes.float('alpha') ?? 1, algebra),
  },
  Selu: {
    attributes: ['alpha', 'gamma'],
    run(call, algebra) {
      const curve = elu(call.input(0), call.attributes.float('alpha') ?? 1.6732632423543772, algebra);
      return algebra.scale(curve, call.attributes.float('gamma') ?? 1.0507009873554805);
    },
  },
  Celu: {
    attributes: ['alpha'],
    run: (call, algebra) =>
      stretched(call.input(0), { name: 'elu' }, 1 / (call.attributes.float('alpha') ?? 1), algebra),
  },
  Swish: {
    attributes: ['alpha'],
    run: (call, algebra) =>
      stretched(call.input(0), { name: 'silu' }, call.attributes.float('alpha') ?? 1, algebra),
  },
  Softsign: {
    run: (call, algebra) => algebra.divide(call.input(0), algebra.shift(algebra.abs(call.input(0)), 1)),
  },
};
