/** What the options `runs` and `refreshes` ask for: outputs that are given as the inputs of later runs. */

import { remembered } from '../../support/caches.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import { warn } from '../../support/warn.ts';
import type { Definition, Port } from '../circuit/semantics/definition.ts';
import { narrowed, whole } from '../circuit/semantics/numbers.ts';
import type { Shape } from '../circuit/semantics/operations.ts';
import { outputShapes } from '../circuit/semantics/ranges.ts';
import type { Parameters } from '../core/parameters.ts';
import { fitsInput, freshStates, type InputStates, refreshedState } from '../plan/fitting.ts';
import type { SchemeRules } from '../plan/rules.ts';
import type { Schedule, State } from '../plan/steps.ts';

export interface Runs {
  readonly definitions: readonly Definition[];
  /** How many runs a value may go through. */
  readonly runs: number;
  /** How many times a committee may refresh it, after which it may go through `runs` again. */
  readonly refreshes: number;
}

const nameOfPort = ({ name, shape: { length, isComplex, range } }: Port): string =>
  `'${name}', a ${isComplex ? 'complex ' : ''}vector of ${length} in [${range.join(', ')}]`;

/** How likely it is that an output was meant for an input. */
const likeness = (output: Port, input: Port): number =>
  2 * Number(output.shape.length === input.shape.length) + Number(output.name === input.name);

const encryptedInputs = (definitions: readonly Definition[]): Port[] =>
  definitions.flatMap(({ inputs }) => inputs).filter(({ shape }) => !shape.isPlain);

/** The outputs when every encrypted input is one value, as near to zero as it can be. A running total starts so. */
function narrowestOutputs(definition: Definition): Shape[] {
  const inputs = definition.inputs.map(({ shape }) => {
    const zero = whole(0, shape.range[0]);
    return shape.isPlain ? shape : { ...shape, range: narrowed([zero, zero], shape.range) };
  });
  try {
    return outputShapes(definition, inputs);
  } catch (error) {
    // Those values may be just what an `assume` rules out.
    if (!(error instanceof CipherloomError && error.code === 'ASSUMPTION_FAILED')) throw error;
    return definition.outputs.map(({ shape }) => shape);
  }
}

const feedbacks = new WeakMap<readonly Definition[], Map<Port, Port[]>>();

/**
 * The inputs that each output may be given for: those that its declared range fits. A ciphertext may carry a narrower
 * range, so also an input of its own name that it then fits; or if there is none of either kind, an input of any name.
 */
export function feedbackOf(all: readonly Definition[]): Map<Port, Port[]> {
  return remembered(feedbacks, all, () => {
    const definitions = all.filter(({ isStandIn }) => !isStandIn);
    const inputs = encryptedInputs(definitions);
    const outputs = definitions.flatMap((definition) =>
      narrowestOutputs(definition).map((narrowest, index) => ({
        narrowest,
        output: definition.outputs[index],
      })),
    );
    const pairs = (anyName: boolean): [Port, Port[]][] =>
      outputs.map(({ output, narrowest }) => [
        output,
        inputs.filter(
          ({ name, shape }) =>
            fitsInput(output.shape, shape) ||
            ((anyName || name === output.name) && fitsInput(narrowest, shape)),
        ),
      ]);
    const likely = pairs(false);
    return new Map(likely.some(([, fed]) => fed.length > 0) ? likely : pairs(true));
  });
}

/**
 * Refuses `runs` above 1 if no output can fit any input, since there can then be no second run. Otherwise some outputs may
 * rightly feed nothing, and only one that has an input's name and length gets a warning.
 */
export function checkFeedback({ definitions, runs }: Runs): void {
  if (runs === 1) return;
  const inputs = encryptedInputs(definitions.filter(({ isStandIn }) => !isStandIn));
  const outputs = [...feedbackOf(definitions)];
  const unused = outputs.filter(([, fed]) => fed.length === 0).map(([output]) => output);
  let likeliest: readonly [output: Port, input: Port] | undefined;
  for (const output of unused) {
    for (const input of inputs) {
      if (!likeliest || likeness(output, input) > likeness(...likeliest)) likeliest = [output, input];
    }
  }
  if (!likeliest) return;
  const [output, input] = likeliest;
  const misfit = `output ${nameOfPort(output)}, does not fit input ${nameOfPort(input)}`;
  if (unused.length === outputs.length) {
    const wrap =
      definitions[0].scheme === 'bfv'
        ? ' With { plainModulus }, an input in [0, plainModulus - 1] takes its own output.'
        : '';
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The option 'runs' is ${runs}, but no output can be an input of a later run: ${misfit}. ` +
        `Add to 'circuits' one whose input has that output's type, or leave 'runs' out.${wrap}`,
    );
  }
  if (output.name === input.name && output.shape.length === input.shape.length)
    warn(
      'OUTPUT_FITS_NO_INPUT',
      `The option 'runs' is ${runs}, but ${misfit}, nor any other. A run that is given it will be refused.`,
    );
}

const worse = (a: State, b: State): State => ({
  level: Math.min(a.level, b.level),
  noiseBits: Math.max(a.noiseBits, b.noiseBits),
  drift: Math.max(a.drift, b.drift),
});

/** Gives a circuit's schedule, and says whether the runs after it are of no interest. */
type Scheduler = (
  definition: Definition,
  inputs: InputStates,
) => Task<{ schedule: Schedule; isLast?: boolean }>;

/** Each circuit's schedule in each run, when every input is the worst earlier output that fits it. */
export function* scheduleAll(
  scheme: SchemeRules,
  parameters: Parameters,
  { definitions, runs, refreshes }: Runs,
  scheduler: Scheduler,
): Task<Schedule[]> {
  const schedules: Schedule[] = [];
  let earlier: { output: Port; state: State }[] = [];
  let lastStates = '';
  for (let run = 0; run < runs * (refreshes + 1); run++) {
    const made: typeof earlier = [];
    let isLastRun = false;
    for (const definition of definitions) {
      const inputs = freshStates(scheme, parameters, definition).map((fresh, index) => {
        const fitting = earlier.filter(({ output }) =>
          feedbackOf(definitions).get(output)?.includes(definition.inputs[index]),
        );
        return fresh && fitting.map(({ state }) => state).reduce(worse, fresh);
      });
      const { schedule, isLast = false } = yield* scheduler(definition, inputs);
      isLastRun ||= isLast;
      schedules.push(schedule);
      made.push(
        ...schedule.outputs.map(({ state }, index) => ({ state, output: definition.outputs[index] })),
      );
      yield;
    }
    if (isLastRun) break;
    const isRefreshed = (run + 1) % runs === 0;
    earlier = isRefreshed
      ? made.map(({ output, state }) => ({
          output,
          state: refreshedState(scheme, parameters, state, output.shape),
        }))
      : made;
    if (refreshes > 0 && !isRefreshed) continue;
    // From here on, runs that start from the same states would only repeat themselves.
    const states = earlier.map(({ state }) => Object.values(state)).join();
    if (states === lastStates) break;
    lastStates = states;
  }
  return schedules;
}
