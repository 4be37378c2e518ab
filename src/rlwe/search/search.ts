/** Chooses parameters: those of the smallest ring that the circuits fit. */
import { times } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import { checkPrimes, checkSecurity, MAX_PRIMES, type Parameters } from '../core/parameters.ts';
import { bitsOf, PRIME_BITS, PrimeSupply, suitsRing } from '../core/residues.ts';
import { MAX_DEGREE, maxModulusBits } from '../core/security.ts';
import { scheduleRun } from '../plan/fitting.ts';
import type { Schedule } from '../plan/planner.ts';
import type { Scheme } from '../plan/scheme.ts';
import { type Attempt, depthOf, type Request, RingSearch, scheduleAll } from './ring-search.ts';

export interface Choice {
  readonly parameters: Parameters;
  /** The highest level at which each move's key is used. */
  readonly keyLevels: ReadonlyMap<number, number>;
  /** Of each circuit, on fresh inputs. */
  readonly schedules: readonly Schedule[];
}

const TOY_DEGREE = 256;
const LEAST_SECURE_DEGREE = 2048;

function candidateDegrees({ degree, insecure, primes = [], specialPrimes = [] }: Request): number[] {
  if (degree !== undefined || insecure) return [degree ?? TOY_DEGREE];
  const all = times(Math.log2(MAX_DEGREE / LEAST_SECURE_DEGREE) + 1, (log) => LEAST_SECURE_DEGREE << log);
  const suitable = all.filter((each) =>
    [...primes, ...specialPrimes].every((prime) => suitsRing(prime, each)),
  );
  return suitable.length > 0 ? suitable : [LEAST_SECURE_DEGREE];
}

/** The rings to try, from the smallest. */
function degreesFor(request: Request): number[] {
  const { secretWeight = 0 } = request;
  const candidates = candidateDegrees(request);
  const degrees = candidates.filter((degree) => degree >= secretWeight);
  if (degrees.length > 0) return degrees;
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `A secret of weight ${secretWeight} does not fit a ring of degree ${candidates.at(-1)}. Lower the weight.`,
  );
}

function* nothingFits(
  scheme: Scheme,
  request: Request,
  { parameters, sizes }: Attempt,
): Task<CipherloomError> {
  const { degree, security, secretWeight, insecure } = parameters;
  const limit = insecure ? MAX_PRIMES * PRIME_BITS : maxModulusBits(degree, security, secretWeight);
  if (request.primes || request.modulusBits !== undefined || limit === 0) checkSecurity(parameters);
  const depth = yield* depthOf(request.definitions, degree);
  const room = request.primes ? bitsOf(request.primes) : limit - PRIME_BITS;
  const available = Math.max(0, Math.floor(room / scheme.bitsPerProduct(parameters)) - 1);
  const runs = request.runs > 1 ? ` in each of ${request.runs} runs` : '';
  const place = request.primes
    ? 'these primes give'
    : `a ring of degree ${degree}, with ${limit} bits of modulus at ${security}-bit security, gives`;
  const scale = scheme.name === 'ckks' ? `, at a scale of ${sizes.scaleBits} bits or more,` : '';
  return new CipherloomError(
    'TOO_DEEP',
    `No parameters fit. The circuits need a depth of ${depth}${runs}${scale} and ${place} a depth of about ${available}. ` +
      `Use fewer products in a row, narrower ranges${scheme.name === 'ckks' ? ', or a larger tolerance' : ''}.`,
  );
}

/** A circuit that wraps sets the plain modulus for all, and the exact outputs of the others must fit it. */
function checkPlainModulus({ definitions }: Request): void {
  const modulus = definitions.find(({ plainModulus }) => plainModulus !== undefined)?.plainModulus;
  if (modulus === undefined) return;
  for (const [index, { outputs, plainModulus }] of definitions.entries()) {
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

export function* chooseParameters(scheme: Scheme, request: Request): Task<Choice> {
  checkPlainModulus(request);
  const given = [...(request.primes ?? []), ...(request.specialPrimes ?? [])];
  const degrees = degreesFor(request);
  let last: Attempt | undefined;
  for (const degree of degrees) {
    checkPrimes(given, degree);
    const plainModuli = scheme.choosePlainModuli(request.definitions, degree, new PrimeSupply(degree, given));
    if (!plainModuli) break;
    try {
      last = yield* new RingSearch(scheme, request, degree, plainModuli).run();
    } catch (error) {
      // Long vectors take fewer operations in a larger ring.
      if ((error as CipherloomError).code !== 'TOO_LARGE' || degree === degrees.at(-1)) throw error;
    }
    if (!last?.fits) continue;

    const { parameters } = last;
    checkPrimes([...parameters.primes, ...parameters.specialPrimes, ...plainModuli], degree, 2);
    const schedules = yield* scheduleAll(scheme, parameters, request, (definition, inputs) =>
      scheduleRun(scheme, parameters, definition, inputs),
    );
    const keyLevels = new Map<number, number>();
    for (const [move, level] of schedules.flatMap((schedule) => [...schedule.keyLevels])) {
      keyLevels.set(move, Math.max(keyLevels.get(move) ?? 0, level));
    }
    return { parameters, keyLevels, schedules: schedules.slice(0, request.definitions.length) };
  }
  if (last) throw yield* nothingFits(scheme, request, last);
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `The plain modulus must be a prime that is 1 modulo ${2 * degrees[0]}, twice the ring degree. 65537 and 786433 suit most rings.`,
  );
}
