/** Records operations while a circuit's function runs. */
import type { TracedNode, TracedValue } from '../../circuit/graph.ts';
import { OPERATIONS, type OperationName } from '../operations.ts';
import { BOOL, type Scalar } from '../scalar.ts';
import type { NamedCall, SizeLimit } from './definition.ts';

/** The operation of an input's node. */
export const INPUT = 'input';
export type TracedOperation = NamedCall | typeof INPUT;

export interface Wire extends TracedValue<TracedOperation> {
  readonly type: Scalar;
  /** Whether it has been an operand or an output. */
  isUsed: boolean;
}

/** What is kept while one circuit's function runs. */
export interface Tracing {
  readonly limit: SizeLimit;
  /** The bools that the function has got and not yet used; see conditions.ts. */
  readonly unusedConditions: Set<Wire>;
  /** The inputs of bools of which it has used any element. */
  readonly usedInputs: Set<TracedNode<TracedOperation>>;
}

/** Tracing is synchronous, so one variable serves. Outside a circuit there are only constants to work on. */
let current: Tracing | undefined;

export function traceWithin<T>(tracing: Tracing, trace: () => T): T {
  const outer = current;
  current = tracing;
  try {
    return trace();
  } finally {
    current = outer;
  }
}

export function noteCondition(wire: Wire): void {
  if (!wire.isUsed) current?.unusedConditions.add(wire);
}

export function noteUse(wire: Wire): void {
  if (wire.type === BOOL && !wire.isUsed) {
    if (wire.node.operation === INPUT) current?.usedInputs.add(wire.node);
    else current?.unusedConditions.delete(wire);
  }
  wire.isUsed = true;
}

/** Checks an operation's types, and returns its results. */
export function record(
  name: OperationName,
  operands: readonly Wire[],
  { type, constants = [] }: { type?: Scalar; constants?: readonly bigint[] } = {},
): Wire[] {
  const call: NamedCall = { name, operands: operands.map((wire) => wire.type), type, constants };
  const types = OPERATIONS[name].signature(call);
  current?.limit.addCall(call);
  for (const wire of operands) noteUse(wire);
  const node: TracedNode<TracedOperation> = { operation: call, operands, resultCount: types.length };
  const wires = types.map((resultType, result) => ({ node, result, type: resultType, isUsed: false }));
  if (types.length === 1 && types[0] === BOOL && name !== 'constant') noteCondition(wires[0]);
  return wires;
}

export function constantWire(type: Scalar, value: bigint): Wire {
  return record('constant', [], { type, constants: [value] })[0];
}

/** The value of a wire that was made by `constantWire`. */
export function literalOf({ node: { operation } }: Wire): bigint | undefined {
  return operation !== INPUT && operation.name === 'constant' ? operation.constants[0] : undefined;
}
