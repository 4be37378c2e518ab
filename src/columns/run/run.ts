/** Runs a circuit on sets of columns: cuts them into pieces, plans for each length, and gathers the outputs. */
import type { Turn } from '../../device/workspace.ts';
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
import type { Pass } from './piece.ts';
import { type Operand, Pieces } from './pieces.ts';
import { type Placed, place } from './residents.ts';

export interface Settings extends Watchers {
  readonly goal?: Goal;
  readonly resident?: boolean;
  readonly rerandomizer?: EncryptionKey;
}

/** A resident output has memory of the turn's, which its caller keeps. */
export interface Output {
  readonly parts: readonly Part[];
  readonly placed?: Placed;
}

export async function runCircuit(
  engine: Engine,
  definition: Definition,
  sets: readonly (readonly Operand[])[],
  settings: Settings,
  turn: Turn,
): Promise<Output[][]> {
  const { library } = engine;
  const { degree } = library.parameters;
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
  const placements: Placed[][] = cuts.map(() => []);
  for (const [set, { lengths }] of cuts.entries()) {
    for (const blocks of resident ? outputs : [])
      placements[set].push(await place(library, turn, lengths, blocks));
  }

  const meter = new Meter(settings);
  const meters = meter.split([...cuts.map((cut) => cut.cost), cost || 1]);
  const delivery = { outputs, form: resident ? 'resident' : 'expanded', rerandomizer } as const;
  const passes: Pass[] = [];
  for (const [set, cut] of cuts.entries()) {
    for (const [index, piece] of (await cut.make(engine, meters[set])).entries()) {
      const addresses = placements[set].map(({ parts }) => parts[index].address);
      passes.push({ plan: plans.get(lanesOf(degree, piece.rows)) as Plan, piece, delivery, addresses });
    }
  }
  const results = await engine.run(passes, meters[cuts.length]);
  meter.finish();
  return cuts.map(({ lengths }, set) => {
    const own = results.splice(0, lengths.length);
    return outputs.map((_, output) => ({
      parts: own.map((parts) => parts[output]),
      placed: placements[set][output],
    }));
  });
}
