/** Chooses a goal for a run, and keeps each circuit's schedules for as long as the circuit lives. */

import type { Circuit } from '../../integer/circuit/circuit.ts';
import { blocksIn } from '../../integer/circuit/types.ts';
import type { Goal } from '../../lut/graph.ts';
import type { Plan } from '../../lut/plan.ts';
import type { Task } from '../../support/tasks.ts';
import type { Engine } from '../core/engine.ts';
import { encodePlan } from './encode.ts';
import { RowLayout } from './row.ts';
import type { Program } from './runner.ts';
import { makeSchedule } from './schedule.ts';

/** If the plan with the fewest bootstraps uses this share of the device, a shallower one could gain too little to plan. */
const BUSY_ENOUGH = 0.8;

export class ProgramCache {
  private readonly programs = new WeakMap<Plan, Program>();

  constructor(private readonly engine: Engine) {}

  *prepare(circuit: Circuit, rows: number, goal: Goal | undefined): Task<Program> {
    const plan = goal ? yield* circuit.plan(goal) : yield* this.fasterPlan(circuit, rows);
    const known = this.programs.get(plan);
    if (known) return known;

    const { inputs, outputs } = circuit.definition;
    const layout = new RowLayout(plan, {
      inputs: inputs.map(({ shape }) => ({ blocks: blocksIn(shape), isPlain: shape.isPlain })),
      outputBlocks: outputs.map(({ shape }) => blocksIn(shape)),
    });
    const schedule = yield* makeSchedule(plan, this.engine, this.engine.slotBudget);
    const program = { layout, schedule, words: yield* encodePlan(plan) };
    this.programs.set(plan, program);
    return program;
  }

  private milliseconds({ levelWidths }: Plan, rows: number): number {
    return levelWidths.reduce((total, width) => total + this.engine.milliseconds(width * rows), 0);
  }

  private *fasterPlan(circuit: Circuit, rows: number): Task<Plan> {
    const fewest = yield* circuit.plan('throughput');
    const time = this.milliseconds(fewest, rows);
    if (this.engine.milliseconds(fewest.bootstrapCount * rows) >= BUSY_ENOUGH * time) return fewest;
    const shallowest = yield* circuit.plan('latency');
    return this.milliseconds(shallowest, rows) < time ? shallowest : fewest;
  }
}
