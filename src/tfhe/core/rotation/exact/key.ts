/**
 * Turns a stored bootstrap key into the residues that the exact blind rotation reads. It rounds each coefficient from the
 * modulus 2^64 to Q, the product of the two primes, and then does a plain radix-2 NTT in shared memory. A block of the grid
 * serves one polynomial. A GGSW becomes [prime][index mod 16][index div 16][row][column], as large as it is in doubles.
 */
import {
  allocateShared,
  barrier,
  blockIndex,
  type DefinedKernel,
  defineKernel,
  loop,
  shareAmongThreads,
  U32,
  U64,
  WORD,
} from '../../../../kernel/builder.ts';
import type { GpuTarget } from '../../../../kernel/ir.ts';
import { reverseBits, times } from '../../../../support/arrays.ts';
import { inverseModPrime } from '../../../../support/modular.ts';
import { GGSW_BYTES, type KeyTables, TRANSFORM } from '../../kernels/key-transform.ts';
import { QUAD } from '../../kernels/layout.ts';
import { DEGREE, WIDE_POLYNOMIAL_WORDS } from '../../parameters.ts';
import { montgomerySum } from '../../squashing/residues.ts';
import { arithmeticFor, PRIMES } from './arithmetic.ts';
import { HELD, LEVELS, rootPowers, THREADS } from './tables.ts';

const PRIME_BITS = 26;
const PAIR = PRIMES.length * WORD;
const MODULUS = PRIMES[0] * PRIMES[1];

/** Block b of level l uses twiddle 2^l + b, which is times 2^32 for each prime. The layout is each index's byte offset. */
export function residueTables(): KeyTables {
  const powers = PRIMES.map(rootPowers);
  const twiddles = times(DEGREE, (node) =>
    PRIMES.map((prime, which) => (powers[which][reverseBits(node, LEVELS)] * (2 ** 32 % prime)) % prime),
  );
  const offsets = times(DEGREE, (index) => ((index % HELD) * THREADS + Math.floor(index / HELD)) * QUAD);
  return { twiddles: Uint32Array.from(twiddles.flat()), layout: Uint32Array.from(offsets) };
}

/**
 * A coefficient's residues. Each carries the factors that the rotation would otherwise apply at every step: 1 / N for the
 * inverse transform, what its product divides by, and the inverse of the other prime, so that x / Q = r0 / p0 + r1 / p1.
 */
function residuesOf(coefficient: U64, dotShift: number): U32[] {
  const rounded = coefficient.mulHigh(U64.of(MODULUS)).add(coefficient.mul(MODULUS).shr(63));
  const limbs = [rounded.and(2 ** PRIME_BITS - 1), rounded.shr(PRIME_BITS)];
  return PRIMES.map((prime) => {
    const wide = BigInt(prime);
    const factor = inverseModPrime(BigInt(DEGREE * (MODULUS / prime)) % wide, wide) << BigInt(32 + dotShift);
    const products = limbs.map((limb, index) =>
      limb.mulNarrow(Number((factor << BigInt(PRIME_BITS * index)) % wide)),
    );
    return montgomerySum(products, prime).low();
  });
}

export function residueKeyKernel(target: GpuTarget): DefinedKernel<typeof TRANSFORM> {
  return defineKernel(
    { name: 'transformKeyExactly', target, hasVectorArrays: true, threads: 256, parameters: TRANSFORM },
    (values) => {
      const data = allocateShared(DEGREE * PAIR);
      const polynomial = values.polynomials.at(blockIndex(), WIDE_POLYNOMIAL_WORDS * WORD);
      shareAmongThreads(DEGREE, (index) => {
        const [coefficient] = polynomial.at(index, 2 * WORD).loadWides(1);
        data.at(index, PAIR).store(...residuesOf(coefficient, arithmeticFor(target).dotShift));
      });
      barrier();

      loop(LEVELS, (level) => {
        const halfLog = U32.of(LEVELS - 1).sub(level);
        shareAmongThreads(DEGREE / 2, (pair) => {
          const block = pair.shr(halfLog);
          const low = data.at(pair.add(block.shl(halfLog)), PAIR);
          const high = low.at(U32.of(1).shl(halfLog), PAIR);
          const twiddle = values.twiddles.at(U32.of(1).shl(level).add(block), PAIR);
          const [xs, ys, roots] = [low, high, twiddle].map((at) => at.loadWords(2));
          const outputs = PRIMES.map((prime, which) => {
            const turned = montgomerySum(
              [U64.join(ys[which]).mulNarrow(U64.join(roots[which]))],
              prime,
            ).low();
            const unreduced = [xs[which].add(turned), xs[which].add(prime).sub(turned)];
            return unreduced.map((word) => word.min(word.sub(prime)));
          });
          for (const [side, to] of [low, high].entries()) to.store(...outputs.map((both) => both[side]));
        });
        barrier();
      });

      const entry = values.spectra.at(blockIndex().shr(2), GGSW_BYTES).at(blockIndex().and(3), WORD);
      shareAmongThreads(DEGREE, (index) => {
        const to = entry.at(values.layout.at(index, WORD).loadWord(), 1);
        for (const [which, residue] of data.at(index, PAIR).loadWords(2).entries()) {
          const prime = PRIMES[which];
          to.at(which, GGSW_BYTES / 2).store(
            residue.lt(Math.ceil(prime / 2)).select(residue, residue.sub(prime)),
          );
        }
      });
    },
  );
}
