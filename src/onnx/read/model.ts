/** From an ONNX file's bytes to its graph. The field numbers are those of onnx.proto. */
import { CipherloomError, kindOf } from '../../support/errors.ts';
import { shown } from '../../support/names.ts';
import {
  type Attribute,
  Attributes,
  describeNode,
  ELEMENT_TYPES,
  type Graph,
  type LocalFunction,
  type Node,
  type Port,
  type Subgraph,
} from './graph.ts';
import { MOST_DEPTH, MOST_DIMENSIONS, tooLarge } from './limits.ts';
import { damaged, Message, type Scalar } from './message.ts';
import { checkFraming, cutShort, notOnnx, startsAsModel } from './recognise.ts';
import { TensorReader } from './tensor.ts';

const MODEL = { graph: 7, opsets: 8, functions: 25 };
const OPSET = { domain: 1, version: 2 };
const GRAPH = { nodes: 1, initializers: 5, inputs: 11, outputs: 12, sparseInitializers: 15 };
const FUNCTION = {
  name: 1,
  inputs: 4,
  outputs: 5,
  nodes: 7,
  opsets: 9,
  domain: 10,
  defaults: 11,
  overload: 13,
};
const NODE = { inputs: 1, outputs: 2, name: 3, op: 4, attributes: 5, domain: 7, overload: 8 };
const ATTRIBUTE = { name: 1, type: 20, reference: 21 };
const VALUE_INFO = { name: 1, type: 2 };
const TYPE = { tensor: 1 };
const TENSOR_TYPE = { element: 1, shape: 2 };
const SHAPE = { dimensions: 1 };
const DIMENSION = { value: 1, name: 2 };

/** For each kind of attribute, its number in `AttributeType` and the field that holds its value. */
const ATTRIBUTE_KINDS = [
  { kind: 'float', type: 1, field: 2 },
  { kind: 'int', type: 2, field: 3 },
  { kind: 'string', type: 3, field: 4 },
  { kind: 'tensor', type: 4, field: 5 },
  { kind: 'graph', type: 5, field: 6 },
  { kind: 'floats', type: 6, field: 7 },
  { kind: 'ints', type: 7, field: 8 },
  { kind: 'strings', type: 8, field: 9 },
  { kind: 'sparse', type: 11, field: 22 },
] as const;

export interface ReadOptions {
  /** The files that hold the weights, if the model's own does not, by the names that it gives them. */
  readonly externalData?: Readonly<Record<string, Uint8Array>>;
}

/** Carries the names, so that a caller with a file system can fetch the files and try again. */
export class MissingWeights extends CipherloomError {
  readonly files: readonly string[];

  constructor(files: readonly string[]) {
    const names = files.slice(0, 10).map((file) => `'${shown(file, 200)}'`);
    const rest = files.length > names.length ? ` and ${files.length - names.length} more` : '';
    super(
      'MISSING_INPUT',
      `The model keeps its weights in ${names.join(', ')}${rest}. Give each file's bytes under its name in the option 'externalData'.`,
    );
    this.files = files;
  }
}

export function readModel(bytes: Uint8Array, { externalData = {} }: ReadOptions = {}): Graph {
  checkBytes(bytes, 'An ONNX model');
  if (kindOf(externalData) !== 'an object') {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `'externalData' must be an object from files' names to their bytes, not ${kindOf(externalData)}.`,
    );
  }
  for (const [name, file] of Object.entries(externalData))
    checkBytes(file, `The external file '${shown(name, 200)}'`);
  checkFraming(bytes);
  const model = new Message(bytes);
  if (model.count(MODEL.graph) === 0)
    throw startsAsModel(bytes) && bytes.length < 1000 ? cutShort('it ends before its graph') : notOnnx(bytes);

  const tensors = new TensorReader(externalData);
  const graph = new ModelReader(tensors).model(model);
  if (tensors.missing.size > 0) throw new MissingWeights([...tensors.missing]);
  return graph;
}

function checkBytes(value: unknown, what: string): void {
  if (!(value instanceof Uint8Array))
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `${what} must be a Uint8Array of its bytes, not ${kindOf(value)}.`,
    );
}

const plainDomain = (domain: string): string => (domain === 'ai.onnx' ? '' : domain);

/** Local functions of one name differ by their overload. */
const overloaded = (op: string, overload: string): string => (overload ? `${op}:${overload}` : op);

class ModelReader {
  readonly #tensors: TensorReader;

  constructor(tensors: TensorReader) {
    this.#tensors = tensors;
  }

  model(model: Message): Graph {
    const functions = this.#messages(model, MODEL.functions);
    if (model.count(MODEL.opsets) === 0) throw cutShort('it ends before it names its opset');
    // A domain that only functions use may be named only by them.
    const imports = [
      ...functions.flatMap((each) => this.#messages(each, FUNCTION.opsets)),
      ...this.#messages(model, MODEL.opsets),
    ];
    return {
      ...this.#graph(required(model, MODEL.graph), 0),
      opsets: new Map(
        imports.map((each) => [plainDomain(each.string(OPSET.domain)), each.number(OPSET.version) ?? 0]),
      ),
      functions: functions.map((each) => this.#function(each)),
    };
  }

  #messages(message: Message, field: number): Message[] {
    this.#tensors.allowance.take('nodes, attributes, inputs and outputs', message.count(field));
    return message.messages(field);
  }

  #strings(message: Message, field: number): string[] {
    this.#tensors.allowance.take('strings', message.count(field));
    return message.strings(field);
  }

  #numbers(message: Message, field: number, scalar: Scalar): Float64Array {
    this.#tensors.allowance.take('weights and other numbers', message.countNumbers(field, scalar));
    return message.numbers(field, scalar);
  }

  #graph(graph: Message, depth: number): Subgraph {
    if (depth > MOST_DEPTH) throw tooLarge(`its graphs are nested ${depth} deep or more`, MOST_DEPTH);
    const tensors = [
      ...this.#messages(graph, GRAPH.initializers).map((each) => this.#tensors.dense(each)),
      ...this.#messages(graph, GRAPH.sparseInitializers).map((each) => this.#tensors.sparse(each)),
    ];
    const initializers = new Map(tensors.map(({ name, ...tensor }) => [name, tensor]));
    return {
      nodes: this.#messages(graph, GRAPH.nodes).map((each) => this.#node(each, depth)),
      initializers,
      inputs: this.#messages(graph, GRAPH.inputs)
        .map(readPort)
        .filter(({ name }) => !initializers.has(name)),
      outputs: this.#messages(graph, GRAPH.outputs).map(readPort),
    };
  }

  #function(message: Message): LocalFunction {
    const op = overloaded(message.string(FUNCTION.name), message.string(FUNCTION.overload));
    const ports = (field: number): Port[] =>
      this.#strings(message, field).map((name) => ({ name, type: 'undefined' }));
    return {
      op,
      domain: plainDomain(message.string(FUNCTION.domain)),
      defaults: this.#attributes(message, FUNCTION.defaults, `the function '${shown(op)}'`, 0),
      nodes: this.#messages(message, FUNCTION.nodes).map((each) => this.#node(each, 0)),
      initializers: new Map(),
      inputs: ports(FUNCTION.inputs),
      outputs: ports(FUNCTION.outputs),
    };
  }

  #node(message: Message, depth: number): Node {
    const outputs = this.#strings(message, NODE.outputs);
    const name = message.string(NODE.name) || (outputs[0] ?? '');
    const op = overloaded(message.string(NODE.op), message.string(NODE.overload));
    return {
      name,
      op,
      domain: plainDomain(message.string(NODE.domain)),
      inputs: this.#strings(message, NODE.inputs),
      outputs,
      attributes: this.#attributes(message, NODE.attributes, describeNode({ op, name }), depth),
    };
  }

  #attributes(message: Message, field: number, owner: string, depth: number): Attributes {
    const entries = this.#messages(message, field).map(
      (each) => [each.string(ATTRIBUTE.name), this.#attribute(each, depth)] as const,
    );
    return new Attributes(owner, new Map(entries));
  }

  /** Writers may leave out a value of zero, and the oldest leave out the type. */
  #attribute(message: Message, depth: number): Attribute {
    const reference = message.string(ATTRIBUTE.reference);
    if (reference) return { kind: 'reference', value: reference };
    const type = message.number(ATTRIBUTE.type);
    const found = ATTRIBUTE_KINDS.find((each) => (type ? each.type === type : message.count(each.field) > 0));
    if (!found) return { kind: 'other', value: undefined };
    const { kind, field } = found;
    switch (kind) {
      case 'float':
      case 'int':
        return { kind, value: message.number(field, kind) ?? 0 };
      case 'floats':
      case 'ints':
        return { kind, value: this.#numbers(message, field, kind === 'ints' ? 'int' : 'float') };
      case 'string':
        return { kind, value: message.string(field) };
      case 'strings':
        return { kind, value: this.#strings(message, field) };
      case 'tensor':
        return { kind, value: this.#tensors.dense(required(message, field)) };
      case 'sparse':
        return { kind: 'tensor', value: this.#tensors.sparse(required(message, field)) };
      case 'graph':
        return { kind, value: this.#graph(required(message, field), depth + 1) };
    }
  }
}

function required(message: Message, field: number): Message {
  const found = message.message(field);
  if (!found) throw damaged('an attribute lacks its value');
  return found;
}

function readPort(message: Message): Port {
  const name = message.string(VALUE_INFO.name);
  const tensor = message.message(VALUE_INFO.type)?.message(TYPE.tensor);
  const type = ELEMENT_TYPES[tensor?.number(TENSOR_TYPE.element) ?? 0] ?? 'undefined';
  const shape = tensor?.message(TENSOR_TYPE.shape);
  if (!shape) return { name, type };
  const rank = shape.count(SHAPE.dimensions);
  if (rank > MOST_DIMENSIONS) throw tooLarge(`'${shown(name, 100)}' has ${rank} dimensions`, MOST_DIMENSIONS);
  // Some exporters write -1 for a dimension that is not fixed.
  const dimensions = shape.messages(SHAPE.dimensions).map((each) => {
    const value = each.number(DIMENSION.value) ?? -1;
    return value >= 0 ? value : each.string(DIMENSION.name);
  });
  return { name, type, shape: dimensions };
}
