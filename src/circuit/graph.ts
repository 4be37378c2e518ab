/**
 * Circuits as data, for any scheme. While a circuit's function runs, each operation makes a node that points at its
 * operands. Afterwards the nodes that the outputs need are listed in order, and their results are numbered.
 */
import { invalidCircuit } from './trace.ts';

export interface TracedNode<Operation> {
  readonly operation: Operation;
  readonly operands: readonly TracedValue<Operation>[];
  readonly resultCount: number;
}

export interface TracedValue<Operation> {
  readonly node: TracedNode<Operation>;
  readonly result: number;
}

/** Values are numbered in order: the results of the inputs' nodes, then each step's results. */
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
  const firstNumbers = new Map<TracedNode<Operation>, number>();
  let valueCount = 0;
  const assignNumbers = (node: TracedNode<Operation>): void => {
    firstNumbers.set(node, valueCount);
    valueCount += node.resultCount;
  };
  const numberOf = ({ node, result }: TracedValue<Operation>): number =>
    (firstNumbers.get(node) as number) + result;
  for (const node of inputs) assignNumbers(node);

  const steps: Step<Operation>[] = [];
  for (const output of outputs) {
    const stack = [{ node: output.node, visited: 0 }];
    while (stack.length > 0) {
      const frame = stack[stack.length - 1];
      const { node } = frame;
      if (firstNumbers.has(node)) {
        stack.pop();
      } else if (frame.visited < node.operands.length) {
        stack.push({ node: node.operands[frame.visited++].node, visited: 0 });
      } else if (isInput(node.operation)) {
        throw invalidCircuit(
          "The circuit uses a value from another circuit's function. Declare it as an input of this one.",
        );
      } else {
        steps.push({ operation: node.operation, operands: node.operands.map(numberOf) });
        assignNumbers(node);
      }
    }
  }
  return { steps, numberOf };
}
