/**
 * Circuits as data, for any scheme. While a circuit's function runs, each operation makes a node that points at its
 * operands. Afterwards the nodes that the outputs need are listed in order, and their results are numbered.
 */
import { CipherloomError } from '../support/errors.ts';

export interface TracedNode<Operation> {
  readonly operation: Operation;
  readonly operands: readonly TracedValue<Operation>[];
  readonly resultCount: number;
}

export interface TracedValue<Operation> {
  readonly node: TracedNode<Operation>;
  readonly result: number;
}

/** Values are numbered in order: the circuit's inputs, then each step's results. */
export interface Step<Operation> {
  readonly operation: Operation;
  readonly operands: readonly number[];
}

export interface Listing<Operation> {
  readonly steps: Step<Operation>[];
  numberOf(value: TracedValue<Operation>): number;
}

/** Lists what `outputs` depend on. It keeps its own stack, since a chain of operations may be very long. */
export function listSteps<Operation>(
  inputs: readonly TracedNode<Operation>[],
  outputs: readonly TracedValue<Operation>[],
  isInput: (operation: Operation) => boolean,
): Listing<Operation> {
  const firstNumbers = new Map(inputs.map((node, index) => [node, index]));
  const numberOf = ({ node, result }: TracedValue<Operation>): number =>
    (firstNumbers.get(node) as number) + result;
  const steps: Step<Operation>[] = [];
  let valueCount = inputs.length;

  const stack = outputs.toReversed().map(({ node }) => ({ node, visited: 0 }));
  while (stack.length > 0) {
    const frame = stack[stack.length - 1];
    const { node } = frame;
    if (firstNumbers.has(node)) {
      stack.pop();
    } else if (frame.visited < node.operands.length) {
      stack.push({ node: node.operands[frame.visited++].node, visited: 0 });
    } else if (isInput(node.operation)) {
      throw new CipherloomError(
        'INVALID_CIRCUIT',
        "The circuit uses a value from another circuit's function. Declare it as an input of this one.",
      );
    } else {
      steps.push({ operation: node.operation, operands: node.operands.map(numberOf) });
      firstNumbers.set(node, valueCount);
      valueCount += node.resultCount;
    }
  }
  return { steps, numberOf };
}
