/** Writes tree ensembles for tests. A tree is `{ weights: { target: weight } }` or `{ feature, mode, value, yes, no }`. */
import { floats, model, node, tensor } from './build.ts';

export const MODES = ['LEQ', 'LT', 'GTE', 'GT', 'EQ', 'NEQ'];

export const leaf = (...weights) => ({ weights: { ...weights } });
export const split = (feature, mode, value, yes, no) => ({ feature, mode, value, yes, no });

const nodesOf = (tree) => (tree.weights ? [tree] : [tree, ...nodesOf(tree.yes), ...nodesOf(tree.no)]);

function listed(trees, prefix) {
  const nodes = trees.flatMap((tree, id) => {
    const own = nodesOf(tree);
    return own.map((each, place) => ({ ...each, id, place, at: (side) => Math.max(0, own.indexOf(side)) }));
  });
  const leaves = nodes.flatMap((each) =>
    Object.entries(each.weights ?? {}).map(([target, weight]) => ({
      ...each,
      target: Number(target),
      weight,
    })),
  );
  return {
    nodes_treeids: nodes.map(({ id }) => id),
    nodes_nodeids: nodes.map(({ place }) => place),
    nodes_featureids: nodes.map(({ feature = 0 }) => feature),
    nodes_modes: nodes.map(({ mode }) => (mode ? `BRANCH_${mode}` : 'LEAF')),
    nodes_values: floats(nodes.map(({ value = 0 }) => value)),
    nodes_truenodeids: nodes.map(({ at, yes }) => at(yes)),
    nodes_falsenodeids: nodes.map(({ at, no }) => at(no)),
    nodes_missing_value_tracks_true: nodes.map(({ place }) => place % 2),
    [`${prefix}_treeids`]: leaves.map(({ id }) => id),
    [`${prefix}_nodeids`]: leaves.map(({ place }) => place),
    [`${prefix}_ids`]: leaves.map(({ target }) => target),
    [`${prefix}_weights`]: floats(leaves.map(({ weight }) => weight)),
  };
}

/** `before` are nodes from 'x' to 'h', and `after` are nodes from 'raw' to 'y'. */
function around(features, make, outputs, { before = [], after = [], weights, mlOpset }) {
  const nodes = [...before, make(before.length > 0 ? 'h' : 'x', after.length > 0 ? 'raw' : 'y'), ...after];
  return model({ inputs: { x: ['N', features] }, nodes, weights, outputs: { ...outputs, y: {} }, mlOpset });
}

export function regressor(features, trees, { targets = 1, base, aggregate, post, ...rest } = {}) {
  const attributes = {
    ...listed(trees, 'target'),
    ...{
      n_targets: targets,
      base_values: base && floats(base),
      aggregate_function: aggregate,
      post_transform: post,
    },
  };
  return around(
    features,
    (x, y) => node('ai.onnx.ml.TreeEnsembleRegressor', x, y, attributes, 'trees'),
    {},
    rest,
  );
}

export function classifier(features, trees, classes, { base, post, ...rest } = {}) {
  const type = typeof classes[0] === 'string' ? 'string' : 'int64';
  const attributes = {
    ...listed(trees, 'class'),
    ...{ [`classlabels_${type}s`]: classes, base_values: base && floats(base), post_transform: post },
  };
  const make = (x, y) => node('ai.onnx.ml.TreeEnsembleClassifier', x, ['label', y], attributes, 'trees');
  return around(features, make, { label: { type } }, rest);
}

/** TreeEnsemble, of opset 5. Each leaf has one target, and the `value` of a MEMBER is a list. */
export function ensemble(features, trees, { targets = 1, aggregate = 1, post = 0, ...rest } = {}) {
  const all = trees.flatMap(nodesOf);
  const [splits, leaves] = [all.filter(({ weights }) => !weights), all.filter(({ weights }) => weights)];
  const side = (name, key) => ({
    [`nodes_${name}nodeids`]: splits.map((each) => (each[key].weights ? leaves : splits).indexOf(each[key])),
    [`nodes_${name}leafs`]: splits.map((each) => Number(Boolean(each[key].weights))),
  });
  const list = (values, type) => tensor([values.length], values, type);
  const members = splits.flatMap(({ mode, value }) => (mode === 'MEMBER' ? [...value, Number.NaN] : []));
  const attributes = {
    ...{ ...side('true', 'yes'), ...side('false', 'no') },
    ...{ n_targets: targets, aggregate_function: aggregate, post_transform: post },
    tree_roots: trees.map((tree) => splits.indexOf(tree)),
    nodes_featureids: splits.map(({ feature }) => feature),
    nodes_modes: list(
      splits.map(({ mode }) => [...MODES, 'MEMBER'].indexOf(mode)),
      'uint8',
    ),
    nodes_splits: list(splits.map(({ mode, value }) => (mode === 'MEMBER' ? 0 : value))),
    membership_values: members.length > 0 ? list(members) : undefined,
    leaf_targetids: leaves.map(({ weights }) => Number(Object.keys(weights)[0])),
    leaf_weights: list(leaves.map(({ weights }) => Object.values(weights)[0])),
  };
  return around(
    features,
    (x, y) => node('ai.onnx.ml.TreeEnsemble', x, y, attributes),
    {},
    { ...rest, mlOpset: 5 },
  );
}

export const uniform = (random) => Math.fround(random.below(2 ** 24) / 2 ** 23 - 1);

/** Thresholds and inputs are both drawn from these, so that ties are common. */
export const VALUES = [-2.5, -1, -0.1, -1e-30, 0, 1e-42, 0.1, 0.3, 1, 1.7, 3].map(Math.fround);

export function randomTree(random, features, depth, makeLeaf, modes = MODES) {
  const grow = (left) => {
    if (left === 0 || (left < depth && random.below(5) === 0)) return makeLeaf();
    const mode = random.pick(modes);
    const value =
      mode === 'MEMBER' ? [...new Set([0, 1].map(() => random.pick([0, 1, 3])))] : random.pick(VALUES);
    return split(random.below(features), mode, value, grow(left - 1), grow(left - 1));
  };
  return grow(depth);
}

/** The float32 that is so many places from this one. */
export function stepped(value, places) {
  if (value === 0) return places * 2 ** -149;
  const float = Float32Array.of(value);
  new Int32Array(float.buffer)[0] += Math.sign(value) * places;
  return float[0];
}

export const randomInputs = (random, count, features) =>
  Array.from({ length: count }, () =>
    Array.from({ length: features }, () => stepped(random.pick(VALUES), random.pick([-1, 0, 0, 1]))),
  );

/** A small model with answers that can be checked by eye: the class of the first feature's size, unless the second is above 5. */
export const SIZES = classifier(
  2,
  [
    split(0, 'LEQ', 1.5, leaf(0.5, 0, 0), split(0, 'LEQ', 3, leaf(0, 0.5, 0), leaf(0, 0, 0.5))),
    split(1, 'GT', 5, leaf(0, 0, 0.75), leaf(0.25, 0.25, 0)),
  ],
  ['small', 'medium', 'large'],
);
export const SIZE_SAMPLES = [
  [1, 2],
  [2, 4],
  [4, 9],
];
export const SIZE_LABELS = ['small', 'medium', 'large'];
export const SIZE_SCORES = [
  [0.75, 0.25, 0],
  [0.25, 0.75, 0],
  [0, 0, 1.25],
];
