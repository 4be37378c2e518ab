/** Copies rows with each element moved to the place that is its index with the bits reversed, for any device. */
import {
  allocateShared,
  barrier,
  blockIndex,
  defineKernel,
  type Launch,
  loop,
  loopOver,
  type Pointer,
  shareAmongThreads,
  threadIndex,
  type Word,
} from '../../kernel/builder.ts';
import type { Kernel, Target } from '../../kernel/ir.ts';
import { reverseBits } from '../../support/arrays.ts';
import type { RowShape } from './rows.ts';
import { accessFor } from './wide-field.ts';

const REORDER = { to: 'global', from: 'global', elements: 'u32' } as const;

const SIDE_LOG = 5;
const SIDE = 2 ** SIDE_LOG;
const TILE = SIDE * SIDE;

export interface Reorderer extends Kernel {
  reorder(to: number, from: number, rows: number): Launch;
}

/** The side that is consecutive in memory goes across a GPU's threads, and innermost on a CPU. */
function eachCell(target: Target, build: (row: Word, column: Word) => void): void {
  const unrolled = (cell: (place: number) => void): void => {
    for (let place = 0; place < SIDE; place++) cell(place);
  };
  if (target.style === 'cpu') {
    loop(SIDE, (row) => unrolled((column) => build(row, column)));
  } else {
    const column = threadIndex();
    unrolled((row) => build(row, column));
  }
}

const reversedSide = (place: Word): Word =>
  typeof place === 'number' ? reverseBits(place, SIDE_LOG) : place.reversed(SIDE_LOG);

export function reorderKernel(target: Target, { kind, logSize }: RowShape): Reorderer {
  const { bytes, load } = accessFor(kind);
  const middleBits = logSize - 2 * SIDE_LOG;
  const options = { name: 'reorder', target, threads: middleBits < 0 ? 256 : SIDE, parameters: REORDER };
  const kernel = defineKernel(options, ({ to, from, elements }) => {
    if (middleBits < 0) {
      // A whole row is a few cache lines, so it can be gathered directly.
      const first = blockIndex().mul(TILE);
      shareAmongThreads(elements.sub(first).min(TILE), (offset) => {
        const index = first.add(offset);
        const source = index.and(-(2 ** logSize)).or(index.bits(0, logSize).reversed(logSize));
        to.at(index, bytes).store(load(from.at(source, bytes)));
      });
      return;
    }
    // An index is (top five bits, middle, bottom five). A block transposes the square that has one middle.
    const [row, middle] = blockIndex().divRem(2 ** middleBits);
    const square = allocateShared(SIDE * (SIDE + 1) * bytes);
    const inSquare = (top: Word, bottom: Word): Pointer =>
      square.at(top, (SIDE + 1) * bytes).at(bottom, bytes);
    const inRow = (start: Pointer, top: Word, bottom: Word): Pointer =>
      start.at(top, bytes << (logSize - SIDE_LOG)).at(bottom, bytes);
    const source = from.at(row, bytes << logSize).at(middle, SIDE * bytes);
    const destination = to.at(row, bytes << logSize).at(middle.reversed(middleBits), SIDE * bytes);
    if (target.style === 'cpu') {
      // A core cannot foresee accesses this scattered, so each block asks for its share of the next row, in order.
      for (const rows of [from, to]) {
        const share = rows.at(blockIndex(), TILE * bytes).at(1, bytes << logSize);
        loopOver(0, TILE * bytes, 64, (offset) => share.at(offset, 1).prefetch());
      }
    }
    eachCell(target, (top, bottom) => inSquare(top, bottom).store(load(inRow(source, top, bottom))));
    barrier();
    eachCell(target, (top, bottom) =>
      inRow(destination, top, bottom).store(load(inSquare(reversedSide(bottom), reversedSide(top)))),
    );
  });
  const reorder = (to: number, from: number, rows: number): Launch => {
    const elements = rows * 2 ** logSize;
    return kernel.launch(Math.ceil(elements / TILE), { to, from, elements });
  };
  return Object.assign(kernel, { reorder });
}
