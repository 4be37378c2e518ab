/** Shares a CKKS circuit's tolerance among its approximations. They get half, if they can make do with it. The rest is for noise. */
import { invalidCircuit } from '../../circuit/trace.ts';
import { remembered } from '../../support/caches.ts';
import { driftOf } from '../plan/lower.ts';
import { constantsOfFit, fitOfConstants, MAX_POLYNOMIAL_DEGREE, truncated } from './semantics/chebyshev.ts';
import type { Definition } from './semantics/definition.ts';
import { constantsOfUse, isFunction, recipeOf, useOfConstants } from './semantics/functions.ts';
import { largestRowSum, magnitudeOf } from './semantics/numbers.ts';
import type { Call } from './semantics/operations.ts';
import { carriedError } from './semantics/plain-error.ts';
import { withRoomForWitness } from './witnesses.ts';

const MAX_TRIES = 12;
/** Drift may take this share of a margin that a function requires of its operand. */
const MOST_OF_MARGIN = 0.5;
/** Errors are taken to compound if a first try passes the tolerance this many times over. */
const COMPOUNDING = 2 ** 12;

interface Attempt {
  readonly definition: Definition;
  readonly drift: number;
  readonly marginUsed: number;
}

const attemptWith = (definition: Definition): Attempt => ({ definition, ...driftOf(definition) });

/** By length. Tries that cut a fit alike then share what is known of its slope. */
const cuts = new WeakMap<Call, Map<number, Call>>();

/** A fit whose degree was asked for stays as it is. */
function cutTo(call: Call, allowed: number): Call {
  if (call.name !== 'approximate' || call.sizes.length > 0) return call;
  const cut = truncated(fitOfConstants(call.constants), allowed);
  return remembered(
    remembered(cuts, call, () => new Map()),
    cut.coefficients.length,
    () => ({ ...call, constants: constantsOfFit(cut) }),
  );
}

/** Each fit gets the same error. One on a plain value costs nothing, and stays whole. */
function sharedEqually(
  definition: Definition,
  tolerance: number,
  hasFits: boolean,
  addsDiagonals = false,
): Attempt {
  for (let allowed = tolerance / 2, tries = hasFits ? MAX_TRIES : 1; ; ) {
    const steps = definition.steps.map(({ operation, operands }, index) => {
      const shape = definition.shapes[definition.inputs.length + index];
      const call = shape.isPlain ? operation : cutTo(operation, allowed);
      return { operands, operation: withRoomForWitness(call, shape, allowed) };
    });
    const cut = { ...definition, steps };
    const attempt = { definition: cut, ...driftOf(cut, addsDiagonals) };
    if (--tries === 0 || attempt.drift <= tolerance / 2) return attempt;
    allowed *= Math.max(2 ** -20, (0.45 * tolerance) / attempt.drift) || 0;
  }
}

/**
 * Releases 0.1 and 0.2 added up the drifts of a linear map's diagonals, and cut their fits by that. Their keys have no
 * room for a coarser fit, so a circuit that they could have traced gets the same ones.
 */
function sharedAsReleased(definition: Definition, tolerance: number, hasFits: boolean): Attempt {
  const has = (...names: Call['name'][]): boolean =>
    definition.steps.some(({ operation }) => names.includes(operation.name));
  const mayDiffer = hasFits && has('rotate', 'slice', 'matVec') && !has('assume', 'concat');
  const loose = mayDiffer ? sharedEqually(definition, tolerance, hasFits, true) : undefined;
  return loose && loose.drift <= 0.9 * tolerance ? loose : sharedEqually(definition, tolerance, hasFits);
}

/** By how much a step magnifies the error of one operand. */
function gainOf(
  { inputs, steps, shapes }: Definition,
  call: Call,
  operands: readonly number[],
  place: number,
): number {
  const matrix = call.name === 'matVec' ? steps[operands[0] - inputs.length]?.operation : undefined;
  if (matrix?.name === 'constant') {
    const { constants: re, imaginary: im, sizes } = matrix;
    return largestRowSum({ length: re.length, re, im }, sizes[0]);
  }
  if (call.name === 'concat') return 1;
  const error = 2 ** -300;
  const given = operands.map((operand) => shapes[operand]);
  return (
    carriedError(
      call,
      given,
      operands.map((_, index) => (index === place ? error : 0)),
    ) / error
  );
}

/** Rounded down to four steps an octave, so that similar uses share a recipe. */
const rounded = (value: number): number => 2 ** (Math.floor(4 * Math.log2(value)) / 4);

/**
 * Goes back from the outputs, each of which may be off by `share`. A value may be off by what its strictest use allows,
 * and by no more than `ofMargin` of any margin that it must keep. With `compounds`, the effects of its uses add up.
 */
function withAllowances(
  definition: Definition,
  share: number,
  ofMargin: number,
  compounds: boolean,
): Definition {
  const { inputs, shapes, outputs } = definition;
  const allowances = shapes.map(() => Infinity);
  // By the value of an `isolate`: what the `settle` of its error allows.
  const ofHeld = new Map<number, number>();
  const allow = (value: number, error: number): void => {
    if (compounds && error > 0) allowances[value] = 1 / (1 / allowances[value] + 1 / error);
    else if (error < allowances[value]) allowances[value] = error;
  };
  for (const { value } of outputs) allow(value, share);
  const steps = [...definition.steps];
  for (let value = shapes.length - 1; value >= inputs.length; value--) {
    if (shapes[value].isPlain) continue;
    const { operation, operands } = steps[value - inputs.length];
    const [{ name }, allowed] = [operation, allowances[value]];
    // However small a function's results are, its witness must stand out from the noise.
    const most = Math.max(magnitudeOf(shapes[value].range) / 8, shapes[value].assumes ? share : 0);
    let call = withRoomForWitness(cutTo(operation, allowed), shapes[value], Math.min(allowed, most));
    if (isFunction(name)) {
      const own = rounded(Math.max(2 ** -400, Math.min(allowed, most)));
      call = { ...call, constants: constantsOfUse({ ...useOfConstants(call.constants), allowed: own }) };
      const recipe = recipeOf(name, call.constants);
      allow(operands[0], allowed / recipe.gain);
      if (recipe.kind === 'sign') allow(operands[0], ofMargin * recipe.margin);
    } else if (name === 'isolate') {
      allow(operands[0], Math.min(ofHeld.get(value) ?? Infinity, ofMargin * Number(call.constants[0])));
    } else if (name === 'settle') {
      allow(operands[0], allowed);
      for (const [index, held] of operands.slice(1).entries())
        ofHeld.set(held, allowed / Number(call.constants[index + 2]));
    } else {
      for (const [place, operand] of operands.entries())
        allow(operand, allowed / gainOf(definition, call, operands, place));
    }
    steps[value - inputs.length] = { operands, operation: call };
  }
  return { ...definition, steps };
}

/** Errors add up where allowances took only the strictest, so the share is corrected by what it really leads to. */
function sharedByNeed(definition: Definition, tolerance: number): Attempt {
  const excessOf = ({ drift, marginUsed }: Attempt): number =>
    Math.max(drift / (tolerance / 2), marginUsed / MOST_OF_MARGIN) || (drift === 0 ? 0 : Infinity);
  let [share, ofMargin] = [0.49 * tolerance, MOST_OF_MARGIN / 2];
  let best = attemptWith(withAllowances(definition, share, ofMargin, false));
  // In a long loop errors compound, so its early functions must be far finer than its late ones.
  const compounds = best.drift > COMPOUNDING * tolerance;
  if (compounds) {
    share /= definition.steps.filter(({ operation }) => isFunction(operation.name)).length;
    best = attemptWith(withAllowances(definition, share, ofMargin, true));
  }
  for (let tries = 1, last = best; tries < MAX_TRIES && excessOf(best) > 1; tries++) {
    const shrunk = (excess: number): number => (excess <= 1 ? 1 : Math.max(2 ** -8, 0.9 / excess) || 2 ** -8);
    share *= shrunk(last.drift / (tolerance / 2));
    ofMargin *= shrunk(last.marginUsed / MOST_OF_MARGIN);
    last = attemptWith(withAllowances(definition, share, ofMargin, compounds));
    // Past some point, finer polynomials only magnify the roundings of doubles.
    if (excessOf(last) < excessOf(best)) best = last;
    else if (tries > 3) break;
  }
  // In a loop the last correction may go far too far, which leaves polynomials longer and margins narrower than they need be.
  for (let room = compounds ? tolerance / 8 / best.drift : 0; room > 2 && room < Infinity; room **= 0.75) {
    const relaxed = attemptWith(withAllowances(definition, share * room, ofMargin, true));
    if (excessOf(relaxed) <= 1) return relaxed;
  }
  return best;
}

/** The circuit with each approximation's error settled, or its refusal. */
export function withinTolerance(whole: Definition, tolerance: number): Definition | Error {
  const calls = whole.steps.filter((_, index) => !whole.shapes[whole.inputs.length + index].isPlain);
  const hasFunctions = calls.some(({ operation }) => isFunction(operation.name));
  const hasFits = whole.steps.some(({ operation }) => operation.name === 'approximate');
  const { definition, drift, marginUsed } = hasFunctions
    ? sharedByNeed(whole, tolerance)
    : sharedAsReleased(whole, tolerance, hasFits);
  if (drift <= 0.9 * tolerance && marginUsed <= 0.9) return definition;
  if (drift <= 0.9 * tolerance) {
    return invalidCircuit(
      `This circuit's error before a step or a kink may be ${marginUsed.toPrecision(2)} times what that allows, with any keys. ` +
        'Widen the gap, or narrow the ranges.',
    );
  }
  const hasDegrees = calls.some(
    ({ operation }) => operation.name === 'approximate' && operation.sizes.length > 0,
  );
  const degree = hasDegrees ? 'the degrees that were asked for' : `degree ${MAX_POLYNOMIAL_DEGREE}`;
  const cause = hasFits
    ? `Polynomials of ${degree} follow its functions no better. Narrow the ranges, smooth the functions,`
    : `Its ${hasFunctions ? 'functions magnify errors too much' : 'values are too large, or its steps magnify errors too much,'} for doubles to be that precise. Narrow the ranges, vouch for narrower ones with assume,`;
  return invalidCircuit(
    `This circuit's error may be ${(drift || Infinity).toPrecision(2)} with any keys, and its tolerance is ${tolerance}. ${cause} or raise the tolerance.`,
  );
}
