/** Spoilt ONNX files. One that is accepted must give a network that keeps every rule, and that can be evaluated. */
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { evaluate } from '#internal/onnx/network/evaluate';
import { importNetwork } from '#internal/onnx/network/import';
import { LIMITS } from '#internal/onnx/network/import/budget';
import { OPERATORS } from '#internal/onnx/network/operators/index';
import { readModel } from '#internal/onnx/read/model';
import {
  floats,
  int64s,
  localFunction,
  message,
  model,
  node,
  reference,
  scalar,
  subgraph,
  tensor,
  tensorBytes,
} from '../onnx/build.ts';
import { conformanceCases } from '../onnx/conformance.ts';
import { checkRules } from '../onnx/rules.ts';
import { mutateBytes } from './mutations.ts';

/** Memory and time are in proportion to the limits, so smaller ones find the same leaks sooner. */
const SMALL_LIMITS = Object.fromEntries(Object.entries(LIMITS).map(([name, most]) => [name, most / 256]));

const SMALL = [0, 0, 1, 1, 2, 3, 4, 5, 7, 11, 13, 17, 21, -1, -1, -2, -3];
const LARGE = [
  100,
  500,
  4096,
  2 ** 18,
  2 ** 24,
  2 ** 31 - 1,
  2 ** 31,
  2 ** 32,
  2 ** 62,
  -(2 ** 31),
  -(2 ** 63),
];
const REALS = [0, -1, 0.5, 2, 1e-30, 1e30, Number.NaN, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];

/** The fields that hold messages, and of what kind. */
const SCHEMA = {
  model: { 7: 'graph', 8: 'opset', 25: 'function' },
  graph: { 1: 'node', 5: 'tensor', 11: 'port', 12: 'port', 15: 'sparse' },
  function: { 7: 'node', 11: 'attribute' },
  node: { 5: 'attribute' },
  attribute: { 5: 'tensor', 6: 'graph' },
  sparse: { 1: 'tensor', 2: 'tensor' },
  tensor: { 13: 'entry' },
  port: { 2: 'type' },
  type: { 1: 'tensorType' },
  tensorType: { 2: 'shape' },
  shape: { 1: 'dimension' },
};

function parse(bytes, kind) {
  const fields = [];
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len; ) {
    const [number, wire] = reader.tag();
    const inner = SCHEMA[kind]?.[number];
    const field = { role: `${kind} ${number}`, number };
    if (inner) field.fields = parse(reader.bytes(), inner);
    else if (wire === WireType.Varint) field.value = reader.int64();
    else if (wire === WireType.LengthDelimited) field.value = Uint8Array.from(reader.bytes());
    else field.value = wire === WireType.Bit32 ? { float: reader.float() } : { double: reader.double() };
    fields.push(field);
  }
  return fields;
}

const write = (fields) =>
  Buffer.concat(fields.map(({ number, value, fields }) => message({ [number]: value ?? write(fields) })));

const placesIn = (fields) =>
  fields.flatMap((field) => [{ field, siblings: fields }, ...placesIn(field.fields ?? [])]);

function otherValue({ role, value }, random) {
  const integer = BigInt(random.pick(random.pick([SMALL, SMALL, LARGE])));
  if (typeof value === 'bigint') return integer;
  if (!(value instanceof Uint8Array)) return { float: random.pick(REALS) };
  if (role === 'node 4')
    return Buffer.from(random.pick([...OPERATORS.values()].flatMap((each) => [...each.keys()])));
  if (role !== 'tensor 9' || value.length < 8) return mutateBytes(value, random);
  const bytes = Buffer.from(value);
  bytes.writeBigInt64LE(integer, 8 * random.below(bytes.length >> 3));
  return bytes;
}

/** Most changes keep the framing, so that the operators are reached. `donor` is another model, to take parts from. */
function mutateModel(bytes, donor, random) {
  const tree = parse(bytes, 'model');
  const spares = placesIn(parse(donor, 'model'));
  for (let left = random.pick([1, 1, 2, 3]); left > 0; left--) {
    const places = placesIn(tree);
    const telling = places.filter(({ field }) =>
      /^(attribute [2378]|dimension 1|tensor [19]|node [145]|opset 2)$/.test(field.role),
    );
    const { field, siblings } = random.pick(telling.length > 0 && random.below(4) ? telling : places);
    const namesake = random.pick(
      [...places, ...spares].filter((each) => each.field.role === field.role),
    ).field;
    const at = siblings.indexOf(field);
    const choice = random.below(8);
    if (choice === 0 && places.length > 20) siblings.splice(at, 1);
    else if (choice === 1) siblings.splice(at, 0, structuredClone(namesake));
    else if (choice === 2 || field.fields) siblings[at] = structuredClone(namesake);
    else field.value = otherValue(field, random);
  }
  return random.below(10) ? write(tree) : mutateBytes(write(tree), random);
}

/** What ONNX's own cases do not have. */
function ownModels() {
  const numbers = (length) => floats(Array.from({ length }, (_, at) => Math.sin(at + 1)));
  const ml = (op, ...rest) => node(`ai.onnx.ml.${op}`, ...rest);
  const machine = {
    kernel_type: 'RBF',
    kernel_params: numbers(3),
    support_vectors: numbers(4),
    coefficients: numbers(2),
    rho: numbers(1),
  };
  const branch = (op) => subgraph({ nodes: [node(op, 'h', op)], outputs: [op] });
  const external = tensor([2], [], 'float', {
    13: [message({ 1: 'location', 2: 'w' }), message({ 1: 'offset', 2: '4' })],
    14: 1,
  });
  return [
    {
      nodes: [
        ml('Scaler', 'x', 'a', { offset: numbers(2), scale: numbers(2) }),
        ml('LinearClassifier', 'a', ['label', 'b'], {
          coefficients: numbers(4),
          classlabels_strings: ['p', 'q'],
          post_transform: 'LOGISTIC',
        }),
        ml('Normalizer', 'b', 'c', { norm: 'L1' }),
        ml('ZipMap', 'c', 'y', { classlabels_strings: ['p', 'q'] }),
      ],
      outputs: ['label', 'y'],
    },
    {
      weights: { classes: tensor([2], ['p', 'q'], 'string') },
      nodes: [
        ml('FeatureVectorizer', 'x', 'a', { inputdimensions: [2] }),
        ml('SVMClassifier', 'a', ['unused', 'b'], { ...machine, classlabels_ints: [0, 1] }),
        node('ArgMax', 'b', 'c', { axis: 1 }),
        ml('ArrayFeatureExtractor', ['classes', 'c'], 'y'),
      ],
    },
    {
      weights: { test: scalar(1, 'bool'), w: external },
      fields: { 15: message({ 1: tensorBytes(tensor([1], [5]), 'v'), 2: tensorBytes(int64s(1)), 3: [2] }) },
      functions: [
        localFunction('F', {
          inputs: ['a'],
          outputs: ['b'],
          nodes: [node('Elu', 'a', 'b', { alpha: reference('k', 1) })],
        }),
      ],
      nodes: [
        node('Sum', ['x', 'w', 'v'], 'a'),
        node('local.F', 'a', 'h', { k: 0.5 }),
        node('If', 'test', 'b', { then_branch: branch('Sigmoid'), else_branch: branch('Exp') }),
        node('Mul', ['b', 'h'], 'y'),
      ],
    },
    {
      opset: 21,
      inputs: { x: ['N', 2, 4, 4] },
      weights: { w: tensor([2, 1, 1, 2], [1, 2, 3, 4]), b: tensor([2], [1, 2]) },
      nodes: [
        node('Conv', ['x', 'w', 'b'], 'a', {
          group: 2,
          strides: [1, 1],
          pads: [0, 1, 0, 0],
          dilations: [1, 1],
        }),
        node('GroupNormalization', ['a', 'b', 'b'], 'c', { num_groups: 1 }),
        node('MaxPool', 'c', 'y', { kernel_shape: [2, 2], strides: [2, 2], ceil_mode: 1 }),
      ],
    },
  ].map((parts) => model({ inputs: { x: ['N', 2] }, outputs: ['y'], ...parts }));
}

export function onnxNetworks() {
  const own = ownModels();
  const theirs = ['first', 'floats', 'none']
    .flatMap((choice) => [...conformanceCases(choice)])
    .filter(({ bytes, input }) => bytes.length < 4000 && input.length < 4000)
    .map(({ bytes }) => bytes);
  return (random) => {
    const pick = () => random.pick(theirs.length > 0 && random.below(6) ? theirs : own);
    const graph = readModel(mutateModel(pick(), pick(), random), { externalData: { w: new Uint8Array(12) } });
    const network = importNetwork(graph, SMALL_LIMITS);
    checkRules(network);
    evaluate(network, new Float64Array(network.layers[0].shape.reduce((size, each) => size * each, 1)));
  };
}
