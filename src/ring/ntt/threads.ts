/**
 * The NTT on a GPU. The lowest index bits, as many as shared memory holds, are one kernel: each thread holds 16
 * elements, and between steps the threads exchange them through a tile. Any bits above the tile are done first, by
 * kernels that work in registers alone and run at the speed of memory.
 */
import {
  allocateShared,
  barrier,
  blockIndex,
  defineKernel,
  type Pointer,
  threadIndex,
  U32,
  when,
} from '../../kernel/builder.ts';
import type { GpuTarget } from '../../kernel/ir.ts';
import { times } from '../../support/arrays.ts';
import { type Element, loadField, wordBytes } from '../kernels/field.ts';
import { jobOf, ROWS, type RowShape } from '../kernels/rows.ts';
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

const HELD_LOG = 4;
const HELD = 2 ** HELD_LOG;
const THREADS = 256;
/** A multiprocessor should hold this many threads of the tile kernel. With more, they run out of registers. */
const RESIDENT_THREADS = 768;
const MAX_OUTER_BITS = 5;

interface Pass {
  readonly kernel: ReturnType<typeof defineKernel<typeof ROWS>>;
  blocks(rows: number): number;
}

/**
 * The first pass of a transform reads its input. Later ones work in place on its output, and never name the input:
 * a kernel that loads through an aliased parameter is printed twice, which crowds the instruction cache.
 */
interface Role {
  readonly direction: Direction;
  readonly isFirst: boolean;
}

/** One step, with a thread for each of its butterflies' columns. */
function registerPass(target: GpuTarget, shape: RowShape, { direction, isFirst }: Role, step: Step): Pass {
  const { low, bits } = step;
  const rowThreads = 2 ** (shape.logSize - bits);
  const kernel = defineKernel(
    { name: `${direction}Bits${low}`, target, threads: THREADS, parameters: ROWS },
    (values) => {
      const [row, column] = blockIndex().mulAdd(THREADS, threadIndex()).divRem(rowThreads);
      when(row.lt(values.rows), () => {
        const { table, from, to } = jobOf(values, row);
        const field = loadField(shape, table);
        const node = column.shr(low);
        const index = node.shl(low + bits).or(column.bits(0, low));
        const [source, sourceRow] = isFirst ? [values.from, from] : [values.to, to];
        const input = loadInput(shape, field, direction, source, sourceRow, index);
        const held = times(2 ** bits, (place) => input(place << low));
        const results = runStep(
          shape,
          field,
          direction,
          step,
          held,
          twiddlesOf(shape, field, table, direction, step, node),
        );
        const output = values.to.at(to, field.bytes << shape.logSize).at(index, field.bytes);
        for (const [place, value] of results.entries()) output.at(place << low, field.bytes).store(value);
      });
    },
  );
  return { kernel, blocks: (rows) => Math.ceil((rows * rowThreads) / THREADS) };
}

/** A tile in shared memory, with one element of padding after each row of banks. */
class Tile {
  private readonly bankLog: number;
  readonly bytes: number;

  constructor(
    readonly log: number,
    private readonly elementBytes: number,
  ) {
    this.bankLog = Math.log2(128 / elementBytes);
    this.bytes = this.offsetOf(2 ** log);
  }

  offsetOf(index: number): number {
    return (index + (index >> this.bankLog)) * this.elementBytes;
  }

  locate(start: Pointer, index: U32): Pointer {
    return start.at(index.add(index.shr(this.bankLog)), this.elementBytes);
  }

  /**
   * The first of a thread's elements while it holds index bits `low` to `low + 3`. With this padding, index bits b and
   * b + bankLog move an element by the same number of banks. Giving a warp's lanes one of each such pair leaves no conflict.
   */
  firstIndex(thread: U32, low: number): U32 {
    const free = times(this.log, (bit) => bit).filter((bit) => bit < low || bit >= low + HELD_LOG);
    const laneBits = times(this.bankLog, (bank) => free.find((bit) => bit % this.bankLog === bank)).filter(
      (bit) => bit !== undefined,
    );
    const order = [...laneBits.sort((a, b) => a - b), ...free.filter((bit) => !laneBits.includes(bit))];
    let index = U32.of(0);
    for (let from = 0, count = 1; from < order.length; from += count) {
      for (count = 1; order[from + count] === order[from] + count; ) count++;
      index = index.or(thread.bits(from, count).shl(order[from]));
    }
    return index;
  }
}

/** The steps within a tile. Small transforms go several to a block. */
function tilePass(
  target: GpuTarget,
  shape: RowShape,
  { direction, isFirst }: Role,
  tile: Tile,
  steps: Step[],
): Pass {
  const tileThreads = 2 ** (tile.log - HELD_LOG);
  const blockTiles = Math.max(1, THREADS / 2 / tileThreads);
  const rowTiles = 2 ** (shape.logSize - tile.log);
  // Global memory is read and written with the highest bits held, which makes a warp's accesses consecutive.
  const outermost = tile.log - HELD_LOG;
  const threads = blockTiles * tileThreads;
  const residentBlocks = Math.max(1, Math.floor(RESIDENT_THREADS / threads));
  const options = { name: `${direction}Tile`, target, threads, residentBlocks, parameters: ROWS };
  const kernel = defineKernel(options, (values) => {
    const [tileInBlock, thread] = threadIndex().divRem(tileThreads);
    // Neighbouring blocks take the same part of different rows, and so find its twiddles in the cache.
    const wanted = blockIndex().mulAdd(blockTiles, tileInBlock);
    const tiles = values.rows.mul(rowTiles);
    const [part, row] = wanted.min(tiles.sub(1)).divRem(values.rows);
    const { table, from, to } = jobOf(values, row);
    const field = loadField(shape, table);
    const shared = allocateShared(blockTiles * tile.bytes).at(tileInBlock, tile.bytes);
    const inRow = (low: number): U32 => part.shl(tile.log).or(tile.firstIndex(thread, low));

    const [source, sourceRow] = isFirst ? [values.from, from] : [values.to, to];
    const input = loadInput(shape, field, direction, source, sourceRow, inRow(outermost));
    let held: Held = times(HELD, (place) => input(place << outermost));
    let heldLow = outermost;
    const hold = (low: number): void => {
      if (low === heldLow) return;
      const [written, read] = [heldLow, low].map((bit) => tile.locate(shared, tile.firstIndex(thread, bit)));
      // A thread overwrites only what it last read itself, so one barrier is enough.
      for (const [place, value] of held.entries())
        written.at(tile.offsetOf(place << heldLow), 1).store(value as Element);
      barrier();
      held = times(HELD, (place) => field.load(read.at(tile.offsetOf(place << low), 1)));
      heldLow = low;
    };
    for (const step of direction === 'inverse' ? steps.toReversed() : steps) {
      hold(step.low + step.bits - HELD_LOG);
      const node = inRow(heldLow).shr(step.low + step.bits);
      held = runStep(
        shape,
        field,
        direction,
        step,
        held,
        twiddlesOf(shape, field, table, direction, step, node),
      );
    }
    hold(outermost);
    when(wanted.lt(tiles), () => {
      const output = values.to.at(to, field.bytes << shape.logSize).at(inRow(outermost), field.bytes);
      for (const [place, value] of held.entries())
        output.at(place << outermost, field.bytes).store(value as Element);
    });
  });
  return { kernel, blocks: (rows) => Math.ceil((rows * rowTiles) / blockTiles) };
}

/** The whole row if it fits, which saves a trip through memory; otherwise a size at which many blocks overlap. */
function chooseTile(target: GpuTarget, { kind, logSize }: RowShape): Tile {
  const bytes = wordBytes(kind);
  const fits = (log: number): boolean =>
    2 ** (log - HELD_LOG) <= target.maxThreads && new Tile(log, bytes).bytes <= target.maxSharedBytes;
  if (logSize <= HELD_LOG) return new Tile(0, bytes);
  const partLog = Math.min(logSize, Math.max(11, logSize - MAX_OUTER_BITS));
  let log = bytes << logSize <= 2 ** 16 && fits(logSize) ? logSize : partLog;
  while (!fits(log)) log--;
  return new Tile(log, bytes);
}

export function threadSchedule(target: GpuTarget, shape: RowShape): NttSchedule {
  const tile = chooseTile(target, shape);
  const outerBits = evenSteps(shape.logSize - tile.log, MAX_OUTER_BITS);
  const tileBits = times(Math.ceil(tile.log / HELD_LOG), (index) =>
    index === 0 ? tile.log % HELD_LOG || HELD_LOG : HELD_LOG,
  );
  const steps = layOutSteps(
    shape,
    [...outerBits, ...tileBits].map((bits) => ({ bits, group: Infinity })),
  );
  return {
    steps,
    define(direction) {
      const last = outerBits.length - (tile.log > 0 ? 0 : 1);
      const roleOf = (index: number): Role => {
        const isFirst = index === (direction === 'inverse' ? last : 0);
        return { direction: direction === 'padded' && !isFirst ? 'forward' : direction, isFirst };
      };
      const passes = outerBits.map((_, index) => registerPass(target, shape, roleOf(index), steps[index]));
      if (tile.log > 0) passes.push(tilePass(target, shape, roleOf(last), tile, steps.slice(last)));
      if (direction === 'inverse') passes.reverse();
      return {
        kernels: passes.map((pass) => pass.kernel),
        launches: (values) => passes.map(({ kernel, blocks }) => kernel.launch(blocks(values.rows), values)),
      };
    },
  };
}
