/** Cuts a network back to what must be computed under encryption. Its last softmax or sigmoid would take more levels than most layers. */
import { sizeOf } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import { evaluate } from '../network/evaluate.ts';
import type { Groups, Layer, Network, SparseMatrix } from '../network/network.ts';
import { fromRows, product, productSteps, rowsOf, timesVector } from '../network/sparse.ts';
import { type Finish, finished } from './finish.ts';

/** A softmax over more is not left to the client, since centring its logits takes a matrix of this size squared. */
const MAX_CENTRED = 2 ** 12;
const MAX_FUSING_STEPS = 2 ** 30;

const RISING = ['sigmoid', 'tanh', 'erf', 'exp', 'log', 'softplus'];

const isInOrder = ({ elements }: Groups): boolean => elements.every((element, index) => element === index);

const isSigmoid = (layer: Layer): layer is Extract<Layer, { kind: 'function' }> =>
  layer.kind === 'function' && layer.activation.name === 'sigmoid';

/** The network that ends in a matrix times one of these layers. It is fused with that layer where it can be. */
function through(matrix: SparseMatrix, layers: readonly Layer[], from: number): Network {
  const [layer, rows] = [layers[from], rowsOf(matrix)];
  const canFuse =
    layer.kind === 'affine' &&
    layer.terms.every((term) => productSteps(matrix, term.matrix) <= MAX_FUSING_STEPS);
  const own = canFuse
    ? {
        terms: layer.terms.map((term) => ({ ...term, matrix: product(matrix, term.matrix) })),
        bias: timesVector(matrix, layer.bias),
      }
    : { terms: [{ from, matrix }], bias: new Float64Array(rows) };
  const shape = rows === sizeOf(layer.shape) ? layer.shape : [1, rows];
  return { layers: [...layers, { kind: 'affine', name: layer.name, shape, ...own }], output: layers.length };
}

/** The logits of two classes, -z and z, from the z of one sigmoid. */
const withBothSigns = (layers: readonly Layer[], z: number): Network =>
  through(
    fromRows(2, 1, 2, (row, writer) => writer.add(0, 2 * row - 1)),
    layers,
    z,
  );

/** If the layer is 1 - sigmoid(z) and sigmoid(z), as scikit-learn gives two classes, the layer of z. */
function behindChances(layers: readonly Layer[], index: number): number | undefined {
  const layer = layers[index];
  if (layer.kind !== 'affine' || layer.terms.length !== 1 || layer.bias.length !== 2) return undefined;
  const [{ from, matrix }] = layer.terms;
  const chance = layers[from];
  const isPair = sizeOf(chance.shape) === 1 && [...layer.bias, ...matrix.values].join() === '1,0,-1,1';
  return isPair && isSigmoid(chance) ? chance.from : undefined;
}

/** Takes each group's mean from the logits. */
function centred(layers: readonly Layer[], logits: number, size: number): Network {
  const length = sizeOf(layers[logits].shape);
  const centring = fromRows(length, length, length * size, (row, writer) => {
    writer.add(row, 1);
    for (let place = 0; place < size; place++) writer.add(row - (row % size) + place, -1 / size);
  });
  return through(centring, layers, logits);
}

/** What the client can do last, and the network up to there. */
export function beforeFinish(
  network: Network,
  samples: readonly Float64Array[],
): { finish: Finish; network: Network } {
  const { layers, output, logits } = network;
  const [last, z] = [layers[output], behindChances(layers, output)];
  const sigmoid: Finish = { kind: 'sigmoid', size: 1 };
  if (z !== undefined) return { finish: sigmoid, network: withBothSigns(layers, z) };
  if (isSigmoid(last)) return { finish: sigmoid, network: { layers, output: last.from } };
  if (last.kind === 'softmax' && isInOrder(last.groups) && last.groups.size <= MAX_CENTRED) {
    const { size } = last.groups;
    return { finish: { kind: 'softmax', size }, network: centred(layers, last.from, size) };
  }
  // Exporters spell a softmax or its logarithm in many ways, so what follows the logits is known by its values.
  const size = sizeOf(last.shape);
  if (logits !== undefined && size === sizeOf(layers[logits].shape) && size <= MAX_CENTRED) {
    const tried = samples.slice(0, 16).map((sample) => evaluate(network, sample));
    const fits = (finish: Finish): boolean =>
      tried.every((values) =>
        finished(finish, values[logits]).every(
          (value, index) => Math.abs(value - values[output][index]) <= 1e-9 * (Math.abs(value) + 1e-3),
        ),
      );
    const finish = (['softmax', 'logSoftmax'] as const).map((kind) => ({ kind, size })).find(fits);
    if (finish) return { finish, network: centred(layers, logits, size) };
  }
  return { finish: { kind: 'none', size: 1 }, network };
}

/** The network up to scores of which the label is the largest, and whether a tie goes to the last. One chance stands for two classes. */
export function ranking(network: Network): { network: Network; isLast: boolean } {
  const { layers } = network;
  const last = layers[network.output];
  const isOneGroup = (layer: Layer): layer is Extract<Layer, { groups: Groups }> =>
    'groups' in layer && layer.groups.size === sizeOf(layers[layer.from].shape) && isInOrder(layer.groups);
  const isLast = last.kind === 'argmax' && last.last;
  let output = last.kind === 'argmax' && isOneGroup(last) ? last.from : (network.logits ?? network.output);
  for (let layer = layers[output]; ; layer = layers[output]) {
    if (layer.kind === 'function' && RISING.includes(layer.activation.name)) output = layer.from;
    else if (layer.kind === 'softmax' && isOneGroup(layer)) output = layer.from;
    else break;
  }
  const { shape, kind } = layers[output];
  const z = isSigmoid(last) && sizeOf(shape) === 1 ? last.from : behindChances(layers, output);
  if (z !== undefined) return { network: withBothSigns(layers, z), isLast };
  if (sizeOf(shape) > 1 && kind !== 'argmax') return { network: { layers, output }, isLast };
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `The output 'label' needs a score for each class, or one sigmoid for two, and this model ends in '${last.name}', of shape [${last.shape.join(', ')}]. Use the output 'scores'.`,
  );
}
