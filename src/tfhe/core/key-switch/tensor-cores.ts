/**
 * The key switch on a GPU's integer tensor cores. Digits are signed bytes. Each key word is split into four
 * unsigned bytes, whose four products are shifted and added at the end.
 *
 * The inner dimension runs over (level, mask word), in steps of 64. Both matrices are stored step by step:
 *
 *   digits  [step][ciphertext][64 bytes]
 *   key     [step][group of 8 columns][byte of the word][column in the group][64 bytes]
 *
 * so that a warp loads 512 consecutive bytes at once, straight into the registers that the tensor cores read. A
 * warp holds the sums for 64 ciphertexts and 16 columns, and a block is four warps side by side. Small batches
 * also cut the inner dimension into slices, so that the whole card shares in reading the key.
 */
import {
  addByteMatrixProduct,
  atomicAdd,
  blockIndex,
  defineKernel,
  loopOver,
  threadIndex,
  type U32,
  Variable,
  WORD,
  when,
} from '../../../kernel/builder.ts';
import type { GpuTarget } from '../../../kernel/ir.ts';
import { chunks, roundUp, times } from '../../../support/arrays.ts';
import { SLOT_BYTES } from '../kernels/layout.ts';
import { DEGREE, type KeySwitchShape } from '../parameters.ts';
import { columnsOf, type KeySwitcher, negatedDigits, startSmall } from './key-switcher.ts';

const STEP = 64;
const STEPS_PER_LEVEL = DEGREE / STEP;
const TILE_ROWS = 64;
const TILE_COLUMNS = 64;
/** What a thread loads at once, and what a warp does. */
const THREAD_BYTES = 16;
const WARP_BYTES = 32 * THREAD_BYTES;
const MAX_SLICES = 16;

/** Packs the low bytes of sixteen words into four words. */
function packBytes(words: U32[]): U32[] {
  return chunks(words, 4).map((four) =>
    four.map((word, index) => word.and(0xff).shl(8 * index)).reduce((packed, byte) => packed.or(byte)),
  );
}

function defineArrange(target: GpuTarget, { levels }: KeySwitchShape) {
  const parameters = { key: 'global', rows: 'global', columns: 'u32' } as const;
  // A block serves one step of 32 columns; a thread, a quarter of the step in one column.
  return defineKernel({ name: 'arrangeSwitchKey', target, parameters }, ({ key, rows, columns }) => {
    const [step, tile] = blockIndex().divRem(columns.shr(5));
    const [level, stepInLevel] = step.divRem(STEPS_PER_LEVEL);
    const thread = threadIndex();
    const column = tile.mulAdd(32, thread.shr(2));
    const firstIndex = stepInLevel.mulAdd(STEP, thread.and(3).mul(THREAD_BYTES));
    const words = times(THREAD_BYTES, (offset) => {
      const row = firstIndex.add(offset).mulAdd(levels, level);
      return rows.at(row.mulAdd(columns, column), WORD).loadWord();
    });
    const group = step.mulAdd(columns, column).shr(3);
    const to = key.at(group, WORD * WARP_BYTES).at(thread.and(31), THREAD_BYTES);
    for (let byte = 0; byte < WORD; byte++) {
      to.at(byte, WARP_BYTES).store(...packBytes(words.map((word) => word.shr(8 * byte))));
    }
  });
}

function defineDecompose(target: GpuTarget, shape: KeySwitchShape) {
  const parameters = {
    digits: 'global',
    smalls: 'global',
    sums: 'global',
    rows: 'u32',
    dimension: 'u32',
    columns: 'u32',
  } as const;
  // A block serves one ciphertext; a thread, sixteen of its mask words.
  return defineKernel({ name: 'decompose', target, threads: DEGREE / THREAD_BYTES, parameters }, (values) => {
    const { digits, smalls, sums, rows, dimension, columns } = values;
    const ciphertext = blockIndex();
    const thread = threadIndex();
    const block = sums.at(ciphertext, SLOT_BYTES);
    const own = block.at(thread, THREAD_BYTES * WORD);
    const words = times(THREAD_BYTES / 4, (quad) => own.at(quad, 4 * WORD).loadWords(4)).flat();
    const decomposed = words.map((word) => negatedDigits(word, shape));
    for (let level = 0; level < shape.levels; level++) {
      const step = thread.shr(2).add(level * STEPS_PER_LEVEL);
      const to = digits.at(step.mulAdd(rows, ciphertext), STEP).at(thread.and(3), THREAD_BYTES);
      to.store(...packBytes(decomposed.map((levels) => levels[level])));
    }
    startSmall(smalls.at(ciphertext.mul(columns), WORD), block, dimension, columns);
  });
}

function defineMultiply(target: GpuTarget) {
  const parameters = {
    smalls: 'global',
    digits: 'global',
    key: 'global',
    count: 'u32',
    rows: 'u32',
    columns: 'u32',
    sliceSteps: 'u32',
  } as const;
  return defineKernel({ name: 'switchKey', target, parameters }, (values) => {
    const { smalls, digits, key, count, rows, columns, sliceSteps } = values;
    const [rest, rowTile] = blockIndex().divRem(rows.shr(Math.log2(TILE_ROWS)));
    const [slice, columnTile] = rest.divRem(columns.shr(Math.log2(TILE_COLUMNS)));
    const lane = threadIndex().and(31);
    const firstRow = rowTile.mul(TILE_ROWS);
    const firstColumn = columnTile.mulAdd(TILE_COLUMNS, threadIndex().shr(5).mul(16));

    // sums[16 rows][8 columns, then byte of the key word] are the four sums of one tensor-core tile.
    const sums = times(TILE_ROWS / 16, () => times(2 * WORD, () => times(4, () => new Variable(0))));
    const firstStep = slice.mul(sliceSteps);
    loopOver(firstStep, firstStep.add(sliceSteps), 1, (step) => {
      const left = digits.at(step.mulAdd(rows, firstRow), STEP).at(lane, THREAD_BYTES);
      const right = key.at(step.mulAdd(columns, firstColumn), WORD * STEP).at(lane, THREAD_BYTES);
      const eightRows = times(TILE_ROWS / 8, (index) => left.at(index, WARP_BYTES).loadWords(4));
      const eightColumns = times(2 * WORD, (index) => right.at(index, WARP_BYTES).loadWords(4));
      // Any order of the inner dimension will do if both sides use it, so each takes its words as they lie.
      for (const word of [0, 2]) {
        for (const [tile, [top, bottom]] of chunks(eightRows, 2).entries()) {
          const a = [top[word], bottom[word], top[word + 1], bottom[word + 1]];
          for (const [index, b] of eightColumns.entries()) {
            addByteMatrixProduct(sums[tile][index], a, b.slice(word, word + 2));
          }
        }
      }
    });

    for (let eighth = 0; eighth < TILE_ROWS / 8; eighth++) {
      const row = firstRow.add(lane.shr(2)).add(8 * eighth);
      when(row.lt(count), () => {
        const to = smalls.at(row.mulAdd(columns, lane.and(3).mulAdd(2, firstColumn)), WORD);
        for (const [group, bytes] of chunks(sums[eighth >> 1], WORD).entries()) {
          for (const side of [0, 1]) {
            const parts = bytes.map((tile, byte) => tile[2 * (eighth & 1) + side].get().shl(8 * byte));
            const word = parts.reduce((sum, part) => sum.add(part));
            atomicAdd(to.at(8 * group + side, WORD), word);
          }
        }
      });
    }
  });
}

export function tensorCoreKeySwitcher(
  target: GpuTarget,
  shape: KeySwitchShape,
  multiprocessors: number,
): KeySwitcher {
  const arrange = defineArrange(target, shape);
  const decompose = defineDecompose(target, shape);
  const multiply = defineMultiply(target);
  const steps = shape.levels * STEPS_PER_LEVEL;
  return {
    kernels: [arrange, decompose, multiply],
    digitBytes: shape.levels * DEGREE,
    countMultiple: TILE_ROWS,
    arrangeKey(key, rows, output) {
      const columns = columnsOf(output);
      return arrange.launch((steps * columns) / 32, { key, rows, columns });
    },
    launches(buffers, count, output) {
      const columns = columnsOf(output);
      const rows = roundUp(count, TILE_ROWS);
      const tiles = (rows / TILE_ROWS) * (columns / TILE_COLUMNS);
      let slices = 1;
      while (slices < MAX_SLICES && tiles * slices < 4 * multiprocessors) slices *= 2;
      return [
        decompose.launch(count, { ...buffers, rows, columns, dimension: output.dimension }),
        multiply.launch(tiles * slices, { ...buffers, count, rows, columns, sliceSteps: steps / slices }),
      ];
    },
  };
}
