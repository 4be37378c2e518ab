/** An ONNX model as its file has it, before any operator is given a meaning. */
import { shown } from '../../support/names.ts';
import { damaged } from './message.ts';

/** By their numbers in `TensorProto.DataType`. */
export const ELEMENT_TYPES = [
  ...[
    'undefined',
    'float',
    'uint8',
    'int8',
    'uint16',
    'int16',
    'int32',
    'int64',
    'string',
    'bool',
    'float16',
  ],
  ...['double', 'uint32', 'uint64', 'complex64', 'complex128', 'bfloat16', 'float8e4m3fn', 'float8e4m3fnuz'],
  ...['float8e5m2', 'float8e5m2fnuz', 'uint4', 'int4', 'float4e2m1', 'float8e8m0'],
] as const;
export type ElementType = (typeof ELEMENT_TYPES)[number];

export interface Tensor {
  readonly type: ElementType;
  readonly shape: readonly number[];
  /** In row-major order. For strings, each is a place in `strings`. */
  readonly data: Float64Array;
  readonly strings?: readonly string[];
}

/** An input or an output. */
export interface Port {
  readonly name: string;
  /** `undefined` for a sequence or a map, as for a tensor that does not say. */
  readonly type: ElementType;
  /** A symbolic dimension is its name, or '' if it has none. */
  readonly shape?: readonly (number | string)[];
}

export interface Node {
  /** The file's own or, where it gives none, that of the first output. */
  readonly name: string;
  readonly op: string;
  /** '' for ONNX's own operators, and 'ai.onnx.ml' for those of classical models. */
  readonly domain: string;
  /** '' stands for an optional one that is left out. */
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  readonly attributes: Attributes;
}

export interface Subgraph {
  readonly nodes: readonly Node[];
  readonly initializers: ReadonlyMap<string, Tensor>;
  /** Without the initialisers, which older files list here too. */
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
}

/** An operator that the file defines in terms of others. */
export interface LocalFunction extends Subgraph {
  readonly op: string;
  readonly domain: string;
  readonly defaults: Attributes;
}

export interface Graph extends Subgraph {
  /** The version of each domain. */
  readonly opsets: ReadonlyMap<string, number>;
  readonly functions: readonly LocalFunction[];
}

interface AttributeValues {
  float: number;
  int: number;
  string: string;
  tensor: Tensor;
  graph: Subgraph;
  floats: Float64Array;
  ints: Float64Array;
  strings: readonly string[];
  /** In a function, the name of one of its caller's attributes. */
  reference: string;
  other: undefined;
}

type Kind = keyof AttributeValues;
export type Attribute = { [K in Kind]: { readonly kind: K; readonly value: AttributeValues[K] } }[Kind];

export function describeNode({ op, name }: Pick<Node, 'op' | 'name'>): string {
  return `${shown(op)} node '${shown(name, 100)}'`;
}

/** Each getter gives `undefined` for an attribute that is absent, and refuses one of another type. */
export class Attributes {
  readonly #owner: string;
  readonly #values: ReadonlyMap<string, Attribute>;

  constructor(owner: string, values: ReadonlyMap<string, Attribute>) {
    this.#owner = owner;
    this.#values = values;
  }

  get names(): string[] {
    return [...this.#values.keys()];
  }

  /** The characters and list elements in them. */
  get size(): number {
    let size = 0;
    for (const [name, { value }] of this.#values)
      size +=
        name.length +
        (typeof value === 'string' || Array.isArray(value) || value instanceof Float64Array
          ? value.length
          : 0);
    return size;
  }

  has(name: string): boolean {
    return this.#values.has(name);
  }

  /** With each reference replaced by the attribute of the first of `callers` that has it, or dropped. */
  bound(...callers: readonly Attributes[]): Attributes {
    const values = new Map<string, Attribute>();
    for (const [name, own] of this.#values) {
      const found =
        own.kind === 'reference' ? callers.map((each) => each.#values.get(own.value)).find(Boolean) : own;
      if (found) values.set(name, found);
    }
    return new Attributes(this.#owner, values);
  }

  #get<K extends Kind>(name: string, kind: K): AttributeValues[K] | undefined {
    const found = this.#values.get(name);
    if (found && found.kind !== kind)
      throw damaged(`the attribute '${name}' of ${this.#owner} should be of type ${kind}, not ${found.kind}`);
    return found?.value as AttributeValues[K] | undefined;
  }

  float(name: string): number | undefined {
    return this.#get(name, 'float');
  }

  int(name: string): number | undefined {
    return this.#get(name, 'int');
  }

  string(name: string): string | undefined {
    return this.#get(name, 'string');
  }

  tensor(name: string): Tensor | undefined {
    return this.#get(name, 'tensor');
  }

  graph(name: string): Subgraph | undefined {
    return this.#get(name, 'graph');
  }

  floats(name: string): number[] | undefined {
    const values = this.#get(name, 'floats');
    return values && Array.from(values);
  }

  ints(name: string): number[] | undefined {
    const values = this.#get(name, 'ints');
    return values && Array.from(values);
  }

  strings(name: string): readonly string[] | undefined {
    return this.#get(name, 'strings');
  }
}
