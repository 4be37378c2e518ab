/** Linear models and support vector machines, in the forms that scikit-learn's exporter gives them. */
import { expect, test } from 'vitest';
import { seededRandom } from '../support/integers.ts';
import { float, floats, int64s, model, node, randomTensor, scalar, TYPES, tensor } from './build.ts';
import { compared, expectClose, imported, kindsIn, outputOf, randomInputs, refusalOf } from './imported.ts';
import { runReference } from './reference.ts';

const ml = (op, ...rest) => node(`ai.onnx.ml.${op}`, ...rest);
const numbers = (length) => floats(randomTensor([length], seededRandom(length)).data);
const inputs = { x: ['N', 4] };
const labelled = (type) => ({ label: { type }, y: {} });

/** Asked for a label, the highest output must be the model's class. Asked for scores, the outputs must be its own. */
async function classifier(parts, { hasScores = true } = {}) {
  const whole = { inputs, outputs: labelled('int64'), ...parts };
  const [network, scored, seen] = [imported(whole, {}, 'label'), imported(whole), new Set()];
  for (let seed = 0; seed < 12; seed++) {
    const { x } = randomInputs(whole, seed);
    const [[label], expected] = await runReference(model(whole), { x });
    const found = outputOf(network, x.data);
    expect(network.classes[found.indexOf(Math.max(...found))]).toBe(label);
    if (hasScores) expectClose(outputOf(scored, x.data), expected);
    seen.add(label);
  }
  expect(seen.size).toBeGreaterThan(1);
  return network;
}

const linear = (post_transform, rest = {}) =>
  ml('LinearClassifier', 'scaled', ['label', 'scores'], {
    ...{ coefficients: numbers(12), intercepts: numbers(3), classlabels_ints: [7, -2, 30], post_transform },
    ...rest,
  });
const scaler = ml('Scaler', 'x', 'scaled', { offset: numbers(4), scale: floats([0.5, 1, -2, 0.25]) });
const normalizer = ml('Normalizer', 'scores', 'y', { norm: 'L1' });
const identity = node('Identity', 'scores', 'y');

test.each([
  ['NONE', identity, 'affine'],
  ['SOFTMAX', normalizer, 'affine softmax'],
  ['LOGISTIC', normalizer, 'affine sigmoid affine power affine product'],
])('a linear classifier with %s', async (transform, last, kinds) => {
  const network = await classifier({ nodes: [scaler, linear(transform), last] });
  expect([kindsIn(network), network.logits ?? network.output]).toEqual([kinds, 1]);
});

test('classes that are strings', () => {
  const names = { classlabels_ints: undefined, classlabels_strings: ['ä', '', '__proto__'] };
  return classifier({ nodes: [scaler, linear('NONE', names), identity], outputs: labelled('string') });
});

test('two classes with one row of coefficients', () => {
  const one = { coefficients: numbers(4), intercepts: floats([0.1]), classlabels_ints: [3, 5] };
  return classifier({ nodes: [scaler, linear('NONE', one), identity] }, { hasScores: false });
});

test('scores that do not rank the classes give way to those that do, only for a label', async () => {
  const network = await classifier({ nodes: [scaler, linear('NONE'), node('Neg', 'scores', 'y')] });
  expect(kindsIn(network)).toBe('affine');
});

test("a perceptron's label, from ArgMax through ArrayFeatureExtractor", async () => {
  const network = await classifier({
    weights: {
      w: randomTensor([4, 1], seededRandom(1)),
      one: scalar(1),
      classes: tensor([2], [4, 9], 'int32'),
      flat: int64s(-1),
    },
    nodes: [
      node('Cast', 'x', 'c', { to: TYPES.float }),
      node('MatMul', ['c', 'w'], 'h'),
      node('Sigmoid', 'h', 'p'),
      node('Sub', ['one', 'p'], 'q'),
      node('Concat', ['q', 'p'], 'y', { axis: 1 }),
      node('ArgMax', 'y', 'best', { axis: 1 }),
      ml('ArrayFeatureExtractor', ['classes', 'best'], 'picked'),
      node('Reshape', ['picked', 'flat'], 'reshaped'),
      node('Cast', 'reshaped', 'label', { to: TYPES.int64 }),
    ],
  });
  expect(kindsIn(network)).toBe('affine sigmoid affine');
});

test('ZipMap names the scores, and a bare ArgMax is an output only when it is alone or of other values', () => {
  const nodes = [
    node('Softmax', 'x', 'p'),
    node('Neg', 'x', 'n'),
    node('ArgMax', 'x', 'best', { axis: 1 }),
    ml('ZipMap', 'p', 'map', { classlabels_strings: [...'abcd'] }),
  ];
  const giving = (...outputs) => imported({ inputs, nodes, outputs });
  expect(giving('map').classes).toEqual([...'abcd']);
  expect(kindsIn(giving('best', 'p'))).toBe('softmax');
  expect(kindsIn(giving('best'))).toBe('argmax');
  expect(outputOf(giving('best', 'n'), [1, 2, 4, 3])).toEqual([2, -1, -2, -4, -3]);
});

test.each(['MAX', 'L1', 'L2'])('a pipeline of columns, a Normalizer by %s and a regressor', (norm) =>
  compared({
    inputs: { a: [3, 4], b: [3, 1] },
    weights: { columns: int64s(3, 0) },
    nodes: [
      ml('Imputer', 'a', 'filled', {
        imputed_value_floats: floats([1]),
        replaced_value_float: float(Number.NaN),
      }),
      ml('ArrayFeatureExtractor', ['filled', 'columns'], 'picked'),
      ml('FeatureVectorizer', ['picked', 'b'], 'joined', { inputdimensions: [2, 1] }),
      ml('Normalizer', 'joined', 'unit', { norm }),
      ml('LinearRegressor', 'unit', 'y', { coefficients: numbers(6), intercepts: numbers(2), targets: 2 }),
    ],
  }),
);

const machine = (kernel_type) => ({
  ...{ kernel_type, kernel_params: floats([0.05, 0.5, 3]), support_vectors: numbers(16) },
  ...{ coefficients: floats([0.5, 1, -0.75, -0.75]), rho: floats([0.01]) },
});
const svc = (attributes) =>
  ml('SVMClassifier', 'x', ['label', 'y'], {
    vectors_per_class: [2, 2],
    classlabels_ints: [3, 8],
    ...attributes,
  });

test.each(['LINEAR', 'POLY', 'RBF', 'SIGMOID'])('support vectors with a %s kernel', async (kernel) => {
  await compared({ inputs, nodes: [ml('SVMRegressor', 'x', 'y', { ...machine(kernel), n_supports: 4 })] });
  // onnxruntime gives the lower score to the class that it chooses.
  await classifier({ nodes: [svc(machine(kernel))] });
});

test('support vectors of three classes, which vote, are refused', () => {
  const nodes = [svc({ ...machine('RBF'), classlabels_ints: [1, 2, 3] })];
  expect(refusalOf(() => imported({ inputs, nodes }))).toMatch(
    /SVMClassifier other than .* two classes, at node 'label'/,
  );
});
