/** Runs a circuit on sets of columns: cuts them into pieces, plans for each length, and gathers the outputs. */
import type { Crew } from '../../circuit/team/crew.ts';
import type { Definition } from '../../integer/circuit/definition.ts';
import type { Goal } from '../../lut/graph.ts';
import type { EncryptionKey } from '../../rlwe/core/keys.ts';
import { checkRoomForOutputs } from '../../support/host-memory.ts';
import { runInSlices } from '../../support/tasks.ts';
import type { Watchers } from '../../support/watchers.ts';
import { blocksPerRow } from '../core/nibbles.ts';
import { lanesOf, type Part, partBytes } from '../core/parts.ts';
import { cheapestPlan } from '../plan/circuits.ts';
import type { Plan } from '../plan/plan.ts';
import { scheduleOf } from '../plan/schedule.ts';
import type { Engine } from './engine.ts';
import { Meter } from './meter.ts';
import { runPasses } from './passes.ts';
import type { Pass } from './piece.ts';
import { type Operand, Pieces } from './pieces.ts';
import { type HeldPart, place } from './residents.ts';

export interface Settings extends Watchers {
  readonly goal?: Goal;
  readonly resident?: boolean;
  readonly rerandomizer?: EncryptionKey;
}

/** Gives the parts of each set's outputs. */
export async function runCircuit(
  crew: Crew<Engine>,
  definition: Definition,
  sets: readonly (readonly Operand[])[],
  settings: Settings,
): Promise<Part[][][]> {
  const [first] = crew.able;
  const { degree } = first.kit.library.parameters;
  const { goal, resident, rerandomizer, signal } = settings;
  const outputs = definition.outputs.map(({ shape }) => blocksPerRow(shape));
  const cuts = sets.map((operands) => new Pieces(operands, degree));
  const plans = new Map<number, Plan>();
  let [bytes, cost] = [0, 0];
  for (const rows of cuts.flatMap(({ lengths }) => lengths)) {
    const lanes = lanesOf(degree, rows);
    if (!plans.has(lanes)) plans.set(lanes, await runInSlices(cheapestPlan(definition, lanes, goal), signal));
    bytes += outputs.reduce((sum, blocks) => sum + partBytes(degree, rows, blocks, false), 0);
    cost += scheduleOf(plans.get(lanes) as Plan, lanes).cost;
  }
  if (!resident) checkRoomForOutputs(bytes);
  // A lone device takes one buffer for each whole output, before any work. Several take theirs as they get pieces.
  const placements: HeldPart[][][] = cuts.map(() => []);
  for (const [set, { lengths }] of cuts.entries()) {
    for (const blocks of resident && crew.team.isLone ? outputs : [])
      placements[set].push(await crew.on(first, [], (seat) => place(seat, lengths, blocks)));
  }

  const meter = new Meter(settings);
  const meters = meter.split([...cuts.map((cut) => cut.cost), cost || 1]);
  const delivery = { outputs, form: resident ? 'resident' : 'expanded', rerandomizer } as const;
  const passes: Pass[] = [];
  for (const [set, cut] of cuts.entries()) {
    for (const [index, piece] of (await cut.make(crew, meters[set])).entries()) {
      const targets = placements[set].map((parts) => parts[index]);
      passes.push({ plan: plans.get(lanesOf(degree, piece.rows)) as Plan, piece, delivery, targets });
    }
  }
  const results = await runPasses(crew, passes, meters[cuts.length]);
  meter.finish();
  return cuts.map(({ lengths }) => {
    const own = results.splice(0, lengths.length);
    return outputs.map((_, output) => own.map((parts) => parts[output]));
  });
}
