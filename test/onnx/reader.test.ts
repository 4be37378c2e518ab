/** The forms that a file may take, and what is refused. */
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { importNetwork } from '#internal/onnx/network/import';
import { readModel } from '#internal/onnx/read/model';
import {
  int64s,
  localFunction,
  message,
  model,
  node,
  rawBytes,
  scalar,
  subgraph,
  TYPES,
  tensor,
  tensorBytes,
} from './build.ts';
import { imported, outputOf, refusalOf } from './imported.ts';

const adding = (parts) =>
  model({ inputs: { x: [3] }, nodes: [node('Add', ['x', 'w'], 'y')], outputs: ['y'], ...parts });
const weightsIn = (bytes, options) => Array.from(readModel(bytes, options).initializers.get('w').data);
const withWeight = (w) => adding({ weights: { w } });

describe('tensors', () => {
  test.each([
    ['float', 4, [1.5, -2, 0]],
    ['double', 10, [0.1, -1e300, 0]],
    ['float16', 5, [0xc100, 0x0001, 0x7bff], [-2.5, 2 ** -24, 65_504]],
    ['bfloat16', 5, [0xc020, 0x3f80, 0x7f80], [-2.5, 1, Number.POSITIVE_INFINITY]],
    ['int8', 5, [-128, 127, 0]],
    ['uint8', 5, [255, 1, 0]],
    ['int16', 5, [-32_768, 1, 0]],
    ['uint16', 5, [65_535, 1, 0]],
    ['int32', 5, [-(2 ** 31), 1, 0]],
    ['uint32', 11, [2 ** 32 - 1, 1, 0]],
    ['int64', 7, [-(2 ** 53), 2 ** 40, 0]],
    ['uint64', 11, [2 ** 53, 1, 0]],
    ['bool', 5, [1, 0, 1]],
  ])('of %s, raw and as a list', (type, field, stored, expected = stored) => {
    const list = stored.map((each) => (type === 'float' || type === 'double' ? { [type]: each } : each));
    expect(weightsIn(withWeight(tensor([3], stored, type)))).toEqual(expected);
    expect(weightsIn(withWeight(tensor([3], [], type, { [field]: list })))).toEqual(expected);
  });

  test('as a packed list', () => {
    expect(weightsIn(withWeight(tensor([3], [], 'float', { 4: rawBytes(tensor([3], [1, 2, 3])) })))).toEqual([
      1, 2, 3,
    ]);
  });

  const sparse = (indices, shape = [2, 3]) =>
    adding({
      fields: {
        15: message({ 1: tensorBytes(tensor([2], [5, 7]), 'w'), 2: tensorBytes(indices), 3: shape }),
      },
    });

  test('sparse, with flat indices or coordinates', () => {
    expect(weightsIn(sparse(int64s(1, 5)))).toEqual([0, 5, 0, 0, 0, 7]);
    expect(weightsIn(sparse(tensor([2, 2], [0, 1, 1, 2], 'int64')))).toEqual([0, 5, 0, 0, 0, 7]);
    expect(refusalOf(() => readModel(sparse(int64s(1, 6))))).toMatch(/^CORRUPT.*'w' has an index outside/);
    expect(refusalOf(() => readModel(sparse(int64s(1, 5), [2 ** 20, 2 ** 20])))).toMatch(
      /^TOO_LARGE.*67,108,864/,
    );
  });

  test('that are listed as inputs too are weights', () => {
    const bytes = adding({ inputs: { w: [3], x: ['N', 3] }, weights: { w: tensor([3], [1, 2, 3]) } });
    expect(readModel(bytes).inputs).toEqual([{ name: 'x', type: 'float', shape: ['N', 3] }]);
    expect(outputOf(importNetwork(readModel(bytes)), [10, 20, 30])).toEqual([11, 22, 33]);
  });

  test('in other files', () => {
    const external = (entries) =>
      tensor([3], [], 'float', {
        13: Object.entries(entries).map(([key, value]) => message({ 1: key, 2: value })),
        14: 1,
      });
    const bytes = adding({
      weights: {
        w: external({ location: './a.bin', offset: '5', length: '12' }),
        v: external({ location: 'b.bin' }),
      },
    });
    const file = Buffer.concat([Buffer.alloc(5), rawBytes(tensor([3], [1, 2, 3]))]);
    expect(weightsIn(bytes, { externalData: { 'a.bin': file, './b.bin': file } })).toEqual([1, 2, 3]);
    expect(refusalOf(() => readModel(bytes))).toMatch(/^MISSING_INPUT.*'a.bin', 'b.bin'.*'externalData'/);
    expect(refusalOf(() => readModel(bytes, { externalData: { 'a.bin': file.subarray(1) } }))).toMatch(
      /^TRUNCATED.*'a.bin'.* 16 bytes.* 17/,
    );
    expect(refusalOf(() => readModel(bytes, { externalData: { 'a.bin': 'a.bin' } }))).toMatch(
      /^INVALID_ARGUMENT.*a string/,
    );
  });

  test.each([
    [tensor([4], [1, 2, 3]), /^CORRUPT.*'w' has 12 bytes, and its shape calls for 16/],
    [tensor([2 ** 30, 2 ** 30], [], 'float', {}), /^CORRUPT.*'w' has 0 elements/],
    [tensor([-1, -3], [1, 2, 3]), /^CORRUPT.*'w' has the shape \[-1, -3\]/],
    [tensor(Array(17).fill(1), [1]), /^TOO_LARGE.*17 dimensions/],
    [tensor([0], [], 'complex64', {}), /^TYPE_MISMATCH.*'w' of type complex64/],
  ])('that are wrong, case %#', (w, refusal) =>
    expect(refusalOf(() => readModel(withWeight(w)))).toMatch(refusal),
  );
});

describe('files', () => {
  const whole = withWeight(tensor([3], [1, 2, 3]));

  test('one that is cut short, wherever that is', () => {
    // The last 22 bytes are the two opsets, and a file that ends between them is whole.
    for (let length = 2; length < whole.length - 22; length++)
      expect(refusalOf(() => readModel(whole.subarray(0, length)))).toMatch(/^TRUNCATED.*cut short/);
  });

  test.each([
    ['', 'empty'],
    ['version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n', 'Git LFS pointer'],
    ['PK\x03\x04\0\0\x08\x08archive/data.pkl', 'zip archive'],
    ['\x80\x04\x95sklearn', 'pickle'],
    ['\x89HDF\r\n\x1a\n', 'HDF5'],
    ['\n<!DOCTYPE html><html>', 'web page'],
    ['{"learner":{}}', 'JSON'],
    [gzipSync(whole).toString('latin1'), 'gzip'],
    ['a,b\n1,2\n', 'no graph'],
  ])('one that is not ONNX, case %#', (text, guess) => {
    expect(refusalOf(() => readModel(Buffer.from(text, 'latin1')))).toMatch(
      new RegExp(`^WRONG_KIND.*not an ONNX model.*${guess}`),
    );
  });

  test('a path in place of the bytes', () => {
    expect(refusalOf(() => readModel('model.onnx'))).toMatch(/^INVALID_ARGUMENT.*Uint8Array.*a string/);
  });
});

describe('graphs that are refused', () => {
  const refused = (parts, limits) =>
    refusalOf(() => imported({ inputs: { x: [1, 1, 4, 4] }, ...parts }, limits));

  test('all that is unsupported is named at once, even behind another such node', () => {
    const nodes = [
      node('LSTM', 'x', 'a', {}, 'memory'),
      node('Floor', 'a', 'b', {}, 'rounding'),
      node('Shape', 'b', 'shape'),
      node('Floor', 'shape', 'harmless'),
      node('Resize', ['b', '', 'harmless'], 'c', { mode: 'cubic', antialias: 1 }, 'zoom'),
      node('Relu', 'c', 'd', { slope: 2 }),
      node('com.example.Relu', 'd', 'e'),
      node('LSTM', 'e', 'y', {}, 'more memory'),
      node('Cast', 'x', 'z', { to: TYPES.int32 }),
    ];
    expect(refused({ nodes, outputs: ['y', 'z'] }).split('\n')).toEqual([
      'INVALID_CIRCUIT: The model uses what is not supported on encrypted inputs:',
      "- LSTM, at nodes 'memory', 'more memory'",
      "- Floor of an encrypted value, at node 'rounding'",
      "- Resize with mode = cubic, at node 'zoom'",
      "- Resize with antialias = 1, at node 'zoom'",
      "- Relu with the attribute 'slope', at node 'd'",
      "- com.example.Relu, at node 'e'",
      "- Cast of an encrypted value to int32, at node 'z'",
    ]);
  });

  const relu = [node('Relu', 'x', 'y')];
  const filled = (...shape) => ({
    weights: { shape: int64s(...shape) },
    fill: node('ConstantOfShape', 'shape', 'w'),
  });
  const nested = (depth) =>
    depth === 0
      ? relu
      : [node('If', 'test', 'y', { then_branch: subgraph({ nodes: nested(depth - 1), outputs: ['y'] }) })];
  const calling = (name, callee, calls) =>
    localFunction(name, {
      inputs: ['h0'],
      outputs: [`h${calls}`],
      nodes: Array.from({ length: calls }, (_, at) => node(callee, `h${at}`, `h${at + 1}`)),
    });

  test.each([
    [
      { inputs: { x: ['N', 3, 'height'] }, nodes: relu },
      /^INVALID_CIRCUIT.*'x' has the shape \[N, 3, height\], whose axis 2/,
    ],
    [{ inputs: ['x'], nodes: relu }, /^INVALID_CIRCUIT.*'x' has no shape/],
    [
      { inputs: { x: { shape: [1], type: 'string' } }, nodes: relu },
      /^INVALID_CIRCUIT.*'x' is of type string/,
    ],
    [{ nodes: [node('Relu', 'h', 'y')] }, /^CORRUPT.*Relu node 'y' reads 'h', which nothing defines/],
    [{ nodes: [node('Relu', 'h', 'y'), node('Relu', 'y', 'h')] }, /^CORRUPT.*depends on its own result/],
    [{ nodes: [...relu, ...relu] }, /^CORRUPT.*two nodes write 'y'/],
    [{ nodes: [node('Softmax', 'x', 'y', { axis: 4 })] }, /^CORRUPT.*Softmax node 'y', there is no axis 4/],
    [
      { nodes: [node('Softmax', 'x', 'y', { axis: 0.5 })] },
      /^CORRUPT.*'axis' of Softmax node 'y' should be of type int/,
    ],
    [
      { weights: { w: tensor([3], [1, 2, 3]) }, nodes: [node('MatMul', ['x', 'w'], 'y')] },
      /^CORRUPT.*\[1, 1, 4, 4\] and \[3\]/,
    ],
    [
      { weights: { w: scalar(0) }, nodes: [node('Div', ['x', 'w'], 'y')] },
      /^VALUE_OUT_OF_RANGE.*'y'.*infinity or NaN/,
    ],
    [{ inputs: { x: [2 ** 40, 2 ** 40] }, nodes: relu }, /^TOO_LARGE.*at 'x', a tensor of shape/],
    [
      { ...filled(2 ** 20, 2 ** 20), nodes: [filled().fill, node('Add', ['x', 'w'], 'y')] },
      /^TOO_LARGE.*at 'w'/,
    ],
    [{ weights: { test: scalar(1, 'bool') }, nodes: nested(40) }, /^TOO_LARGE.*nested.*limit is 16/],
    [
      { functions: [calling('F', 'local.F', 1)], nodes: [node('local.F', 'x', 'y')] },
      /^TOO_LARGE.*nested.*limit is 16/,
    ],
  ])('case %#', (parts, refusal) => expect(refused(parts)).toMatch(refusal));

  test('a long attribute in a function that is called often', () => {
    const nodes = [node('Constant', [], 'h1', { value_ints: Array(1000).fill(1) })];
    const functions = [
      localFunction('F', { inputs: ['h0'], outputs: ['h1'], nodes }),
      calling('G', 'local.F', 100),
    ];
    expect(refused({ functions, nodes: [node('local.G', 'x', 'y')] }, { elements: 50_000 })).toMatch(
      /^TOO_LARGE.*too many elements/,
    );
  });

  test('a concatenation whose terms are nearly all empty rows', () => {
    const nodes = [node('Concat', Array(1000).fill('x'), 'y', { axis: 0 })];
    expect(refused({ inputs: { x: [2000] }, nodes })).toMatch(
      /^TOO_LARGE.*at 'y', its matrices have too many entries/,
    );
  });

  test('functions that multiply their calls', () => {
    const functions = Array.from({ length: 12 }, (_, at) =>
      calling(`F${at}`, at ? `local.F${at - 1}` : 'Identity', 10),
    );
    expect(refused({ functions, nodes: [node('local.F11', 'x', 'y')] }, { nodes: 10_000 })).toMatch(
      /^TOO_LARGE.*too many nodes/,
    );
  });

  test.each([
    [1, 224, /^TOO_LARGE.*at 'h1', a matrix has 1,849,688,064 entries/],
    [20, 32, /^TOO_LARGE.*at 'h8', its matrices have too many entries in all/],
  ])('%i convolutions on %i pixels a side, before a matrix is built', (count, side, refusal) => {
    const { weights, fill } = filled(64, 64, 3, 3);
    const nodes = Array.from({ length: count }, (_, at) =>
      node('Conv', [`h${at}`, 'w'], `h${at + 1}`, { pads: [1, 1, 1, 1] }),
    );
    const parts = {
      inputs: { h0: [1, 64, side, side] },
      weights,
      nodes: [fill, ...nodes],
      outputs: [`h${count}`],
    };
    expect(refused(parts)).toMatch(refusal);
  });
});
