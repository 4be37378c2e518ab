import { U32, U64 } from './integers.ts';
import type { Register, VectorOperation } from './ir.ts';
import { newRegister, record } from './recorder.ts';

/** These change the width of a lane, and so the number of lanes. */
function resizing(operation: VectorOperation, a: U32 | U64, b: U32 | U64): Register {
  const operands = [a.operand, b.operand];
  const { lanes } = a.operand;
  const result = a instanceof U32 ? newRegister('u64', lanes / 2) : newRegister('u32', 2 * lanes);
  record({ kind: 'compute', operation, result, operands }, operands);
  return result;
}

/** A sum of 32 x 32-bit products, modulo 2^64. A vector's sums fill two vectors, in an order that suits the target. */
export class ProductSum {
  constructor(readonly parts: readonly U64[]) {}

  static zero(lanes: number): ProductSum {
    return new ProductSum(lanes === 1 ? [U64.of(0)] : [U64.of(0, lanes / 2), U64.of(0, lanes / 2)]);
  }

  static of(a: U32, b: U32): ProductSum {
    if (a.operand.lanes === 1) return new ProductSum([U64.join(a).mulNarrow(U64.join(b))]);
    const operations = ['vector.mulFirst', 'vector.mulSecond'] as const;
    return new ProductSum(operations.map((operation) => new U64(resizing(operation, a, b))));
  }

  addProduct(a: U32, b: U32): ProductSum {
    return new ProductSum(ProductSum.of(a, b).parts.map((part, index) => part.add(this.parts[index])));
  }

  low(): U32 {
    const [first, second] = this.parts;
    return second ? new U32(resizing('vector.lows', first, second)) : first.low();
  }

  high(): U32 {
    const [first, second] = this.parts;
    return second ? new U32(resizing('vector.highs', first, second)) : first.high();
  }
}
