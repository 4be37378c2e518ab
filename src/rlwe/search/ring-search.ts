/** The search within one ring: sizes rise by what the circuits lack, until they fit or pass the ring's limit. */
import type { Task } from '../../support/tasks.ts';
import { bitsOf, PRIME_BITS, PrimeSupply } from '../algebra/residues.ts';
import type { Definition } from '../circuit/semantics/definition.ts';
import {
  type KeySwitching,
  MAX_PRIMES,
  MAX_SCALE_BITS,
  modulusBits,
  type Parameters,
} from '../core/parameters.ts';
import type { Security } from '../core/security.ts';
import {
  afterKeySwitch,
  freshState,
  isShort,
  loweredFor,
  shortfallOfOutputs,
  worstShortfall,
} from '../plan/fitting.ts';
import type { SchemeRules, Shortfall, Sizes } from '../plan/rules.ts';
import { type Runs, scheduleAll } from './runs.ts';

export interface Request extends Runs {
  readonly security: Security;
  readonly insecure: boolean;
  readonly parties: number;
  /** Whether the outputs of every run will be re-randomised. */
  readonly rerandomizes: boolean;
  /** Whether decryptions will be flooded. */
  readonly floods: boolean;
  readonly bootstrapping: 'auto' | boolean;
  readonly keySwitching: KeySwitching;
  readonly degree?: number;
  readonly secretWeight?: number;
  readonly primes?: readonly number[];
  readonly specialPrimes?: readonly number[];
  readonly digits?: number;
  readonly scaleBits?: number;
  readonly modulusBits?: number;
}

/** Three digits about balance the transforms of the digits against those of the special primes. */
const DIGIT_COUNTS = [3, 4, 6, 8, 12, 16, 24, 32, 48, 64];

/** Far from the answer, errors feed on each other and overstate what is missing. So sizes rise by at most this. */
const MOST_AT_ONCE = { bits: 400, scaleBits: 8 };

/** CKKS keeps its noise through a refresh. This leaves room for a few runs more than were asked for. */
const REFRESH_MARGIN_BITS = 6;

/** Of the deepest circuit, in this ring. */
export function* depthOf(definitions: readonly Definition[], degree: number): Task<number> {
  let depth = 0;
  for (const definition of definitions)
    depth = Math.max(depth, (yield* loweredFor(definition, degree)).depth);
  return depth;
}

/** Sizes that make up for a shortfall, or for the first part of a large one. */
function raised(sizes: Sizes, shortfall: Shortfall): Sizes {
  // The other shortfalls mean little while levels are missing.
  if (shortfall.depth > 0) return { ...sizes, depth: sizes.depth + shortfall.depth };
  const rise = (name: 'bits' | 'scaleBits'): number => {
    if (shortfall[name] <= 0) return 0;
    // A shortfall that is not a number counts as a large one.
    return shortfall[name] < MOST_AT_ONCE[name] ? Math.ceil(shortfall[name]) : MOST_AT_ONCE[name];
  };
  const scaleRise = rise('scaleBits');
  return { ...sizes, scaleBits: sizes.scaleBits + scaleRise, bits: sizes.bits + (scaleRise || rise('bits')) };
}

export interface Attempt {
  readonly parameters: Parameters;
  readonly sizes: Sizes;
  readonly fits: boolean;
  /** CKKS: whether the part of the error that no scale reduces passes the tolerance by itself. */
  readonly isBeyondTolerance?: boolean;
}

export const isGeneral = ({ definitions }: Request): boolean =>
  definitions.some(({ isStandIn }) => isStandIn);

export const hasFixedDigits = ({ keySwitching, digits, specialPrimes }: Request): boolean =>
  keySwitching === 'single' || digits !== undefined || specialPrimes !== undefined;

interface Assessment {
  readonly parameters: Parameters;
  readonly shortfall: Shortfall;
  readonly isBeyondTolerance: boolean;
}

export class RingSearch {
  /** `limit` is the most bits that all the primes together may have. */
  constructor(
    private readonly scheme: SchemeRules,
    private readonly request: Request,
    private readonly degree: number,
    private readonly plainModuli: readonly number[],
    private readonly limit: number,
  ) {}

  /** The parameters that fit, or else the last that were tried. */
  *run(): Task<Attempt> {
    const { scheme, request } = this;
    const depth = yield* depthOf(request.definitions, this.degree);
    const least = scheme.leastSizes(request.definitions, depth, this.plainModuli);
    // The lowest level must hold the scale, so an expert's scale moves it too.
    const scaleBits = request.scaleBits ?? least.scaleBits;
    const start = { ...least, scaleBits, bits: least.bits + scaleBits - least.scaleBits };
    const isFixed = hasFixedDigits(request);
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
      const { parameters, shortfall, isBeyondTolerance } = yield* this.assess(trial);
      if (isBeyondTolerance) return { parameters, sizes, fits: false, isBeyondTolerance };
      const isStuck =
        (request.scaleBits !== undefined && !(shortfall.scaleBits <= 0)) ||
        (request.primes !== undefined &&
          tries > 0 &&
          shortfall.scaleBits <= 0 &&
          (shortfall.depth > 0 || trial.scheme === 'bfv'));
      if (!isShort(shortfall) || isStuck) return { parameters, sizes, fits: !isShort(shortfall) };
      if (tries === 0 && (yield* this.isOutOfReach(sizes, shortfall)))
        return { parameters, sizes, fits: false };
      sizes = raised(sizes, shortfall);
    }
  }

  /** BFV's modulus would reach the limit in many small rises. One trial just past the limit says if that is in vain. */
  private *isOutOfReach(sizes: Sizes, { bits }: Shortfall): Task<boolean> {
    if (this.scheme.name !== 'bfv' || bits < MOST_AT_ONCE.bits || this.limit === Infinity) return false;
    const longest = this.build({ ...sizes, bits: this.limit + PRIME_BITS }, MAX_PRIMES);
    return isShort((yield* this.assess(longest)).shortfall);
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
      request.runs > 1 ||
      request.floods ||
      isGeneral(request) ||
      (request.primes ?? request.modulusBits) !== undefined;
    const common = { degree, security, insecure, secretWeight, keySwitching, parties };
    return { scheme: scheme.name, ...common, ...chain, specialPrimes, digitSize, plainModuli, keepsDepth };
  }

  /** Whether a run falls so far short that no later run could change what is tried next. */
  private isFarShort(trial: Parameters, { depth, bits }: Shortfall): boolean {
    if (depth <= 0) return !(bits < MOST_AT_ONCE.bits);
    return depth > MAX_PRIMES || (depth - 1) * trial.scaleBits > this.limit;
  }

  /** Plans every circuit from the top level. That also settles how much noise flooding must hide. */
  private *assess(trial: Parameters): Task<Assessment> {
    const { scheme, request } = this;
    const { definitions } = request;
    const isFarShort = (shortfall: Shortfall): boolean => this.isFarShort(trial, shortfall);
    let isBeyondTolerance = false;
    // The planner must know that there will be flooding, though not yet how much.
    const planned = request.floods ? { ...trial, hiddenNoiseBits: Infinity } : trial;
    const schedules = yield* scheduleAll(scheme, trial, request, function* (definition, inputs) {
      const lowered = yield* loweredFor(definition, trial.degree, inputs);
      const schedule = scheme
        .createPlanner(planned)
        .schedule(lowered, inputs, trial.levels.length - 1, request.rerandomizes);
      if (request.runs === 1 && request.refreshes === 0) return { schedule };
      isBeyondTolerance ||=
        lowered.marginUsed >= 1 ||
        schedule.outputs.some(({ state }) => state.drift >= (definition.tolerance ?? Infinity));
      const isLast = isBeyondTolerance || isFarShort(shortfallOfOutputs(scheme, trial, definition, schedule));
      return { schedule, isLast };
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
    return { parameters, shortfall, isBeyondTolerance };
  }
}
