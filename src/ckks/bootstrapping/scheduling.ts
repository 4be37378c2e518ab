/** Schedules a run under keys that can bootstrap: where the bootstraps go, and how often each is repeated. */
import { topLevel } from '../../rlwe/core/parameters.ts';
import { isShort, shortfallOfOutputs } from '../../rlwe/plan/fitting.ts';
import type { Lowered } from '../../rlwe/plan/lower.ts';
import type { BootstrappedRun } from '../../rlwe/plan/rules.ts';
import type { Schedule } from '../../rlwe/plan/steps.ts';
import { BoundedMap, remembered } from '../../support/caches.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import { errorOf } from '../encoding.ts';
import { CKKS } from '../scheme.ts';
import { foldWeights } from './folding.ts';
import { findPackings } from './packing.ts';
import { pairBootstraps } from './pairing.ts';
import { Placement, withLeastLevels } from './placement.ts';
import { BootstrappingPlanner } from './planner.ts';

const KEPT_PLACEMENTS = 32;

/** The ends of the search for log2 of a bootstrap's error over the least that its operand can have. */
const SHARE_BITS = [-16, 48];

const placements = new WeakMap<Lowered, BoundedMap<string, Lowered>>();

function* placedFor(
  { parameters, definition, lowered, inputs }: BootstrappedRun,
  levels: readonly number[],
): Task<Lowered> {
  const known = remembered(placements, lowered, () => new BoundedMap<string, Lowered>(KEPT_PLACEMENTS));
  const [{ degree }, top] = [parameters, topLevel(parameters)];
  const witnesses = inputs.some((state) => state?.assumes);
  const key = `${top} ${levels} ${witnesses}`;
  let placed = known.get(key);
  if (!placed) {
    const folded = foldWeights(lowered);
    placed = yield* new Placement(folded, findPackings(definition, folded, degree, witnesses), degree).place(
      top,
      levels,
    );
    if (definition.layered) placed = withLeastLevels(placed);
  }
  known.set(key, placed);
  return placed;
}

/** A refusal of this kind knows the finest tolerance that would have been met. It is infinite if none would. */
export class TooImprecise extends CipherloomError {
  constructor(
    readonly tolerance: number,
    readonly reached: number,
  ) {
    const cause = Number.isFinite(reached)
      ? `its error could reach ${reached.toPrecision(2)}, and its tolerance is ${tolerance}`
      : 'its values could outgrow a bootstrap, or its errors the margin of a function';
    super(
      'TOO_DEEP',
      `This circuit does not fit these keys, even with bootstraps: ${cause}. ` +
        "Make keys with it among their 'circuits', and with a larger 'runs' if its inputs are outputs of other runs.",
    );
  }
}

interface Attempt {
  readonly schedule: Schedule;
  readonly fits: boolean;
  /** The largest error of an output, or infinity if no tolerance would do. */
  readonly reached: number;
  readonly errorsBefore: readonly number[];
}

function* attempt(
  run: BootstrappedRun,
  placed: Lowered,
  allowedError: (place: number) => number,
): Task<Attempt> {
  const { parameters, definition, inputs, rerandomizes, available } = run;
  const planner = new BootstrappingPlanner(parameters, available, allowedError);
  const schedule = planner.schedule(placed, inputs, topLevel(parameters), rerandomizes);
  const shortfall = shortfallOfOutputs(CKKS, parameters, definition, schedule);
  const error = schedule.outputs.reduce(
    (most, { state }, output) => Math.max(most, errorOf(parameters, state, definition.outputs[output].shape)),
    0,
  );
  yield;
  const reached = schedule.marginBits <= 0 && shortfall.bits <= 0 && error >= 0 ? error : Infinity;
  return { schedule, fits: !isShort(shortfall), reached, errorsBefore: planner.errorsBefore };
}

/**
 * What follows a bootstrap magnifies its error as it does the operand's. So each may add the same multiple of the error that
 * its operand has at best, and bisection finds the largest multiple that fits. In a loop, early steps get the most rounds.
 */
function* withFewestRounds(run: BootstrappedRun, placed: Lowered, finest: Attempt): Task<Attempt> {
  let [best, [low, high]] = [finest, SHARE_BITS];
  while (high - low > 1) {
    const middle = (low + high) / 2;
    const tried = yield* attempt(run, placed, (place) => 2 ** middle * finest.errorsBefore[place]);
    if (tried.fits) [best, low] = [tried, middle];
    else high = middle;
  }
  return best;
}

export function* scheduleWithBootstraps(run: BootstrappedRun): Task<Schedule> {
  const top = topLevel(run.parameters);
  // Keys for `runs: Infinity` are checked with used inputs at level 0. So where the cheapest bootstraps would magnify too
  // much noise, those are placed as if they were there.
  const levels = run.inputs.map((state) => state?.level ?? top);
  const placings = [yield* placedFor(run, levels)];
  const single = yield* attempt(run, placings[0], () => Infinity);
  if (single.fits) return pairBootstraps(single.schedule);
  if (levels.some((level) => level % top > 0))
    placings.push(
      yield* placedFor(
        run,
        levels.map((level) => (level < top ? 0 : top)),
      ),
    );
  let { reached } = single;
  for (const placed of placings) {
    const finest = yield* attempt(run, placed, () => 0);
    if (finest.fits) return pairBootstraps((yield* withFewestRounds(run, placed, finest)).schedule);
    reached = Math.min(reached, finest.reached);
  }
  throw new TooImprecise(run.definition.tolerance as number, reached);
}
