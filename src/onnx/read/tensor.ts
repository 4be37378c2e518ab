/** Tensors, from any of the places and forms that ONNX keeps their elements in. */
import { sizeOf } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import { shown } from '../../support/names.ts';
import { ELEMENT_TYPES, type ElementType, type Tensor } from './graph.ts';
import { Allowance, MOST_DIMENSIONS, tooLarge } from './limits.ts';
import { damaged, type Message, type Scalar } from './message.ts';

const TENSOR = { dims: 1, type: 2, strings: 6, name: 8, raw: 9, external: 13, location: 14 };
const SPARSE = { values: 1, indices: 2, dims: 3 };
const ENTRY = { key: 1, value: 2 };
const IS_EXTERNAL = 1;

function fromFloat16(bits: number): number {
  const [sign, exponent, fraction] = [bits & 0x8000 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
}

const WORD = new DataView(new ArrayBuffer(4));

/** A bfloat16 is the upper half of a float. */
function fromBfloat16(bits: number): number {
  WORD.setUint32(0, bits << 16);
  return WORD.getFloat32(0);
}

interface Encoding {
  /** In raw data, which is little-endian. */
  readonly bytes: number;
  readonly raw: (view: DataView, at: number) => number;
  /** Where the elements are if they are not raw. */
  readonly list: readonly [field: number, scalar: Scalar];
  readonly decode?: (bits: number) => number;
}

const INT32S = [5, 'int'] as const;
const UINT64S = [11, 'uint'] as const;
const BYTES: Encoding = { bytes: 1, raw: (view, at) => view.getUint8(at), list: INT32S };
const HALVES: Encoding = { bytes: 2, raw: (view, at) => view.getUint16(at, true), list: INT32S };

const ENCODINGS: Partial<Record<ElementType, Encoding>> = {
  float: { bytes: 4, raw: (view, at) => view.getFloat32(at, true), list: [4, 'float'] },
  double: { bytes: 8, raw: (view, at) => view.getFloat64(at, true), list: [10, 'double'] },
  float16: { ...HALVES, decode: fromFloat16 },
  bfloat16: { ...HALVES, decode: fromBfloat16 },
  bool: BYTES,
  uint8: BYTES,
  uint16: HALVES,
  uint32: { bytes: 4, raw: (view, at) => view.getUint32(at, true), list: UINT64S },
  uint64: { bytes: 8, raw: (view, at) => Number(view.getBigUint64(at, true)), list: UINT64S },
  int8: { bytes: 1, raw: (view, at) => view.getInt8(at), list: INT32S },
  int16: { bytes: 2, raw: (view, at) => view.getInt16(at, true), list: INT32S },
  int32: { bytes: 4, raw: (view, at) => view.getInt32(at, true), list: INT32S },
  int64: { bytes: 8, raw: (view, at) => Number(view.getBigInt64(at, true)), list: [7, 'int'] },
};

/** Exporters write a file's name with or without './'. */
const plainPath = (path: string): string => path.replace(/^(\.\/)+/, '');

/** Reads the tensors of one file, and keeps count of their elements. */
export class TensorReader {
  readonly allowance = new Allowance();
  /** The external files that were wanted and not given. Their tensors read as empty, so that all can be named at once. */
  readonly missing = new Set<string>();
  readonly #files: ReadonlyMap<string, Uint8Array>;

  constructor(files: Readonly<Record<string, Uint8Array>> = {}) {
    this.#files = new Map(Object.entries(files).map(([path, bytes]) => [plainPath(path), bytes]));
  }

  dense(message: Message): Tensor & { readonly name: string } {
    const name = message.string(TENSOR.name);
    const title = name ? `the tensor '${shown(name, 100)}'` : 'a tensor';
    const type = ELEMENT_TYPES[message.number(TENSOR.type) ?? 0];
    const shape = shapeIn(message, TENSOR.dims, title);
    const size = sizeOf(shape);
    const expect = (found: number, wanted: number, unit: string): void => {
      if (found !== wanted) throw damaged(`${title} has ${found} ${unit}, and its shape calls for ${wanted}`);
    };

    if (type === 'string') {
      expect(message.count(TENSOR.strings), size, 'strings');
      this.allowance.take('strings', size);
      const strings = message.strings(TENSOR.strings);
      return { name, type, shape, strings, data: Float64Array.from(strings.keys()) };
    }
    if (type === 'undefined') throw damaged(`${title} has no type`);
    const encoding = ENCODINGS[type];
    if (!encoding) {
      throw new CipherloomError(
        'TYPE_MISMATCH',
        `The model has ${title} of ${type ? `type ${type}` : 'an unknown type'}, which is not supported. Export it with float weights.`,
      );
    }

    const isExternal = message.number(TENSOR.location) === IS_EXTERNAL;
    const raw = isExternal
      ? this.#external(message, size * encoding.bytes, title)
      : message.bytes(TENSOR.raw);
    if (isExternal && !raw) return { name, type, shape: [0], data: new Float64Array() };
    if (raw?.length) expect(raw.length, size * encoding.bytes, 'bytes');
    else expect(message.countNumbers(...encoding.list), size, 'elements');
    this.allowance.take('weights and other numbers', size);
    const data = raw?.length ? fromRaw(raw, encoding) : message.numbers(...encoding.list);
    return { name, type, shape, data: encoding.decode ? data.map(encoding.decode) : data };
  }

  /** Its indices are either flat, or a row of coordinates for each value. */
  sparse(message: Message): Tensor & { readonly name: string } {
    const [values, indices] = [SPARSE.values, SPARSE.indices].map((field) => {
      const part = message.message(field);
      if (!part) throw damaged('a sparse tensor lacks its values or its indices');
      return this.dense(part);
    });
    if (this.missing.size > 0) return values;
    const title = `the sparse tensor '${shown(values.name, 100)}'`;
    const shape = shapeIn(message, SPARSE.dims, title);
    const extents = indices.shape.length === 2 ? shape : [sizeOf(shape)];
    if (values.strings || indices.data.length !== values.data.length * extents.length)
      throw damaged(`${title} has indices that do not match its values`);
    this.allowance.take('weights and other numbers', sizeOf(shape));
    const data = new Float64Array(sizeOf(shape));
    for (const [entry, value] of values.data.entries()) {
      let place = 0;
      for (const [axis, extent] of extents.entries()) {
        const index = indices.data[entry * extents.length + axis];
        if (!(Number.isInteger(index) && index >= 0 && index < extent))
          throw damaged(`${title} has an index outside its shape`);
        place = place * extent + index;
      }
      data[place] = value;
    }
    return { ...values, shape, data };
  }

  /** A location is only ever a key of the files that were given: nothing is opened. */
  #external(message: Message, wanted: number, title: string): Uint8Array | undefined {
    this.allowance.take('nodes, attributes, inputs and outputs', message.count(TENSOR.external));
    const entries = new Map(
      message.messages(TENSOR.external).map((entry) => [entry.string(ENTRY.key), entry.string(ENTRY.value)]),
    );
    const path = plainPath(entries.get('location') ?? '');
    const [offset, length] = [Number(entries.get('offset') ?? 0), Number(entries.get('length') ?? wanted)];
    if (!path || !Number.isSafeInteger(offset) || offset < 0 || length !== wanted)
      throw damaged(`${title} has no proper place in an external file`);
    const file = this.#files.get(path);
    if (!file) this.missing.add(path);
    else if (offset + length > file.length) {
      throw new CipherloomError(
        'TRUNCATED',
        `The weights in '${shown(path, 200)}' are cut short, or are another model's: the file has ${file.length} bytes, and ${title} ends at ${offset + length}.`,
      );
    }
    return file?.subarray(offset, offset + length);
  }
}

function shapeIn(message: Message, field: number, title: string): number[] {
  const rank = message.countNumbers(field, 'int');
  if (rank > MOST_DIMENSIONS) throw tooLarge(`${title} has ${rank} dimensions`, MOST_DIMENSIONS);
  const shape = Array.from(message.numbers(field, 'int'));
  if (shape.some((each) => each < 0 || each >= 2 ** 31))
    throw damaged(`${title} has the shape [${shape.join(', ')}]`);
  return shape;
}

function fromRaw(bytes: Uint8Array, encoding: Encoding): Float64Array {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const data = new Float64Array(bytes.length / encoding.bytes);
  for (let index = 0; index < data.length; index++) data[index] = encoding.raw(view, index * encoding.bytes);
  return data;
}
