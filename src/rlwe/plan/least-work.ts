/** Counting is far quicker than lowering, so a circuit that is sure to be too large is refused from a count. */
import type { Step } from '../../circuit/graph.ts';
import { fitOfConstants } from '../circuit/semantics/chebyshev.ts';
import type { Definition } from '../circuit/semantics/definition.ts';
import { isZero } from '../circuit/semantics/numbers.ts';
import type { Call, Shape } from '../circuit/semantics/operations.ts';
import { Layout, slotCountOf } from './layout.ts';

function leastPerPart(
  definition: Definition,
  degree: number,
  { operation: { name, sizes, constants }, operands }: Step<Call>,
): number {
  switch (name) {
    case 'add':
    case 'sub':
    case 'neg':
    case 'square':
      return 1;
    case 'mul': {
      // A factor of 1 costs nothing.
      const isScalar = ({ isPlain, length }: Shape): boolean => isPlain && length === 1;
      return operands.some((operand) => isScalar(definition.shapes[operand])) ? 0 : 1;
    }
    case 'rotate':
    case 'slice':
      // Each part of the result is then a sum of masked pieces.
      return sizes[0] % (degree / 2) === 0 ? 0 : 1;
    case 'polynomial':
    case 'approximate': {
      // With b products for powers and g for giant steps, there are at most (b + 2)(g + 1) terms.
      const terms = name === 'polynomial' ? constants : fitOfConstants(constants).coefficients;
      return Math.max(0, Math.floor(2 * Math.sqrt(terms.filter((term) => !isZero(term)).length)) - 3);
    }
    default:
      return 0;
  }
}

/** A lower bound on the size of the graph, from the operations that do the same to every part of a vector. */
export function leastOperations(definition: Definition, degree: number): number {
  const { inputs, steps, shapes } = definition;
  let count = 0;
  for (const [index, step] of steps.entries()) {
    const { length, isPlain } = shapes[inputs.length + index];
    const { parts } = new Layout(length, slotCountOf(definition, degree));
    if (!isPlain && parts > 1) count += parts * leastPerPart(definition, degree, step);
  }
  return count;
}
