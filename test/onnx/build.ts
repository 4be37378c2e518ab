/**
 * Writes ONNX models for tests.
 *
 *   model({
 *     inputs: { x: ['N', 4] },
 *     weights: { w: tensor([4, 2], [...]) },
 *     nodes: [node('MatMul', ['x', 'w'], 'h'), node('LeakyRelu', 'h', 'y', { alpha: 0.1 })],
 *     outputs: ['y'],
 *   })
 */
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';

export const TYPES = {
  ...{ float: 1, uint8: 2, int8: 3, uint16: 4, int16: 5, int32: 6, int64: 7, string: 8, bool: 9 },
  ...{ float16: 10, double: 11, uint32: 12, uint64: 13, complex64: 14, bfloat16: 16 },
};

const ARRAYS = {
  ...{ float: Float32Array, double: Float64Array, uint8: Uint8Array, int8: Int8Array, bool: Uint8Array },
  ...{ uint16: Uint16Array, int16: Int16Array, int32: Int32Array, uint32: Uint32Array },
  ...{ int64: BigInt64Array, uint64: BigUint64Array, float16: Uint16Array, bfloat16: Uint16Array },
};

/**
 * A protobuf message, from field numbers to values or lists of them. A number is a varint, and a string or bytes are
 * delimited; `{ float }` and `{ double }` are fixed.
 */
export function message(fields) {
  const writer = new BinaryWriter();
  for (const [key, values] of Object.entries(fields)) {
    const tag = (wire) => writer.tag(Number(key), wire);
    for (const value of [values ?? []].flat()) {
      if (typeof value === 'string') tag(WireType.LengthDelimited).string(value);
      else if (value instanceof Uint8Array) tag(WireType.LengthDelimited).bytes(value);
      else if (typeof value !== 'object') tag(WireType.Varint).int64(BigInt(value));
      else if ('float' in value) tag(WireType.Bit32).float(Math.fround(value.float));
      else tag(WireType.Bit64).double(value.double);
    }
  }
  return writer.finish();
}

/** For float16 and bfloat16, `data` is the bits. `fields` replaces the raw data with other fields of TensorProto. */
export const tensor = (shape, data, type = 'float', fields = undefined) => ({ shape, data, type, fields });
export const int64s = (...values) => tensor([values.length], values, 'int64');
export const scalar = (value, type = 'float') => tensor([], [value], type);

/** Uniform in [-scale, scale], from a generator of test/support/integers.ts. */
export function randomTensor(shape, random, scale = 1) {
  const length = shape.reduce((size, each) => size * each, 1);
  return tensor(
    shape,
    Array.from({ length }, () => Math.fround(scale * (random.below(2001) / 1000 - 1))),
  );
}

export function rawBytes({ data, type }) {
  return new Uint8Array(ARRAYS[type].from(type.endsWith('int64') ? Array.from(data, BigInt) : data).buffer);
}

export function tensorBytes(value, name = undefined) {
  const elements = value.fields ?? (value.type === 'string' ? { 6: value.data } : { 9: rawBytes(value) });
  return message({ 1: value.shape, 2: TYPES[value.type], 8: name, ...elements });
}

/** Attributes that are whole numbers are written as integers, unless they are wrapped in these. */
export const float = (value) => ({ attribute: { 20: 1, 2: { float: value } } });
export const floats = (values) => ({
  attribute: { 20: 6, 7: Array.from(values, (each) => ({ float: each })) },
});
export const subgraph = (parts) => ({ attribute: { 20: 5, 6: graph(parts) } });
/** In a function, an attribute of its caller. `type` is its number in AttributeType. */
export const reference = (name, type) => ({ attribute: { 20: type, 21: name } });

const isWhole = (value) => typeof value === 'bigint' || Number.isInteger(value);

function attributeFields(value) {
  if (value.attribute) return value.attribute;
  if (typeof value === 'string') return { 20: 3, 4: value };
  if (typeof value !== 'object') return isWhole(value) ? { 20: 2, 3: value } : float(value).attribute;
  if (!Array.isArray(value)) return { 20: 4, 5: tensorBytes(value) };
  if (typeof value[0] === 'string') return { 20: 8, 9: value };
  return value.every(isWhole) ? { 20: 7, 8: value } : floats(value).attribute;
}

const attributeList = (attributes) =>
  Object.entries(attributes)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => message({ 1: name, ...attributeFields(value) }));

/** `op` may start with a domain, as in 'ai.onnx.ml.Scaler'. Inputs and outputs are a name or a list of names. */
export function node(op, inputs, outputs, attributes = {}, name = undefined) {
  const dot = op.lastIndexOf('.');
  const domain = dot < 0 ? undefined : op.slice(0, dot);
  return message({
    1: inputs,
    2: outputs,
    3: name,
    4: op.slice(dot + 1),
    5: attributeList(attributes),
    7: domain,
  });
}

/** Names of floats, or an object from names to a shape, to `{ shape, type }`, or to `{ proto }`, a whole TypeProto. */
export function ports(list) {
  const entries = Array.isArray(list) ? list.map((name) => [name, {}]) : Object.entries(list);
  return entries.map(([name, value]) => {
    const { shape, type = 'float', proto } = Array.isArray(value) ? { shape: value } : value;
    const dimensions = shape?.map((each) => message(typeof each === 'string' ? { 2: each } : { 1: each }));
    const tensorType = message({ 1: TYPES[type], 2: dimensions && message({ 1: dimensions }) });
    return message({ 1: name, 2: proto ?? message({ 1: tensorType }) });
  });
}

/** `fields` adds other fields of GraphProto. */
function graph({ inputs = [], weights = {}, nodes, outputs, fields = {} }) {
  const initializers = Object.entries(weights).map(([name, value]) => tensorBytes(value, name));
  return message({ 1: nodes, 2: 'test', 5: initializers, 11: ports(inputs), 12: ports(outputs), ...fields });
}

const opsetList = (versions) =>
  Object.entries(versions).map(([domain, version]) => message({ 1: domain, 2: version }));

/** For `model`'s `functions`. Its domain is 'local'. */
export function localFunction(name, { inputs, outputs, nodes, defaults = {}, opset = 17 }) {
  const opsets = opsetList({ '': opset, local: 1 });
  return message({
    1: name,
    4: inputs,
    5: outputs,
    7: nodes,
    9: opsets,
    10: 'local',
    11: attributeList(defaults),
  });
}

export function model({ opset = 17, mlOpset = 3, functions = undefined, ...parts }) {
  const opsets = opsetList({ '': opset, 'ai.onnx.ml': mlOpset, ...(functions && { local: 1 }) });
  return message({ 1: 9, 7: graph(parts), 8: opsets, 25: functions });
}
