/** Chooses whether keys can bootstrap, and if so their scale. */
import type { Parameters } from '../../rlwe/core/parameters.ts';
import type { SchemeRules } from '../../rlwe/plan/rules.ts';
import { isGeneral, type Request } from '../../rlwe/search/ring-search.ts';
import { checkFeedback } from '../../rlwe/search/runs.ts';
import {
  type Choice,
  choiceOf,
  chooseParameters,
  serverKeyBytes,
  switchingKeyBytes,
} from '../../rlwe/search/search.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import { bootstrapOf } from './bootstrap.ts';
import { mostLevels, parametersFor, SCALE_BITS } from './levels.ts';
import { type Recipe, STANDARD, TOY } from './recipes.ts';
import { TooImprecise } from './scheduling.ts';

/** About what a bootstrap's own keys take. */
const LEAST_KEY_BYTES = 2 ** 31;

const recipeFor = ({ insecure }: Request): Recipe => (insecure ? TOY : STANDARD);

const isTooDeep = (error: unknown): error is CipherloomError =>
  error instanceof CipherloomError && error.code === 'TOO_DEEP';

/** Why no recipe can serve this request, if none can. */
function obstacleTo(request: Request): string | undefined {
  const { degree } = recipeFor(request);
  if (request.bootstrapping === false)
    return "Bootstrapping gives any depth, but the option 'bootstrapping' is false.";
  if (request.floods)
    return "Bootstrapping cannot go with the option 'shareable', as no flooding is known to hide a bootstrap's error within a useful tolerance.";
  if (request.security !== 128)
    return `Bootstrapping has 128-bit security, and the option 'security' is ${request.security}.`;
  if ((request.degree ?? degree) !== degree)
    return `Bootstrapping needs a ring of degree ${degree}, and the parameter 'ringDegree' is ${request.degree}.`;
  if (request.scaleBits !== undefined && !SCALE_BITS.includes(request.scaleBits))
    return `With bootstrapping, the parameter 'scaleBits' must be one of: ${SCALE_BITS.join(', ')}.`;
  const fixed =
    (['primes', 'specialPrimes', 'modulusBits', 'secretWeight', 'digits'] as const).find(
      (name) => request[name] !== undefined,
    ) ?? (request.keySwitching === 'hybrid' ? undefined : 'keySwitching');
  return fixed && `Bootstrapping has parameters of its own, so it cannot go with the parameter '${fixed}'.`;
}

/** By rising scale. One level fewer leaves room to bootstrap values above about 2^22. */
function candidatesFor(request: Request): Parameters[][] {
  const keepsDepth = request.runs > 1 || isGeneral(request);
  return (request.scaleBits === undefined ? SCALE_BITS : [request.scaleBits]).map((scaleBits) =>
    [0, 1].map((fewer) =>
      parametersFor(recipeFor(request), scaleBits, mostLevels(scaleBits) - fewer, keepsDepth),
    ),
  );
}

function nothingFits(request: Request, refusal: CipherloomError): CipherloomError {
  if (!(refusal instanceof TooImprecise)) return refusal;
  const [{ runs }, { reached, tolerance }] = [request, refusal];
  if (request.definitions.every(({ isStandIn }) => isStandIn)) {
    return new CipherloomError(
      'TOO_DEEP',
      "No parameters fit. General keys leave room for errors to grow at each level of their 'depth', and this many levels take more precision than any keys have. " +
        "Use a smaller depth with 'bootstrapping: true', under which circuits may be deeper than that.",
    );
  }
  let [cause, remedy] = [
    `could reach ${reached.toPrecision(2)}, and its tolerance is ${tolerance}`,
    'a larger tolerance',
  ];
  // Planning stops at the first run that misses, so `reached` says nothing of the last.
  if (runs > 1)
    [cause, remedy] = [
      `could pass its tolerance of ${tolerance} within ${runs} runs`,
      "fewer runs, a larger tolerance, a finer functionTolerance for the circuit's functions,",
    ];
  else if (!Number.isFinite(reached)) {
    cause =
      "could outgrow a function's margin, as when each step of a loop magnifies it, or its values a bootstrap";
    remedy = 'fewer or smaller steps, wider gaps';
  }
  return new CipherloomError(
    'TOO_DEEP',
    `No parameters fit. With bootstrapping, a circuit's error ${cause}. Use ${remedy} or narrower ranges.`,
  );
}

/** A larger scale leaves fewer levels, but may save rounds. So the scale rises while that makes for fewer bootstraps. */
function* chooseScale(scheme: SchemeRules, request: Request): Task<Choice> {
  let best: Choice | undefined;
  let refusal: CipherloomError | undefined;
  const reachedBy = (error?: CipherloomError): number =>
    error instanceof TooImprecise ? error.reached : Infinity;
  for (const candidates of candidatesFor(request)) {
    let choice: Choice | undefined;
    for (const parameters of candidates) {
      try {
        choice = yield* choiceOf(scheme, request, parameters);
        break;
      } catch (error) {
        // Values that are too large for the parameters are a mismatch of keys.
        if (!isTooDeep(error) && !(error instanceof CipherloomError && error.code === 'KEY_MISMATCH'))
          throw error;
        // In one run the closest miss tells most. Over several, each stops at its first miss, so the last scale does.
        if (request.runs > 1 || reachedBy(error) <= reachedBy(refusal)) refusal = error;
        if (Number.isFinite(reachedBy(error))) break;
      }
    }
    if (best && !(choice && choice.bootstraps < best.bootstraps)) break;
    best = choice;
  }
  if (best) return best;
  throw nothingFits(request, refusal as CipherloomError);
}

function* unlessTooDeep(task: Task<Choice>): Task<Choice | CipherloomError> {
  try {
    return yield* task;
  } catch (error) {
    if (isTooDeep(error)) return error;
    throw error;
  }
}

/** Circuits that fit without bootstrapping get keys without it, unless those would be the larger. */
export function* chooseWithBootstrapping(scheme: SchemeRules, request: Request): Task<Choice> {
  const obstacle = obstacleTo(request);
  if (request.bootstrapping === true || request.runs === Infinity) {
    if (obstacle) throw new CipherloomError('INVALID_ARGUMENT', obstacle);
    checkFeedback(request);
    return yield* chooseScale(scheme, request);
  }
  const leveled = yield* unlessTooDeep(chooseParameters(scheme, request));
  if (leveled instanceof CipherloomError) {
    if (!obstacle) return yield* chooseScale(scheme, request);
    throw new CipherloomError('TOO_DEEP', `${leveled.message} ${obstacle}`);
  }
  if (obstacle || serverKeyBytes(leveled) < LEAST_KEY_BYTES) return leveled;
  const other = yield* unlessTooDeep(chooseScale(scheme, request));
  if (other instanceof CipherloomError || other.bootstraps === 0) return leveled;
  const own = bootstrapOf(other.parameters).keys.reduce(
    (sum, { gadget }) => sum + switchingKeyBytes(gadget, 0),
    0,
  );
  return own + serverKeyBytes(other) < serverKeyBytes(leveled) ? other : leveled;
}
