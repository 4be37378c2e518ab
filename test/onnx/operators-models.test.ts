/** Whole models as exporters write them: their values against onnxruntime's, and the layers that they become. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { importNetwork } from '#internal/onnx/network/import';
import { readModel } from '#internal/onnx/read/model';
import { ROOT } from '../support/environment.ts';
import { seededRandom } from '../support/integers.ts';
import {
  float,
  floats,
  int64s,
  localFunction,
  node,
  randomTensor,
  reference,
  scalar,
  subgraph,
  TYPES,
  tensor,
} from './build.ts';
import { compared, expectClose, imported, kindsIn, outputOf, randomInputs } from './imported.ts';
import { runReference } from './reference.ts';
import { checkRules } from './rules.ts';

const weight = (...shape) => randomTensor(shape, seededRandom(shape.join('')), 0.5);
const positive = (length) =>
  tensor(
    [length],
    weight(length).data.map((each) => each + 1),
  );
const EXPORTED = join(ROOT, 'test/onnx/exported');
const END = 2n ** 63n - 1n;

describe('fusing', () => {
  test('a residual block has one affine layer between functions, with a term for each source', async () => {
    const same = { pads: [1, 1, 1, 1] };
    const network = await compared({
      inputs: { x: ['N', 2, 6, 6] },
      weights: {
        a: weight(4, 2, 3, 3),
        b: weight(4, 4, 3, 3),
        c: weight(4),
        v: positive(4),
        d: weight(3, 4),
      },
      nodes: [
        node('Conv', ['x', 'a', 'c'], 'h0', same),
        node('Relu', 'h0', 'h1'),
        node('Conv', ['h1', 'b'], 'h2', same),
        node('BatchNormalization', ['h2', 'c', 'c', 'c', 'v'], 'h3'),
        node('Relu', 'h3', 'h4'),
        node('Conv', ['h4', 'b'], 'h5', same),
        node('Add', ['h5', 'h1'], 'h6'),
        node('Relu', 'h6', 'h7'),
        node('MaxPool', 'h7', 'h8', { kernel_shape: [3, 3], strides: [2, 2], ...same }),
        node('GlobalAveragePool', 'h8', 'h9'),
        node('Flatten', 'h9', 'h10'),
        node('Gemm', ['h10', 'd'], 'y', { transB: 1 }),
      ],
    });
    expect(kindsIn(network)).toBe('affine relu affine relu affine relu max affine');
    expect(network.layers[5]).toMatchObject({
      name: 'h6',
      shape: [1, 4, 6, 6],
      terms: [{ from: 4 }, { from: 2 }],
    });
  });

  test('a tensor that is a layer is read from it, even by an earlier node', async () => {
    const network = await compared({
      inputs: { x: [1, 4] },
      weights: { w: weight(4, 4) },
      nodes: [
        node('MatMul', ['x', 'w'], 'h'),
        node('Neg', 'h', 'n'),
        node('Tanh', 'h', 't'),
        node('Add', ['n', 't'], 'y'),
      ],
    });
    expect(network.layers[3].terms.map(({ from }) => from)).toEqual([1, 2]);
  });

  test('what only reshapes, undoes itself, cancels or is never read makes no layer', async () => {
    const network = await compared({
      inputs: { x: [2, 3] },
      weights: { shape: int64s(-1) },
      nodes: [
        node('Transpose', 'x', 't'),
        node('Transpose', 't', 'u'),
        node('Exp', 'x', 'e'),
        node('Sub', ['e', 'e'], 'zero'),
        node('Add', ['u', 'zero'], 'v'),
        node('Floor', 'x', 'unread'),
        node('Reshape', ['v', 'shape'], 'r'),
        node('Tanh', 'r', 'h'),
        node('Dropout', 'h', 'd'),
        node('Mul', ['d', 'h'], 'y'),
      ],
    });
    expect(kindsIn(network)).toBe('tanh power');
  });

  test.each([{ fusedEntries: 100 }, { fusingSteps: 100 }])(
    'a product beyond %o stays two layers',
    async (limits) => {
      const parts = {
        inputs: { x: [1, 20] },
        weights: { a: weight(20, 2), b: weight(2, 20), c: weight(2) },
        nodes: [node('Gemm', ['x', 'a', 'c'], 'h'), node('MatMul', ['h', 'b'], 'y')],
      };
      expect(kindsIn(await compared(parts))).toBe('affine');
      expect(kindsIn(await compared(parts, { limits }))).toBe('affine affine');
    },
  );

  test('inputs and outputs are end to end, and nodes may come in any order', async () => {
    const network = await compared({
      inputs: { a: ['N', 2, 3], b: ['N', 3, 2] },
      nodes: [node('Div', ['p', 'e'], 'y'), node('Exp', 'p', 'e'), node('MatMul', ['a', 'b'], 'p')],
      outputs: ['y', 'p'],
    });
    expect(network.layers[0].shape).toEqual([12]);
  });

  test('a chain longer than the call stack', () => {
    const nodes = Array.from({ length: 20_000 }, (_, at) =>
      node('Identity', `h${at}`, `h${at + 1}`),
    ).reverse();
    expect(kindsIn(imported({ inputs: { h0: [2] }, nodes, outputs: ['h20000'] }))).toBe('');
  });

  test.each(['Softmax', 'LogSoftmax'])(
    'the logits of a %s are named, unless it is of several rows',
    async (op) => {
      const parts = {
        weights: { w: weight(4, 3), temperature: scalar(2) },
        nodes: [node('MatMul', ['x', 'w'], 'h'), node('Div', ['h', 'temperature'], 'z'), node(op, 'z', 'y')],
      };
      expect((await compared({ inputs: { x: [1, 4] }, ...parts })).logits).toBe(1);
      expect((await compared({ inputs: { x: [2, 4] }, ...parts })).logits).toBeUndefined();
    },
  );
});

/** exported/export.py writes these files. */
test.each(readdirSync(EXPORTED).filter((name) => name.endsWith('.onnx')))("PyTorch's %s", async (name) => {
  const bytes = readFileSync(join(EXPORTED, name));
  const graph = readModel(bytes);
  const network = importNetwork(graph);
  checkRules(network);
  const inputs = randomInputs({ inputs: { x: graph.inputs[0].shape } });
  expectClose(outputOf(network, inputs.x.data), (await runReference(bytes, inputs)).flat());
});

describe('activations that are spelt out', () => {
  const numbers = {
    half: 0.5,
    one: 1,
    three: 3,
    six: 6,
    zero: 0,
    root: Math.SQRT2,
    c: 0.044715,
    k: Math.sqrt(2 / Math.PI),
  };
  const weights = Object.fromEntries(Object.entries(numbers).map(([name, value]) => [name, scalar(value)]));
  /** Each step is an operator and its inputs, with '_' for the step before. */
  const chain = (steps) =>
    steps.split(', ').map((step, at, all) => {
      const [op, ...inputs] = step.replaceAll('_', `s${at - 1}`).split(' ');
      return node(
        op,
        inputs,
        at === all.length - 1 ? 'y' : `s${at}`,
        op === 'HardSigmoid' ? { alpha: 1 / 6 } : {},
      );
    });

  test.each([
    ['gelu', 'Div x root, Erf _, Add _ one, Mul x _, Mul _ half'],
    ['gelu', 'Mul x half, Div x root, Erf _, Add _ one, Mul s0 _'],
    ['geluTanh', 'Pow x three, Mul _ c, Add x _, Mul _ k, Tanh _, Add _ one, Mul _ half, Mul x _'],
    ['geluTanh', 'Mul x x, Mul x _, Mul c _, Add x _, Mul k _, Tanh _, Add one _, Mul x _, Mul half _'],
    ['silu', 'Sigmoid x, Mul x _'],
    ['affine silu', 'Add x one, Sigmoid _, Mul _ s0'],
    ['hardSwish', 'HardSigmoid x, Mul x _'],
    ['hardSwish', 'Add x three, Clip _ zero six, Mul x _, Div _ six'],
    ['mish', 'Softplus x, Tanh _, Mul x _'],
    ['affine sigmoid product', 'Mul x root, Sigmoid _, Mul x _'],
    ['erf affine product', 'Erf x, Add _ one, Mul x _'],
    ['relu affine relu affine', 'Clip x zero six'],
    ['relu', 'Max x zero'],
  ])('%s from %s', async (kinds, steps) => {
    expect(kindsIn(await compared({ inputs: { x: [1, 40] }, weights, nodes: chain(steps) }))).toBe(kinds);
  });
});

describe('shape arithmetic', () => {
  test("PyTorch's view(x.size(0), -1) and its F.pad", async () => {
    const network = await compared({
      opset: 11,
      inputs: { x: ['batch', 2, 3, 3] },
      weights: {
        ...{ first: scalar(0, 'int64'), free: int64s(-1), given: int64s(1, 2, 0, 1), four: int64s(4) },
        ...{ pairs: int64s(-1, 2), least: int64s(-END), axis: int64s(0) },
      },
      nodes: [
        node('ConstantOfShape', 'four', 'zeros', { value: int64s(0) }),
        node('Concat', ['given', 'zeros'], 'p0', { axis: 0 }),
        node('Reshape', ['p0', 'pairs'], 'p1'),
        node('Slice', ['p1', 'free', 'least', 'axis', 'free'], 'p2'),
        node('Transpose', 'p2', 'p3', { perm: [1, 0] }),
        node('Reshape', ['p3', 'free'], 'p4'),
        node('Cast', 'p4', 'pads', { to: TYPES.int64 }),
        node('Pad', ['x', 'pads', ''], 'padded'),
        node('Shape', 'padded', 's0'),
        node('Gather', ['s0', 'first'], 's1'),
        node('Unsqueeze', 's1', 's2', { axes: [0] }),
        node('Concat', ['s2', 'free'], 'shape', { axis: 0 }),
        node('Reshape', ['padded', 'shape'], 'y'),
      ],
    });
    expect(network.layers.map(({ shape }) => shape).at(-1)).toEqual([1, 2, 4, 6]);
  });

  test("tf2onnx's transposes around a convolution", async () => {
    const network = await compared({
      inputs: { x: ['unk__1', 5, 6, 2] },
      weights: { w: weight(3, 2, 2, 2) },
      nodes: [
        node('Transpose', 'x', 'a', { perm: [0, 3, 1, 2] }),
        node('Conv', ['a', 'w'], 'b', { auto_pad: 'SAME_UPPER', strides: [2, 2] }),
        node('Transpose', 'b', 'y', { perm: [0, 2, 3, 1] }),
      ],
    });
    expect(kindsIn(network)).toBe('affine');
  });

  test.each([1, 2])(
    'an If on a size of %i takes one branch, which reads the graph around it',
    async (size) => {
      const branch = (op) => subgraph({ nodes: [node(op, 'h', op)], outputs: [op] });
      const network = await compared({
        inputs: { x: [size] },
        weights: { one: scalar(1, 'int64') },
        nodes: [
          node('Sigmoid', 'x', 'h'),
          node('Size', 'x', 'size'),
          node('Equal', ['size', 'one'], 'test'),
          node('If', 'test', 'y', { then_branch: branch('Tanh'), else_branch: branch('Exp') }),
        ],
      });
      expect(kindsIn(network)).toBe(size === 1 ? 'sigmoid tanh' : 'sigmoid exp');
    },
  );

  test("local functions, with their callers' attributes, defaults and absent inputs", async () => {
    const dense = localFunction('Dense', {
      inputs: ['x', 'w', 'b'],
      outputs: ['y'],
      nodes: [
        node('Gemm', ['x', 'w', 'b'], 'h'),
        node('LeakyRelu', 'h', 'y', { alpha: reference('slope', 1) }),
      ],
      defaults: { slope: 0.25 },
    });
    await compared({
      inputs: { x: [1, 4] },
      weights: { w: weight(4, 4), b: weight(4) },
      functions: [dense],
      nodes: [
        node('local.Dense', ['x', 'w', 'b'], 'h', { slope: 0.5 }),
        node('local.Dense', ['h', 'w'], 'y'),
      ],
    });
  });
});

/** One node on `x`, and then on these weights. */
function single(op, shape, weights, attributes = {}, opset = 21) {
  const named = Object.fromEntries(weights.flatMap((each, at) => (each ? [[`w${at}`, each]] : [])));
  const inputs = ['x', ...weights.map((each, at) => (each ? `w${at}` : ''))];
  return { opset, inputs: { x: shape }, weights: named, nodes: [node(op, inputs, 'y', attributes)] };
}

describe("what ONNX's own cases lack", () => {
  const scales = (...values) => tensor([4], [1, 1, ...values]);
  test.each([
    ['Softmax', [2, 3, 4], [], { axis: 1 }, 12],
    ['Softmax', [2, 3, 4], [], { axis: 1 }, 13],
    ['LogSoftmax', [2, 3, 4], [], {}, 7],
    ['Clip', [9], [], { min: -0.5, max: 1.5 }, 7],
    ['Slice', [4, 5], [], { starts: [1], ends: [END], axes: [1] }, 9],
    ['Slice', [4, 5], [int64s(END, -2), int64s(-END, 0), int64s(0, -1), int64s(-3, -2)]],
    ['Pad', [2, 3], [], { pads: [0, 1, 2, 0], value: float(2) }, 10],
    ['Pad', [2, 4], [int64s(2, -1), scalar(0.5), int64s(-1)]],
    ['Pad', [3, 4], [int64s(1, 2, 2, 3)], { mode: 'wrap' }],
    ['Pad', [3, 5], [int64s(2, -1, 1, 2)], { mode: 'reflect' }],
    ['Pad', [3, 5], [int64s(2, 1, -1, -2)], { mode: 'edge' }],
    ['ReduceMean', [2, 3, 4], [int64s(0, -1)], { keepdims: 0 }],
    ['ReduceSum', [2, 3, 4], [], { axes: [1] }, 11],
    ['ReduceMax', [2, 3, 4], [int64s(1)]],
    ['Gelu', [20], []],
    ['Gelu', [20], [], { approximate: 'tanh' }],
    ['Mish', [20], []],
    ['Swish', [20], [], { alpha: 1.5 }, 24],
    ['Pow', [3, 3], [tensor([3], [2, 0, 3])]],
    ['MatMul', [4], [weight(2, 4, 3)]],
    ['MatMul', [2, 1, 3, 4], [weight(5, 4, 2)]],
    ['MatMul', [2, 3, 4], [weight(4)]],
    ['Einsum', [2, 3, 4], [weight(4, 2, 5)], { equation: 'abc,cde->abde' }],
    ['BatchNormalization', [2, 3], [weight(3), weight(3), weight(3), positive(3)]],
    ['GroupNormalization', [2, 4, 3], [weight(4), positive(4)], { num_groups: 2 }],
    ['RMSNormalization', [2, 5], [weight(5)], {}, 23],
    ['LpNormalization', [2, 5], [], { p: 1 }],
    ['LpNormalization', [2, 5], [], { axis: 0 }],
    ['Upsample', [1, 1, 3, 2], [], { scales: floats([1, 1, 2, 1.5]) }, 7],
    ['Upsample', [1, 1, 3, 2], [scales(2, 3)], { mode: 'linear' }, 9],
    ['Resize', [1, 1, 5, 4], [scales(0.6, 2)], {}, 10],
    [
      'Resize',
      [1, 1, 2, 4],
      [undefined, scales(0.6, 0.6)],
      { mode: 'linear', coordinate_transformation_mode: 'align_corners' },
    ],
    [
      'Resize',
      [1, 1, 3, 4],
      [undefined, scales(1.7, 2.3)],
      { mode: 'linear', coordinate_transformation_mode: 'half_pixel_symmetric' },
    ],
    ['Resize', [1, 2, 3, 4], [undefined, undefined, int64s(7, 5)], { axes: [3, 2] }],
  ])('%s, case %#', (...parts) => compared(single(...parts)));

  test('Split into uneven parts', () =>
    compared({
      opset: 18,
      inputs: { x: [2, 7] },
      nodes: [node('Split', 'x', ['a', 'b', 'c'], { axis: 1, num_outputs: 3 })],
      outputs: ['c', 'a'],
    }));

  test('weights that are quantised', () =>
    compared({
      inputs: { x: [1, 2] },
      weights: {
        q: tensor([2, 2], [-128, 5, 127, 0], 'int8'),
        scale: positive(2),
        zero: tensor([2], [1, -3], 'int8'),
      },
      nodes: [
        node('DequantizeLinear', ['q', 'scale', 'zero'], 'w', { axis: 0 }),
        node('MatMul', ['x', 'w'], 'y'),
      ],
    }));

  test('a maximum of negative values is not that of its padding', () => {
    const network = imported(single('MaxPool', [1, 1, 3], [], { kernel_shape: [2], pads: [1, 1] }));
    expect(outputOf(network, [-3, -1, -2])).toEqual([-3, -1, -1, -2]);
  });

  test.each(['Conv', 'ConvTranspose', 'AveragePool', 'MaxPool'])('%s with random windows', async (op) => {
    const random = seededRandom(7);
    for (let round = 0; round < 60; round++) {
      const each = (rank, least, most) =>
        Array.from({ length: rank }, () => least + random.below(most - least + 1));
      const [rank, group] = [1 + random.below(3), 1 + random.below(2)];
      const [kernel, mode] = [
        each(rank, 2, 3),
        random.pick(['NOTSET', 'NOTSET', 'VALID', 'SAME_UPPER', 'SAME_LOWER']),
      ];
      const isPool = op.endsWith('Pool');
      const attributes = {
        ...{ kernel_shape: kernel, strides: each(rank, 1, 2), auto_pad: mode },
        // onnxruntime has no dilations with automatic padding.
        ...(mode === 'NOTSET' && { pads: each(2 * rank, 0, 1), dilations: each(rank, 1, 2) }),
        ...(isPool ? { ceil_mode: random.below(2) } : { group }),
        ...(op === 'AveragePool' && { count_include_pad: random.below(2) }),
      };
      const filters = op === 'Conv' ? [3 * group, 2, ...kernel] : [2 * group, 3, ...kernel];
      const shape = [1 + random.below(2), 2 * group, ...each(rank, 5, 6)];
      const parts = single(op, shape, isPool ? [] : [weight(...filters), weight(3 * group)], attributes);
      await compared(parts, { title: JSON.stringify([shape, attributes]) });
    }
  });
});
