/** ONNX's own test cases, from Debian's libonnx-testdata, each as a model with some inputs encrypted and the rest as weights. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { operatorOf } from '#internal/onnx/network/operators/index';
import { Message } from '#internal/onnx/read/message';
import { readModel } from '#internal/onnx/read/model';
import { TensorReader } from '#internal/onnx/read/tensor';
import { hasFiles } from '../support/environment.ts';
import { message, ports } from './build.ts';

const DATA = '/usr/share/libonnx-testdata/data';
const SUITES = ['node', 'pytorch-converted', 'pytorch-operator', 'simple'];

/**
 * The package stores bfloat16 tensors as uint16. And for align_corners it does not round the result's length down, as
 * onnxruntime and PyTorch do, and as we do.
 */
const SET_ASIDE = /BFLOAT16|resize_downsample_scales_linear_align_corners/;

export const HAS_CASES = hasFiles('libonnx-testdata', DATA);

const isFloat = ({ type }) => /float|double/.test(type);

/** The places of the inputs that are encrypted. With none, the model is given one that it does not use. */
const CHOICES = {
  first: () => [0],
  floats: (inputs) => [...inputs.keys()].filter((index) => isFloat(inputs[index])),
  second: () => [1],
  none: () => [],
};

/** Protobuf merges a message that comes twice, and the last value of a single field counts. */
const renamed = (tensor, name) => Buffer.concat([tensor, message({ 8: name })]);

function load(folder, choice) {
  const original = readFileSync(join(folder, 'model.onnx'));
  const graph = readModel(original);
  const isTensor = ({ type }) => type !== 'undefined';
  if (!graph.nodes.every((node) => operatorOf(node) || node.op === 'If')) return undefined;
  if (![...graph.inputs, ...graph.outputs].every(isTensor)) return undefined;

  // The choices 'floats' and 'second' are only for the cases in which they are not the same as 'first'.
  const chosen = CHOICES[choice](graph.inputs);
  if (chosen.some((index) => index >= graph.inputs.length) || (choice === 'floats' && chosen.length < 2))
    return undefined;
  const file = (kind, index) => readFileSync(join(folder, `test_data_set_0/${kind}_${index}.pb`));
  const tensorIn = (kind, index) => new TensorReader().dense(new Message(file(kind, index)));
  const weights = graph.inputs.flatMap(({ name }, index) =>
    chosen.includes(index) ? [] : [renamed(file('input', index), name)],
  );

  if (chosen.some((index) => graph.inputs[index].shape.includes(0))) return undefined;

  const model = new Message(original);
  const parts = Buffer.concat([
    model.bytes(7),
    message({ 5: weights, 11: ports(chosen.length > 0 ? {} : { unused: [1] }) }),
  ]);
  const outputs = graph.outputs.map((_, index) => tensorIn('output', index));
  return {
    bytes: Buffer.concat([original, message({ 7: parts })]),
    input: chosen.length > 0 ? joined(chosen.map((index) => tensorIn('input', index))) : Float64Array.of(0),
    expected: joined(outputs),
    shapes: outputs.map(({ shape }) => shape),
    ops: graph.nodes.map(({ op }) => op),
  };
}

const joined = (tensors) => Float64Array.from(tensors.flatMap(({ data }) => Array.from(data)));

/**
 * Every case all of whose operators are known, as `{ name, bytes, input, expected, shapes, ops }`. `input` and `expected`
 * are tensors end to end. `choice` is one of CHOICES. None if the package is not installed.
 */
export function* conformanceCases(choice = 'first') {
  for (const suite of HAS_CASES ? SUITES : []) {
    for (const name of readdirSync(join(DATA, suite)).sort()) {
      if (SET_ASIDE.test(name)) continue;
      const found = load(join(DATA, suite, name), choice);
      if (found) yield { name: name.replace(/^test_/, ''), ...found };
    }
  }
}
