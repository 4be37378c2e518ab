/**
 * The 1024-point transform on a CPU's vectors. Passes split X^1024 - i into ever smaller moduli. In the outer
 * passes a butterfly spans whole vectors. The last pass, the leaf, would lie inside vectors, so a transpose first
 * gives each lane a block of its own.
 *
 * A polynomial is stored as pairs of vectors: real parts, then imaginary parts.
 */
import { DOUBLE, F64, loop, loopOver, type Pointer, type U32 } from '../../../kernel/builder.ts';
import { chunks, times } from '../../../support/arrays.ts';
import { COMPLEX, Complex, conjugate, type Twiddle, twiddleEntry } from '../kernels/complex.ts';
import { dft } from '../kernels/transforms.ts';
import { FIRST_ROOT, FREQUENCIES, frequencyOfRoot, splitRoots } from '../roots.ts';

export const SPECTRUM_BYTES = FREQUENCIES * COMPLEX;

/** Values are asked for one by one, so that each load is recorded next to its use. */
type Source = (index: number) => Complex;
type Twiddles = (power: number) => Twiddle;

export type Butterfly = (radix: number, input: Source, twiddle: Twiddles) => Complex[];

export const split: Butterfly = (radix, input, twiddle) =>
  dft(radix, 1, (j) => (j === 0 ? input(0) : input(j).twiddled(twiddle(j))));

/** `radix` times the inverse of `split`. */
export const merge: Butterfly = (radix, input, twiddle) =>
  dft(radix, -1, input).map((value, j) => (j === 0 ? value : value.twiddled(conjugate(twiddle(j)))));

/** Where a pass reads and writes. `at` is a byte offset into the spectrum, of which `offset` is the constant part. */
export interface PassAccess {
  load(at: U32, offset: number): Complex;
  store(value: Complex, at: U32, offset: number): void;
}

/** Swaps one bit of the lane's index with the choice between two vectors. It is its own inverse. */
function exchange(a: F64, b: F64, bit: number): [F64, F64] {
  const { lanes } = a;
  const low = times(lanes, (lane) => (lane & bit ? lanes + lane - bit : lane));
  const high = times(lanes, (lane) => (lane & bit ? lanes + lane : lane + bit));
  return [a.shuffle(b, low), a.shuffle(b, high)];
}

export class VectorFft {
  /** The radix of each outer pass. */
  readonly outerRadices: number[];
  readonly leafRadix: number;
  /** The bytes in a pair of vectors. */
  readonly pairBytes: number;
  readonly twiddles: Float64Array;
  /** Where each pass's twiddles start, in bytes; the leaf's come last. */
  private readonly twiddleStarts: number[] = [];
  private readonly leafRoots: number[];

  constructor(readonly lanes: number) {
    // Only AVX-512, with eight lanes, has the 32 registers that radix 8 needs; and a leaf spans at least a vector.
    this.outerRadices = lanes === 8 ? [4, 4, 8] : [4, 4, 4, 4];
    this.leafRadix = lanes === 8 ? 8 : 4;
    this.pairBytes = lanes * COMPLEX;

    const table: number[] = [];
    let roots = [FIRST_ROOT];
    for (const [pass, radix] of [...this.outerRadices, this.leafRadix].entries()) {
      this.twiddleStarts.push(table.length * DOUBLE);
      // An outer pass broadcasts one block's twiddles; the leaf loads a vector of blocks' at once.
      for (const group of chunks(roots, pass < this.outerRadices.length ? 1 : lanes)) {
        for (let power = 1; power < radix; power++) {
          const entries = group.map((root) => twiddleEntry((power * root) / radix));
          table.push(...entries.map(([cos]) => cos), ...entries.map(([, tan]) => tan));
        }
      }
      roots = splitRoots(roots, radix);
    }
    this.twiddles = Float64Array.from(table);
    this.leafRoots = roots;
  }

  /** The frequency that a lane holds in output `index` of a leaf. */
  frequency(leaf: number, index: number, lane: number): number {
    return frequencyOfRoot(this.leafRoots[(leaf * this.lanes + lane) * this.leafRadix + index]);
  }

  /** Reads and writes a spectrum in place. */
  inPlace(spectrum: Pointer): PassAccess {
    return {
      load: (at, offset) => Complex.loadVector(spectrum.at(at, 1).at(offset, 1)),
      store: (value, at, offset) => value.store(spectrum.at(at, 1).at(offset, 1)),
    };
  }

  /** Records one outer pass. `eachTurn` is told the share of the pass that comes before each butterfly, in bytes. */
  outerPass(
    pass: number,
    butterfly: Butterfly,
    twiddles: Pointer,
    access: PassAccess,
    eachTurn: (done: U32, bytes: number) => void,
  ): void {
    const radix = this.outerRadices[pass];
    const blocks = this.outerRadices.slice(0, pass).reduce((product, other) => product * other, 1);
    const stride = SPECTRUM_BYTES / blocks / radix;
    loop(blocks, (block) => {
      const row = twiddles.at(this.twiddleStarts[pass], 1).at(block, (radix - 1) * COMPLEX);
      const powers = times(radix - 1, (index) => {
        const entry = row.at(index, COMPLEX);
        return { cos: F64.broadcast(entry), tan: F64.broadcast(entry.at(1, DOUBLE)) };
      });
      const first = block.mul(radix * stride);
      const turn = (at: U32, offset: number): void => {
        eachTurn(at.sub(first).add(offset).mulAdd(radix, first), radix * this.pairBytes);
        const outputs = butterfly(
          radix,
          (j) => access.load(at, offset + j * stride),
          (power) => powers[power - 1],
        );
        for (const [k, value] of outputs.entries()) access.store(value, at, offset + k * stride);
      };
      if (stride > 2 * this.pairBytes)
        loopOver(first, first.add(stride), this.pairBytes, (at) => turn(at, 0));
      else for (let offset = 0; offset < stride; offset += this.pairBytes) turn(first, offset);
    });
  }

  /** Records a loop over the leaves, each of which is `leafRadix` pairs of vectors. */
  eachLeaf(twiddles: Pointer, build: (leaf: U32, twiddle: Twiddles) => void): void {
    const start = twiddles.at(this.twiddleStarts[this.outerRadices.length], 1);
    loop(FREQUENCIES / this.lanes / this.leafRadix, (leaf) => {
      const row = start.at(leaf, (this.leafRadix - 1) * this.pairBytes);
      build(leaf, (power) => {
        const { re: cos, im: tan } = Complex.loadVector(row.at(power - 1, this.pairBytes));
        return { cos, tan };
      });
    });
  }

  splitLeaf(leaf: Pointer, twiddle: Twiddles): Complex[] {
    const rows = times(this.leafRadix, (index) => Complex.loadVector(this.rowOf(leaf, index)));
    const columns = this.transposed(rows);
    return split(this.leafRadix, (j) => columns[j], twiddle);
  }

  mergeLeaf(leaf: Pointer, input: Source, twiddle: Twiddles): void {
    const rows = this.transposed(merge(this.leafRadix, input, twiddle));
    for (const [index, row] of rows.entries()) row.store(this.rowOf(leaf, index));
  }

  /** A leaf is several squares of lanes x lanes values. Row r of every square belongs to block r. */
  private rowOf(leaf: Pointer, index: number): Pointer {
    const squares = this.leafRadix / this.lanes;
    return leaf.at((index % this.lanes) * squares + Math.floor(index / this.lanes), this.pairBytes);
  }

  private transposed(rows: Complex[]): Complex[] {
    const parts = rows.map((row) => row.parts());
    for (const part of [0, 1]) {
      for (let bit = 1; bit < this.lanes; bit *= 2) {
        for (let index = 0; index < rows.length; index++) {
          if (index & bit) continue;
          [parts[index][part], parts[index + bit][part]] = exchange(
            parts[index][part],
            parts[index + bit][part],
            bit,
          );
        }
      }
    }
    return parts.map(([re, im]) => new Complex(re, im));
  }
}
