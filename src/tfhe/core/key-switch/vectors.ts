/**
 * The key switch on a CPU. The key is cut into panels of four vectors' worth of columns, each stored row after
 * row. A block of the grid multiplies one panel by up to 32 ciphertexts, a stretch of rows at a time, so that the
 * key is read from memory once and then from L1. Two ciphertexts' sums stay in registers meanwhile.
 */
import {
  blockIndex,
  defineKernel,
  defineRoutine,
  loop,
  loopOver,
  Variable,
  WORD,
} from '../../../kernel/builder.ts';
import type { CpuTarget } from '../../../kernel/ir.ts';
import { times } from '../../../support/arrays.ts';
import { SLOT_BYTES, smallWords } from '../kernels/layout.ts';
import { DEGREE, type KeySwitchShape, type Parameters } from '../parameters.ts';
import { type KeySwitcher, negatedDigits, startSmall } from './key-switcher.ts';

const PANEL_VECTORS = 4;
const STRETCH_BYTES = 16384;
const BLOCK_CIPHERTEXTS = 32;

interface Geometry {
  readonly target: CpuTarget;
  readonly shape: KeySwitchShape;
  readonly rows: number;
  /** The bytes in one row of a panel. */
  readonly panelBytes: number;
}

function defineArrange({ target, rows, panelBytes }: Geometry) {
  const parameters = { key: 'global', source: 'global', columns: 'u32' } as const;
  return defineKernel({ name: 'arrangeSwitchKey', target, parameters }, ({ key, source, columns }) => {
    const panel = key.at(blockIndex(), rows * panelBytes);
    loop(rows, (row) => {
      const from = source.at(row.mul(columns), WORD).at(blockIndex(), panelBytes);
      const vectors = times(PANEL_VECTORS, (index) => from.at(index, target.vectorBytes).loadWordVector());
      panel.at(row, panelBytes).store(...vectors);
    });
  });
}

function defineDecompose({ target, shape, rows }: Geometry) {
  const parameters = {
    digits: 'global',
    smalls: 'global',
    sums: 'global',
    dimension: 'u32',
    columns: 'u32',
  } as const;
  return defineKernel(
    { name: 'decompose', target, parameters },
    ({ digits, smalls, sums, dimension, columns }) => {
      const block = sums.at(blockIndex(), SLOT_BYTES);
      const own = digits.at(blockIndex(), rows * WORD);
      loop(DEGREE, (index) => {
        const to = own.at(index, shape.levels * WORD);
        for (const [level, digit] of negatedDigits(block.at(index, WORD).loadWord(), shape).entries()) {
          to.at(level, WORD).store(digit);
        }
      });
      startSmall(smalls.at(blockIndex().mul(columns), WORD), block, dimension, columns);
    },
  );
}

function defineMultiply({ target, rows, panelBytes }: Geometry) {
  const { vectorBytes } = target;
  const stretchRows = STRETCH_BYTES / panelBytes;
  const parameters = {
    smalls: 'global',
    digits: 'global',
    key: 'global',
    count: 'u32',
    columns: 'u32',
    panels: 'u32',
  } as const;
  return defineKernel(
    { name: 'switchKey', target, parameters },
    ({ smalls, digits, key, count, columns, panels }) => {
      const pair = { outputs: 'global', pairDigits: 'global', stretch: 'global', pitch: 'u32' } as const;
      const addPair = defineRoutine('addPair', pair, ({ outputs, pairDigits, stretch, pitch }) => {
        const targets = [outputs, outputs.at(pitch, WORD)];
        const sums = targets.map((to) =>
          times(PANEL_VECTORS, (index) => new Variable(to.at(index, vectorBytes).loadWordVector())),
        );
        loop(stretchRows, (row) => {
          const keyRow = stretch.at(row, panelBytes);
          const rowDigits = pairDigits.at(row, WORD);
          const factors = times(2, (member) => rowDigits.at(member * rows, WORD).broadcastWord());
          for (let index = 0; index < PANEL_VECTORS; index++) {
            const words = keyRow.at(index, vectorBytes).loadWordVector();
            for (const [member, factor] of factors.entries()) {
              sums[member][index].set(words.mulAdd(factor, sums[member][index].get()));
            }
          }
        });
        for (const [member, to] of targets.entries()) to.store(...sums[member].map((sum) => sum.get()));
      });

      const [tile, panel] = blockIndex().divRem(panels);
      const first = tile.mul(BLOCK_CIPHERTEXTS);
      loopOver(0, rows, stretchRows, (row) => {
        loopOver(first, first.add(BLOCK_CIPHERTEXTS).min(count), 2, (ciphertext) => {
          addPair({
            outputs: smalls.at(ciphertext.mul(columns), WORD).at(panel, panelBytes),
            pairDigits: digits.at(ciphertext.mulAdd(rows, row), WORD),
            stretch: key.at(panel.mulAdd(rows, row), panelBytes),
            pitch: columns,
          });
        });
      });
    },
  );
}

export function vectorKeySwitcher(target: CpuTarget, shape: KeySwitchShape): KeySwitcher {
  const geometry = {
    target,
    shape,
    rows: DEGREE * shape.levels,
    panelBytes: PANEL_VECTORS * target.vectorBytes,
  };
  const arrange = defineArrange(geometry);
  const decompose = defineDecompose(geometry);
  const multiply = defineMultiply(geometry);
  const panelsFor = ({ smallDimension }: Parameters): number =>
    Math.ceil(((smallDimension + 1) * WORD) / geometry.panelBytes);
  return {
    kernels: [arrange, decompose, multiply],
    digitBytes: geometry.rows * WORD,
    countMultiple: 2,
    arrangeKey: (key, source, parameters) =>
      arrange.launch(panelsFor(parameters), { key, source, columns: smallWords(parameters) }),
    launches(buffers, count, parameters) {
      const columns = smallWords(parameters);
      const panels = panelsFor(parameters);
      return [
        decompose.launch(count, { ...buffers, columns, dimension: parameters.smallDimension }),
        multiply.launch(panels * Math.ceil(count / BLOCK_CIPHERTEXTS), {
          ...buffers,
          count,
          columns,
          panels,
        }),
      ];
    },
  };
}
