/**
 * Chooses parameters. In each ring from the smallest up, it plans the circuits on trial primes and raises the sizes by
 * what they fell short, until they fit or the ring's limit is passed. Room that is left over goes to larger digits.
 */
import { times } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import {
  checkPrimes,
  checkSecurity,
  type KeySwitching,
  MAX_PRIMES,
  MAX_SCALE_BITS,
  modulusBits,
  type Parameters,
} from '../core/parameters.ts';
import { bitsOf, PRIME_BITS, PrimeSupply, suitsRing } from '../core/residues.ts';
import { MAX_DEGREE, maxModulusBits, type Security } from '../core/security.ts';
import type { Definition } from './definition.ts';
import {
  afterKeySwitch,
  freshState,
  freshStates,
  type InputStates,
  isShort,
  loweredFor,
  refreshedState,
  scheduleRun,
  shortfallOfOutputs,
  worstShortfall,
} from './fitting.ts';
import type { Shape } from './operations.ts';
import type { Schedule, State } from './planner.ts';
import type { Scheme, Shortfall, Sizes } from './scheme.ts';

export interface Request {
  readonly definitions: readonly Definition[];
  readonly security: Security;
  readonly insecure: boolean;
  /** How many runs a value may go through. */
  readonly runs: number;
  /** How many times a committee may refresh it, after which it may go through `runs` again. */
  readonly refreshes: number;
  readonly parties: number;
  /** Whether decryptions will be flooded. */
  readonly floods: boolean;
  readonly keySwitching: KeySwitching;
  readonly degree?: number;
  readonly secretWeight?: number;
  readonly primes?: readonly number[];
  readonly specialPrimes?: readonly number[];
  readonly digits?: number;
  readonly scaleBits?: number;
  readonly modulusBits?: number;
}

export interface Choice {
  readonly parameters: Parameters;
  /** The highest level at which each move's key is used. */
  readonly keyLevels: ReadonlyMap<number, number>;
  /** Of each circuit, on fresh inputs. */
  readonly schedules: readonly Schedule[];
}

const TOY_DEGREE = 256;
const LEAST_SECURE_DEGREE = 2048;

/** Three digits about balance the transforms of the digits against those of the special primes. */
const DIGIT_COUNTS = [3, 4, 6, 8, 12, 16];

/** Far from the answer, errors feed on each other and overstate what is missing. So sizes rise by at most this. */
const MOST_AT_ONCE = { bits: 400, scaleBits: 8 };

/** CKKS keeps its noise through a refresh. This leaves room for a few runs more than were asked for. */
const REFRESH_MARGIN_BITS = 6;

/** Whether an output may be given for an input. */
export function fitsInput(given: Shape, wanted: Shape): boolean {
  const [low, high] = given.range;
  const isInRange = low >= wanted.range[0] && high <= wanted.range[1];
  // A real vector's imaginary parts are zero, which a complex input's range must then include.
  const isOfKind =
    given.isComplex === wanted.isComplex ||
    (wanted.isComplex && wanted.range[0] <= 0 && wanted.range[1] >= 0);
  return given.length === wanted.length && isOfKind && isInRange;
}

const worse = (a: State, b: State): State => ({
  level: Math.min(a.level, b.level),
  noiseBits: Math.max(a.noiseBits, b.noiseBits),
  drift: Math.max(a.drift, b.drift),
});

type Scheduler = (definition: Definition, inputs: InputStates) => Task<Schedule>;

/** Each circuit's schedule in each run, when every input is the worst earlier output that fits it. */
function* scheduleAll(
  scheme: Scheme,
  parameters: Parameters,
  { definitions, runs, refreshes }: Request,
  schedule: Scheduler,
): Task<Schedule[]> {
  const schedules: Schedule[] = [];
  let earlier: { shape: Shape; state: State }[] = [];
  for (let run = 0; run < runs * (refreshes + 1); run++) {
    const made: typeof earlier = [];
    for (const definition of definitions) {
      const inputs = freshStates(scheme, parameters, definition).map((fresh, index) => {
        const fitting = earlier.filter(({ shape }) => fitsInput(shape, definition.inputs[index].shape));
        return fresh && fitting.map(({ state }) => state).reduce(worse, fresh);
      });
      const own = yield* schedule(definition, inputs);
      schedules.push(own);
      made.push(
        ...own.outputs.map(({ state }, index) => ({ state, shape: definition.outputs[index].shape })),
      );
      yield;
    }
    const isRefreshed = (run + 1) % runs === 0;
    earlier = isRefreshed
      ? made.map(({ shape, state }) => ({ shape, state: refreshedState(scheme, parameters, state, shape) }))
      : made;
  }
  return schedules;
}

interface Attempt {
  readonly parameters: Parameters;
  readonly sizes: Sizes;
  readonly fits: boolean;
}

class RingSearch {
  private readonly limit: number;

  constructor(
    private readonly scheme: Scheme,
    private readonly request: Request,
    private readonly degree: number,
    private readonly plainModuli: readonly number[],
  ) {
    this.limit = request.insecure ? Infinity : maxModulusBits(degree, request.security, request.secretWeight);
  }

  /** The parameters that fit, or else the last that were tried. */
  *run(): Task<Attempt> {
    const { scheme, request } = this;
    let depth = 0;
    for (const definition of request.definitions)
      depth = Math.max(depth, (yield* loweredFor(definition, this.degree)).depth);
    const least = scheme.leastSizes(request.definitions, depth, this.plainModuli);
    const start = { ...least, scaleBits: request.scaleBits ?? least.scaleBits };
    const isFixed =
      request.keySwitching === 'single' ||
      request.digits !== undefined ||
      request.specialPrimes !== undefined;
    const first = yield* this.grow(start, isFixed ? request.digits : MAX_PRIMES);
    if (!first.fits || isFixed) return first;
    for (const digits of DIGIT_COUNTS.filter((count) => count < first.parameters.primes.length)) {
      const attempt = yield* this.grow(first.sizes, digits);
      // Special primes that are much smaller than a digit only work by making the modulus longer.
      if (attempt.fits && attempt.parameters.primes.length <= first.parameters.primes.length + 1)
        return attempt;
    }
    return first;
  }

  private *grow(start: Sizes, digits: number | undefined): Task<Attempt> {
    const { request } = this;
    for (let sizes = start, tries = 0; ; tries++) {
      const trial = this.build(sizes, digits);
      const isTooLarge =
        modulusBits(trial) > this.limit ||
        trial.primes.length > MAX_PRIMES ||
        sizes.scaleBits > MAX_SCALE_BITS;
      if (isTooLarge || tries === 100) return { parameters: trial, sizes, fits: false };
      const { parameters, shortfall } = yield* this.assess(trial);
      const isStuck =
        (request.scaleBits !== undefined && !(shortfall.scaleBits <= 0)) ||
        (request.primes !== undefined &&
          tries > 0 &&
          shortfall.scaleBits <= 0 &&
          (shortfall.depth > 0 || trial.scheme === 'bfv'));
      if (!isShort(shortfall) || isStuck) return { parameters, sizes, fits: !isShort(shortfall) };
      const rise = (name: 'bits' | 'scaleBits'): number =>
        shortfall[name] <= 0
          ? 0
          : Math.ceil(shortfall[name] < MOST_AT_ONCE[name] ? shortfall[name] : MOST_AT_ONCE[name]);
      // The other shortfalls mean little while levels are missing.
      sizes =
        shortfall.depth > 0
          ? { ...sizes, depth: sizes.depth + shortfall.depth }
          : {
              ...sizes,
              scaleBits: sizes.scaleBits + rise('scaleBits'),
              bits: sizes.bits + (rise('scaleBits') || rise('bits')),
            };
    }
  }

  private build(sizes: Sizes, digits: number | undefined): Parameters {
    const { scheme, request, degree, plainModuli } = this;
    const { security, insecure, secretWeight, keySwitching, parties } = request;
    const taken = [...plainModuli, ...(request.specialPrimes ?? [])];
    const chain = request.primes
      ? scheme.arrangeChain(request.primes, sizes)
      : scheme.buildChain(sizes, () => new PrimeSupply(degree, taken), request.modulusBits ?? 0);
    const digitSize =
      digits === undefined ? (request.specialPrimes?.length ?? 1) : Math.ceil(chain.primes.length / digits);

    const supply = new PrimeSupply(degree, [...taken, ...chain.primes]);
    const specialPrimes = [...(request.specialPrimes ?? [])];
    for (let left = request.specialPrimes ? 0 : digitSize; left > 0; left--) {
      const room = this.limit - bitsOf([...chain.primes, ...specialPrimes]);
      specialPrimes.push(supply.atMost(Math.min(PRIME_BITS, room / left)));
    }
    const keepsDepth =
      request.runs > 1 || request.floods || (request.primes ?? request.modulusBits) !== undefined;
    const common = { degree, security, insecure, secretWeight, keySwitching, parties };
    return { scheme: scheme.name, ...common, ...chain, specialPrimes, digitSize, plainModuli, keepsDepth };
  }

  /** Plans every circuit from the top level. That also settles how much noise flooding must hide. */
  private *assess(trial: Parameters): Task<{ parameters: Parameters; shortfall: Shortfall }> {
    const { scheme, request } = this;
    const { definitions } = request;
    const schedules = yield* scheduleAll(scheme, trial, request, function* (definition, inputs) {
      const lowered = yield* loweredFor(definition, trial.degree, inputs);
      return scheme.createPlanner(trial).schedule(lowered, inputs, trial.levels.length - 1);
    });
    const inputs = definitions.flatMap(({ inputs, tolerance }) =>
      inputs
        .filter(({ shape }) => !shape.isPlain)
        .map(({ shape }) => ({ shape, tolerance, state: freshState(scheme, trial, shape) })),
    );
    const states = [...inputs, ...schedules.flatMap((schedule) => schedule.outputs)].map(({ state }) =>
      afterKeySwitch(scheme, trial, state),
    );
    const noisiest = states.reduce((most, { noiseBits }) => Math.max(most, noiseBits), -Infinity);
    const margin = scheme.name === 'ckks' && request.parties > 1 ? REFRESH_MARGIN_BITS : 0;
    const parameters = request.floods ? { ...trial, hiddenNoiseBits: Math.ceil(noisiest + margin) } : trial;
    const shortfall = worstShortfall([
      ...inputs.map(({ shape, tolerance }, index) =>
        scheme.shortfall(parameters, states[index], shape, tolerance),
      ),
      ...schedules.map((schedule, index) =>
        shortfallOfOutputs(scheme, parameters, definitions[index % definitions.length], schedule),
      ),
    ]);
    return { parameters, shortfall };
  }
}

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
  let depth = 0;
  for (const definition of request.definitions)
    depth = Math.max(depth, (yield* loweredFor(definition, degree)).depth);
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

export function* chooseParameters(scheme: Scheme, request: Request): Task<Choice> {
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
