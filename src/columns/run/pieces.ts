/**
 * Cuts a call's columns into pieces in which all their rows line up. Columns of equal length have the same parts, unless
 * `concat` made them of different ones. Then a piece ends wherever any part does, and the rows of a piece that starts in the
 * middle of a part are moved to the front, which takes a bootstrap for each block.
 */
import type { Crew } from '../../circuit/team/crew.ts';
import type { Shape } from '../../integer/circuit/types.ts';
import { sourceBlock } from '../../lut/block.ts';
import { times } from '../../support/arrays.ts';
import { BoundedMap, remembered } from '../../support/caches.ts';
import { CipherloomError } from '../../support/errors.ts';
import { runNow } from '../../support/tasks.ts';
import { blocksPerRow, largestAt, type Nibbles } from '../core/nibbles.ts';
import { capacityOf, type Part, partLengthsOf } from '../core/parts.ts';
import { graphFor } from '../plan/circuits.ts';
import { INPUT, type Plan } from '../plan/plan.ts';
import { makePlan, STORED_UNIT } from '../plan/planner.ts';
import type { Engine } from './engine.ts';
import type { Meter } from './meter.ts';
import { runPasses } from './passes.ts';
import { type Pass, type Piece, type PieceInput, viewOf } from './piece.ts';

/** An input of a call. `what` names it, as the subject of a sentence. */
export type Operand = { readonly what: string; readonly shape: Shape; readonly rows: number } & (
  | { readonly parts: readonly Part[] }
  | { readonly nibbles: Nibbles }
);

/** The rows of a call. A column of one goes with any length. */
export function commonLength(operands: readonly Operand[]): number {
  const [first, ...others] = operands.filter(({ rows }) => rows > 1);
  const other = others.find(({ rows }) => rows !== first.rows);
  if (!other) return first?.rows ?? 1;
  const [a, b] = [first, other].map(({ rows }) => rows.toLocaleString('en-US'));
  throw new CipherloomError(
    'TYPE_MISMATCH',
    `${first.what} has ${a} rows, but ${other.what.replace(/^./, (letter) => letter.toLowerCase())} has ${b}. Columns must have the same length, or one row.`,
  );
}

/** The rows of each piece. */
function pieceLengths(operands: readonly Operand[], degree: number): number[] {
  const rows = commonLength(operands);
  const ends = new Set<number>();
  for (const operand of operands) {
    let end = 0;
    for (const part of 'parts' in operand && operand.rows === rows ? operand.parts : []) {
      end += part.rows;
      ends.add(end);
    }
  }
  if (ends.size === 0) return partLengthsOf(degree, rows);
  return [...ends].sort((a, b) => a - b).map((end, index, all) => end - (all[index - 1] ?? 0));
}

/** Its outputs are its inputs, with no bootstrap. They stay in the fine form, so they gain no noise to speak of. */
export function copyingPlan(blocks: number): Plan {
  return {
    sharesBootstraps: true,
    inputPlaces: times(blocks, (block) => block),
    inputUnit: STORED_UNIT,
    outputUnit: STORED_UNIT,
    levels: new Int8Array(blocks).fill(INPUT),
    clear: [],
    steps: [],
    outputs: times(blocks, (block) => ({ terms: [[block, 1]], constant: 0 })),
    errors: [],
  };
}

/** Brings each block to slots, where its rows can be moved. */
function movingPlan(shape: Shape): Plan {
  const graph = graphFor('whole');
  const inputs = times(blocksPerRow(shape), (block) =>
    sourceBlock(graph.addInput(false), 0, largestAt(shape, block)),
  );
  const outputs = inputs.map((input) => graph.bootstrap(input, (value) => value));
  const inputPlaces = inputs.map((_, block) => block);
  return runNow(
    makePlan(graph, { inputPlaces, rangeOf: (input) => inputs[input], outputs, movesRows: true }),
  );
}

const plans = new BoundedMap<string, Plan>(64);

/** The pieces of one call, with the passes that must come first. */
export class Pieces {
  readonly lengths: number[];
  private readonly passes: Pass[] = [];
  /** For each piece and operand, the input, or the number of the pass that makes it. */
  private readonly inputs: (PieceInput | number)[][];

  constructor(operands: readonly Operand[], degree: number) {
    this.lengths = pieceLengths(operands, degree);
    const columns = operands.map((operand) => this.cut(operand));
    this.inputs = this.lengths.map((_, piece) => columns.map((column) => column[piece]));
  }

  /** About how many bootstraps the passes take. */
  get cost(): number {
    return this.passes.reduce((sum, { plan }) => sum + plan.steps.length + 0.1, 0);
  }

  private prepare(plan: Plan, part: Part, delivery: Omit<Pass['delivery'], 'outputs'>): number {
    const piece = { rows: part.rows, inputs: [viewOf(part)] };
    return this.passes.push({ plan, piece, delivery: { ...delivery, outputs: [part.blocks] } }) - 1;
  }

  private cut(operand: Operand): (PieceInput | number)[] {
    const { lengths } = this;
    const { shape } = operand;
    let [index, start] = [0, 0];
    if ('nibbles' in operand) {
      return lengths.map((rows) => {
        start += rows;
        const isShared = operand.rows === 1;
        return {
          plain: operand.nibbles.map((block) => (isShared ? block : block.subarray(start - rows, start))),
          isShared,
        };
      });
    }
    const longest = lengths.reduce((most, rows) => Math.max(most, rows));
    if (operand.rows === 1) {
      const [part] = operand.parts;
      const plan = remembered(plans, `copy ${part.blocks}`, () => copyingPlan(part.blocks));
      const input =
        longest === 1
          ? viewOf(part)
          : this.prepare(plan, part, { form: 'fine', rows: longest, spreads: true });
      return lengths.map(() => input);
    }
    return lengths.map((rows) => {
      if (start === operand.parts[index].rows) [index, start] = [index + 1, 0];
      const [part, moveBy] = [operand.parts[index], start];
      start += rows;
      if (moveBy % capacityOf(rows) === 0) return viewOf(part, rows, moveBy);
      const plan = remembered(plans, `move ${shape.scalar.bits} ${part.blocks}`, () => movingPlan(shape));
      return this.prepare(plan, part, { form: 'expanded', rows, moveBy });
    });
  }

  async make(crew: Crew<Engine>, meter: Meter): Promise<Piece[]> {
    const made = await runPasses(crew, this.passes, meter);
    return this.inputs.map((inputs, piece) => ({
      rows: this.lengths[piece],
      inputs: inputs.map((input) =>
        typeof input === 'number' ? viewOf(made[input][0], this.lengths[piece]) : input,
      ),
    }));
  }
}
