/** Runs a graph's nodes on values. It goes on past what is unsupported, so that one message can name it all. */
import { shown } from '../../../support/names.ts';
import {
  type Attributes,
  describeNode,
  type Graph,
  type LocalFunction,
  type Node,
  type Subgraph,
} from '../../read/graph.ts';
import { MOST_DEPTH, tooLarge } from '../../read/limits.ts';
import { operatorOf } from '../operators/index.ts';
import type { Algebra } from './algebra.ts';
import { Call, needed, type Operator } from './call.ts';
import { liveNodes } from './order.ts';
import { Invalid, invalidModel, Problems, Unsupported } from './refusals.ts';
import { isEncrypted, isLabel, type Label, type Value } from './values.ts';

/** What follows from an unsupported node. All that is known is whether it depends on the input's elements. */
interface Unknown {
  readonly isSecret: boolean;
}

type Result = Value | Label | Unknown;

const isUnknown = (result: Result): result is Unknown => 'isSecret' in result;

const isSecret = (result: Result | undefined): boolean =>
  result !== undefined && (isUnknown(result) ? result.isSecret : isEncrypted(result) || isLabel(result));

interface Scope {
  readonly depth: number;
  find(name: string): Result | undefined;
  /** In a function, the attributes of the call and their defaults. */
  readonly callers: readonly Attributes[];
}

const keyOf = ({ domain, op }: Node | LocalFunction): string => `${domain} ${op}`;

export function walk(graph: Graph, inputs: readonly Value[], algebra: Algebra): (Value | Label)[] {
  const walker = new Walker(graph, algebra);
  try {
    const outputs = walker.run(graph, inputs, { depth: 0, find: () => undefined, callers: [] });
    if (walker.problems.isEmpty) return outputs as (Value | Label)[];
  } catch (error) {
    if (walker.problems.isEmpty) throw error;
  }
  throw walker.problems.toError();
}

class Walker {
  readonly problems = new Problems();
  readonly #opsets: Graph['opsets'];
  readonly #functions: ReadonlyMap<string, LocalFunction>;
  readonly #algebra: Algebra;

  constructor({ opsets, functions }: Graph, algebra: Algebra) {
    this.#opsets = opsets;
    this.#functions = new Map(functions.map((each) => [keyOf(each), each]));
    this.#algebra = algebra;
  }

  run(graph: Subgraph, inputs: readonly (Result | undefined)[], outer: Scope): Result[] {
    const { budget } = this.#algebra;
    if (outer.depth > MOST_DEPTH)
      throw tooLarge(`its functions and branches are nested ${outer.depth} deep or more`, MOST_DEPTH);
    budget.spend('nodes', graph.inputs.length + graph.outputs.length);
    // A function's optional input that the caller leaves out is here, without a value.
    const results = new Map(graph.inputs.map(({ name }, index) => [name, inputs[index]]));
    const find = (name: string): Result | undefined =>
      results.get(name) ?? graph.initializers.get(name) ?? outer.find(name);
    const scope = { ...outer, depth: outer.depth + 1, find };
    const { nodes, used } = liveNodes(graph, budget);

    for (const each of nodes) {
      const node = { ...each, attributes: each.attributes.bound(...outer.callers) };
      const operands = node.inputs.map((name) => {
        if (name && !results.has(name) && !find(name))
          throw invalidModel(`${describeNode(node)} reads '${shown(name, 100)}', which nothing defines`);
        return name ? find(name) : undefined;
      });
      budget.node = node.name;
      // A function's nodes are read again at each call.
      budget.spend('elements', node.name.length + keyOf(node).length + node.attributes.size);
      const outputs = this.#guarded(node, () => this.#node(node, operands, scope));
      const unknown = { isSecret: !['Shape', 'Size'].includes(node.op) && operands.some(isSecret) };
      for (const [index, name] of node.outputs.entries()) {
        if (!name || !used.has(name)) continue;
        if (outputs && !outputs[index]) this.problems.add(node, `with its output ${index + 1} in use`);
        results.set(name, outputs?.[index] ?? unknown);
      }
    }
    return graph.outputs.map(({ name }) => {
      const result = find(name);
      if (!result) throw invalidModel(`nothing defines the output '${shown(name, 100)}'`);
      return result;
    });
  }

  #guarded(node: Node, run: () => Result[] | undefined): Result[] | undefined {
    try {
      return run();
    } catch (error) {
      if (error instanceof Invalid) throw invalidModel(`at ${describeNode(node)}, ${error.message}`);
      if (!(error instanceof Unsupported)) throw error;
      this.problems.add(node, error.message);
      return undefined;
    }
  }

  /** `undefined` if its results cannot be known. */
  #node(node: Node, operands: readonly (Result | undefined)[], scope: Scope): Result[] | undefined {
    if (node.op === 'If' && node.domain === '')
      return this.#branch(node, needed(operands[0], 'a condition'), scope);
    const operator = operatorOf(node);
    if (!operator) {
      const local = this.#functions.get(keyOf(node));
      if (!local) throw new Unsupported();
      return this.run(local, operands, {
        ...scope,
        find: () => undefined,
        callers: [node.attributes, local.defaults],
      });
    }
    const faults = faultsOf(node, operator, operands);
    for (const fault of faults) this.problems.add(node, fault);
    if (faults.length > 0 || operands.some((each) => each && isUnknown(each))) return undefined;

    const label = operands.find((each) => each && isLabel(each));
    if (label) {
      if (operator.passesLabels || (node.op === 'Concat' && operands.length === 1)) return [label];
      throw new Unsupported("of a classifier's label");
    }
    const values = operands as readonly (Value | undefined)[];
    for (const value of values) if (value) this.#algebra.budget.checkShape(value.shape);
    const opset = needed(this.#opsets.get(node.domain), 'an opset for its domain');
    return [operator.run(new Call(node, opset, values, this.#algebra), this.#algebra)].flat();
  }

  /** PyTorch writes an `If` on a shape for `squeeze`, among others. */
  #branch(node: Node, condition: Result, scope: Scope): Result[] | undefined {
    if (isSecret(condition)) throw new Unsupported('on an encrypted condition');
    if (!('data' in condition)) return undefined;
    const name = condition.data[0] ? 'then_branch' : 'else_branch';
    return this.run(needed(node.attributes.graph(name), `its ${name}`), [], scope);
  }
}

/** What can be told without the operands' shapes. */
function faultsOf(
  { attributes }: Node,
  operator: Operator,
  operands: readonly (Result | undefined)[],
): string[] {
  const faults = attributes.names.flatMap((name) => {
    if (operator.attributes?.includes(name)) return [];
    if (!operator.choices || !Object.hasOwn(operator.choices, name))
      return [`with the attribute '${shown(name)}'`];
    const allowed: readonly unknown[] = operator.choices[name];
    const value = typeof allowed[0] === 'string' ? attributes.string(name) : attributes.int(name);
    return allowed.includes(value) ? [] : [`with ${name} = ${shown(String(value))}`];
  });
  const { constantsFrom = operands.length } = operator;
  const secret = operands.findIndex((each, index) => index >= constantsFrom && isSecret(each));
  if (secret >= 0)
    faults.push(constantsFrom === 0 ? 'of an encrypted value' : `with input ${secret + 1} encrypted`);
  return faults;
}
