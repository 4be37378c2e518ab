/**
 * Between the 128-bit torus and residues modulo Q, a product of four 30-bit primes. Doubles are far too coarse for
 * this torus, so its products are number-theoretic transforms. A torus element t becomes t Q, and x modulo Q stands
 * for x / Q. Q is about 2^120, so that rounding is lost in the key's own noise of 2^-98.
 */
import { addWords, carryChain, U32, U64 } from '../../../kernel/builder.ts';
import { times } from '../../../support/arrays.ts';
import { inverseModPowerOfTwo, inverseModPrime } from '../../../support/modular.ts';
import { SQUASHING } from '../parameters.ts';

/** The four largest below 2^30 that are 1 modulo 2N. */
export const PRIMES = [1073692673, 1073668097, 1073655809, 1073651713];
const PRIME_BITS = 30;
const LOW_WORD = 0xffffffff;

const modulus = (): bigint => PRIMES.reduce((product, prime) => product * BigInt(prime), 1n);

export function wordsOfInteger(value: bigint): number[] {
  return times(SQUASHING.words, (word) => Number(BigInt.asUintN(32, value >> BigInt(32 * word))));
}

/** Up to 31 bits of a run of words. */
export function bitField(words: readonly U32[], from: number, count: number): U32 {
  const shift = from & 31;
  const lower = words[from >> 5].shr(shift);
  const joined = shift + count > 32 ? lower.or(words[(from >> 5) + 1].shl(32 - shift)) : lower;
  return joined.and(2 ** count - 1);
}

/** The sum of up to nine products of 30-bit numbers, over 2^32, modulo the prime. It works on vectors too. */
export function montgomerySum(products: readonly U64[], prime: number): U64 {
  const sum = products.reduce((total, product) => total.add(product));
  const negatedInverse = 2 ** 32 - Number(inverseModPowerOfTwo(BigInt(prime), 32));
  const multiple = sum.and(LOW_WORD).mulNarrow(negatedInverse).and(LOW_WORD);
  // Below (9 * 2^60 + 2^62) / 2^32, and so below four times the prime.
  let rest = sum.add(multiple.mulNarrow(prime)).shr(32);
  for (const limit of [2 * prime, prime]) {
    const difference = rest.sub(limit);
    rest = difference.add(difference.shr(32).and(limit));
  }
  return rest;
}

/** A coefficient of the key times Q, rounded down. */
function timesModulus(words: readonly U32[]): U32[] {
  const product = times(words.length, () => U32.of(0));
  for (const factor of wordsOfInteger(modulus())) {
    let carry = U32.of(0);
    for (const [index, word] of words.entries()) {
      const sum = U64.join(word).mulNarrow(factor).add(U64.join(product[index])).add(U64.join(carry));
      product[index] = sum.low();
      carry = sum.high();
    }
    product.shift();
    product.push(carry);
  }
  return product;
}

/**
 * The residues of a coefficient of the key. Each carries two factors, so that no step has to apply them: 2^32 for
 * `montgomerySum`, and the inverse of the other primes for `addResidues`.
 */
export function keyResidues(words: readonly U32[]): U32[] {
  const scaled = timesModulus(words);
  const limbs = times(PRIMES.length, (limb) => U64.join(bitField(scaled, PRIME_BITS * limb, PRIME_BITS)));
  return PRIMES.map((prime) => {
    const wide = BigInt(prime);
    const factor = inverseModPrime(modulus() / wide, wide) << 64n;
    const products = limbs.map((limb, index) =>
      limb.mulNarrow(Number((factor << BigInt(PRIME_BITS * index)) % wide)),
    );
    return montgomerySum(products, prime).low();
  });
}

/** Adds each residue over its prime to a torus element. By the remainder theorem, that adds their number over Q. */
export function addResidues(element: readonly U32[], residues: readonly U32[]): U32[] {
  let sum = [...element];
  for (const [limb, residue] of residues.entries()) {
    const reciprocal = wordsOfInteger((1n << BigInt(32 * SQUASHING.words)) / BigInt(PRIMES[limb]));
    const [lowest, ...upper] = carryChain(
      sum.map((word, index) => ['low', residue, reciprocal[index], word]),
    );
    sum = [lowest, ...carryChain(upper.map((word, index) => ['high', residue, reciprocal[index], word]))];
  }
  return sum;
}

/** An element, negated where `sign` is -1. */
export function withSign(words: readonly U32[], sign: U32): U32[] {
  const flip = sign.sar(31);
  return addWords(
    words.map((word) => word.xor(flip)),
    [flip.and(1)],
  );
}
