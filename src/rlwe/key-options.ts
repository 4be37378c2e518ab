/** What users ask of the planner, checked. */
import { CipherloomError, kindOf } from '../support/errors.ts';
import { isList, toCount, toInteger } from '../support/integers.ts';
import { checkOptionKind, checkOptions } from '../support/options.ts';
import { PRIME_BITS } from './algebra/residues.ts';
import { Circuit } from './circuit/circuit.ts';
import type { Definition } from './circuit/semantics/definition.ts';
import { rulesOf } from './circuit/trace.ts';
import {
  checkDegree,
  KEY_SWITCHINGS,
  type KeySwitching,
  MAX_PRIMES,
  MAX_SCALE_BITS,
  type SchemeName,
} from './core/parameters.ts';
import { SECURITY_LEVELS, type Security } from './core/security.ts';
import { standInFor } from './search/general.ts';
import type { Request } from './search/ring-search.ts';
import {
  checkMagnitude,
  type NumbersOf,
  shapeOf,
  toNumeric,
  type Unchecked,
  type VectorType,
} from './types.ts';

/** For experts. The planner chooses whatever is left out, and still refuses what is weak or does not fit. */
export interface ExpertParameters {
  readonly ringDegree?: number;
  /** A ciphertext's primes, each below 2^31 and 1 modulo twice the ring degree. The last are dropped first. */
  readonly primes?: ArrayLike<bigint | number>;
  /** The primes that keys have besides. By default a digit has as many primes as these. */
  readonly specialPrimes?: ArrayLike<bigint | number>;
  /** In place of `primes`: a ciphertext modulus of at least this many bits. */
  readonly modulusBits?: number;
  /** How many coefficients of the secret are not zero. By default they are uniform in {-1, 0, 1}. */
  readonly secretWeight?: number;
  /** `hybrid` by default. `single` has one special prime, and a digit for each prime. */
  readonly keySwitching?: KeySwitching;
  /** The most digits that a key switch cuts a ciphertext into. */
  readonly digits?: number;
  /** CKKS: log2 of the scale. */
  readonly scaleBits?: number;
}

/** What circuits that are not yet written may need. One that needs more is refused when it is run. */
export interface GeneralKeys<S extends SchemeName = SchemeName> {
  /** Of the vectors that will be encrypted. */
  readonly types: readonly VectorType<NumbersOf<S>>[];
  /** The most that `cost().depth` may add up to, over all the runs that a value goes through. */
  readonly depth: number;
  /** The largest absolute value of any result, and in CKKS of any value on the way. */
  readonly magnitude: S extends 'bfv' ? bigint | number : number;
  /** CKKS: the finest tolerance of any circuit. The default is 1e-4. */
  readonly tolerance?: S extends 'bfv' ? never : number;
}

export interface PlanningOptions<S extends SchemeName = SchemeName> {
  /** The circuits that the keys must run. Only general keys can do without. */
  readonly circuits?: readonly Circuit<S, Unchecked, Unchecked>[];
  /** Makes keys for circuits that are not yet written, besides any in `circuits`. */
  readonly general?: GeneralKeys<S>;
  /** In bits. The default is 128. */
  readonly security?: Security;
  /** How many runs in a row a value may go through, each taking outputs of the last. The default is 1. CKKS takes `Infinity` too. */
  readonly runs?: number;
  /**
   * CKKS: whether the keys can bootstrap, which lifts the limit on depth and makes the server key about 2 GiB. With
   * `'auto'`, the default, they can only if the circuits fit no smaller keys.
   */
  readonly bootstrapping?: S extends 'bfv' ? 'auto' | false : 'auto' | boolean;
  /** Leaves room for the noise of re-randomising the outputs of every one of those runs. */
  readonly rerandomize?: boolean;
  /** CKKS: leaves room for `decrypt(ciphertext, { shareable: true })`. It about doubles the modulus. */
  readonly shareable?: boolean;
  /** A toy ring for tests: far faster, and no security at all. Everything made with it says so. */
  readonly insecure?: boolean;
  readonly parameters?: ExpertParameters;
}

/** @internal */
export const PLANNING_OPTIONS = [
  'circuits',
  'general',
  'security',
  'runs',
  'bootstrapping',
  'rerandomize',
  'shareable',
  'insecure',
  'parameters',
];

/** @internal */
export const MAX_RUNS = 10_000;

const invalid = (message: string): CipherloomError => new CipherloomError('INVALID_ARGUMENT', message);

function toPrimes(list: unknown, name: string): number[] | undefined {
  if (list === undefined) return undefined;
  if (!isList(list)) throw invalid(`The parameter '${name}' must be an array, not ${kindOf(list)}.`);
  toCount(list.length, `The length of '${name}'`, 1, MAX_PRIMES);
  return Array.from(list, (prime, index) => Number(toInteger(prime, `Element ${index} of '${name}'`)));
}

function readExpert(
  scheme: SchemeName,
  given: ExpertParameters,
): Partial<Request> & { keySwitching: KeySwitching } {
  const names = [
    'ringDegree',
    'primes',
    'specialPrimes',
    'modulusBits',
    'secretWeight',
    'keySwitching',
    'digits',
  ];
  checkOptions("The option 'parameters'", given, scheme === 'ckks' ? [...names, 'scaleBits'] : names);
  const { keySwitching = 'hybrid', ringDegree } = given;
  if (!KEY_SWITCHINGS.includes(keySwitching))
    throw invalid(`The parameter 'keySwitching' must be one of: ${KEY_SWITCHINGS.join(', ')}.`);
  const count = (name: keyof ExpertParameters, least: number, most: number): number | undefined =>
    given[name] === undefined ? undefined : toCount(given[name], `The parameter '${name}'`, least, most);
  const expert = {
    keySwitching,
    degree: ringDegree === undefined ? undefined : checkDegree(ringDegree),
    primes: toPrimes(given.primes, 'primes'),
    specialPrimes: toPrimes(given.specialPrimes, 'specialPrimes'),
    modulusBits: count('modulusBits', 1, MAX_PRIMES * PRIME_BITS),
    secretWeight: count('secretWeight', 1, 2 ** 17),
    digits: count('digits', 1, MAX_PRIMES),
    scaleBits: count('scaleBits', 16, MAX_SCALE_BITS),
  };
  if (keySwitching === 'single' && (expert.digits !== undefined || (expert.specialPrimes?.length ?? 1) > 1)) {
    throw invalid(
      "Key switching 'single' has one special prime and a digit for each prime. Use 'hybrid' for any other.",
    );
  }
  if (expert.primes && expert.modulusBits)
    throw invalid("Give the parameter 'primes' or 'modulusBits', not both.");
  return expert;
}

function readGeneral(scheme: SchemeName, given: GeneralKeys): Definition {
  const names = ['types', 'depth', 'magnitude'];
  checkOptions("The option 'general'", given, scheme === 'ckks' ? [...names, 'tolerance'] : names);
  const types = Array.isArray(given.types) ? Array.from(given.types, (type) => shapeOf(scheme, type)) : [];
  if (types.length === 0 || types.some(({ isPlain, columns }) => isPlain || columns !== undefined))
    throw invalid("General keys need 'types': a list of those of the vectors that will be encrypted.");
  const depth = toCount(given.depth, "The general keys' depth", 0, MAX_PRIMES);
  const what = "The general keys' magnitude";
  const magnitude = toNumeric(scheme, given.magnitude, () => what);
  if (magnitude <= 0) throw invalid(`${what} must be above zero.`);
  checkMagnitude(scheme, [-magnitude, magnitude], what);
  const rules = rulesOf(scheme, scheme === 'ckks' ? { tolerance: given.tolerance } : {});
  return standInFor({ ...rules, types, depth, magnitude });
}

/** @internal */
export function toRequest(scheme: SchemeName, options: PlanningOptions): Request {
  const {
    circuits = [],
    general,
    security = 128,
    runs = 1,
    bootstrapping = 'auto',
    rerandomize = false,
    shareable = false,
    insecure = false,
    parameters = {},
  } = options;
  if (!Array.isArray(circuits) || (circuits.length === 0 && general === undefined)) {
    throw invalid(
      "Keys are made for the circuits that they must run. Pass at least one, as in { circuits: [statistics] }, or describe them with the option 'general'.",
    );
  }
  if (!SECURITY_LEVELS.includes(security))
    throw invalid(`The option 'security' must be one of: ${SECURITY_LEVELS.join(', ')}.`);
  checkOptionKind('rerandomize', rerandomize, 'boolean');
  checkOptionKind('shareable', shareable, 'boolean');
  checkOptionKind('insecure', insecure, 'boolean');
  if (bootstrapping !== 'auto' && typeof bootstrapping !== 'boolean')
    throw invalid("The option 'bootstrapping' must be 'auto', true or false.");
  if (scheme === 'bfv' && bootstrapping === true)
    throw invalid('BFV has no bootstrapping. CKKS, TFHE and columns do.');
  if (runs === Infinity && (scheme === 'bfv' || bootstrapping === false))
    throw invalid("The option 'runs' can be Infinity only with CKKS's bootstrapping.");
  if (circuits.length === 0 && runs !== 1)
    throw invalid(
      "The option 'runs' is for 'circuits'. The depth of general keys is that of all runs together.",
    );
  const definitions = Array.from(circuits, (circuit, index) =>
    Circuit.open(circuit, `Circuit ${index}`, scheme),
  );
  return {
    definitions: general === undefined ? definitions : [...definitions, readGeneral(scheme, general)],
    security,
    insecure,
    bootstrapping,
    runs: runs === Infinity ? runs : toCount(runs, "The option 'runs'", 1, MAX_RUNS),
    rerandomizes: rerandomize,
    refreshes: 0,
    parties: 1,
    floods: shareable && scheme === 'ckks',
    ...readExpert(scheme, parameters),
  };
}
