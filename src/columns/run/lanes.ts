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

  /**
   * The sum of `windows` neighbouring lanes, from `first` on, which is a multiple of that power of two. Adding both halves
   * before the next halving takes one key switch for each, and leaves no more noise than adding the parted lanes would.
   */
  sum(first: number, windows: number): Encrypted {
    const { routines, count } = this;
    let sum = this.node((count + first) / windows);
    for (let gap = count / windows; gap < count; gap *= 2) {
      const halves = routines.halves(sum, gap);
      sum = routines.output.program.combine([0, 1].map((half) => halves.map((own): Term => [own[half], 1n])));
    }
    return sum;
  }

  /**
   * The first `kept` of `length` neighbouring lanes, joined again, with zeros in the place of the others. `first` is a
   * multiple of `length`. They are a run of lanes for each bit of `kept`, and each run has the noise of one parted lane.
   */
  prefix(first: number, length: number, kept: number): Encrypted {
    const { routines, count } = this;
    if (kept === length) {
      // The halvings that it is spared would have doubled it.
      const node = this.node((count + first) / length);
      return routines.output.program.combine(node.map((half): Term[] => [[half, BigInt(length)]]));
    }
    const half = length / 2;
    const even = this.prefix(first, half, Math.min(kept, half));
    if (kept <= half) return even;
    return routines.timesPowers(this.prefix(first + half, half, kept - half), [count / length, 1, 0], even);
  }

  private node(number: number): Encrypted {
    if (number === 1) return this.whole;
    const parent = number >> 1;
    const gap = 2 ** Math.floor(Math.log2(parent));
    return remembered(this.nodes, parent, () => this.routines.halves(this.node(parent), gap))[number % 2];
  }
}

/**
 * Blocks in the first of `count` lanes. It needs no key. Each block is made just before it is joined, so few are live at
 * any time.
 */
export function joinLanes<Source>(
  routines: Routines,
  sources: readonly Source[],
  blockOf: (source: Source) => Encrypted,
  count: number,
  gap = 1,
): Encrypted {
  if (sources.length === 1) return blockOf(sources[0]);
  const [first, second] = [sources.slice(0, count / 2), sources.slice(count / 2)];
  const even = joinLanes(routines, first, blockOf, count / 2, 2 * gap);
  if (second.length === 0) return even;
  return routines.timesPowers(joinLanes(routines, second, blockOf, count / 2, 2 * gap), [gap, 1, 0], even);
}
