/** Chooses CKKS's primes. One level's modulus over the next's must be about the scale, which few single primes are. */

import { bitsOf, PRIME_BITS, type PrimeSupply } from '../rlwe/algebra/residues.ts';
import { MAX_PRIMES } from '../rlwe/core/parameters.ts';
import type { Chain, Sizes } from '../rlwe/plan/rules.ts';
import { times } from '../support/arrays.ts';

/** Terminal primes are smaller than the main ones by this many bits, which is the step in which scales can be had. */
const STEP_BITS = 5;
const TERMINAL_BITS = PRIME_BITS - STEP_BITS;
const MAX_TERMINALS = PRIME_BITS / STEP_BITS;

/** The counts of terminal primes repeat after one cycle, but a short lowest level may have no room for those of the first. */
const BASES_TRIED = 2 * MAX_TERMINALS;

/** Each level adds primes of its own. Where they would be too small to exist, the scale grows. */
function nestedChain({ bits, scaleBits, depth }: Sizes, supply: PrimeSupply): Chain {
  const levels = [supply.covering(bits)];
  while (levels.length <= depth && levels[levels.length - 1].length <= MAX_PRIMES) {
    levels.push([...levels[levels.length - 1], ...supply.covering(scaleBits)]);
  }
  return { primes: levels[levels.length - 1], levels, scaleBits };
}

/**
 * Each level is some main primes and a few terminal ones, and a rescale may take primes away and bring others, as in the
 * Cheddar library. No modulus is wasted on the way down, but keys need the terminal primes as well.
 */
function ratioChain(
  bits: number,
  { scaleBits: least, depth }: Sizes,
  supply: PrimeSupply,
): Chain | undefined {
  const scaleBits = STEP_BITS * Math.ceil(least / STEP_BITS);
  const counts = times(depth + 1, (level) => {
    const steps = (bits + level * scaleBits) / STEP_BITS;
    const terminal = (MAX_TERMINALS - (steps % MAX_TERMINALS)) % MAX_TERMINALS;
    return { terminal, main: (STEP_BITS * steps - TERMINAL_BITS * terminal) / PRIME_BITS };
  });
  if (counts.some(({ main }) => main < 0 || main > MAX_PRIMES)) return undefined;
  const most = (name: 'terminal' | 'main'): number => Math.max(...counts.map((count) => count[name]));
  const terminals = times(most('terminal'), (index) =>
    index % 2 ? supply.atMost(TERMINAL_BITS) : supply.atLeast(TERMINAL_BITS),
  );
  const mains = times(most('main'), () => supply.atMost(PRIME_BITS));
  const levels = counts.map(({ terminal, main }) => [
    ...terminals.slice(0, terminal),
    ...mains.slice(0, main),
  ]);
  return { primes: [...terminals, ...mains], levels, scaleBits };
}

/** Whichever chain has the fewest bits in all. */
export function buildChain(least: Sizes, newSupply: () => PrimeSupply, leastBits: number): Chain {
  const sizes = {
    ...least,
    depth: Math.min(MAX_PRIMES, Math.max(least.depth, Math.ceil((leastBits - least.bits) / least.scaleBits))),
  };
  const firstBase = STEP_BITS * Math.ceil((sizes.bits + 1) / STEP_BITS);
  const ratios =
    sizes.scaleBits < PRIME_BITS
      ? []
      : times(BASES_TRIED, (step) => ratioChain(firstBase + STEP_BITS * step, sizes, newSupply()));
  return ratios.reduce<Chain>(
    (best, chain) => (chain && bitsOf(chain.primes) < bitsOf(best.primes) ? chain : best),
    nestedChain(sizes, newSupply()),
  );
}

/** The first primes make the lowest level. Each further level takes the fewest that reach the scale, less a bit. */
export function arrangeChain(primes: readonly number[], { bits, scaleBits }: Sizes): Chain {
  const levels: number[][] = [];
  for (let count = 1; count <= primes.length; count++) {
    const own = primes.slice(0, count);
    const wanted = levels.length === 0 ? bits : bitsOf(levels[levels.length - 1]) + scaleBits - 1;
    if (bitsOf(own) >= wanted) levels.push(own);
  }
  return { primes, levels: levels.length > 0 ? levels : [[...primes]], scaleBits };
}
