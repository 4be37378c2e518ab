/**
 * Rows that are on the device together, each with its own run of slots. They take turns in filling launches, so a
 * launch mixes stages and rows, and is a whole number of waves whenever there is that much to do.
 */

import type { Sums } from '../../lut/plan.ts';
import type { Bootstrap, Load, Sum } from '../core/batch.ts';
import type { TorusWords } from './encode.ts';
import type { Row } from './row.ts';
import { type LaunchWidth, launchSize, type Schedule } from './schedule.ts';

/** Where a stored block belongs. */
export interface Destination<Receiver = Row> {
  readonly row: Receiver;
  readonly output: number;
}

/** The work of one launch, in the order in which it must happen. */
export interface Step {
  readonly loads: Load[];
  readonly bootstraps: Bootstrap[];
  readonly stores: Sum[];
  readonly destinations: Destination[];
}

/** A row, and where its run of slots starts. */
interface PlacedRow {
  readonly row: Row;
  readonly firstSlot: number;
}

function sumOf(
  { slots }: Schedule,
  firstSlot: number,
  sums: Sums,
  index: number,
  constants: Int32Array,
): Sum {
  const terms = sums.terms.get(index);
  for (let at = 0; at < terms.length; at += 2) terms[at] = firstSlot + slots[terms[at]];
  return { terms, constant: constants[index] };
}

export function outputOf(schedule: Schedule, words: TorusWords, firstSlot: number, output: number): Sum {
  return sumOf(schedule, firstSlot, schedule.plan.outputs, output, words.outputConstants);
}

export function bootstrapOf(
  schedule: Schedule,
  { tables, tableNumbers, constants }: TorusWords,
  { row, firstSlot }: PlacedRow,
  index: number,
): Bootstrap {
  const { plan, slots } = schedule;
  return {
    input: sumOf(schedule, firstSlot, plan.encrypted, index, constants),
    table: tables[tableNumbers[index]],
    span: plan.encrypted.spans.get(index),
    results: plan.encrypted.results.get(index).map((value) => firstSlot + slots[value]),
    salt: row.salt + index,
  };
}

/** How far one row has got through the schedule. */
interface RowCursor extends PlacedRow {
  stage: number;
  /** The stage's bootstraps, and how many of them have been launched. */
  bootstraps: number[];
  launched: number;
}

export class RowGroup {
  /** Round robin: a row that finishes a stage goes to the back. */
  private cursors: RowCursor[];

  constructor(
    private readonly schedule: Schedule,
    private readonly words: TorusWords,
    private readonly width: LaunchWidth,
    rows: readonly Row[],
  ) {
    const bootstraps = schedule.bootstraps.get(0);
    this.cursors = rows.map((row, index) => ({
      row,
      firstSlot: index * schedule.slotCount,
      stage: 0,
      bootstraps,
      launched: 0,
    }));
  }

  get isFinished(): boolean {
    return this.cursors.length === 0;
  }

  nextStep(): Step {
    const step: Step = { loads: [], bootstraps: [], stores: [], destinations: [] };
    const ready = this.cursors.reduce((sum, cursor) => sum + cursor.bootstraps.length - cursor.launched, 0);
    const quota = launchSize(ready, this.width);
    const isFull = (): boolean =>
      quota > 0 ? step.bootstraps.length === quota : step.stores.length >= this.width.capacity;
    let served = 0;
    while (served < this.cursors.length && !isFull() && this.serve(this.cursors[served], step, quota))
      served++;

    const goingOn = this.cursors
      .slice(0, served)
      .filter((cursor) => cursor.stage < this.schedule.bootstraps.count);
    this.cursors = [...this.cursors.slice(served), ...goingOn];
    return step;
  }

  /** Adds as much of a row's stage as the quota allows. Returns whether that ended the stage. */
  private serve(cursor: RowCursor, step: Step, quota: number): boolean {
    const { schedule, words } = this;
    const { loads, stores, slots, bootstraps } = schedule;
    if (cursor.launched === 0) {
      for (const value of loads.get(cursor.stage))
        step.loads.push(cursor.row.load(value, cursor.firstSlot + slots[value]));
    }
    while (cursor.launched < cursor.bootstraps.length) {
      if (step.bootstraps.length === quota) return false;
      step.bootstraps.push(bootstrapOf(schedule, words, cursor, cursor.bootstraps[cursor.launched++]));
    }
    for (const output of stores.get(cursor.stage)) {
      step.stores.push(outputOf(schedule, words, cursor.firstSlot, output));
      step.destinations.push({ row: cursor.row, output });
    }
    cursor.stage++;
    cursor.launched = 0;
    if (cursor.stage < bootstraps.count) cursor.bootstraps = bootstraps.get(cursor.stage);
    return true;
  }
}
