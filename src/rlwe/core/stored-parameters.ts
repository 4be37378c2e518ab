/** Parameters as JSON. Nothing that is read is trusted: its primes, its sizes and its security are checked again. */
import { CipherloomError } from '../../support/errors.ts';
import { toCount } from '../../support/integers.ts';
import { isRecord } from '../../support/options.ts';
import { bitsOf } from '../algebra/residues.ts';
import {
  checkDegree,
  checkPrimes,
  checkSecurity,
  KEY_SWITCHINGS,
  type KeySwitching,
  MAX_PARTIES,
  MAX_PLAIN_MODULI,
  MAX_PRIMES,
  MAX_SCALE_BITS,
  type Parameters,
  type SchemeName,
} from './parameters.ts';
import { SECURITY_LEVELS, type Security } from './security.ts';

/** A level is stored as a hexadecimal number whose bit i says whether it has prime i. */
export function storedParameters(parameters: Parameters): object {
  const { degree, security, secretWeight, primes, specialPrimes, keySwitching, digitSize, plainModuli } =
    parameters;
  const { scaleBits, keepsDepth, parties, hiddenNoiseBits, bootstrap } = parameters;
  const levels = parameters.levels.map((level) =>
    level.reduce((bits, prime) => bits | (1n << BigInt(primes.indexOf(prime))), 0n).toString(16),
  );
  const modulus = { primes, specialPrimes, levels, keySwitching, digitSize, plainModuli, scaleBits };
  return { degree, security, secretWeight, ...modulus, keepsDepth, parties, hiddenNoiseBits, bootstrap };
}

function expect(holds: boolean, fault: string): asserts holds {
  if (!holds) throw new CipherloomError('INVALID_ARGUMENT', fault);
}

function listOf(list: unknown, what: string, least: number, most: number): never[] {
  expect(
    Array.isArray(list) && list.length >= least && list.length <= most,
    `it must have from ${least} to ${most} ${what}`,
  );
  return list as never[];
}

function readLevels(scheme: SchemeName, stored: unknown, primes: readonly number[]): number[][] {
  const levels = listOf(stored, 'levels', 1, MAX_PRIMES + 1).map((text) => {
    expect(typeof text === 'string' && /^[0-9a-f]{1,50}$/.test(text), 'a level is malformed');
    const bits = BigInt(`0x${text}`);
    expect(bits > 0n && bits >> BigInt(primes.length) === 0n, 'a level has no such primes');
    return primes.filter((_, index) => (bits >> BigInt(index)) & 1n);
  });
  for (let level = 1; level < levels.length; level++) {
    const gain = bitsOf(levels[level]) - bitsOf(levels[level - 1]);
    expect(gain >= 8 && gain <= MAX_SCALE_BITS + 40, 'a level is not a fit size for the one below it');
  }
  const areNested = levels.every((level, index) => level.join() === primes.slice(0, index + 1).join());
  expect(
    scheme === 'ckks' || (areNested && levels.length === primes.length),
    'its levels do not each add one prime',
  );
  return levels;
}

export function readParameters(scheme: SchemeName, stored: unknown, insecure: unknown): Parameters {
  expect(isRecord(stored), 'it has no parameters');
  const { security, secretWeight, keySwitching, keepsDepth, hiddenNoiseBits, bootstrap } = stored;
  expect(
    typeof insecure === 'boolean' && SECURITY_LEVELS.includes(security as Security),
    'it does not state its security',
  );
  expect(
    KEY_SWITCHINGS.includes(keySwitching as KeySwitching) && typeof keepsDepth === 'boolean',
    'it does not say how it is used',
  );
  expect(
    bootstrap === undefined || (scheme === 'ckks' && typeof bootstrap === 'string' && bootstrap.length <= 64),
    'its bootstrap is malformed',
  );
  const degree = checkDegree(stored.degree);
  const primes: number[] = listOf(stored.primes, 'primes', 1, MAX_PRIMES);
  const specialPrimes: number[] = listOf(stored.specialPrimes, 'special primes', 1, MAX_PRIMES);
  const isBfv = scheme === 'bfv';
  const plainModuli: number[] = listOf(
    stored.plainModuli,
    'plain moduli',
    isBfv ? 1 : 0,
    isBfv ? MAX_PLAIN_MODULI : 0,
  );
  checkPrimes([...primes, ...specialPrimes], degree);
  checkPrimes([...primes, ...specialPrimes, ...plainModuli], degree, 2);
  const parameters: Parameters = {
    scheme,
    degree,
    insecure,
    keepsDepth,
    primes,
    specialPrimes,
    plainModuli,
    bootstrap,
    security: security as Security,
    keySwitching: keySwitching as KeySwitching,
    secretWeight:
      secretWeight === undefined ? undefined : toCount(secretWeight, 'the weight of its secret', 1, degree),
    levels: readLevels(scheme, stored.levels, primes),
    digitSize: toCount(stored.digitSize, 'its digit size', 1, MAX_PRIMES),
    scaleBits: toCount(stored.scaleBits, 'its scale', isBfv ? 0 : 1, isBfv ? 0 : MAX_SCALE_BITS),
    parties: toCount(stored.parties, 'its number of parties', 1, MAX_PARTIES),
    hiddenNoiseBits:
      hiddenNoiseBits === undefined
        ? undefined
        : toCount(hiddenNoiseBits, 'its hidden noise', -32 * MAX_PRIMES, 200),
  };
  checkSecurity(parameters);
  return parameters;
}
