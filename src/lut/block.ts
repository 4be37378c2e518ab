/** A small encrypted number while a circuit is planned: a weighted sum of sources, with its range. Sums are free. */

export interface Block {
  /** Source, weight, source, weight, ..., by rising source. A source is an input or the result of a look-up. */
  readonly terms: readonly number[];
  readonly constant: number;
  /** The least and the greatest value that it can take. */
  readonly min: number;
  readonly max: number;
}

const NO_TERMS: readonly number[] = [];

export function constantBlock(value: number): Block {
  return { terms: NO_TERMS, constant: value, min: value, max: value };
}

export const ZERO = constantBlock(0);
export const ONE = constantBlock(1);

export function isConstant(block: Block): boolean {
  return block.min === block.max;
}

/** How many whole values lie in its range. */
export function spanOf(block: Block): number {
  return block.max - block.min + 1;
}

/** weight * block + addend */
export function scaled(block: Block, weight: number, addend = 0): Block {
  if (weight === 0) return constantBlock(addend);
  const [low, high] = weight > 0 ? [block.min, block.max] : [block.max, block.min];
  return {
    terms:
      weight === 1 ? block.terms : block.terms.map((entry, index) => (index & 1 ? entry * weight : entry)),
    constant: block.constant * weight + addend,
    min: low * weight + addend,
    max: high * weight + addend,
  };
}

/** A source by itself. */
export function sourceBlock(source: number, min: number, max: number): Block {
  return { terms: [source, 1], constant: 0, min, max };
}

/** The sum, however noisy it may be: `BlockGraph.combine` is the way to get one that is sure to fit. */
export function added(a: Block, b: Block): Block {
  const terms: number[] = [];
  for (let i = 0, j = 0; i < a.terms.length || j < b.terms.length; ) {
    const source = Math.min(a.terms[i] ?? Infinity, b.terms[j] ?? Infinity);
    let weight = 0;
    if (a.terms[i] === source) {
      weight += a.terms[i + 1];
      i += 2;
    }
    if (b.terms[j] === source) {
      weight += b.terms[j + 1];
      j += 2;
    }
    if (weight !== 0) terms.push(source, weight);
  }
  const constant = a.constant + b.constant;
  if (terms.length === 0) return constantBlock(constant);
  return { terms, constant, min: a.min + b.min, max: a.max + b.max };
}

/** Narrows a range to one that the caller can prove and interval arithmetic cannot. It must hold for all inputs. */
export function within(block: Block, min: number, max: number): Block {
  const narrowed = { ...block, min: Math.max(block.min, min), max: Math.min(block.max, max) };
  return isConstant(narrowed) ? constantBlock(narrowed.min) : narrowed;
}
