/** Boolean gates. An exclusive or is the parity of a sum, and sums are free, so it waits until its bit is needed. */
import { added, type Block, constantBlock, isConstant, scaled, spanOf, ZERO } from '../lut/block.ts';
import type { BlockGraph } from '../lut/graph.ts';
import { negatedFlag } from './digits.ts';

/** Names a bit, such that a bit and its negation get the same name. */
function keyOf(bit: Block): string {
  const { terms, constant } = bit.terms[1] < 0 ? negatedFlag(bit) : bit;
  return `${terms} ${constant}`;
}

/** The exclusive or of some bits and a constant. The bits' sum always fits a bootstrap. */
export class PendingXor {
  private constructor(
    private bits: ReadonlyMap<string, Block>,
    /** The sum of `bits`. */
    private sum: Block,
    private flip: number,
  ) {}

  static of(bit: Block): PendingXor {
    if (isConstant(bit)) return new PendingXor(new Map(), ZERO, bit.min);
    return new PendingXor(new Map([[keyOf(bit), bit]]), bit, 0);
  }

  not(): PendingXor {
    return new PendingXor(this.bits, this.sum, this.flip ^ 1);
  }

  /** Its value as one block, which takes a bootstrap if it has several bits. Later uses then get that block too. */
  resolve(graph: BlockGraph): Block {
    if (this.bits.size > 1) {
      const [x, y, ...others] = this.bits.values();
      const product = others.length === 0 ? graph.wide?.byProducts(x, y, (u, v) => u ^ v) : undefined;
      const parity = PendingXor.of(product ?? graph.lookup(this.sum, (total) => total & 1));
      this.bits = parity.bits;
      this.sum = parity.sum;
      this.flip ^= parity.flip;
    }
    return this.flip ? negatedFlag(this.sum) : this.sum;
  }

  xor(graph: BlockGraph, other: PendingXor): PendingXor {
    do {
      const bits = new Map(this.bits);
      let flip = this.flip ^ other.flip;
      for (const [key, bit] of other.bits) {
        const twin = bits.get(key);
        // A bit that comes twice cancels, and with its negation it leaves 1.
        if (twin && twin.terms[1] !== bit.terms[1]) flip ^= 1;
        if (!bits.delete(key)) bits.set(key, bit);
      }
      const sum = [...bits.values()].reduce(added, ZERO);
      if (isConstant(sum)) return PendingXor.of(constantBlock((sum.min & 1) ^ flip));
      if (spanOf(sum) <= graph.profile.tableSize && graph.fits(sum)) return new PendingXor(bits, sum, flip);
    } while (this.resolveLonger(graph, other));
    return this.gate(graph, other, (x, y) => x ^ y);
  }

  /** A gate whose operands can be swapped, in one bootstrap unless their sums are too wide or noisy to go in together. */
  gate(graph: BlockGraph, other: PendingXor, result: (x: number, y: number) => number): PendingXor {
    for (const [known, open] of [
      [this, other],
      [other, this],
    ]) {
      if (known.bits.size > 0) continue;
      const [ifZero, ifOne] = [0, 1].map((bit) => result(known.flip, bit));
      if (ifZero === ifOne) return PendingXor.of(constantBlock(ifZero));
      return ifZero ? open.not() : open;
    }
    while (this.bits.size > 1 || other.bits.size > 1) {
      if (fitTogether(graph, this.sum, other.sum)) {
        const parities = (x: number, y: number): number => result((x & 1) ^ this.flip, (y & 1) ^ other.flip);
        return PendingXor.of(graph.apply([this.sum, other.sum], parities));
      }
      this.resolveLonger(graph, other);
    }
    const [x, y] = [this.resolve(graph), other.resolve(graph)];
    const product = graph.wide?.byProducts(x, y, result);
    if (product) return PendingXor.of(product);
    // The plain sum is the narrowest input, and is the one that the exclusive or of the same bits uses.
    const ones = graph.sum(x, y);
    return PendingXor.of(graph.lookup(ones, (count) => result(Number(count >= 1), Number(count >= 2))));
  }

  /** Resolves whichever has more bits. Returns false if both are single bits already. */
  private resolveLonger(graph: BlockGraph, other: PendingXor): boolean {
    const longer = this.bits.size >= other.bits.size ? this : other;
    if (longer.bits.size <= 1) return false;
    longer.resolve(graph);
    return true;
  }
}

/** Whether one bootstrap can take two blocks as the digits of one number, in either order. */
function fitTogether(graph: BlockGraph, a: Block, b: Block): boolean {
  const fits = (low: Block, high: Block): boolean => graph.fits(added(low, scaled(high, spanOf(low))));
  return spanOf(a) * spanOf(b) <= graph.profile.tableSize && (fits(a, b) || fits(b, a));
}

/**
 * (a xor c) and (b xor c), the one AND of a full adder, as majority(a, b, c) xor c. The majority and the adder's sum bit
 * are then two tables on a + b + c, and share a bootstrap.
 */
export function adderAnd(graph: BlockGraph, a: Block, b: Block, c: Block): PendingXor {
  const majority = graph.lookup(graph.sum(a, b, c), (count) => Number(count >= 2));
  return PendingXor.of(majority).xor(graph, PendingXor.of(c));
}
