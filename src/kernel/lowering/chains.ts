/** Carry chains for targets with no carry flag: each link is worked out in 64 bits. */
import { U32, U64 } from '../integers.ts';
import type { Kernel, Link } from '../ir.ts';
import { assign } from '../recorder.ts';
import { rewrite } from './rewrite.ts';

function expand(links: Link[]): void {
  let carry: U64 | number = 0;
  let product: { of: Link; value: U64 } | undefined;
  for (const link of links) {
    const [a, b, c] = link.operands.map((operand) => U64.join(new U32(operand)));
    let total: U64;
    if (link.kind === 'add' || link.kind === 'sub') {
      total = link.kind === 'add' ? a.add(b).add(carry) : a.sub(b).sub(carry);
    } else {
      // The two halves of a product nearly always follow one another.
      const isKnown = product?.of.operands
        .slice(0, 2)
        .every((operand, index) => operand === link.operands[index]);
      if (!product || !isKnown) product = { of: link, value: a.mulNarrow(b) };
      const half = link.kind === 'low' ? product.value.and(0xffffffff) : product.value.shr(32);
      total = half.add(c).add(carry);
    }
    assign(link.result, total.low().operand);
    carry = total.shr(link.kind === 'sub' ? 63 : 32);
  }
}

export function expandCarryChains(kernel: Kernel): Kernel {
  return rewrite(kernel, () => (instruction) => {
    if (instruction.kind === 'carryChain') expand(instruction.links);
    return instruction.kind === 'carryChain';
  });
}
