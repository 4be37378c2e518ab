/** Chooses a goal for a run, and keeps each circuit's schedules for as long as the circuit lives. */

import type { Circuit } from '../../integer/circuit/circuit.ts';
import { blocksIn } from '../../integer/circuit/types.ts';
import type { Goal } from '../../lut/graph.ts';
import type { Plan } from '../../lut/plan.ts';
import { remembered } from '../../support/caches.ts';
import type { Task } from '../../support/tasks.ts';
import type { Engine } from '../core/engine.ts';
import { encodePlan } from './encode.ts';
import type { Timer } from './levels.ts';
import { findProducers, rankDepthFirst } from './ordering.ts';
import { RowLayout } from './row.ts';
import type { Program } from './runner.ts';
import { type LaunchWidth, makeSchedule } from './schedule.ts';
import type { SplitProgram } from './split.ts';

/** If the plan with the fewest bootstraps uses this share of the device, a shallower one could gain too little to plan. */
const BUSY_ENOUGH = 0.8;

/** The goal whose plan should finish these rows sooner. */
export function* fasterGoal(circuit: Circuit, rows: number, timer: Timer): Task<Goal> {
  const milliseconds = ({ levelWidths }: Plan): number =>
    levelWidths.reduce((total, width) => total + timer(width * rows), 0);
  const fewest = yield* circuit.plan('throughput');
  const time = milliseconds(fewest);
  if (timer(fewest.bootstrapCount * rows) >= BUSY_ENOUGH * time) return 'throughput';
  return milliseconds(yield* circuit.plan('latency')) < time ? 'latency' : 'throughput';
}

export class ProgramCache {
  private readonly programs = new WeakMap<Plan, Program>();
  private readonly splitPrograms = new WeakMap<Plan, Map<number, SplitProgram>>();

  constructor(private readonly engine: Engine) {}

  *prepare(circuit: Circuit, rows: number, goal: Goal | undefined): Task<Program> {
    const timer: Timer = (count) => this.engine.milliseconds(count);
    const plan = yield* circuit.plan(goal ?? (yield* fasterGoal(circuit, rows, timer)));
    const program = this.programs.get(plan) ?? (yield* this.make(circuit, plan, this.engine));
    this.programs.set(plan, program);
    return program;
  }

  /** For one row on several devices. Its stages are wide enough for `peers` devices like this one. */
  *prepareSplit(circuit: Circuit, plan: Plan, peers: number): Task<SplitProgram> {
    const known = remembered(this.splitPrograms, plan, () => new Map());
    if (!known.has(peers)) {
      const { wave, capacity } = this.engine;
      const program = yield* this.make(circuit, plan, { wave: peers * wave, capacity: peers * capacity });
      const producers = findProducers(plan);
      known.set(peers, { ...program, producers, ranks: yield* rankDepthFirst(plan, producers) });
    }
    return known.get(peers) as SplitProgram;
  }

  private *make({ definition }: Circuit, plan: Plan, width: LaunchWidth): Task<Program> {
    const layout = new RowLayout(plan, {
      inputs: definition.inputs.map(({ shape }) => ({ blocks: blocksIn(shape), isPlain: shape.isPlain })),
      outputBlocks: definition.outputs.map(({ shape }) => blocksIn(shape)),
    });
    const schedule = yield* makeSchedule(plan, width, this.engine.slotBudget);
    return { layout, schedule, words: yield* encodePlan(plan) };
  }
}
