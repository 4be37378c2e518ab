/** Chooses parameters: those of the smallest ring that the circuits fit, unless the next has a far smaller key. */

import { times } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import { PrimeSupply, suitsRing } from '../algebra/residues.ts';
import type { SwitchingKeyId } from '../core/key-ids.ts';
import { switchingKeyLayout } from '../core/keys.ts';
import { checkPrimes, checkSecurity, digitsOf, type Parameters, topLevel } from '../core/parameters.ts';
import { MAX_DEGREE, maxModulusBits, toleratedModulusBits } from '../core/security.ts';
import { scheduleRun } from '../plan/fitting.ts';
import type { SchemeRules } from '../plan/rules.ts';
import { countBootstraps, type Schedule } from '../plan/steps.ts';
import { scheduleEndless } from './endless.ts';
import { generalKeyIds } from './general.ts';
import { checkPlainModulus, nothingFits, wrappingModulusOf } from './refusals.ts';
import { type Attempt, depthOf, hasFixedDigits, isGeneral, type Request, RingSearch } from './ring-search.ts';
import { checkFeedback, scheduleAll } from './runs.ts';

export interface Choice {
  readonly parameters: Parameters;
  /** The highest level at which each switching key is used. */
  readonly keyLevels: ReadonlyMap<SwitchingKeyId, number>;
  /** Of each circuit, on fresh inputs. */
  readonly schedules: readonly Schedule[];
  /** Of all the circuits together, each in the run where it has the most. */
  readonly bootstraps: number;
}

const TOY_DEGREE = 256;
const LEAST_SECURE_DEGREE = 2048;

/**
 * A modulus that nearly fills its ring leaves room for few special primes, and so needs many digits. A key grows with
 * its digits, as does the time of a key switch, so the next ring may have the smaller key. All else costs twice as much
 * there, so it is taken only for a large key, and only if it at least halves that.
 */
const MANY_DIGITS = 8;
const LARGE_KEY_BYTES = 2 ** 26;

/** The stored size of a switching key for this level. */
export const switchingKeyBytes = (parameters: Parameters, level: number): number =>
  4 * parameters.degree * switchingKeyLayout(parameters, level).limbCount;

export const serverKeyBytes = ({ parameters, keyLevels }: Choice): number =>
  [...keyLevels.values()].reduce((sum, level) => sum + switchingKeyBytes(parameters, level), 0);

const SECURE_DEGREES = /* @__PURE__ */ times(
  /* @__PURE__ */ Math.log2(MAX_DEGREE / LEAST_SECURE_DEGREE) + 1,
  (log) => LEAST_SECURE_DEGREE << log,
);

const givenPrimes = ({ primes = [], specialPrimes = [] }: Request): number[] => [...primes, ...specialPrimes];

function candidateDegrees(request: Request): number[] {
  if (request.degree !== undefined || request.insecure) return [request.degree ?? TOY_DEGREE];
  const suitable = SECURE_DEGREES.filter((each) =>
    givenPrimes(request).every((prime) => suitsRing(prime, each)),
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
    `A secret of weight ${secretWeight} does not fit a ring of degree ${candidates.at(-1)}. ` +
      `Lower the weight, or use a ring of degree ${2 ** Math.ceil(Math.log2(secretWeight))} or more.`,
  );
}

/** A ring's last attempt, or the circuits' being too large for it, or undefined if the plain modulus does not suit it. */
type Outcome = Attempt | CipherloomError | undefined;

const fits = (outcome: Outcome): outcome is Attempt & { fits: true } =>
  !(outcome instanceof CipherloomError) && outcome?.fits === true;

function* unlessTooLarge<T>(task: Task<T>): Task<T | CipherloomError> {
  try {
    return yield* task;
  } catch (error) {
    if (error instanceof CipherloomError && error.code === 'TOO_LARGE') return error;
    throw error;
  }
}

/** The outcome in the first ring that fits, or else in the last that was tried. `limitOf` gives its most bits. */
function* searchRings(
  scheme: SchemeRules,
  request: Request,
  degrees: readonly number[],
  limitOf = maxModulusBits,
): Task<Outcome> {
  const given = givenPrimes(request);
  const largest = Math.max(...degrees);
  let last: Outcome;
  for (const degree of degrees) {
    checkPrimes(given, degree);
    const plainModuli = scheme.choosePlainModuli(request.definitions, degree, new PrimeSupply(degree, given));
    if (!plainModuli) break;
    const limit = request.insecure ? Infinity : limitOf(degree, request.security, request.secretWeight);
    last = yield* unlessTooLarge(new RingSearch(scheme, request, degree, plainModuli, limit).run());
    if (fits(last)) break;
    // Long vectors take fewer operations in a larger ring. What is too much for the largest is so for those between.
    if (last instanceof CipherloomError && degree < largest) {
      const depth = yield* unlessTooLarge(depthOf(request.definitions, largest));
      if (depth instanceof CipherloomError) return depth;
    }
  }
  return last;
}

/** The keys that these parameters need for the circuits. Circuits that do not fit them are refused. */
export function* choiceOf(scheme: SchemeRules, request: Request, parameters: Parameters): Task<Choice> {
  const { primes, specialPrimes, plainModuli, degree } = parameters;
  checkPrimes([...primes, ...specialPrimes, ...plainModuli], degree, 2);
  checkSecurity(parameters);
  const schedules = yield* request.runs === Infinity
    ? scheduleEndless(scheme, parameters, request)
    : scheduleAll(scheme, parameters, request, function* (definition, inputs) {
        return {
          schedule: yield* scheduleRun(scheme, parameters, definition, inputs, request.rerandomizes),
        };
      });
  const general = isGeneral(request) ? generalKeyIds(degree) : [];
  const keyLevels = new Map<SwitchingKeyId, number>(general.map((id) => [id, topLevel(parameters)]));
  for (const [id, level] of schedules.flatMap((schedule) => [...schedule.keyLevels])) {
    // Where bootstraps go depends on the inputs' levels, so a step may then come at any level.
    const least = parameters.bootstrap === undefined ? level : topLevel(parameters);
    keyLevels.set(id, Math.max(keyLevels.get(id) ?? 0, least));
  }
  const counts = request.definitions.map(() => 0);
  for (const [index, schedule] of schedules.entries())
    counts[index % counts.length] = Math.max(counts[index % counts.length], countBootstraps(schedule));
  const bootstraps = counts.reduce(
    (sum, count, index) => sum + (request.definitions[index].isStandIn ? 0 : count),
    0,
  );
  return { parameters, keyLevels, bootstraps, schedules: schedules.slice(0, request.definitions.length) };
}

/** This choice, or that of the next ring if its key is far smaller. An expert's primes and digits are left alone. */
function* withLighterKey(scheme: SchemeRules, request: Request, choice: Choice): Task<Choice> {
  const { parameters } = choice;
  const bytes = serverKeyBytes(choice);
  const isHeavy = bytes > LARGE_KEY_BYTES && digitsOf(parameters, parameters.primes).length > MANY_DIGITS;
  if (!isHeavy || request.primes || hasFixedDigits(request)) return choice;
  const larger = degreesFor(request).filter((degree) => degree === 2 * parameters.degree);
  const attempt = yield* searchRings(scheme, request, larger);
  if (!fits(attempt)) return choice;
  const other = yield* choiceOf(scheme, request, attempt.parameters);
  return serverKeyBytes(other) <= bytes / 2 ? other : choice;
}

/** Names the smallest ring that fits, where an expert's parameters or the plain modulus kept the search from it. */
function* remedyFor(scheme: SchemeRules, request: Request, tried: number): Task<string | undefined> {
  const larger = SECURE_DEGREES.filter((degree) => degree > tried);
  // An expert's primes may be too few, or suit no larger ring.
  const free = { ...request, primes: undefined, specialPrimes: undefined };
  const attempt = yield* searchRings(scheme, free, request.primes ? [tried, ...larger] : larger);
  if (fits(attempt)) {
    const primes = givenPrimes(request).length > 0 ? ', with primes that the planner chooses' : '';
    return `A ring of degree ${attempt.parameters.degree} fits${primes}.`;
  }
  const modulus = wrappingModulusOf(request);
  const unsuited = modulus && larger.find((degree) => !suitsRing(Number(modulus), degree));
  if (!unsuited) return undefined;
  return `The plain modulus ${modulus} allows no ring of degree ${unsuited} or more. 786433 suits every ring.`;
}

export function* chooseParameters(scheme: SchemeRules, request: Request): Task<Choice> {
  checkPlainModulus(request);
  checkFeedback(request);
  const degrees = degreesFor(request);
  let outcome = yield* searchRings(scheme, request, degrees);
  // Only a ring or a modulus that an expert named may go past a sparse secret's limit, and only if nothing within it fits.
  const isExplicit = (request.degree ?? request.primes ?? request.modulusBits) !== undefined;
  if (!fits(outcome) && isExplicit && request.secretWeight !== undefined)
    outcome = yield* searchRings(scheme, request, degrees, toleratedModulusBits);
  if (fits(outcome))
    return yield* withLighterKey(scheme, request, yield* choiceOf(scheme, request, outcome.parameters));

  if (outcome === undefined) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The plain modulus must be a prime that is 1 modulo ${2 * degrees[0]}, twice the ring degree. 65537 and 786433 suit most rings.`,
    );
  }
  if (outcome instanceof CipherloomError) {
    const remedy = degrees.length === 1 ? yield* remedyFor(scheme, request, degrees[0]) : undefined;
    throw remedy ? new CipherloomError(outcome.code, `${outcome.message} ${remedy}`) : outcome;
  }
  const remedy = outcome.isBeyondTolerance
    ? undefined
    : yield* remedyFor(scheme, request, outcome.parameters.degree);
  throw yield* nothingFits(scheme, request, outcome, remedy);
}
