/**
 * Turns a bootstrap key from its stored form into the spectra that a blind rotation reads. It runs once for each
 * key, so it is a plain radix-2 transform in shared memory that suits any device. A block of the grid serves one
 * polynomial; a GGSW is four of them, in the order (row, column).
 */
import {
  allocateShared,
  barrier,
  blockIndex,
  type DefinedKernel,
  DOUBLE,
  defineKernel,
  F64,
  loop,
  type Pointer,
  shareAmongThreads,
  U32,
  WORD,
} from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import { reverseBits, times } from '../../../support/arrays.ts';
import { WIDE_POLYNOMIAL_WORDS } from '../parameters.ts';
import { FREQUENCIES, radix2Twiddles } from '../roots.ts';
import { COMPLEX, Complex } from './complex.ts';

/** The four spectra of a GGSW. */
export const GGSW_BYTES = 4 * FREQUENCIES * COMPLEX;

const LEVELS = Math.log2(FREQUENCIES);

export interface KeyEntry {
  /** Among those of one step. The default is 0. */
  readonly ggsw?: number;
  readonly row: number;
  readonly column: number;
  readonly frequency: number;
}

/** The order and the units in which a blind rotation wants its key. */
export interface KeyLayout {
  /** What the torus is multiplied by. The inverse transform's 1 / 1024 is applied on top of this. */
  readonly scale: number;
  /** Entries are stored in runs of this many: all their real parts, then all their imaginary parts. */
  readonly lanes: number;
  /** How many consecutive GGSWs are mixed together. The default is 1. */
  readonly ggsws?: number;
  /** What lies at each of their places, of which a GGSW has 4096. */
  entryAt(place: number): KeyEntry;
}

/** What a kernel that transforms keys reads beside the key. */
export interface KeyTables {
  readonly twiddles: ArrayBufferView;
  readonly layout: ArrayBufferView;
}

/** The kernel reads a layout as the scale, the number of polynomials, and the byte offsets of each entry's two parts. */
const LAYOUT_HEAD_WORDS = 4;

export function spectrumTables({ scale, lanes, ggsws = 1, entryAt }: KeyLayout): KeyTables {
  const layout = new Uint32Array(LAYOUT_HEAD_WORDS + 8 * ggsws * FREQUENCIES);
  new Float64Array(layout.buffer)[0] = scale / FREQUENCIES;
  layout[2] = 4 * ggsws;
  for (let place = 0; place < 4 * ggsws * FREQUENCIES; place++) {
    const { ggsw = 0, row, column, frequency } = entryAt(place);
    const real = 2 * place - (place % lanes);
    const entry = (4 * ggsw + 2 * row + column) * FREQUENCIES + reverseBits(frequency, LEVELS);
    layout.set([real * DOUBLE, (real + lanes) * DOUBLE], LAYOUT_HEAD_WORDS + 2 * entry);
  }
  return { twiddles: radix2Twiddles(), layout };
}

/** A 64-bit torus element as a fraction in [-1/2, 1/2]. */
function loadFraction(from: Pointer): F64 {
  const [lower, upper] = from.loadWords(2);
  const borrowed = F64.fromSigned(upper.add(lower.shr(31)));
  return F64.fromSigned(lower).mulAdd(2 ** -64, borrowed.mul(2 ** -32));
}

export const TRANSFORM = {
  spectra: 'global',
  polynomials: 'global',
  twiddles: 'global',
  layout: 'global',
} as const;

export function keyTransformKernel(target: Target): DefinedKernel<typeof TRANSFORM> {
  return defineKernel({ name: 'transformKey', target, threads: 256, parameters: TRANSFORM }, (parameters) => {
    const { spectra, polynomials, twiddles, layout } = parameters;
    const data = allocateShared(FREQUENCIES * COMPLEX);
    const polynomial = polynomials.at(blockIndex(), WIDE_POLYNOMIAL_WORDS * WORD);
    const [scale] = F64.load(layout, 1);
    shareAmongThreads(FREQUENCIES, (index) => {
      const coefficient = polynomial.at(index, 2 * WORD);
      const parts = times(2, (half) => loadFraction(coefficient.at(half * FREQUENCIES, 2 * WORD)).mul(scale));
      data.at(index, COMPLEX).store(...parts);
    });
    barrier();

    loop(LEVELS, (level) => {
      const halfLog = U32.of(LEVELS - 1).sub(level);
      shareAmongThreads(FREQUENCIES / 2, (pair) => {
        const block = pair.shr(halfLog);
        const low = data.at(pair.add(block.shl(halfLog)), COMPLEX);
        const high = low.at(U32.of(1).shl(halfLog), COMPLEX);
        const root = Complex.load(twiddles.at(U32.of(1).shl(level).add(block), COMPLEX));
        const [sum, difference] = Complex.load(low).butterfly(Complex.load(high).times(root));
        sum.store(low);
        difference.store(high);
      });
      barrier();
    });

    const [, which] = blockIndex().divRem(layout.at(2, WORD).loadWord());
    const group = spectra.at(blockIndex().sub(which), GGSW_BYTES / 4);
    const places = layout.at(LAYOUT_HEAD_WORDS, WORD).at(which, FREQUENCIES * 2 * WORD);
    shareAmongThreads(FREQUENCIES, (index) => {
      const offsets = places.at(index, 2 * WORD).loadWords(2);
      for (const [part, value] of F64.load(data.at(index, COMPLEX), 2).entries()) {
        group.at(offsets[part], 1).store(value);
      }
    });
  });
}
