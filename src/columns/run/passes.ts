/** Shares passes among an evaluator's devices. What one pass gives the next waits on the host, so any device can take any. */
import type { Crew, Seat } from '../../circuit/team/crew.ts';
import { locate, replicasIn } from '../../circuit/team/replicas.ts';
import { type Job, share } from '../../circuit/team/sharing.ts';
import { remembered } from '../../support/caches.ts';
import { lanesOf, type Part } from '../core/parts.ts';
import { scheduleOf } from '../plan/schedule.ts';
import type { Engine } from './engine.ts';
import { Meter, STEPS } from './meter.ts';
import type { Pass } from './piece.ts';
import { type HeldPart, place } from './residents.ts';

/** In bootstraps: what a pass costs besides its own, for its transfers and key switches. */
const PASS_COST = 0.1;

const partsIn = ({ piece }: Pass): Part[] =>
  piece.inputs.flatMap((input) => ('part' in input ? [input.part] : []));

/** Views of one part must stay views of one object, by which a program knows to load it once. */
function located(pass: Pass, { member }: Seat<Engine>): Pass {
  if (replicasIn(partsIn(pass)).length === 0) return pass;
  const parts = new Map<Part, Part>();
  const inputs = pass.piece.inputs.map((input) =>
    'part' in input
      ? { ...input, part: remembered(parts, input.part, () => locate(input.part, member)) }
      : input,
  );
  return { ...pass, piece: { ...pass.piece, inputs } };
}

/** A resident output stays on the device that computes it, in a buffer of its own. */
async function runOn(seat: Seat<Engine>, passes: readonly Pass[], meter: Meter): Promise<Part[][]> {
  const own: Pass[] = [];
  for (const pass of passes) {
    const { form, outputs } = pass.delivery;
    const targets: HeldPart[] = [];
    for (const blocks of form === 'resident' ? outputs : [])
      targets.push(...(await place(seat, [pass.piece.rows], blocks)));
    own.push({ ...located(pass, seat), targets });
  }
  return seat.kit.run(own, meter);
}

/** Gives the outputs of each pass. */
export async function runPasses(
  crew: Crew<Engine>,
  passes: readonly Pass[],
  meter: Meter,
): Promise<Part[][]> {
  if (passes.length === 0) return [];
  const [first] = crew.able;
  if (crew.team.isLone) return crew.on(first, [], ({ kit }) => kit.run(passes, meter));
  const { degree } = first.kit.library.parameters;
  const job: Job<Engine, Pass, Part[]> = {
    kind: passes[0].plan,
    inputs: passes,
    total: STEPS,
    costOf: ({ plan, piece }) => scheduleOf(plan, lanesOf(degree, piece.rows)).cost + PASS_COST,
    residentsOf: (pass) => replicasIn(partsIn(pass)),
    grainOf: (engine) => engine.width,
    run: (seat, own, watchers) => runOn(seat, own, new Meter(watchers)),
  };
  return share(crew, job, meter);
}
