/** Why no parameters were found, and what would do instead. */
import { CipherloomError } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import { bitsOf, PRIME_BITS } from '../algebra/residues.ts';
import { checkSecurity, MAX_PRIMES, modulusBits } from '../core/parameters.ts';
import { maxModulusBits, toleratedModulusBits } from '../core/security.ts';
import type { SchemeRules } from '../plan/rules.ts';
import { type Attempt, depthOf, type Request } from './ring-search.ts';

/** A circuit that wraps sets the plain modulus for all. */
export const wrappingModulusOf = ({ definitions }: Request): bigint | undefined =>
  definitions.find(({ plainModulus }) => plainModulus !== undefined)?.plainModulus;

/** The exact outputs of the circuits that do not wrap must fit the plain modulus of those that do. */
export function checkPlainModulus(request: Request): void {
  const modulus = wrappingModulusOf(request);
  if (modulus === undefined) return;
  for (const [index, { outputs, plainModulus }] of request.definitions.entries()) {
    for (const { name, shape } of plainModulus === undefined ? outputs : []) {
      const [low, high] = shape.range as [bigint, bigint];
      if (high - low < modulus) continue;
      throw new CipherloomError(
        'INVALID_ARGUMENT',
        `The plain modulus ${modulus} is too small for output '${name}' of circuit ${index}, which can take ${high - low + 1n} values. ` +
          'One set of keys has one plain modulus. Choose a larger one, let that circuit wrap too, or give it keys of its own.',
      );
    }
  }
}

/** The refusal of the last attempt. `remedy` says what would fit, if anything is known to. */
export function* nothingFits(
  scheme: SchemeRules,
  request: Request,
  { parameters, sizes, isBeyondTolerance }: Attempt,
  remedy: string | undefined,
): Task<CipherloomError> {
  const { degree, security, secretWeight, insecure } = parameters;
  if (isBeyondTolerance) {
    return new CipherloomError(
      'TOO_DEEP',
      'No parameters fit. Over these runs, the errors of approximations and of doubles could add up to more than the ' +
        'tolerance, and no keys make those smaller. Use fewer runs, a larger tolerance, or give the circuit a finer functionTolerance.',
    );
  }
  const limit = insecure ? MAX_PRIMES * PRIME_BITS : maxModulusBits(degree, security, secretWeight);
  const isAskedFor = request.primes !== undefined || request.modulusBits !== undefined || limit === 0;
  if (isAskedFor && modulusBits(parameters) > toleratedModulusBits(degree, security, secretWeight))
    checkSecurity(parameters, remedy);
  const depth = yield* depthOf(request.definitions, degree);
  const room = request.primes ? bitsOf(request.primes) : limit - PRIME_BITS;
  const available = Math.max(0, Math.floor(room / scheme.bitsPerProduct(parameters)) - 1);
  const runs = request.runs > 1 ? ` in each of ${request.runs} runs` : '';
  const place = request.primes
    ? 'these primes give'
    : `a ring of degree ${degree}, with ${limit} bits of modulus at ${security}-bit security, gives`;
  const scale = scheme.name === 'ckks' ? `, at a scale of ${sizes.scaleBits} bits or more,` : '';
  const cause =
    depth * request.runs > available
      ? `The circuits need a depth of ${depth}${runs}${scale} and ${place} a depth of about ${available}.`
      : `The circuits' values and noise${runs}, at a depth of ${depth}, need more modulus than ${place}.`;
  const changes = [
    ...(request.runs > 1 ? ['fewer runs'] : []),
    'fewer products in a row',
    ...(scheme.name === 'ckks' ? ['a larger tolerance'] : []),
  ];
  return new CipherloomError(
    'TOO_DEEP',
    `No parameters fit. ${cause} ${remedy ?? `Use ${changes.join(', ')} or narrower ranges.`}`,
  );
}
