/** Modular arithmetic on the host, for setting up tables and constants. */

export function bitLength(value: bigint): number {
  return value === 0n ? 0 : value.toString(2).length;
}

export function powerMod(base: bigint, exponent: bigint, modulus: bigint): bigint {
  let result = 1n;
  for (const bit of exponent.toString(2)) {
    result = (result * result) % modulus;
    if (bit === '1') result = (result * base) % modulus;
  }
  return result;
}

/** The inverse of an odd number modulo 2^bits. Each of Newton's steps doubles the bits that are right. */
export function inverseModPowerOfTwo(odd: bigint, bits: number): bigint {
  let inverse = 1n;
  for (let right = 1; right < bits; right *= 2)
    inverse = BigInt.asUintN(bits, inverse * (2n - odd * inverse));
  return inverse;
}

export function inverseModPrime(value: bigint, prime: bigint): bigint {
  return powerMod(value % prime, prime - 2n, prime);
}

/** The Miller-Rabin test with these bases makes no mistake below 2^64. */
const WITNESSES = [2n, 3n, 5n, 7n, 11n, 13n, 17n, 19n, 23n, 29n, 31n, 37n];

export function isPrime(candidate: bigint): boolean {
  if (candidate < 2n) return false;
  if (WITNESSES.some((prime) => candidate % prime === 0n)) return WITNESSES.includes(candidate);
  const even = candidate - 1n;
  const odd = even / (even & -even);
  return WITNESSES.every((witness) => {
    let value = powerMod(witness, odd, candidate);
    if (value === 1n) return true;
    for (let exponent = odd; exponent < even && value !== even; exponent *= 2n)
      value = (value * value) % candidate;
    return value === even;
  });
}

/** Rounded down. By Newton's method, from above. */
export function squareRoot(value: bigint): bigint {
  let root = 1n << BigInt(Math.ceil(bitLength(value) / 2));
  for (let next = (root + value / root) / 2n; next < root; next = (root + value / root) / 2n) root = next;
  return root;
}
