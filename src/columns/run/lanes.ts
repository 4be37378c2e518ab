/**
 * Parting the lanes of a ciphertext in the fine form, and joining them. A block by itself lies in lane 0, with zeros in all
 * others. In row order the first half of the lanes are the even coefficients, so both go by halves.
 */
import { inverseMod } from '../../rlwe/algebra/residues.ts';
import type { Encrypted } from '../../rlwe/core/encryption.ts';
import type { Term } from '../../rlwe/program/polynomial.ts';
import { remembered } from '../../support/caches.ts';
import type { Routines } from './routines.ts';

/** Each halving is a key switch, made when a lane first needs it. Neighbouring lanes share all but the last few. */
export class Lanes {
  /** As in a heap: node 1 is the whole, and node n has the halves 2n and 2n + 1. */
  private readonly nodes = new Map<number, Encrypted[]>();
  private readonly whole: Encrypted;

  constructor(
    private readonly routines: Routines,
    ciphertext: Encrypted,
    private readonly count: number,
  ) {
    // Each halving doubles, so this divides beforehand.
    const divided = ciphertext.map((half): Term[] => [[half, (prime) => inverseMod(count, prime)]]);
    this.whole = count === 1 ? ciphertext : routines.output.program.combine(divided);
  }

  get(lane: number): Encrypted {
    return this.node(this.count + lane);
  }

  private node(number: number): Encrypted {
    if (number === 1) return this.whole;
    const parent = number >> 1;
    const gap = 2 ** Math.floor(Math.log2(parent));
    return remembered(this.nodes, parent, () => this.routines.halves(this.node(parent), gap))[number % 2];
  }
}

/** The blocks in the first of `count` lanes. It needs no key. */
export function joinLanes(
  routines: Routines,
  blocks: readonly Encrypted[],
  count: number,
  gap = 1,
): Encrypted {
  if (blocks.length === 1) return blocks[0];
  const [first, second] = [blocks.slice(0, count / 2), blocks.slice(count / 2)];
  const even = joinLanes(routines, first, count / 2, 2 * gap);
  if (second.length === 0) return even;
  return routines.timesPowers(joinLanes(routines, second, count / 2, 2 * gap), [gap, 1, 0], even);
}
