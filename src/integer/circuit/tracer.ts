/** Records operations while a circuit's function runs. */
import type { TracedNode, TracedValue } from '../../circuit/graph.ts';
import { OPERATIONS, type OperationName } from '../operations.ts';
import type { Scalar } from '../scalar.ts';
import type { NamedCall, SizeLimit } from './definition.ts';

/** The operation of an input's node. */
export const INPUT = 'input';
export type TracedOperation = NamedCall | typeof INPUT;

export interface Wire extends TracedValue<TracedOperation> {
  readonly type: Scalar;
}

/** Tracing is synchronous, so one variable serves. Outside a circuit there are only constants to work on. */
let currentLimit: SizeLimit | undefined;

export function traceWithin<T>(limit: SizeLimit, trace: () => T): T {
  const outer = currentLimit;
  currentLimit = limit;
  try {
    return trace();
  } finally {
    currentLimit = outer;
  }
}

export function inputWire(type: Scalar): Wire {
  return { node: { operation: INPUT, operands: [], resultCount: 1 }, result: 0, type };
}

/** Checks an operation's types, and returns its results. */
export function record(
  name: OperationName,
  operands: readonly Wire[],
  { type, constants = [] }: { type?: Scalar; constants?: readonly bigint[] } = {},
): Wire[] {
  const call: NamedCall = { name, operands: operands.map((wire) => wire.type), type, constants };
  const types = OPERATIONS[name].signature(call);
  currentLimit?.addCall(call);
  const node: TracedNode<TracedOperation> = { operation: call, operands, resultCount: types.length };
  return types.map((resultType, result) => ({ node, result, type: resultType }));
}

export function constantWire(type: Scalar, value: bigint): Wire {
  return record('constant', [], { type, constants: [value] })[0];
}

/** The value of a wire that was made by `constantWire`. */
export function literalOf({ node: { operation } }: Wire): bigint | undefined {
  return operation !== INPUT && operation.name === 'constant' ? operation.constants[0] : undefined;
}
