/**
 * What `runs: Infinity` asks for. No run gives an output that is off by more than its tolerance. So by induction runs can
 * follow each other for ever if each circuit fits when its inputs have no level left and are off by just that much.
 */
import { CipherloomError } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import type { Definition, Port } from '../circuit/semantics/definition.ts';
import type { Parameters } from '../core/parameters.ts';
import { freshStates, scheduleRun } from '../plan/fitting.ts';
import type { SchemeRules } from '../plan/rules.ts';
import type { Schedule, State } from '../plan/steps.ts';
import type { Request } from './ring-search.ts';
import { feedbackOf } from './runs.ts';

/** Where a circuit has an input of the output's name, that is its state, and its other inputs bring new data. */
function inputsFedBy(definitions: readonly Definition[], output: Port): Port[] {
  const fitting = feedbackOf(definitions).get(output) ?? [];
  return definitions.flatMap(({ inputs }) => {
    const own = inputs.filter((input) => fitting.includes(input));
    const named = own.filter(({ name }) => name === output.name);
    return named.length > 0 ? named : own;
  });
}

/** Each circuit's schedule on fresh inputs; then on the worst that runs can leave, with the error as noise and as drift. */
export function* scheduleEndless(
  scheme: SchemeRules,
  parameters: Parameters,
  request: Request,
): Task<Schedule[]> {
  const { definitions, rerandomizes } = request;
  const errors = new Map<Port, number>();
  for (const { outputs, tolerance = 0 } of definitions) {
    for (const input of outputs.flatMap((output) => inputsFedBy(definitions, output)))
      errors.set(input, Math.max(errors.get(input) ?? 0, tolerance));
  }
  const kinds: ((fresh: State, error: number) => State)[] = [
    (fresh) => fresh,
    (fresh, error) => ({ ...fresh, level: 0, noiseBits: Math.log2(error) }),
    (fresh, error) => ({ ...fresh, level: 0, drift: error }),
  ];
  const schedules: Schedule[] = [];
  for (const used of kinds) {
    for (const [index, definition] of definitions.entries()) {
      const inputs = freshStates(scheme, parameters, definition).map((fresh, place) => {
        const error = errors.get(definition.inputs[place]);
        return fresh && error !== undefined ? used(fresh, error) : fresh;
      });
      try {
        schedules.push(yield* scheduleRun(scheme, parameters, definition, inputs, rerandomizes));
      } catch (error) {
        if (used === kinds[0] || !(error instanceof CipherloomError && error.code === 'TOO_DEEP'))
          throw error;
        throw new CipherloomError(
          'TOO_DEEP',
          `The option 'runs' is Infinity, but errors could grow from run to run: when circuit ${index} is given earlier outputs ` +
            `that are off by all of their tolerance, its own could pass ${definition.tolerance}. A bootstrap restores depth, and not precision. ` +
            "Give 'runs' a number, or make each run shrink the error of its state, as a moving average does. " +
            'An output with the name of an input is taken to feed that one alone.',
        );
      }
    }
  }
  return schedules;
}
