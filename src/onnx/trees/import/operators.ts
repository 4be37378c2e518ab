/** What the nodes around trees do to tensors that depend on the input. Those that only move elements are the networks' own. */
import { times as repeat, sizeOf } from '../../../support/arrays.ts';
import { needed } from '../../network/import/call.ts';
import { check, Unsupported } from '../../network/import/refusals.ts';
import {
  axesIn,
  axesOf,
  axisIn,
  broadcastPlaces,
  broadcastShapes,
  type Shape,
} from '../../network/import/shapes.ts';
import { type Attributes, ELEMENT_TYPES, type ElementType, type Tensor } from '../../read/graph.ts';
import { ALL_KEYS, edgesAround } from '../conditions.ts';
import { NORMS } from '../encoding.ts';
import { type Feature, plus, type Sum, sumOf, times } from '../ensemble.ts';
import type { Link } from '../links.ts';
import {
  type Choice,
  combine,
  type Element,
  elementsOf,
  followedBy,
  isUntouched,
  isVariable,
  type Linked,
  linked,
  type Operation,
  roundingOf,
  toFeature,
  toSum,
  type Value,
  type Variable,
} from './elements.ts';
import { classifier, ensemble, regressor } from './ensembles.ts';

export interface Call {
  readonly attributes: Attributes;
  readonly opset: number;
  readonly inputs: readonly (Value | undefined)[];
  /** The number of elements in the model's whole input. */
  readonly inputLength: number;
  /** Refuses a shape that is too large, before its elements are made. */
  reserve(shape: Shape): Shape;
}

export interface Operator {
  /** The attributes that it knows. Any other is refused. */
  readonly attributes?: readonly string[];
  run(call: Call): Value | Value[];
}

const first = ({ inputs }: Call): Value => needed(inputs[0], 'an input');

function constantAt({ inputs }: Call, index: number): Tensor | undefined {
  const value = inputs[index];
  if (value && isVariable(value)) throw new Unsupported(`with input ${index + 1} encrypted`);
  return value;
}

function mapped(x: Value, map: (element: Element, index: number) => Element, type = x.type): Variable {
  return { type, shape: x.shape, elements: elementsOf(x).map(map) };
}

/** For an operator whose function is monotonic. */
const beforeTrees = (x: Value, next: (value: number, index: number) => number, type = x.type): Variable =>
  mapped(x, (element, index) => followedBy(toFeature(element), (value) => next(value, index)), type);

function binary(operation: Operation, call: Call, a: Value, b: Value): Variable {
  const shape = call.reserve(broadcastShapes(a.shape, b.shape));
  const [left, right] = [a, b].map((value) => {
    const elements = elementsOf(value);
    return Array.from(broadcastPlaces(value.shape, shape), (place) => elements[place]);
  });
  return {
    type: a.type,
    shape,
    elements: left.map((each, index) => combine(operation, each, right[index], a.type)),
  };
}

const arithmetic = (operation: Operation): Operator => ({
  run: (call) => binary(operation, call, first(call), needed(call.inputs[1], 'a second input')),
});

const total = (call: Call): Value =>
  call.inputs
    .slice(1)
    .reduce<Value>((sum, next) => binary('Add', call, sum, needed(next, 'an input')), first(call));

const reduction = (isMean: boolean): Operator => ({
  attributes: ['axes', 'keepdims'],
  run(call) {
    const x = first(call);
    const named = call.attributes.ints('axes') ?? Array.from(constantAt(call, 1)?.data ?? []);
    const axes = named.length > 0 ? axesIn(x.shape.length, named) : axesOf(x.shape);
    const kept = x.shape.map((size, axis) => (axes.includes(axis) ? 1 : size));
    const [elements, sums] = [elementsOf(x), repeat(sizeOf(kept), () => sumOf(0))];
    for (const [index, place] of broadcastPlaces(kept, x.shape).entries())
      sums[place] = plus(sums[place], toSum(elements[index]), isMean ? sums.length / elements.length : 1);
    const shape =
      call.attributes.int('keepdims') === 0 ? kept.filter((_, axis) => !axes.includes(axis)) : kept;
    return { type: x.type, shape, elements: sums };
  },
});

/** An operator along an axis is supported where that axis has all of one input's elements. */
function checkAlong({ shape }: Value, axis: number): number {
  if (shape[axisIn(shape.length, axis)] !== sizeOf(shape)) throw new Unsupported('along one of several axes');
  return axisIn(shape.length, axis);
}

const linking = (link: Link): Operator => ({
  run: (call) => ({ ...first(call), elements: linked(link, elementsOf(first(call)).map(toSum)) }),
});

export const isSameLink = (a: Element, b: Element): boolean =>
  a.kind === 'linked' && b.kind === 'linked' && a.link === b.link && a.among === b.among;

/** Sums in the same order as these elements. Every link but `softmaxZero` keeps the order. */
export function rankedAs(elements: readonly Element[]): Sum[] {
  const keepsOrder = elements.every(
    (each) => isSameLink(each, elements[0]) && (each as Linked).link !== 'softmaxZero',
  );
  return elements.map((each) => (keepsOrder ? (each as Linked).sum : toSum(each)));
}

function relabelled(x: Value, label: (own: number | string) => number | string, type: ElementType): Variable {
  return mapped(
    x,
    (element) => {
      if (element.kind !== 'choice') throw new Unsupported('of other than a label, in a model with trees');
      return { ...element, classes: element.classes.map(label) };
    },
    type,
  );
}

/** A classifier's classes, at the place that it chose. */
export function classAt(classes: Value, place: Value): Variable {
  if (isVariable(classes) || classes.shape.length !== 1) throw new Unsupported('by encrypted indices');
  const label = (index: number | string): number | string => {
    const value = needed(classes.data[Number(index)], 'a class for each score');
    return classes.strings?.[value] ?? value;
  };
  return relabelled(place, label, classes.type);
}

function cast(call: Call): Value {
  const [x, type] = [first(call), ELEMENT_TYPES[needed(call.attributes.int('to'), 'a type')] ?? 'undefined'];
  if (type === x.type) return x;
  const convert = (element: Element): Element => {
    if (element.kind === 'choice' && type !== 'string' && x.type !== 'string') return element;
    const round = roundingOf(type);
    if (element.kind === 'feature') return type === 'double' ? element : followedBy(element, round);
    if (round === Math.trunc) throw new Unsupported(`of what trees give to ${type}`);
    return element;
  };
  return mapped(x, convert, type);
}

/** The value of an attribute for each feature, or one for all. */
function perFeature(call: Call, name: string, otherwise: number): (index: number) => number {
  const values = call.attributes.floats(name) ?? [otherwise];
  check(
    values.length === 1 || values.length === sizeOf(first(call).shape),
    `its ${name} does not fit its input`,
  );
  if (!values.every(Number.isFinite)) throw new Unsupported('with a constant that is not finite');
  return (index) => values[index % values.length];
}

function normalizer(call: Call): Value {
  const x = first(call);
  const norm = NORMS.find((each) => each === (call.attributes.string('norm') ?? 'MAX'));
  if (!norm) throw new Unsupported('with this norm');
  const elements = elementsOf(x);
  const [head] = elements;
  const isSoftmax =
    head?.kind === 'linked' && head.link === 'softmax' && head.among?.length === elements.length;
  if (norm === 'L1' && isSoftmax && elements.every((each, at) => (each as Linked).sum === head.among?.[at]))
    return x;
  const isWhole =
    elements.length === call.inputLength &&
    x.shape.at(-1) === elements.length &&
    elements.every((each, index) => each.kind === 'feature' && each.input === index && isUntouched(each));
  if (!isWhole) throw new Unsupported('other than of the whole input, as the first step before trees');
  return mapped(x, (element) => ({ ...(element as Feature), norm }), 'float');
}

function oneHot(call: Call): Value {
  const x = first(call);
  const categories = call.attributes.ints('cats_int64s');
  if (!categories) throw new Unsupported('of strings');
  const shape = call.reserve([...x.shape, categories.length]);
  const elements = elementsOf(x).flatMap((element) => {
    const whole = followedBy(toFeature(element), Math.trunc);
    return categories.map((each) =>
      followedBy(whole, (value) => Number(value === each), edgesAround(whole, [each], ALL_KEYS)),
    );
  });
  return { type: 'float', shape, elements };
}

function featuresOf(call: Call): Feature[] {
  const x = first(call);
  if (x.shape.at(-1) !== sizeOf(x.shape)) throw new Unsupported('on several rows of one input');
  return elementsOf(x).map(toFeature);
}

const row = (type: ElementType, elements: readonly Element[]): Variable => ({
  type,
  shape: [1, elements.length],
  elements,
});
const alsoAsTensors = (...names: string[]): string[] => names.flatMap((name) => [name, `${name}_as_tensor`]);
const prefixed = (prefix: string, names: string): string[] =>
  names.split(' ').map((name) => `${prefix}_${name}`);

/** No input is NaN, so the tracks of missing values are never taken. */
const BRANCHES = prefixed(
  'nodes',
  'featureids modes truenodeids falsenodeids missing_value_tracks_true hitrates',
);
const listedAttributes = (leaves: string): string[] => [
  ...[...BRANCHES, 'nodes_hitrates_as_tensor', 'nodes_treeids', 'nodes_nodeids', 'post_transform'],
  ...prefixed(leaves, 'treeids nodeids ids'),
  ...alsoAsTensors('nodes_values', 'base_values', `${leaves}_weights`),
];

const STANDARD: Record<string, Operator> = {
  Add: arithmetic('Add'),
  Sub: arithmetic('Sub'),
  Mul: arithmetic('Mul'),
  Div: arithmetic('Div'),
  Neg: { run: (call) => mapped(first(call), (each) => combine('Mul', each, sumOf(-1), first(call).type)) },
  Sum: { run: total },
  Mean: { run: (call) => mapped(total(call), (each) => times(toSum(each), 1 / call.inputs.length)) },
  ReduceSum: reduction(false),
  ReduceMean: reduction(true),
  Cast: { attributes: ['to', 'saturate'], run: cast },
  Clip: {
    attributes: ['min', 'max'],
    run(call) {
      const [least = -Infinity, most = Infinity] = ['min', 'max'].map(
        (name, index) => call.attributes.float(name) ?? constantAt(call, index + 1)?.data[0],
      );
      return beforeTrees(first(call), (value) => Math.min(Math.max(value, least), most));
    },
  },
  Exp: linking('exp'),
  Sigmoid: linking('logistic'),
  Softmax: {
    attributes: ['axis'],
    run(call) {
      checkAlong(first(call), call.attributes.int('axis') ?? (call.opset < 13 ? 1 : -1));
      return linking('softmax').run(call);
    },
  },
  ArgMax: {
    attributes: ['axis', 'keepdims', 'select_last_index'],
    run(call) {
      const [x, { attributes }] = [first(call), call];
      const axis = checkAlong(x, attributes.int('axis') ?? 0);
      if (attributes.int('select_last_index')) throw new Unsupported('with select_last_index = 1');
      const sums = rankedAs(elementsOf(x));
      const choice: Choice = { kind: 'choice', sums, classes: [...sums.keys()] };
      const shape = attributes.int('keepdims') === 0 ? x.shape.toSpliced(axis, 1) : x.shape.with(axis, 1);
      return { type: 'int64', shape, elements: [choice] };
    },
  },
};

const CLASSICAL: Record<string, Operator> = {
  TreeEnsembleRegressor: {
    attributes: [...listedAttributes('target'), 'n_targets', 'aggregate_function'],
    run: (call) => row('float', regressor(call.attributes, featuresOf(call))),
  },
  TreeEnsembleClassifier: {
    attributes: [...listedAttributes('class'), 'classlabels_int64s', 'classlabels_strings'],
    run(call) {
      const [choice, scores] = classifier(call.attributes, featuresOf(call));
      const type = typeof choice.classes[0] === 'string' ? 'string' : 'int64';
      return [{ type, shape: [1], elements: [choice] }, row('float', scores)];
    },
  },
  TreeEnsemble: {
    attributes: [
      ...[...BRANCHES, ...prefixed('nodes', 'splits trueleafs falseleafs'), 'leaf_targetids', 'leaf_weights'],
      ...['tree_roots', 'membership_values', 'n_targets', 'aggregate_function', 'post_transform'],
    ],
    run: (call) => row(first(call).type, ensemble(call.attributes, featuresOf(call))),
  },
  Scaler: {
    attributes: ['offset', 'scale'],
    run(call) {
      const [x, offset, scale] = [first(call), perFeature(call, 'offset', 0), perFeature(call, 'scale', 1)];
      const within = x.type === 'double' ? 'double' : 'float';
      const scaled = (element: Element, index: number): Element =>
        combine('Mul', combine('Sub', element, sumOf(offset(index)), within), sumOf(scale(index)), 'float');
      return mapped(x, scaled, 'float');
    },
  },
  Normalizer: { attributes: ['norm'], run: normalizer },
  Binarizer: {
    attributes: ['threshold'],
    run(call) {
      const threshold = call.attributes.float('threshold') ?? 0;
      return beforeTrees(first(call), (value) => Number(value > threshold));
    },
  },
  Imputer: {
    attributes: ['imputed_value_floats', 'replaced_value_float'],
    run(call) {
      const replaced = call.attributes.float('replaced_value_float') ?? 0;
      if (Number.isNaN(replaced)) return first(call);
      const imputed = perFeature(call, 'imputed_value_floats', 0);
      return mapped(first(call), (element, index) => {
        const feature = toFeature(element);
        const filled = (value: number): number => (value === replaced ? imputed(index) : value);
        return followedBy(feature, filled, edgesAround(feature, [replaced], ALL_KEYS));
      });
    },
  },
  OneHotEncoder: { attributes: ['cats_int64s', 'cats_strings', 'zeros'], run: oneHot },
  LabelEncoder: {
    attributes: ['keys_int64s', 'values_int64s', 'values_strings', 'default_int64', 'default_string'],
    run(call) {
      const { attributes } = call;
      const [keys, names] = [attributes.ints('keys_int64s') ?? [], attributes.strings('values_strings')];
      const values = names ?? attributes.ints('values_int64s') ?? [];
      const otherwise = names
        ? (attributes.string('default_string') ?? '_Unused')
        : (attributes.int('default_int64') ?? -1);
      return relabelled(
        first(call),
        (own) => values[keys.indexOf(own as number)] ?? otherwise,
        names ? 'string' : 'int64',
      );
    },
  },
  ZipMap: { attributes: ['classlabels_int64s', 'classlabels_strings'], run: first },
};

/** By domain and name. */
export const OPERATORS: ReadonlyMap<string, Operator> = new Map([
  ...Object.entries(STANDARD).map(([name, operator]) => [` ${name}`, operator] as const),
  ...Object.entries(CLASSICAL).map(([name, operator]) => [`ai.onnx.ml ${name}`, operator] as const),
]);
