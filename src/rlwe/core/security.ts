/** How large a modulus each ring may have. The modulus counts every prime that any key uses. */

export type Security = 128 | 192 | 256;
export const SECURITY_LEVELS: readonly Security[] = [128, 192, 256];

export const MAX_DEGREE = 2 ** 17;

/**
 * In bits, for a uniform ternary secret and errors of deviation 3.2: table 5.2 of "Security Guidelines for
 * Implementing Homomorphic Encryption" (Bossuat and others, 2024), for the degrees 2^10 to 2^17.
 */
const UNIFORM_LIMITS: Record<Security, number[]> = {
  128: [26, 53, 106, 214, 430, 868, 1747, 3523],
  192: [0, 36, 73, 147, 297, 597, 1199, 2411],
  256: [0, 27, 56, 114, 230, 462, 929, 1866],
};

/**
 * For a secret of this weight or more, at 128 bits, for the degrees 2^15 to 2^17. The lattice estimator with MATZOV's
 * costs, and a hybrid attack that uses the ring's rotations (Ogilvie, ePrint 2026/279), gives 128.4 to 129 bits.
 */
const MIN_SECRET_WEIGHT = 192;
const SPARSE_LIMITS = [730, 1470, 2950];

/** OpenFHE's limits, which allow for no such attack and give 123 to 125 bits. Keys made to them stay in use. */
const TOLERATED_SPARSE_LIMITS = [767, 1553, 3104];
const SECURITY_AT_TOLERATED_LIMIT = 123;

function limitFrom(
  sparseLimits: number[],
  degree: number,
  security: Security,
  secretWeight?: number,
): number {
  const log = Math.log2(degree);
  if (secretWeight === undefined) return UNIFORM_LIMITS[security][log - 10] ?? 0;
  return security === 128 && secretWeight >= MIN_SECRET_WEIGHT ? (sparseLimits[log - 15] ?? 0) : 0;
}

/** 0 where no modulus is known to be safe. */
export function maxModulusBits(degree: number, security: Security, secretWeight?: number): number {
  return limitFrom(SPARSE_LIMITS, degree, security, secretWeight);
}

/** The most that stored keys and an expert's parameters may have. It is above the limit only for sparse secrets. */
export function toleratedModulusBits(degree: number, security: Security, secretWeight?: number): number {
  return limitFrom(TOLERATED_SPARSE_LIMITS, degree, security, secretWeight);
}

/** The level of a tolerated modulus: the one claimed within the limit, and past it by interpolation, rounded down. */
export function securityOfModulus(
  bits: number,
  degree: number,
  security: Security,
  secretWeight?: number,
): number {
  const limit = maxModulusBits(degree, security, secretWeight);
  if (bits <= limit) return security;
  const share = (bits - limit) / (toleratedModulusBits(degree, security, secretWeight) - limit);
  return Math.floor(security - share * (security - SECURITY_AT_TOLERATED_LIMIT));
}
