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

/** OpenFHE's limits at 128 bits for a secret of this weight, for the degrees 2^15 to 2^17. We know of no others. */
const MIN_SECRET_WEIGHT = 192;
const SPARSE_LIMITS = [767, 1553, 3104];

/** 0 where no modulus is known to be safe. */
export function maxModulusBits(degree: number, security: Security, secretWeight?: number): number {
  const log = Math.log2(degree);
  if (secretWeight === undefined) return UNIFORM_LIMITS[security][log - 10] ?? 0;
  return security === 128 && secretWeight >= MIN_SECRET_WEIGHT ? (SPARSE_LIMITS[log - 15] ?? 0) : 0;
}
