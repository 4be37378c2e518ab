/** What the options `runs` and `refreshes` ask for: outputs that are given as the inputs of later runs. */

import { CipherloomError } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import { warn } from '../../support/warn.ts';
import type { Definition, Port } from '../circuit/semantics/definition.ts';
import type { Shape } from '../circuit/semantics/operations.ts';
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

/**
 * Refuses `runs` above 1 if no output fits any input, since there can then be no second run. Otherwise some outputs may
 * rightly feed nothing, and only one that has an input's name and length gets a warning.
 */
export function checkFeedback({ definitions, runs }: Runs): void {
  if (runs === 1) return;
  const inputs = definitions.flatMap((definition) => definition.inputs).filter(({ shape }) => !shape.isPlain);
  const outputs = definitions.flatMap((definition) => definition.outputs);
  const unused = outputs.filter((output) => !inputs.some((input) => fitsInput(output.shape, input.shape)));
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
  let earlier: { shape: Shape; state: State }[] = [];
  let lastStates = '';
  for (let run = 0; run < runs * (refreshes + 1); run++) {
    const made: typeof earlier = [];
    let isLastRun = false;
    for (const definition of definitions) {
      const inputs = freshStates(scheme, parameters, definition).map((fresh, index) => {
        const fitting = earlier.filter(({ shape }) => fitsInput(shape, definition.inputs[index].shape));
        return fresh && fitting.map(({ state }) => state).reduce(worse, fresh);
      });
      const { schedule, isLast = false } = yield* scheduler(definition, inputs);
      isLastRun ||= isLast;
      schedules.push(schedule);
      made.push(
        ...schedule.outputs.map(({ state }, index) => ({ state, shape: definition.outputs[index].shape })),
      );
      yield;
    }
    if (isLastRun) break;
    const isRefreshed = (run + 1) % runs === 0;
    earlier = isRefreshed
      ? made.map(({ shape, state }) => ({ shape, state: refreshedState(scheme, parameters, state, shape) }))
      : made;
    if (refreshes > 0 && !isRefreshed) continue;
    // From here on, runs that start from the same states would only repeat themselves.
    const states = earlier.map(({ state }) => Object.values(state)).join();
    if (states === lastStates) break;
    lastStates = states;
  }
  return schedules;
}
