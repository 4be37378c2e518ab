/** What an operator is, and what it is given. */
import type { Attributes, Node, Tensor } from '../../read/graph.ts';
import type { Algebra } from './algebra.ts';
import { check, Unsupported } from './refusals.ts';
import { isEncrypted, type Label, type Value } from './values.ts';

export interface Operator {
  /** The attributes that it knows, of every opset. Any other is refused. */
  readonly attributes?: readonly string[];
  /** More attributes, each with the values that are supported. */
  readonly choices?: Readonly<Record<string, readonly string[] | readonly number[]>>;
  /** The inputs from this one on must be constants. */
  readonly constantsFrom?: number;
  /** Whether it gives a classifier's label back as it is. */
  readonly passesLabels?: boolean;
  run(call: Call, algebra: Algebra): Value | Label | (Value | Label)[];
}

export type Operators = Readonly<Record<string, Operator>>;

export class Call {
  readonly node: Node;
  readonly attributes: Attributes;
  /** The version of the node's domain. */
  readonly opset: number;
  readonly #inputs: readonly (Value | undefined)[];
  readonly #algebra: Algebra;

  constructor(node: Node, opset: number, inputs: readonly (Value | undefined)[], algebra: Algebra) {
    this.node = node;
    this.attributes = node.attributes;
    this.opset = opset;
    this.#inputs = inputs;
    this.#algebra = algebra;
  }

  optional(index: number): Value | undefined {
    return this.#inputs[index];
  }

  input(index: number): Value {
    return needed(this.#inputs[index], `input ${index + 1}`);
  }

  /** At least one. */
  get inputs(): Value[] {
    return [this.input(0), ...this.#inputs.slice(1).map((_, index) => this.input(index + 1))];
  }

  constant(index: number): Tensor {
    const value = this.input(index);
    if (isEncrypted(value)) throw new Unsupported(`with input ${index + 1} encrypted`);
    return value;
  }

  /** A short list, such as a shape. */
  numbers(index: number): number[] | undefined {
    if (!this.#inputs[index]) return undefined;
    const { data } = this.constant(index);
    this.#algebra.budget.spend('nodes', data.length / 16);
    return Array.from(data);
  }

  number(index: number): number | undefined {
    const values = this.numbers(index);
    check(!values || values.length === 1, `input ${index + 1} is not a single number`);
    return values?.[0];
  }

  /** A list that is an attribute in older opsets and an input in newer ones. */
  integers(name: string, index: number): number[] | undefined {
    const values = this.attributes.ints(name) ?? this.numbers(index);
    check(!values || values.every(Number.isInteger), `its ${name} are not whole numbers`);
    return values;
  }

  flag(name: string, otherwise = false): boolean {
    return (this.attributes.int(name) ?? Number(otherwise)) !== 0;
  }
}

export function needed<T>(value: T | undefined, what: string): T {
  check(value !== undefined, `it lacks ${what}`);
  return value;
}
