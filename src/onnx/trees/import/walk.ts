/** Runs a graph with trees on symbolic elements. It goes on past what is unsupported, so that one message can name it all. */
import { sizeOf } from '../../../support/arrays.ts';
import { shown } from '../../../support/names.ts';
import { Algebra } from '../../network/import/algebra.ts';
import { Budget, LIMITS } from '../../network/import/budget.ts';
import { Call, needed } from '../../network/import/call.ts';
import { liveNodes } from '../../network/import/order.ts';
import { Invalid, invalidModel, Problems, Unsupported } from '../../network/import/refusals.ts';
import type { Shape } from '../../network/import/shapes.ts';
import { operatorOf } from '../../network/operators/index.ts';
import { describeNode, type Graph, type Node, type Tensor } from '../../read/graph.ts';
import { tooLarge } from '../../read/limits.ts';
import { type Element, elementsOf, isVariable, type Value } from './elements.ts';
import { classAt, OPERATORS } from './operators.ts';

/** Operators that only move the elements of their first input, or of all. They are run on the elements' numbers. */
const MOVERS =
  'Identity Reshape Flatten Squeeze Unsqueeze Transpose Slice Split Gather ArrayFeatureExtractor'.split(' ');
const JOINERS = ['Concat', 'FeatureVectorizer'];
const MEASURERS = ['Shape', 'Size'];

/** Of all the tensors that depend on the input. Each element is an object. */
const MAX_ELEMENTS = 2 ** 21;

type Operands = readonly (Value | undefined)[];

class Walker {
  readonly problems = new Problems();
  readonly algebra = new Algebra(new Budget(LIMITS));
  private elements = 0;

  constructor(
    private readonly graph: Graph,
    private readonly inputLength: number,
  ) {}

  readonly reserve = (shape: Shape): Shape => {
    this.elements += sizeOf(shape);
    if (this.elements > MAX_ELEMENTS)
      throw tooLarge('the tensors around its trees have too many elements', MAX_ELEMENTS);
    return shape;
  };

  private opsetOf({ domain }: Node): number {
    return needed(this.graph.opsets.get(domain), 'an opset for its domain');
  }

  /** The networks' operator, on constants. */
  private fold(node: Node, operands: readonly (Tensor | undefined)[]): Tensor[] {
    const operator = operatorOf(node);
    if (!operator) throw new Unsupported();
    checkAttributes(node, operator.attributes ?? []);
    for (const operand of operands) if (operand) this.algebra.budget.checkShape(operand.shape);
    const results = [
      operator.run(new Call(node, this.opsetOf(node), operands, this.algebra), this.algebra),
    ].flat();
    if (!results.every((result) => 'data' in result)) throw new Unsupported('in a model with trees');
    return results;
  }

  private move(node: Node, operands: Operands): Value[] {
    const [x, indices] = operands;
    if (x && indices && isVariable(indices) && ['Gather', 'ArrayFeatureExtractor'].includes(node.op))
      return [classAt(x, indices)];
    const table: Element[] = [];
    const numbered = operands.map((value, index): Tensor | undefined => {
      if (!value || (index > 0 && !JOINERS.includes(node.op))) {
        if (value && isVariable(value)) throw new Unsupported(`with input ${index + 1} encrypted`);
        return value;
      }
      const shape = this.reserve(value.shape);
      return {
        type: 'double',
        shape,
        data: Float64Array.from(elementsOf(value), (each) => table.push(each) - 1),
      };
    });
    const results = this.fold(node, numbered);
    if (MEASURERS.includes(node.op)) return results;
    const type = node.op === 'FeatureVectorizer' ? 'float' : (x as Value).type;
    return results.map(({ shape, data }) => ({
      type,
      shape: this.reserve(shape),
      elements: Array.from(data, (at) => table[at]),
    }));
  }

  /** `operands` is undefined if any follows from a node that is not supported. */
  run(node: Node, operands: Operands | undefined): Value[] | undefined {
    const operator = OPERATORS.get(`${node.domain} ${node.op}`);
    const moves = [...MOVERS, ...JOINERS, ...MEASURERS].includes(node.op);
    const isConstant = operands?.every((value) => !value || !isVariable(value));
    if (isConstant && !node.op.startsWith('TreeEnsemble')) return this.fold(node, operands as Tensor[]);
    if (moves) return operands && this.move(node, operands);
    if (!operator) throw new Unsupported(operatorOf(node) ? 'in a model with trees' : '');
    checkAttributes(node, operator.attributes ?? []);
    if (!operands) return undefined;
    for (const operand of operands) if (operand) this.reserve(operand.shape);
    const { inputLength, reserve } = this;
    return [
      operator.run({
        attributes: node.attributes,
        opset: this.opsetOf(node),
        inputs: operands,
        inputLength,
        reserve,
      }),
    ].flat();
  }
}

function checkAttributes({ attributes }: Node, known: readonly string[]): void {
  const unknown = attributes.names.filter((name) => !known.includes(name));
  if (unknown.length > 0)
    throw new Unsupported(`with the attribute ${unknown.map((name) => `'${shown(name)}'`).join(' and ')}`);
}

/** The graph's outputs, when its inputs have these shapes. */
export function walk(graph: Graph, shapes: readonly Shape[]): Value[] {
  const walker = new Walker(
    graph,
    shapes.reduce((sum, shape) => sum + sizeOf(shape), 0),
  );
  const { problems, algebra } = walker;
  // What follows from a node that is not supported is here, with no value.
  const values = new Map<string, Value | undefined>(graph.initializers);
  let input = 0;
  for (const [index, { name, type }] of graph.inputs.entries()) {
    const shape = walker.reserve(shapes[index]);
    const elementOf = (): Element => ({ kind: 'feature', input: input++, at: (value) => value, cuts: [] });
    values.set(name, { type, shape, elements: Array.from({ length: sizeOf(shape) }, elementOf) });
  }
  const find = (name: string, reader: string): Value | undefined => {
    if (!values.has(name)) throw invalidModel(`${reader} reads '${shown(name, 100)}', which nothing defines`);
    return values.get(name);
  };
  const { nodes, used } = liveNodes(graph, algebra.budget);
  for (const node of nodes) {
    const operands = node.inputs.map((name) => (name ? find(name, describeNode(node)) : undefined));
    const areKnown = node.inputs.every((name, index) => !name || operands[index]);
    let results: Value[] | undefined;
    try {
      results = walker.run(node, areKnown ? operands : undefined);
    } catch (error) {
      if (error instanceof Invalid) throw invalidModel(`at ${describeNode(node)}, ${error.message}`);
      if (!(error instanceof Unsupported)) throw error;
      problems.add(node, error.message);
    }
    for (const [index, name] of node.outputs.entries()) {
      if (results && !results[index] && name && used.has(name))
        problems.add(node, `with its output ${index + 1} in use`);
      values.set(name, results?.[index]);
    }
  }
  if (!problems.isEmpty) throw problems.toError();
  return graph.outputs.map(({ name }) => find(name, 'an output') as Value);
}
