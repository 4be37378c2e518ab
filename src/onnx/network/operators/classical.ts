/** The operators of ai.onnx.ml that scikit-learn's linear models and support vector machines are written in. */
import { sizeOf } from '../../../support/arrays.ts';
import type { Tensor } from '../../read/graph.ts';
import type { Algebra } from '../import/algebra.ts';
import { type Call, needed, type Operators } from '../import/call.ts';
import { check, Unsupported } from '../import/refusals.ts';
import { axisIn } from '../import/shapes.ts';
import { type Classes, isEncrypted, isLabel, type Label, list, type Value } from '../import/values.ts';
import { contract } from './contractions.ts';
import { gather } from './indexing.ts';
import { concatenate } from './layout.ts';
import { normalise } from './normalisations.ts';
import { max, softmax, sumOfSquares } from './reductions.ts';

const TRANSFORMS = { post_transform: ['NONE', 'SOFTMAX', 'LOGISTIC'] };
const KERNELS = { kernel_type: ['LINEAR', 'POLY', 'RBF', 'SIGMOID'] };
const MACHINE = ['coefficients', 'kernel_params', 'rho', 'support_vectors'];

/** The input as reals, a row for each sample. */
function featuresOf(call: Call, algebra: Algebra): Value {
  const x = call.input(0);
  check(x.shape.length === 1 || x.shape.length === 2, 'its input is neither a row nor a list of rows');
  return { ...algebra.reshape(x, x.shape.length === 1 ? [1, ...x.shape] : x.shape), type: 'float' };
}

function floatsOf(call: Call, name: string, algebra: Algebra, otherwise?: number): Tensor {
  const values = call.attributes.floats(name) ?? [];
  algebra.budget.spendOn([values.length]);
  return list(values.length > 0 ? values : [needed(otherwise, `its ${name}`)], 'float');
}

/** An attribute that holds rows as long as those of `x`. */
function rowsLike(x: Value, call: Call, name: string, algebra: Algebra): Tensor {
  const [values, width] = [floatsOf(call, name, algebra), x.shape[1]];
  check(values.data.length % width === 0, `its ${values.data.length} ${name} do not suit ${width} features`);
  return algebra.reshape(values, [values.data.length / width, width]);
}

/** Of each row of `x` with each of `rows`. */
const dotProducts = (x: Value, rows: Tensor, algebra: Algebra): Value =>
  contract([x, ['n', 'k']], [rows, ['m', 'k']], ['n', 'm'], algebra);

function weighted(x: Value, call: Call, constants: string, algebra: Algebra): Value {
  const sums = dotProducts(x, rowsLike(x, call, 'coefficients', algebra), algebra);
  return algebra.add(sums, algebra.broadcast(floatsOf(call, constants, algebra, 0), sums.shape));
}

function transformed(scores: Value, call: Call, algebra: Algebra): Value {
  const transform = call.attributes.string('post_transform');
  if (transform === 'SOFTMAX') return softmax(scores, [1], algebra);
  return transform === 'LOGISTIC' ? algebra.activate(scores, { name: 'sigmoid' }) : scores;
}

function classesOf({ attributes }: Call, integers: string): Classes {
  const strings = attributes.strings('classlabels_strings');
  const classes = strings?.length ? strings : needed(attributes.ints(integers), 'class labels');
  if (classes.some((each) => typeof each === 'number' && !Number.isSafeInteger(each)))
    throw new Unsupported('with a class label beyond 2^53');
  return classes;
}

/** A single score s for two classes stands for -s and s. */
function classify(raw: Value, call: Call, algebra: Algebra): [Label, Value] {
  const classes = classesOf(call, 'classlabels_ints');
  const scores =
    raw.shape[1] === 1 && classes.length === 2 ? concatenate([algebra.scale(raw, -1), raw], 1, algebra) : raw;
  check(scores.shape[1] === classes.length, `it has ${scores.shape[1]} scores for ${classes.length} classes`);
  if (!isEncrypted(scores)) throw new Unsupported('of a constant');
  return [{ scores: scores.signal, classes }, transformed(scores, call, algebra)];
}

/** The kernel of each sample with each support vector. Without any, the coefficients are for the features themselves. */
function kernelsOf(call: Call, algebra: Algebra): Value {
  const x = featuresOf(call, algebra);
  if (!call.attributes.floats('support_vectors')?.length) return x;
  const vectors = rowsLike(x, call, 'support_vectors', algebra);
  const [gamma = 0, constant = 0, degree = 0] = call.attributes.floats('kernel_params') ?? [];
  const products = dotProducts(x, vectors, algebra);
  const kernel = call.attributes.string('kernel_type') ?? 'LINEAR';
  if (kernel === 'LINEAR') return products;
  if (kernel === 'RBF') {
    // |x - v|^2 = |x|^2 + |v|^2 - 2 x.v, which needs a square for each feature, and not for each pair.
    const norms = algebra.add(
      sumOfSquares(x, [1], algebra),
      algebra.reshape(sumOfSquares(vectors, [1], algebra), [vectors.shape[0]]),
    );
    return algebra.activate(algebra.scale(algebra.add(norms, algebra.scale(products, -2)), -gamma), {
      name: 'exp',
    });
  }
  const inner = algebra.shift(algebra.scale(products, gamma), constant);
  return kernel === 'POLY' ? algebra.power(inner, degree) : algebra.activate(inner, { name: 'tanh' });
}

function svmClassifier(call: Call, algebra: Algebra): [Label, Value] {
  if (call.attributes.floats('prob_a')?.length) throw new Unsupported('with probabilities');
  if (classesOf(call, 'classlabels_ints').length !== 2 || !call.attributes.floats('support_vectors')?.length)
    throw new Unsupported('other than with support vectors of two classes');
  // As in libsvm, a positive decision is for the first class.
  const decision = weighted(kernelsOf(call, algebra), call, 'rho', algebra);
  return [classify(algebra.scale(decision, -1), call, algebra)[0], classify(decision, call, algebra)[1]];
}

export const CLASSICAL: Operators = {
  LinearRegressor: {
    attributes: ['coefficients', 'intercepts', 'targets'],
    choices: { post_transform: ['NONE'] },
    run: (call, algebra) => weighted(featuresOf(call, algebra), call, 'intercepts', algebra),
  },
  LinearClassifier: {
    attributes: ['coefficients', 'intercepts', 'multi_class', 'classlabels_ints', 'classlabels_strings'],
    choices: TRANSFORMS,
    run: (call, algebra) =>
      classify(weighted(featuresOf(call, algebra), call, 'intercepts', algebra), call, algebra),
  },
  SVMRegressor: {
    attributes: [...MACHINE, 'n_supports'],
    choices: { ...KERNELS, post_transform: ['NONE'], one_class: [0] },
    run: (call, algebra) => weighted(kernelsOf(call, algebra), call, 'rho', algebra),
  },
  SVMClassifier: {
    attributes: [
      ...MACHINE,
      'vectors_per_class',
      'prob_a',
      'prob_b',
      'classlabels_ints',
      'classlabels_strings',
    ],
    choices: { ...KERNELS, post_transform: ['NONE'] },
    run: svmClassifier,
  },
  Scaler: {
    attributes: ['offset', 'scale'],
    run(call, algebra) {
      const x: Value = { ...call.input(0), type: 'float' };
      const scaled = algebra.multiply(
        algebra.subtract(x, floatsOf(call, 'offset', algebra, 0)),
        floatsOf(call, 'scale', algebra, 1),
      );
      return algebra.reshape(scaled, x.shape);
    },
  },
  Normalizer: {
    choices: { norm: ['MAX', 'L1', 'L2'] },
    run(call, algebra) {
      const [x, norm] = [featuresOf(call, algebra), call.attributes.string('norm') ?? 'MAX'];
      const result =
        norm === 'MAX'
          ? algebra.divide(x, max(x, [1], algebra))
          : normalise(x, 1, norm === 'L1' ? 1 : 2, algebra);
      return algebra.reshape(result, call.input(0).shape);
    },
  },
  Imputer: {
    attributes: ['imputed_value_floats', 'replaced_value_float'],
    // NaN cannot be encrypted, so there is none to replace.
    run(call) {
      if (!Number.isNaN(call.attributes.float('replaced_value_float')) || !isEncrypted(call.input(0)))
        throw new Unsupported('other than of NaN in the input');
      return call.input(0);
    },
  },
  FeatureVectorizer: {
    attributes: ['inputdimensions'],
    run(call, algebra) {
      const widths = call.attributes.ints('inputdimensions') ?? [];
      const rows = call.inputs.map((x, index): Value => {
        const samples = x.shape.length > 1 ? x.shape[0] : 1;
        if (samples * widths[index] !== sizeOf(x.shape))
          throw new Unsupported('that pads or cuts its inputs');
        return { ...algebra.reshape(x, [samples, widths[index]]), type: 'float' };
      });
      return concatenate(rows, 1, algebra);
    },
  },
  ArrayFeatureExtractor: {
    run(call, algebra) {
      const [x, indices] = [call.input(0), call.input(1)];
      const picked = gather(
        x,
        algebra.reshape(indices, [sizeOf(indices.shape)]),
        axisIn(x.shape.length, -1),
        algebra,
      );
      return isLabel(picked) || x.shape.length > 1 ? picked : algebra.reshape(picked, [1, ...picked.shape]);
    },
  },
  ZipMap: {
    attributes: ['classlabels_int64s', 'classlabels_strings'],
    run(call) {
      const [scores, classes] = [call.input(0), classesOf(call, 'classlabels_int64s')];
      check(
        scores.shape.at(-1) === classes.length,
        `it has ${scores.shape.at(-1)} scores for ${classes.length} classes`,
      );
      return { ...scores, classes };
    },
  },
};
