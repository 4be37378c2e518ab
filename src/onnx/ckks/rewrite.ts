/** From a network to stages, and to what is left for its client. */
import { times } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Request } from '../engine.ts';
import { evaluate } from '../network/evaluate.ts';
import type { Groups, Layer, Network } from '../network/network.ts';
import { pruned, sourcesOf } from '../network/prune.ts';
import { fromRows, product } from '../network/sparse.ts';
import { sizeOf } from '../read/tensor.ts';
import { type Finish, finished } from './finish.ts';
import { affineOf, maximum, placeOfWinner, softmax, winnerFlags } from './groups.ts';
import { type Stage, StageWriter } from './stages.ts';

export interface Rewritten {
  /** The last is affine, and is what the client decrypts. */
  readonly stages: readonly Stage[];
  /** The stage whose error is measured: the last, or if that is flags, the scores that they come from. */
  readonly judged: number;
  readonly finish: Finish;
  /** The clear model's outputs; for a label, scores of which it is the largest. */
  clear(input: Float64Array): Float64Array;
}

/** All pairs of a group are compared, so this many is 1,000 classes. */
const MAX_COMPARISONS = 2 ** 20;
/** A softmax over more is not left to the client, since centring its logits takes a matrix of this size squared. */
const MAX_CENTRED = 2 ** 12;

const RISING = ['sigmoid', 'tanh', 'erf', 'exp', 'log', 'softplus'];

const wholeGroup = (size: number): Groups => ({
  size,
  elements: Int32Array.from(times(size, (index) => index)),
});

const isInOrder = ({ elements }: Groups): boolean => elements.every((element, index) => element === index);

function checkComparisons({ size, elements }: Groups, name: string): void {
  if (size * elements.length <= MAX_COMPARISONS) return;
  throw new CipherloomError(
    'TOO_LARGE',
    `Finding the largest of ${size} values at '${name}' takes ${size * elements.length} comparisons, and the limit is ${MAX_COMPARISONS}. Ask for the scores instead.`,
  );
}

/** Writes the layers up to `output`, and gives its stage. */
function write(writer: StageWriter, network: Network, output: number): number {
  const { layers } = pruned({ layers: network.layers, output });
  const readers = layers.map((_, index) => layers.filter((layer) => sourcesOf(layer).includes(index)));
  const goesIntoPooling = (index: number): boolean => {
    const layer = layers[index];
    const isRelu = layer.kind === 'function' && layer.activation.name === 'relu';
    return isRelu && readers[index].length > 0 && readers[index].every(({ kind }) => kind === 'max');
  };
  const stages: number[] = [];
  const stageOf = (layer: Layer, index: number): number => {
    switch (layer.kind) {
      case 'input':
        return 0;
      case 'affine': {
        const terms = layer.terms.map(({ from, matrix }) => ({ from: stages[from], matrix }));
        return writer.affine(terms, layer.shape, layer.bias);
      }
      case 'function':
        return goesIntoPooling(index)
          ? stages[layer.from]
          : writer.curve(stages[layer.from], layer.activation);
      case 'product':
        return writer.product(stages[layer.left], stages[layer.right]);
      case 'max':
        return maximum(writer, stages[layer.from], layer.groups, layer.shape, goesIntoPooling(layer.from));
      case 'softmax':
        return softmax(writer, stages[layer.from], layer.groups);
      case 'argmax':
        checkComparisons(layer.groups, layer.name);
        return placeOfWinner(writer, stages[layer.from], layer.groups, layer.shape);
    }
  };
  for (const [index, layer] of layers.entries()) {
    writer.name = layer.name;
    stages.push(stageOf(layer, index));
  }
  return stages[stages.length - 1];
}

/** The network with one more layer, which takes each group's mean from the logits. It is fused with them where it can be. */
function centred({ layers }: Network, logits: number, size: number): Network {
  const layer = layers[logits];
  const length = sizeOf(layer.shape);
  const centring = fromRows(length, length, length * size, (row, writer) => {
    writer.add(row, 1);
    for (let place = 0; place < size; place++) writer.add(row - (row % size) + place, -1 / size);
  });
  const meanAt = (bias: Float64Array, row: number): number =>
    bias.subarray(row - (row % size), row - (row % size) + size).reduce((sum, value) => sum + value) / size;
  const canFuse =
    layer.kind === 'affine' && layer.terms.every(({ matrix }) => size * matrix.values.length <= 2 ** 30);
  const own = canFuse
    ? {
        terms: layer.terms.map(({ from, matrix }) => ({ from, matrix: product(centring, matrix) })),
        bias: layer.bias.map((value, row) => value - meanAt(layer.bias, row)),
      }
    : { terms: [{ from: logits, matrix: centring }], bias: new Float64Array(length) };
  return {
    layers: [...layers, { kind: 'affine', name: layer.name, shape: layer.shape, ...own }],
    output: layers.length,
  };
}

/** Exporters spell a last softmax or its logarithm in many ways, so what follows the logits is known by its values. */
function finishOf(network: Network, samples: readonly Float64Array[]): { finish: Finish; from: number } {
  const { layers, output, logits } = network;
  const last = layers[output];
  if (last.kind === 'function' && last.activation.name === 'sigmoid')
    return { finish: { kind: 'sigmoid', size: 1 }, from: last.from };
  if (last.kind === 'softmax' && isInOrder(last.groups) && last.groups.size <= MAX_CENTRED)
    return { finish: { kind: 'softmax', size: last.groups.size }, from: last.from };
  const size = last.shape.at(-1) ?? 1;
  if (logits !== undefined && size <= MAX_CENTRED) {
    const tried = samples.slice(0, 4).map((sample) => evaluate(network, sample));
    const fits = (finish: Finish): boolean =>
      tried.every((values) =>
        finished(finish, values[logits]).every(
          (value, index) => Math.abs(value - values[output][index]) < 1e-9,
        ),
      );
    const finish = (['softmax', 'logSoftmax'] as const).map((kind) => ({ kind, size })).find(fits);
    if (finish) return { finish, from: logits };
  }
  return { finish: { kind: 'none', size: 1 }, from: output };
}

/** The network cut back to scores of which the label is the largest. One probability stands for two classes. */
function ranking(network: Network): { network: Network; isLast: boolean } {
  const { layers } = network;
  const last = layers[network.output];
  const isOneGroup = (layer: Layer): layer is Extract<Layer, { groups: Groups }> =>
    'groups' in layer && layer.groups.size === sizeOf(layers[layer.from].shape) && isInOrder(layer.groups);
  let output = last.kind === 'argmax' && isOneGroup(last) ? last.from : (network.logits ?? network.output);
  for (let layer = layers[output]; ; layer = layers[output]) {
    if (layer.kind === 'function' && RISING.includes(layer.activation.name)) output = layer.from;
    else if (layer.kind === 'softmax' && isOneGroup(layer)) output = layer.from;
    else break;
  }
  const { shape, name, kind } = layers[output];
  if (sizeOf(shape) > 1 && kind !== 'argmax')
    return { network: { layers, output }, isLast: last.kind === 'argmax' && last.last };
  if (last.kind !== 'function' || last.activation.name !== 'sigmoid') {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The output 'label' needs a score for each class, or one sigmoid for two, and this model ends in '${last.name}', of shape [${last.shape.join(', ')}]. Use the output 'scores'.`,
    );
  }
  const terms = [{ from: last.from, matrix: fromRows(2, 1, 1, (row, writer) => writer.add(0, row)) }];
  const pair: Layer = { kind: 'affine', name, shape: [1, 2], terms, bias: new Float64Array(2) };
  return { network: { layers: [...layers, pair], output: layers.length }, isLast: false };
}

export function rewrite(given: Network, { output, bounds, samples }: Request): Rewritten {
  const writer = new StageWriter(given.layers[0].shape, bounds);
  const { stages } = writer;
  const clearOf =
    (network: Network) =>
    (input: Float64Array): Float64Array =>
      evaluate(network, input)[network.output];
  const withFlags = (network: Network, groups: Groups, isLast: boolean): Omit<Rewritten, 'clear'> => {
    checkComparisons(groups, network.layers[network.output].name);
    const judged = write(writer, network, network.output);
    writer.flags(affineOf(writer, winnerFlags(writer, judged, groups)));
    return { stages, judged, finish: { kind: isLast ? 'last' : 'first', size: groups.size } };
  };
  if (output === 'label') {
    const { network, isLast } = ranking(given);
    const groups = wholeGroup(sizeOf(network.layers[network.output].shape));
    return { ...withFlags(network, groups, isLast), clear: clearOf(network) };
  }
  const last = given.layers[given.output];
  if (last.kind === 'argmax' && last.groups.size > 1)
    return { ...withFlags({ ...given, output: last.from }, last.groups, last.last), clear: clearOf(given) };

  const { finish, from } = finishOf(given, samples);
  const network = finish.size > 1 ? centred(given, from, finish.size) : { ...given, output: from };
  const judged = writer.heldAs(write(writer, network, network.output), 'interval');
  return { stages, judged, finish, clear: clearOf(given) };
}
