/**
 * The key switch on WebGPU, in plain 32-bit products. It reads the key as it was uploaded, row after row, and makes its
 * digits as it goes, so it needs no memory of its own.
 *
 * A block of the grid serves eight ciphertexts and 64 columns. A thread takes four of those columns through an eighth of
 * the mask, and the eighths are then added up in shared memory.
 */
import {
  allocateShared,
  barrier,
  blockIndex,
  defineKernel,
  loop,
  type Received,
  threadIndex,
  type U32,
  Variable,
  WORD,
} from '../../../kernel/builder.ts';
import type { GpuTarget } from '../../../kernel/ir.ts';
import { times } from '../../../support/arrays.ts';
import { QUAD, SLOT_BYTES } from '../kernels/layout.ts';
import { DEGREE, type KeySwitchShape } from '../parameters.ts';
import { columnsOf, type KeySwitcher, negatedDigits } from './key-switcher.ts';

const TILE_ROWS = 8;
const TILE_QUADS = 16;
/** As many as the tile has rows, so that each slice's threads finish one ciphertext. */
const SLICES = TILE_ROWS;
const THREADS = SLICES * TILE_QUADS;

const SWITCH = {
  smalls: 'global',
  sums: 'global',
  key: 'global',
  count: 'u32',
  columns: 'u32',
  dimension: 'u32',
} as const;

function switchKey(values: Received<typeof SWITCH>, shape: KeySwitchShape): void {
  const { smalls, sums, key, count, columns, dimension } = values;
  const [rowTile, columnTile] = blockIndex().divRem(columns.divRem(4 * TILE_QUADS)[0]);
  const [slice, quad] = threadIndex().divRem(TILE_QUADS);
  const column = columnTile.mulAdd(TILE_QUADS, quad).mul(4);
  // Spare rows of the last tile repeat the last ciphertext.
  const blockAt = (row: U32 | number) =>
    sums.at(rowTile.mul(TILE_ROWS).add(row).min(count.sub(1)), SLOT_BYTES);
  const blocks = times(TILE_ROWS, blockAt);

  const totals = times(TILE_ROWS, () => times(4, () => new Variable(0)));
  loop(DEGREE / SLICES, (turn) => {
    const index = turn.mulAdd(SLICES, slice);
    const rows = times(shape.levels, (level) =>
      key.at(index.mulAdd(shape.levels, level).mulAdd(columns, column), WORD).loadWords(4),
    );
    for (const [row, block] of blocks.entries()) {
      const digits = negatedDigits(block.at(index, WORD).loadWord(), shape);
      for (const [word, total] of totals[row].entries())
        total.set(digits.reduce((sum, digit, level) => digit.mulAdd(rows[level][word], sum), total.get()));
    }
  });

  // [row][slice][quad]
  const parts = allocateShared(TILE_ROWS * THREADS * QUAD);
  for (const [row, words] of totals.entries())
    parts
      .at(row, THREADS * QUAD)
      .at(threadIndex(), QUAD)
      .store(...words.map((word) => word.get()));
  barrier();

  const body = blockAt(slice).at(DEGREE, WORD).loadWord();
  const results = times(4, (word) => new Variable(column.add(word).eq(dimension).select(body, 0)));
  loop(SLICES, (other) => {
    const words = parts.at(slice.mulAdd(SLICES, other).mulAdd(TILE_QUADS, quad), QUAD).loadWords(4);
    for (const [word, result] of results.entries()) result.set(result.get().add(words[word]));
  });
  const to = smalls.at(rowTile.mulAdd(TILE_ROWS, slice).mulAdd(columns, column), WORD);
  to.store(...results.map((result) => result.get()));
}

export function portableKeySwitcher(target: GpuTarget, shape: KeySwitchShape): KeySwitcher {
  const options = { name: 'switchKey', target, threads: THREADS, hasVectorArrays: true, parameters: SWITCH };
  const kernel = defineKernel(options, (values) => switchKey(values, shape));
  return {
    kernels: [kernel],
    digitBytes: 0,
    countMultiple: TILE_ROWS,
    launches(buffers, count, output) {
      const columns = columnsOf(output);
      const tiles = Math.ceil(count / TILE_ROWS) * (columns / 4 / TILE_QUADS);
      return [kernel.launch(tiles, { ...buffers, count, columns, dimension: output.dimension })];
    },
  };
}
