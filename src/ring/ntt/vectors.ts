/**
 * The NTT on a CPU. A block of the grid takes whole rows. Steps of up to three bits go depth first, so that the lower
 * ones work within the cache. In the last, a square of vectors is transposed, which turns the butterflies inside
 * vectors into butterflies between them. Rows of 64-bit words, and tiny rows, use scalars.
 */
import { blockIndex, defineKernel, loop, loopOver, type Received, U32 } from '../../kernel/builder.ts';
import type { CpuTarget } from '../../kernel/ir.ts';
import { times } from '../../support/arrays.ts';
import { type Element, loadField } from '../kernels/field.ts';
import { jobOf, ROWS, type RowShape, widestLanes } from '../kernels/rows.ts';
import {
  type Direction,
  evenSteps,
  type Held,
  layOutSteps,
  loadInput,
  type NttSchedule,
  runStep,
  type Step,
  twiddlesOf,
} from './steps.ts';

/** A block takes at least this many elements, which makes the cost of claiming it small. */
const BLOCK_ELEMENTS = 4096;

/** The shuffles are those that every instruction set has: interleaving within 128 bits, and swapping larger parts. */
function transposed(square: U32[]): U32[] {
  const lanes = square.length;
  const rows = [...square];
  const mix = (distance: number, pick: (lane: number, side: number) => number): void => {
    for (let row = 0; row < lanes; row++) {
      if (row & distance) continue;
      const [a, b] = [rows[row], rows[row + distance]];
      [rows[row], rows[row + distance]] = times(2, (side) =>
        a.shuffle(
          b,
          times(lanes, (lane) => pick(lane, side)),
        ),
      );
    }
  };
  const interleave = (lane: number, side: number): number =>
    (lane & 1) * lanes + (lane & ~3) + 2 * side + ((lane >> 1) & 1);
  mix(2, interleave);
  mix(1, interleave);
  for (let bit = 4; bit < lanes; bit *= 2)
    mix(bit, (lane, side) => (lane & bit ? lanes : 0) + (lane & ~bit) + side * bit);
  return rows;
}

function transformRow(
  shape: RowShape,
  direction: Direction,
  lanes: number,
  steps: Step[],
  values: Received<typeof ROWS>,
  row: U32,
): void {
  const { table, from, to } = jobOf(values, row);
  const field = loadField(shape, table, lanes);
  const isInverse = direction === 'inverse';
  const withinVectors = lanes > 1 ? steps[steps.length - 1] : undefined;
  const between = lanes > 1 ? steps.slice(0, -1) : steps;

  /** The leaf: the lowest step between vectors, and the one within them. */
  function withLeaf(held: Held, node: U32, runOwn: (held: Held) => Element[], leaf: Step): Element[] {
    const runLeaf = (square: Held): Element[] => {
      const twiddles = twiddlesOf(shape, field, table, direction, leaf, node.mul(lanes));
      return transposed(
        runStep(shape, field, direction, leaf, transposed(square as U32[]), twiddles) as U32[],
      );
    };
    return isInverse ? runOwn(runLeaf(held)) : runLeaf(runOwn(held));
  }

  function runPass(level: number, node: U32): void {
    const step = between[level];
    const isLowest = level === between.length - 1;
    const isFirst = isInverse ? isLowest : level === 0;
    const twiddles = twiddlesOf(shape, field, table, direction, step, node);
    const first = node.shl(step.low + step.bits);
    const runColumn = (index: U32): void => {
      const input = loadInput(
        shape,
        field,
        isFirst ? direction : 'forward',
        isFirst ? values.from : values.to,
        isFirst ? from : to,
        index,
      );
      const held = times(2 ** step.bits, (place) => input(place << step.low));
      const runOwn = (inputs: Held): Element[] => runStep(shape, field, direction, step, inputs, twiddles);
      const results = isLowest && withinVectors ? withLeaf(held, node, runOwn, withinVectors) : runOwn(held);
      const output = values.to.at(to, field.bytes << shape.logSize).at(index, field.bytes);
      for (const [place, value] of results.entries()) output.at(place << step.low, field.bytes).store(value);
    };
    if (isLowest) runColumn(first);
    else loopOver(first, first.add(2 ** step.low), lanes, runColumn);
  }

  function visit(level: number, node: U32): void {
    if (!isInverse) runPass(level, node);
    const children = 2 ** between[level].bits;
    if (level + 1 < between.length) loop(children, (child) => visit(level + 1, node.mulAdd(children, child)));
    if (isInverse) runPass(level, node);
  }
  visit(0, U32.of(0));
}

export function vectorSchedule(target: CpuTarget, shape: RowShape): NttSchedule {
  const widest = widestLanes(target, shape.kind);
  const lanes = widest ** 2 <= 2 ** shape.logSize ? widest : 1;
  const laneBits = Math.log2(lanes);
  // Scalars have too few registers for more than two bits at a time.
  const outer = evenSteps(shape.logSize - 2 * laneBits, lanes > 1 ? 3 : 2).map((bits) => ({
    bits,
    group: 1,
  }));
  const leaf = [
    { bits: laneBits, group: 1 },
    { bits: laneBits, group: lanes, isSplit: true },
  ];
  const steps = layOutSteps(shape, lanes > 1 ? [...outer, ...leaf] : outer);
  const blockRows = Math.max(1, BLOCK_ELEMENTS >> shape.logSize);
  return {
    steps,
    define(direction) {
      const kernel = defineKernel({ name: direction, target, parameters: ROWS }, (values) => {
        const first = blockIndex().mul(blockRows);
        loopOver(first, first.add(blockRows).min(values.rows), 1, (row) =>
          transformRow(shape, direction, lanes, steps, values, row),
        );
      });
      return {
        kernels: [kernel],
        launches: (values) => [kernel.launch(Math.ceil(values.rows / blockRows), values)],
      };
    },
  };
}
