/** Tree ensembles against onnxruntime. `simulate` runs the very plan that a device would. */
import { readFileSync } from 'node:fs';
import { compileModel, Model } from 'cipherloom/onnx';
import { describe, expect, test } from 'vitest';
import { SEED } from '../support/environment.ts';
import { seededRandom } from '../support/integers.ts';
import { float, floats, int64s, message, model, node, scalar, tensor } from './build.ts';
import { distance, expected } from './forest-answers.ts';
import {
  classifier,
  ensemble,
  leaf,
  MODES,
  randomInputs,
  randomTree,
  regressor,
  split,
  stepped,
  uniform,
} from './forests.ts';

/** onnxruntime adds in float32, and the bound is on the distance from exact sums. */
const FLOAT32_SLACK = 2e-6;

async function expectScores(bytes, inputs, options = {}) {
  const compiled = await compileModel(bytes, { samples: inputs, ...options });
  const { errorBound, agreement } = compiled.report;
  expect(errorBound).toBeLessThan(5e-4);
  expect(distance(compiled.simulate(inputs), await expected(bytes, inputs))).toBeLessThanOrEqual(
    errorBound + FLOAT32_SLACK,
  );
  expect(agreement.maxError).toBeLessThanOrEqual(errorBound + 1e-12);
  return compiled;
}

async function expectLabels(bytes, inputs) {
  const compiled = await compileModel(bytes, { samples: inputs, output: 'label' });
  expect(compiled.simulate(inputs)).toEqual((await expected(bytes, inputs, 'label')).flat());
}

const times = (length, make) => Array.from({ length }, (_, index) => make(index));
const stump = (feature, mode, value, target = 0) =>
  split(feature, mode, value, { weights: { [target]: 1 } }, { weights: { [target]: 0 } });

describe('comparisons are exact', () => {
  const MOST = (2 - 2 ** -23) * 2 ** 127;

  // The numbers of features choose among the three ways to send a key on TFHE.
  test.each([
    ['tfhe', 1],
    ['tfhe', 33],
    ['tfhe', 513],
    ['columns', 1],
  ])(
    'on %s with %i features, for inputs that differ from a threshold in any one bit',
    async (scheme, features) => {
      const random = seededRandom(SEED + features);
      const thresholds = [
        0,
        2 ** -149,
        -1,
        MOST,
        ...times(2, () => Math.fround(uniform(random) * 2 ** (random.below(60) - 30))),
      ];
      const tests = thresholds.flatMap((value) => MODES.map((mode) => [mode, value]));
      const bytes = regressor(
        features,
        tests.map(([mode, value], at) => stump(features - 1, mode, value, at)),
        {
          targets: tests.length,
        },
      );
      const flipped = (value, bit) => {
        const float = Float32Array.of(value);
        new Int32Array(float.buffer)[0] ^= 1 << bit;
        return float[0];
      };
      const inputs = thresholds
        .flatMap((value) => [
          value,
          stepped(value, 1),
          stepped(value, -1),
          ...times(32, (bit) => flipped(value, bit)),
        ])
        .filter(Number.isFinite)
        .map((value) => Array(features).fill(0).with(-1, value));
      const compiled = await compileModel(bytes, {
        samples: [inputs[0]],
        inputRange: [-Infinity, Infinity],
        scheme,
      });
      expect(distance(compiled.simulate(inputs), await expected(bytes, inputs))).toBe(0);
    },
  );

  const STEPS = {
    Scaler: (a, b) => ({
      before: [node('ai.onnx.ml.Scaler', 'x', 'h', { offset: floats([a]), scale: floats([b]) })],
    }),
    'Sub and Div': (a, b) => ({
      before: [node('Sub', ['x', 'a'], 's'), node('Div', ['s', 'r'], 'h')],
      weights: { a: scalar(a), r: scalar(1 / b) },
    }),
    'the same in doubles': (a, b) => ({
      before: [
        ...[node('Cast', 'x', 'd', { to: 11 }), node('Sub', ['d', 'a'], 's')],
        ...[node('Mul', ['b', 's'], 'm'), node('Cast', 'm', 'h', { to: 1 })],
      ],
      weights: { a: scalar(a, 'double'), b: scalar(b, 'double') },
    }),
  };

  test.each(Object.keys(STEPS))('through %s, which round, and may turn the order round', async (name) => {
    const random = seededRandom(SEED);
    for (const scale of [1.2116787, -0.37, 4e3]) {
      const [offset, value] = [7 * uniform(random), uniform(random)];
      const trees = MODES.map((mode, at) => stump(0, mode, value, at));
      const bytes = regressor(1, trees, { targets: MODES.length, ...STEPS[name](offset, scale) });
      const inputs = times(201, (at) => [stepped(Math.fround(value / scale + offset), at - 100)]);
      const wanted = await expected(bytes, inputs);
      expect(wanted[0]).not.toEqual(wanted[200]);
      expect(distance((await compileModel(bytes, { samples: inputs })).simulate(inputs), wanted)).toBe(0);
    }
  });

  test.each(['L1', 'L2', 'MAX'])("after a Normalizer's %s, to its last bit", async (norm) => {
    const random = seededRandom(SEED);
    const inputs = [[0, 0, 0], [-1, -2, -3], ...times(30, () => times(3, () => uniform(random)))];
    const before = [node('ai.onnx.ml.Normalizer', 'x', 'h', { norm })];
    const normalised = await expected(
      model({ inputs: { x: ['N', 3] }, nodes: before, outputs: ['h'] }),
      inputs,
      'h',
    );
    const trees = normalised.map((row, at) => stump(at % 3, 'EQ', row[at % 3], at));
    const compiled = await compileModel(regressor(3, trees, { targets: trees.length, before }), {
      samples: inputs,
    });
    expect(compiled.simulate(inputs).map((scores, at) => scores[at])).toEqual(inputs.map(() => 1));
  });

  test.each([
    ['Binarizer', [node('ai.onnx.ml.Binarizer', 'x', 'h', { threshold: float(0.1) })]],
    [
      'Imputer',
      [
        node('ai.onnx.ml.Imputer', 'x', 'h', {
          replaced_value_float: float(-1),
          imputed_value_floats: floats([1, 3]),
        }),
      ],
    ],
    ['Clip', [node('Neg', 'x', 'n'), node('Clip', ['n', 'low', 'high'], 'h')]],
    ['a cast to integers', [node('Cast', 'x', 'i', { to: 7 }), node('Cast', 'i', 'h', { to: 1 })]],
    [
      'OneHotEncoder',
      [
        node('ai.onnx.ml.OneHotEncoder', 'x', 'o', { cats_int64s: [1, -2] }),
        node('Reshape', ['o', 'flat'], 'h'),
      ],
    ],
  ])('after %s', async (_, before) => {
    const random = seededRandom(SEED);
    const weights = { low: scalar(-1), high: scalar(0.3), flat: int64s(-1, 4) };
    const trees = times(8, () => randomTree(random, 2, 3, () => leaf(uniform(random))));
    await expectScores(regressor(2, trees, { before, weights }), randomInputs(random, 150, 2));
  });
});

describe('random ensembles', () => {
  const random = seededRandom(SEED);
  const inputs = randomInputs(random, 80, 3);
  const dense = (targets, weight = () => uniform(random)) =>
    times(4, () => randomTree(random, 3, 3, () => leaf(...times(targets, weight))));
  const boosted = (targets, modes) =>
    times(2 * targets, (at) =>
      randomTree(random, 3, 3, () => ({ weights: { [at % targets]: uniform(random) } }), modes),
    );

  test.each(['SUM', 'AVERAGE', 'MIN', 'MAX'])('a regressor that takes the %s', async (aggregate) => {
    await expectScores(regressor(3, dense(1), { aggregate, base: [-3.25] }), inputs);
    await expectScores(regressor(3, boosted(3), { aggregate, targets: 3, base: [0.1, 0, -9] }), inputs);
    const after = [node('Mul', ['raw', 'factor'], 'y')];
    const weights = { factor: tensor([2], [-0.5, 2]) };
    const trees = [...dense(2), ...boosted(2), split(0, 'LT', 0, leaf(1), { weights: { 1: -1 } })];
    await expectScores(regressor(3, trees, { aggregate, targets: 2, after, weights }), inputs);
  });

  test.each(['NONE', 'SOFTMAX', 'LOGISTIC'])('a classifier with the transform %s', async (post) => {
    for (const [classes, trees] of [
      [[7, -1, 30], dense(3)],
      [['ash', 'élm', 'fir', '007', ''], boosted(5)],
    ]) {
      const bytes = classifier(3, trees, classes, { post, base: classes.map(() => uniform(random)) });
      expect((await expectScores(bytes, inputs)).client.classes).toEqual(classes);
      await expectLabels(bytes, inputs);
    }
    await expectScores(classifier(3, dense(2), [0, 1], { post }), inputs);
  });

  test('SOFTMAX_ZERO and PROBIT, which have no bound', async () => {
    const eighths = () => random.pick([0, 0, 0, 1, -3]) / 8;
    for (const [post, trees, base] of [
      ['SOFTMAX_ZERO', dense(3, eighths), [0, 0, 1 / 16]],
      ['PROBIT', dense(3, () => 0.12 + uniform(random) / 12)],
    ]) {
      const bytes = regressor(3, trees, { targets: 3, post, base });
      const compiled = await compileModel(bytes, { samples: inputs });
      expect(compiled.report.errorBound).toBeUndefined();
      expect(distance(compiled.simulate(inputs), await expected(bytes, inputs))).toBeLessThan(1e-3);
    }
  });

  test.each([
    ['probabilities', 0, () => (1 + uniform(random)) / 8],
    ['margins', 0, () => uniform(random)],
    ['probabilities', 1, () => (1 + uniform(random)) / 8],
    ['margins', 1, () => uniform(random)],
  ])('two classes with one score, of %s for class %i', async (_, target, weight) => {
    for (const post of ['NONE', 'LOGISTIC', 'SOFTMAX']) {
      const trees = times(4, () => randomTree(random, 3, 3, () => ({ weights: { [target]: weight() } })));
      const bytes = classifier(3, trees, ['no', 'yes'], { post, base: post === 'NONE' ? undefined : [0.03] });
      await expectScores(bytes, inputs);
      await expectLabels(bytes, inputs);
    }
  });

  test("opset 5's TreeEnsemble, with sets", async () => {
    for (const aggregate of [0, 1, 2, 3])
      await expectScores(
        ensemble(3, boosted(3, [...MODES, 'MEMBER', 'MEMBER']), { targets: 3, aggregate }),
        inputs,
      );
    // ONNX numbers SOFTMAX 1 and LOGISTIC 2, and onnxruntime the other way round, so these are worked out from its sums.
    const trees = boosted(3);
    const sums = await expected(ensemble(3, trees, { targets: 3 }), inputs);
    const simulate = async (post, output) =>
      (await compileModel(ensemble(3, trees, { targets: 3, post }), { samples: inputs, output })).simulate(
        inputs,
      );
    const softmax = (row) =>
      row.map((own) => 1 / row.reduce((total, other) => total + Math.exp(other - own), 0));
    expect(distance(await simulate(1), sums.map(softmax))).toBeLessThan(1.1e-4);
    expect(
      distance(
        await simulate(2),
        sums.map((row) => row.map((own) => softmax([own, 0])[0])),
      ),
    ).toBeLessThan(1.1e-4);
    expect(await simulate(1, 'label')).toEqual(sums.map((row) => row.indexOf(Math.max(...row))));
  });

  test.each(['NONE', 'SOFTMAX', 'LOGISTIC'])(
    'a tolerance sets the bound and the work, under %s',
    async (post) => {
      const bytes = classifier(3, dense(3), [0, 1, 2], { post });
      const [fine, coarse] = [
        await expectScores(bytes, inputs, { tolerance: 1e-6 }),
        await expectScores(bytes, inputs, { tolerance: 4e-4 }),
      ];
      expect(fine.report.errorBound).toBeLessThanOrEqual(1e-6);
      expect(coarse.report.errorBound).toBeLessThanOrEqual(4e-4);
      expect(coarse.report.operations.bootstraps).toBeLessThan(fine.report.operations.bootstraps);
    },
  );

  test.each([
    ['all different', () => leaf(uniform(random), uniform(random))],
    ['votes', () => random.pick([leaf(0, 1), leaf(1, 0)])],
  ])('trees of a hundred leaves and more, %s', async (_, makeLeaf) => {
    const trees = times(2, () => randomTree(random, 8, 9, makeLeaf, ['LEQ', 'GT']));
    await expectScores(regressor(8, trees, { targets: 2 }), randomInputs(random, 200, 8));
  });

  test('a chain of 300 splits, and a tree that is one leaf', async () => {
    const chain = times(300, (at) => at).reduce(
      (rest, at) => split(0, 'GTE', at, leaf(at / 256), rest),
      leaf(-1),
    );
    await expectScores(
      regressor(1, [chain, leaf(0.5)]),
      times(100, (at) => [3.1 * at - 2]),
    );
  });

  test('tied votes go to the first class, for an even or an odd number of trees', async () => {
    for (const count of [6, 7]) {
      const vote = (chosen) => leaf(...times(3, (at) => Number(at === chosen) / count));
      const trees = times(count, (at) => split(at, 'LT', 1, vote(0), split(at, 'LT', 2, vote(1), vote(2))));
      const ballots = ['0011220', '2211002', '2221110', '0002221', '1110002', '1122002', '2222110'];
      await expectLabels(
        classifier(count, trees, [0, 1, 2]),
        ballots.map((ballot) => Array.from(ballot.slice(0, count), Number)),
      );
    }
  });

  test('a score that is no number leaves a model that can be stored', async () => {
    const compiled = await compileModel(regressor(1, [leaf(7)], { post: 'PROBIT' }), { samples: [[0]] });
    expect(Model.fromBytes(compiled.toBytes()).report.agreement.maxError).toBe(0);
  });

  test('the bound is reached when every leaf rounds the same way', async () => {
    const trees = times(16, () => split(0, 'LT', 0, leaf(1 / 3), leaf(-2)));
    const compiled = await compileModel(regressor(1, trees), { samples: [[-1], [1]] });
    const error = Math.abs(compiled.simulate([[-1]])[0][0] - 16 * Math.fround(1 / 3));
    expect(error).toBeGreaterThan(0);
    expect(error / compiled.report.errorBound).toBeCloseTo(1, 6);
  });
});

test.each([
  ['gradient-boosting-strings', 'X', 'proba_output', 'output_label'],
  ['forest-column-transformer', 'X', 'probabilities', 'output_label'],
  ['histogram-boosting-binary', 'X', 'probabilities', 'output_label'],
  ['bagging', 'X', 'probabilities', 'output_label'],
  ['xgboost-binary', 'x', undefined, 'label'],
  ['xgboost-gamma', 'x'],
  ['lightgbm', 'x', 'lgbmprobabilities', 'label'],
  ['lightgbm-categories', 'x'],
])('the exported %s', async (name, input, behindZipMap, label) => {
  const bytes = readFileSync(new URL(`exported-trees/${name}.onnx`, import.meta.url));
  const random = seededRandom(SEED);
  const inputs = times(60, () => [...times(4, () => Math.fround(3 * uniform(random))), random.below(4)]);
  // onnxruntime-web cannot return a ZipMap. A second graph is merged into the first, and makes its input an output too.
  const port = message({ 1: behindZipMap, 2: message({ 1: message({ 1: 1 }) }) });
  const opened = behindZipMap ? Buffer.concat([bytes, message({ 7: message({ 12: port }) })]) : bytes;
  const wanted = await expected(
    opened,
    inputs,
    behindZipMap ?? (label ? 'probabilities' : 'variable'),
    input,
  );
  const compiled = await compileModel(bytes, { samples: inputs });
  const slack = FLOAT32_SLACK * Math.max(1, ...wanted.flat());
  expect(distance(compiled.simulate(inputs), wanted)).toBeLessThan(compiled.report.errorBound + slack);
  if (!label) return;
  const labels = (await compileModel(bytes, { samples: inputs, output: 'label' })).simulate(inputs);
  expect(labels).toEqual((await expected(bytes, inputs, label, input)).flat());
});

describe('refusals', () => {
  const refusal = (bytes, options) =>
    compileModel(bytes, { samples: [[0, 1]], ...options }).catch((error) => error);
  const trees = [stump(0, 'LT', 0.5)];

  test('all that is not supported is named in one message', async () => {
    const before = [
      node('MatMul', ['x', 'w'], 'm', {}, 'pca'),
      node('com.acme.Magic', 'm', 'h', {}, 'trick'),
    ];
    const after = [node('Tanh', 'raw', 't', {}, 'squash'), node('Softmax', 't', 'y', { heat: 2 }, 'last')];
    const error = await refusal(
      regressor(2, trees, { before, after, weights: { w: tensor([2, 2], [1, 0, 0, 1]) } }),
    );
    expect(error.code).toBe('INVALID_CIRCUIT');
    expect(error.message.split('\n').slice(1)).toEqual([
      "- MatMul in a model with trees, at node 'pca'",
      "- com.acme.Magic, at node 'trick'",
      "- Tanh in a model with trees, at node 'squash'",
      "- Softmax with the attribute 'heat', at node 'last'",
    ]);
  });

  test('a step that would tell the client more than the outputs do', async () => {
    const normalizer = (from, to) => node('ai.onnx.ml.Normalizer', from, to, { norm: 'L1' }, 'unit');
    const scaler = node('ai.onnx.ml.Scaler', 'x', 's', { offset: floats([1]), scale: floats([2]) });
    const three = [split(0, 'LT', 0.5, leaf(1, 2, 0), leaf(3, 1, 0))];
    for (const bytes of [
      regressor(2, trees, { before: [scaler, normalizer('s', 'h')] }),
      classifier(2, three, [0, 1, 2], { after: [normalizer('raw', 'y')] }),
    ])
      expect((await refusal(bytes)).message).toMatch(
        /Normalizer other than of the whole input.* at node 'unit'/,
      );
    const after = [node('Gather', ['raw', 'one'], 'y', { axis: 1 })];
    const partial = classifier(2, three, [0, 1, 2], { post: 'SOFTMAX', after, weights: { one: int64s(1) } });
    expect((await refusal(partial)).message).toMatch(/only some of the values of a softmax/);
    expect((await compileModel(partial, { samples: [[0, 1]], output: 'label' })).simulate([[0, 1]])).toEqual([
      1,
    ]);
  });

  test.each([
    [
      'a feature that is not there',
      regressor(2, [stump(2, 'LT', 0)]),
      'CORRUPT',
      /node 'trees', a branch tests feature 2/,
    ],
    ['a target that is not there', regressor(2, [stump(0, 'LT', 0, 1)]), 'CORRUPT', /a leaf is for target 1/],
    ['an infinite weight', regressor(2, [leaf(Infinity)]), 'CORRUPT', /not finite/],
    [
      'a mode',
      regressor(2, [stump(0, 'NEAR', 0)]),
      'INVALID_CIRCUIT',
      /with the mode BRANCH_NEAR, at node 'trees'/,
    ],
    ['a transform', regressor(2, trees, { post: 'CUBE' }), 'INVALID_CIRCUIT', /post_transform = CUBE/],
    [
      'the label of one score',
      regressor(2, trees),
      'INVALID_CIRCUIT',
      /0 labels and 1 scores/,
      { output: 'label' },
    ],
    ['CKKS', regressor(2, trees), 'INVALID_ARGUMENT', /only 'tfhe' or 'columns'/, { scheme: 'ckks' }],
    [
      'a tree too deep',
      regressor(2, [times(1001, () => 0).reduce((rest) => split(0, 'LT', 0, leaf(1), rest), leaf(0))]),
      'TOO_LARGE',
      /too deep.*limit is 1,000/,
    ],
  ])('%s', async (_, bytes, code, message, options) => {
    expect(await refusal(bytes, options)).toMatchObject({ code, message: expect.stringMatching(message) });
  });
});

test('a comparison takes two bootstraps on TFHE, and many inputs go to columns', async () => {
  const random = seededRandom(SEED);
  const trees = times(40, (at) => stump(0, 'LT', uniform(random), at));
  const report = async (batch) =>
    (await compileModel(regressor(1, trees, { targets: 40 }), { samples: [[-1], [1]], batch })).report;
  expect(await report(3)).toMatchObject({
    scheme: 'tfhe',
    operations: { comparisons: 120, bootstraps: 240 },
  });
  expect((await report(5000)).scheme).toBe('columns');
});
