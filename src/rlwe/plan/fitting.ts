/** Whether a circuit fits parameters and inputs, and the refusals when it does not. */
import { BoundedMap, remembered } from '../../support/caches.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import type { Definition } from '../circuit/semantics/definition.ts';
import { magnitudeOf } from '../circuit/semantics/numbers.ts';
import type { Shape } from '../circuit/semantics/operations.ts';
import { NoiseModel } from '../core/noise.ts';
import { type Parameters, topLevel } from '../core/parameters.ts';
import { type Lowered, lowerCircuit } from './lower.ts';
import { type KeyLevels, lowestOf } from './planner.ts';
import type { NoiseRules, SchemeRules, Shortfall } from './rules.ts';
import { DOUBLE_ERROR } from './slot-graph.ts';
import type { InputState, Schedule, State } from './steps.ts';

/** By input. A plain one has none. */
export type InputStates = readonly (InputState | undefined)[];

export function freshState(scheme: NoiseRules, parameters: Parameters, shape: Shape): State {
  const level = topLevel(parameters);
  const noiseBits = Math.log2(new NoiseModel(parameters).fresh) - scheme.unitBits(parameters, level);
  return {
    level,
    noiseBits,
    drift: scheme.name === 'bfv' ? 0 : DOUBLE_ERROR * magnitudeOf(shape.range, shape.isComplex),
  };
}

export function freshStates(scheme: NoiseRules, parameters: Parameters, { inputs }: Definition): InputStates {
  return inputs.map(({ shape }) => (shape.isPlain ? undefined : freshState(scheme, parameters, shape)));
}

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

/** log2(2^a + 2^b) */
export const addBits = (a: number, b: number): number =>
  Math.max(a, b) + Math.log2(1 + 2 ** -Math.abs(a - b));

/** With the noise of a switch to another key, for which every output keeps room. */
export function afterKeySwitch(scheme: NoiseRules, parameters: Parameters, state: State): State {
  const model = new NoiseModel(parameters);
  const level = Math.max(state.level, 0);
  const addedBits = Math.log2(model.keySwitch(level) + model.rounding) - scheme.unitBits(parameters, level);
  return { ...state, noiseBits: addBits(state.noiseBits, addedBits) };
}

/** After a committee's refresh. BFV's noise is gone; CKKS's is part of the values, and stays. */
export function refreshedState(
  scheme: NoiseRules,
  parameters: Parameters,
  state: State,
  shape: Shape,
): State {
  const fresh = freshState(scheme, parameters, shape);
  if (scheme.name === 'bfv') return fresh;
  // The parties' errors at the old level and at the new one are each less than a new ciphertext's noise.
  const atOldLevel =
    Math.log2(new NoiseModel(parameters).fresh) - scheme.unitBits(parameters, Math.max(state.level, 0));
  return {
    ...fresh,
    noiseBits: [state.noiseBits, atOldLevel, fresh.noiseBits].reduce(addBits),
    drift: state.drift + fresh.drift,
  };
}

export const isShort = ({ bits, scaleBits, depth }: Shortfall): boolean =>
  !(bits <= 0 && scaleBits <= 0 && depth <= 0);

export function worstShortfall(shortfalls: readonly Shortfall[]): Shortfall {
  const worst = (name: keyof Shortfall): number =>
    shortfalls.reduce((most, each) => Math.max(most, each[name]), -Infinity);
  return { bits: worst('bits'), scaleBits: worst('scaleBits'), depth: worst('depth') };
}

export function shortfallOfOutputs(
  scheme: NoiseRules,
  parameters: Parameters,
  definition: Definition,
  { outputs, marginBits }: Schedule,
): Shortfall {
  return worstShortfall([
    { bits: -Infinity, scaleBits: marginBits, depth: -Infinity },
    ...outputs.map(({ state }, index) =>
      scheme.shortfall(
        parameters,
        afterKeySwitch(scheme, parameters, state),
        definition.outputs[index].shape,
        definition.tolerance,
      ),
    ),
  ]);
}

/** Lowering depends on the ring's degree and on the inputs' drift, but on no prime. The latest are kept. */
const lowerings = new WeakMap<Definition, BoundedMap<string, Lowered>>();
const KEPT_LOWERINGS = 4;

export function* loweredFor(
  definition: Definition,
  degree: number,
  inputs: InputStates = [],
  asWritten = false,
): Task<Lowered> {
  const drifts = definition.inputs.map(({ shape }, index) => {
    const drift = inputs[index]?.drift ?? 0;
    return drift > DOUBLE_ERROR * magnitudeOf(shape.range, shape.isComplex) ? drift : 0;
  });
  const known = remembered(lowerings, definition, () => new BoundedMap(KEPT_LOWERINGS));
  const key = `${degree} ${drifts} ${asWritten}`;
  const lowered = known.get(key) ?? (yield* lowerCircuit(definition, degree, drifts, asWritten));
  known.set(key, lowered);
  return lowered;
}

function refusal(
  scheme: NoiseRules,
  parameters: Parameters,
  definition: Definition,
  { depth }: Lowered,
  inputs: InputStates,
  shortfall: Shortfall,
): CipherloomError {
  const states = inputs.filter((state) => state !== undefined);
  const available = lowestOf(states.map((state) => scheme.depthLeft(parameters, state)));
  const bits = (count: number): string =>
    Number.isFinite(count) ? `${Math.ceil(count)} ${count > 1 ? 'bits' : 'bit'}` : 'very many bits';
  const causes =
    depth > available
      ? [
          `This circuit needs a depth of ${depth}, and its inputs have a depth of ${available} left under these keys.`,
        ]
      : [];
  if (shortfall.depth <= 0 || causes.length === 0) {
    causes.push(
      shortfall.bits <= 0
        ? `This circuit's error could pass the tolerance of ${definition.tolerance}: it lacks ${bits(shortfall.scaleBits)} of precision.`
        : `This circuit's results and their noise lack ${bits(shortfall.bits)} of modulus.`,
    );
  }
  return new CipherloomError(
    'TOO_DEEP',
    [...causes, remedyFor(scheme, parameters, definition, inputs)].join(' '),
  );
}

/** More runs help only if an input has been through some. */
function remedyFor(
  scheme: NoiseRules,
  parameters: Parameters,
  definition: Definition,
  inputs: InputStates,
): string {
  const isUsed = freshStates(scheme, parameters, definition).some((fresh, index) => {
    const given = inputs[index];
    return fresh && given && (given.level < fresh.level || given.noiseBits > fresh.noiseBits);
  });
  if (!isUsed)
    return "Make keys with this circuit among their 'circuits', or general keys with a larger depth or magnitude.";
  const option = parameters.parties > 1 ? "'runs' or 'refreshes'" : "'runs'";
  return `Its inputs have been through more than these keys leave room for. Make keys for this circuit with a larger ${option}, and with 'rerandomize: true' if outputs are re-randomised between runs.`;
}

interface RunRequest {
  readonly inputs: InputStates;
  readonly rerandomizes: boolean;
  /** See `Planner`. */
  readonly available?: KeyLevels;
  /** See `lowerCircuit`. */
  readonly asWritten?: boolean;
}

/** Unless depth is to be kept, it starts at the lowest level that will do. */
function* scheduleOneWay(
  scheme: SchemeRules,
  parameters: Parameters,
  definition: Definition,
  { inputs, rerandomizes, available, asWritten }: RunRequest,
): Task<Schedule> {
  for (const { name, shape } of definition.outputs) scheme.checkFits(parameters, shape, `Output '${name}'`);
  const { plainModulus } = definition;
  if (plainModulus !== undefined && parameters.plainModuli.join() !== String(plainModulus)) {
    throw new CipherloomError(
      'KEY_MISMATCH',
      `This circuit wraps at ${plainModulus}, but these keys are for ${parameters.plainModuli.join(' times ')}. Make keys for it.`,
    );
  }
  const lowered = yield* loweredFor(definition, parameters.degree, inputs, asWritten);
  if (parameters.bootstrap !== undefined && scheme.scheduleWithBootstraps)
    return yield* scheme.scheduleWithBootstraps({
      parameters,
      definition,
      lowered,
      inputs,
      rerandomizes,
      available,
    });
  const top = topLevel(parameters);
  for (let start = parameters.keepsDepth ? top : 0; ; ) {
    const scheduleWith = (addsZero: boolean): Schedule =>
      scheme.createPlanner(parameters, available).schedule(lowered, inputs, start, addsZero);
    const schedule = scheduleWith(rerandomizes);
    const shortfall = shortfallOfOutputs(scheme, parameters, definition, schedule);
    if (!isShort(shortfall)) return schedule;
    // Keys keep room in every output for one key switch, and may go no higher than the level that leaves just that.
    // There, rerandomising takes that room.
    const decrypts = ({ state }: Schedule['outputs'][number], index: number): boolean =>
      !isShort(scheme.shortfall(parameters, state, definition.outputs[index].shape, definition.tolerance));
    const isHighest = (): boolean =>
      start === top || !isShort(shortfallOfOutputs(scheme, parameters, definition, scheduleWith(false)));
    if (rerandomizes && schedule.marginBits <= 0 && schedule.outputs.every(decrypts) && isHighest())
      return schedule;
    if (start === top) throw refusal(scheme, parameters, definition, lowered, inputs, shortfall);
    start = Math.min(top, start + Math.max(1, shortfall.depth));
    yield;
  }
}

/** A server's keys, and its refusal of a schedule that needs others. */
export interface KeyStore {
  readonly levels: KeyLevels;
  check(schedule: Schedule): void;
}

/**
 * The schedule that a run follows. Keys that were made for the circuit fit its usual one. General keys may need one that
 * is bent to them, and keys of an earlier release that of the circuit as written. The refusal is of the usual one.
 */
export function* scheduleRun(
  scheme: SchemeRules,
  parameters: Parameters,
  definition: Definition,
  inputs: InputStates,
  rerandomizes = false,
  keys?: KeyStore,
): Task<Schedule> {
  let first: CipherloomError | undefined;
  for (const asWritten of [false, true]) {
    for (const available of keys ? [undefined, keys.levels] : [undefined]) {
      try {
        const schedule = yield* scheduleOneWay(scheme, parameters, definition, {
          inputs,
          rerandomizes,
          available,
          asWritten,
        });
        keys?.check(schedule);
        return schedule;
      } catch (error) {
        if (
          !(error instanceof CipherloomError && ['TOO_DEEP', 'MISSING_KEY', 'TOO_LARGE'].includes(error.code))
        )
          throw error;
        first ??= error;
      }
    }
  }
  throw first;
}
