/** The three operators that hold trees. Where ONNX is vague, as for two classes, they mean what onnxruntime makes of them. */
import { MAX_TREE_DEPTH } from '../../../integer/tree.ts';
import { times as repeat } from '../../../support/arrays.ts';
import { remembered } from '../../../support/caches.ts';
import { shown } from '../../../support/names.ts';
import { needed } from '../../network/import/call.ts';
import { check, Unsupported } from '../../network/import/refusals.ts';
import type { Attributes } from '../../read/graph.ts';
import { tooLarge } from '../../read/limits.ts';
import {
  type Feature,
  type Leaf,
  leavesOf,
  MODES,
  plus,
  type Source,
  type Sum,
  sumOf,
  type Test,
  type Tree,
  times,
} from '../ensemble.ts';
import type { Link } from '../links.ts';
import { type Choice, type Element, linked } from './elements.ts';

const MAX_NODES = 2 ** 20;
const MAX_TARGETS = 2 ** 12;

/** In the order of their numbers in ONNX's TreeEnsemble. onnxruntime 1.31 has the second and the third the other way round. */
const TRANSFORMS = new Map<string, Link>([
  ['NONE', 'none'],
  ['SOFTMAX', 'softmax'],
  ['LOGISTIC', 'logistic'],
  ['SOFTMAX_ZERO', 'softmaxZero'],
  ['PROBIT', 'probit'],
]);
const AGGREGATES = ['AVERAGE', 'SUM', 'MIN', 'MAX'];

/** A list of floats, which opset 3 may have as a tensor of doubles. */
const realsOf = (attributes: Attributes, name: string): ArrayLike<number> =>
  attributes.tensor(`${name}_as_tensor`)?.data ?? attributes.floats(name) ?? [];

function checkLengths(what: string, ...lists: ArrayLike<unknown>[]): void {
  check(
    lists.every(({ length }) => length === lists[0].length),
    `its lists of ${what} differ in length`,
  );
}

function featureAt(features: readonly Feature[], index: number): Feature {
  check(
    index >= 0 && index < features.length,
    `a branch tests feature ${index}, and there are ${features.length}`,
  );
  return features[index];
}

/** Builds trees from the top. A node that two branches share is copied, so all copies are counted. */
function grow<Id>(roots: readonly Id[], nodeOf: (id: Id) => Leaf | [Test, ifFalse: Id, ifTrue: Id]): Tree[] {
  let count = 0;
  const visit = (id: Id, depth: number): Tree => {
    if (++count > MAX_NODES) throw tooLarge('its trees have too many nodes', MAX_NODES);
    if (depth > MAX_TREE_DEPTH)
      throw tooLarge('a tree is too deep, or goes round in a circle', MAX_TREE_DEPTH);
    const node = nodeOf(id);
    if (!Array.isArray(node)) return { ...node };
    return { ...node[0], sides: [visit(node[1], depth + 1), visit(node[2], depth + 1)] };
  };
  return roots.map((root) => visit(root, 0));
}

function addWeight(
  weights: Map<number, number>,
  target: number,
  weight: number,
  targets: number,
): typeof weights {
  check(target >= 0 && target < targets, `a leaf is for target ${target}, and there are ${targets}`);
  check(Number.isFinite(weight), "a leaf's weight is not finite");
  return weights.set(target, (weights.get(target) ?? 0) + weight);
}

function checkTargets(count: number): number {
  check(count >= 1, 'it has no classes or targets');
  if (count > MAX_TARGETS) throw tooLarge('its trees have too many classes or targets', MAX_TARGETS);
  return count;
}

/** The trees of TreeEnsembleClassifier and TreeEnsembleRegressor, whose leaves' lists start with `prefix`. */
function listedTrees(
  attributes: Attributes,
  features: readonly Feature[],
  prefix: string,
  targets: number,
): Tree[] {
  const list = (name: string): number[] => attributes.ints(name) ?? [];
  const [trees, ids, tested, ifTrue, ifFalse] = ['tree', 'node', 'feature', 'truenode', 'falsenode'].map(
    (name) => list(`nodes_${name}ids`),
  );
  const [modes, thresholds] = [attributes.strings('nodes_modes') ?? [], realsOf(attributes, 'nodes_values')];
  checkLengths('nodes', trees, ids, tested, ifTrue, ifFalse, modes, thresholds);
  const [leafTrees, leafIds, leafTargets] = ['treeids', 'nodeids', 'ids'].map((name) =>
    list(`${prefix}_${name}`),
  );
  const weights = realsOf(attributes, `${prefix}_weights`);
  checkLengths('leaves', leafTrees, leafIds, leafTargets, weights);

  const places = new Map(ids.map((id, place) => [`${trees[place]} ${id}`, place]));
  check(places.size === ids.length, 'two nodes of a tree have one id');
  const placeOf = (tree: number, id: number): number =>
    needed(places.get(`${tree} ${id}`), `node ${id} of tree ${tree}`);
  const leaves = new Map<number, Map<number, number>>();
  for (const [index, target] of leafTargets.entries()) {
    const own = remembered(leaves, placeOf(leafTrees[index], leafIds[index]), () => new Map());
    addWeight(own, target, weights[index], targets);
  }
  // A tree's root is the first of its nodes.
  const roots = new Map<number, number>();
  for (const [place, tree] of trees.entries()) remembered(roots, tree, () => place);
  return grow([...roots.values()], (place) => {
    if (modes[place] === 'LEAF') return { weights: leaves.get(place) ?? new Map() };
    const mode = MODES.find((each) => each !== 'MEMBER' && modes[place] === `BRANCH_${each}`);
    if (!mode) throw new Unsupported(`with the mode ${shown(modes[place])}`);
    const test = { feature: featureAt(features, tested[place]), mode, values: [thresholds[place]] };
    return [test, placeOf(trees[place], ifFalse[place]), placeOf(trees[place], ifTrue[place])];
  });
}

function linkOf(name = 'NONE'): Link {
  const link = TRANSFORMS.get(name);
  if (!link) throw new Unsupported(`with post_transform = ${shown(name)}`);
  return link;
}

function aggregated(trees: readonly Tree[], targets: number, name: string, bases: ArrayLike<number>): Sum[] {
  if (!AGGREGATES.includes(name)) throw new Unsupported(`with aggregate_function = ${shown(name)}`);
  const aggregate = name === 'MIN' ? 'min' : name === 'MAX' ? 'max' : 'sum';
  check(Array.from(bases).every(Number.isFinite), 'a base value is not finite');
  return repeat(targets, (target) => {
    if (aggregate !== 'sum') {
      const uses = trees.map((tree) => leavesOf(tree).map(({ weights }) => weights.has(target)));
      if (uses.some((each) => each.includes(true)) && uses.every((each) => each.includes(false)))
        throw new Unsupported(`with ${name} of a target that every tree has leaves without`);
    }
    const source: Source = { trees, target, aggregate };
    return sumOf(
      bases[target] ?? 0,
      new Map([[source, name === 'AVERAGE' ? 1 / Math.max(1, trees.length) : 1]]),
    );
  });
}

/** Of a single target, onnxruntime applies no transform but PROBIT. */
const transformed = (link: Link, sums: Sum[]): Element[] =>
  linked(sums.length === 1 && link !== 'probit' ? 'none' : link, sums);

export function regressor(attributes: Attributes, features: readonly Feature[]): Element[] {
  const targets = checkTargets(needed(attributes.int('n_targets'), 'n_targets'));
  const trees = listedTrees(attributes, features, 'target', targets);
  const bases = realsOf(attributes, 'base_values');
  check(bases.length === 0 || bases.length === targets, 'it needs a base value for each target');
  const sums = aggregated(trees, targets, attributes.string('aggregate_function') ?? 'SUM', bases);
  return transformed(linkOf(attributes.string('post_transform')), sums);
}

export function classifier(attributes: Attributes, features: readonly Feature[]): [Choice, Element[]] {
  const names = attributes.strings('classlabels_strings');
  const classes = names?.length ? names : (attributes.ints('classlabels_int64s') ?? []);
  const trees = listedTrees(attributes, features, 'class', checkTargets(classes.length));
  const [bases, link] = [realsOf(attributes, 'base_values'), linkOf(attributes.string('post_transform'))];
  check(bases.length <= classes.length, 'it has more base values than classes');
  const sums = aggregated(trees, classes.length, 'SUM', bases);
  const used = new Set(attributes.ints('class_ids'));
  if (classes.length !== 2 || used.size !== 1) return [{ kind: 'choice', sums, classes }, linked(link, sums)];

  // Two classes with one score, which is the second's. If no weight is negative it is a probability, and else a margin.
  const score = sums[used.has(0) ? 0 : 1];
  const isProbability = Array.from(realsOf(attributes, 'class_weights')).every((weight) => weight >= 0);
  const choice: Choice = { kind: 'choice', sums: [sumOf(isProbability ? 0.5 : 0), score], classes };
  if (used.has(1)) return [choice, linked(link, [sumOf(0), score])];
  const other = isProbability && link !== 'logistic' ? plus(sumOf(1), score, -1) : times(score, -1);
  return [choice, linked(link === 'logistic' || link === 'probit' ? link : 'none', [other, score])];
}

/** TreeEnsemble, of opset 5, which numbers branches and leaves apart. */
export function ensemble(attributes: Attributes, features: readonly Feature[]): Element[] {
  const targets = checkTargets(needed(attributes.int('n_targets'), 'n_targets'));
  const list = (name: string): number[] => attributes.ints(name) ?? [];
  const tensor = (name: string): Float64Array => attributes.tensor(name)?.data ?? new Float64Array();
  const [tested, modes, thresholds] = [
    list('nodes_featureids'),
    tensor('nodes_modes'),
    tensor('nodes_splits'),
  ];
  const sides = ['false', 'true'].map((side) => [list(`nodes_${side}nodeids`), list(`nodes_${side}leafs`)]);
  checkLengths('nodes', tested, modes, thresholds, ...sides.flat());
  const [leafTargets, weights] = [list('leaf_targetids'), tensor('leaf_weights')];
  checkLengths('leaves', leafTargets, weights);

  // The sets of the nodes that test membership come in their order, each ended by NaN.
  const sets: number[][] = [[]];
  for (const value of tensor('membership_values')) {
    if (Number.isNaN(value)) sets.push([]);
    else sets[sets.length - 1].push(value);
  }
  let setsTaken = 0;
  const values = Array.from(modes, (mode, place) =>
    MODES[mode] === 'MEMBER'
      ? needed(sets[setsTaken++], 'a set for each test of membership')
      : [thresholds[place]],
  );
  type Id = readonly [place: number, isLeaf: boolean];
  const roots = list('tree_roots').map((place): Id => [place, false]);
  const trees = grow(roots, ([place, isLeaf]) => {
    check(
      place >= 0 && place < (isLeaf ? weights : modes).length,
      `there is no ${isLeaf ? 'leaf' : 'node'} ${place}`,
    );
    if (isLeaf) return { weights: addWeight(new Map(), leafTargets[place], weights[place], targets) };
    const mode = MODES[modes[place]];
    if (!mode) throw new Unsupported(`with the mode ${modes[place]}`);
    const [ifFalse, ifTrue] = sides.map(([ids, areLeaves]): Id => [ids[place], areLeaves[place] !== 0]);
    return [{ feature: featureAt(features, tested[place]), mode, values: values[place] }, ifFalse, ifTrue];
  });
  const [aggregate, transform] = [
    attributes.int('aggregate_function') ?? 1,
    attributes.int('post_transform') ?? 0,
  ];
  const sums = aggregated(trees, targets, AGGREGATES[aggregate] ?? String(aggregate), []);
  return transformed(linkOf([...TRANSFORMS.keys()][transform] ?? String(transform)), sums);
}
