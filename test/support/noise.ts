import { expect } from 'vitest';

/** Five standard errors of the estimate, plus `spread` for how much one key differs from the average key. */
export function expectAgreement({ variance, formula, samples }, spread) {
  const tolerance = 5 * Math.sqrt(2 / samples) + spread;
  expect(variance / formula).toBeGreaterThan(1 - tolerance);
  expect(variance / formula).toBeLessThan(1 + tolerance);
}

/** Asserts that errors are TUniform: within 2^log, and not much narrower than they should be. */
export function expectNoise(errors, log) {
  const variance = errors.reduce((sum, error) => sum + error ** 2, 0) / errors.length;
  expect(Math.max(...errors.map(Math.abs))).toBeLessThanOrEqual(2 ** log);
  expect(Math.abs(variance / (4 ** log / 3) - 1)).toBeLessThan(5 / Math.sqrt(errors.length));
}
