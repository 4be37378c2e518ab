/**
 * The known answers of the ring's transforms. Rows repeat a short pattern of residues, so that they are dense, quick to
 * make, and have a transform that can be worked out at any one place. Long rows are compared at a sample of places.
 */
import type { Probe } from '../device/known-answer.ts';
import { bytesOf, modulo, reverseBits, times, wordsOf } from '../support/arrays.ts';
import { powerMod } from '../support/modular.ts';
import { wordBytes } from './kernels/field.ts';
import type { RowArguments, RowShape } from './kernels/rows.ts';
import type { Passes } from './ntt/steps.ts';
import type { Transform } from './ntt/tables.ts';

/** Odd, so that the pattern meets every lane and every place in a butterfly. */
const PERIOD = 7;
const SAMPLES = 64;

/** An odd number near 2^16 over the golden ratio, whose multiples spread evenly over a row. */
export const STRIDE = 40503;

/** Rows up to this size go several to a block, so several are checked. */
const MOST_SHORT_LOG = 10;

export const isSame = (a: Uint8Array, b: Uint8Array): boolean => {
  const [left, right] = [a, b].map(wordsOf);
  return left.every((word, index) => word === right[index]);
};

/** Checks the kernels of one shape, modulo one prime, whose `table` this is. */
export class RingChecks {
  protected readonly size: number;
  protected readonly bytes: number;
  protected readonly prime: bigint;

  constructor(
    readonly shape: RowShape,
    readonly transform: Transform,
    readonly table: ArrayBufferView,
  ) {
    this.size = 2 ** shape.logSize;
    this.bytes = wordBytes(shape.kind);
    this.prime = transform.prime;
  }

  /** Element `index` of the test row with this number. Row 0 starts with the largest residue. */
  protected residue(row: number, index: number): bigint {
    const serial = BigInt(row * PERIOD + (index % PERIOD));
    return this.prime - 1n - ((serial * 0x9e3779b97f4a7c15n) ** 2n % this.prime);
  }

  protected pack(values: readonly bigint[]): Uint8Array {
    return bytesOf(this.bytes === 4 ? Uint32Array.from(values, Number) : BigUint64Array.from(values));
  }

  /** The test rows with `count` numbers from `first` on. */
  protected rows(first: number, count: number): Uint8Array {
    const rowBytes = this.size * this.bytes;
    const all = new Uint8Array(count * rowBytes);
    for (let number = 0; number < count; number++) {
      const row = all.subarray(number * rowBytes, (number + 1) * rowBytes);
      const pattern = this.pack(
        times(Math.min(PERIOD, this.size), (index) => this.residue(first + number, index)),
      );
      row.set(pattern);
      for (let filled = pattern.length; filled < rowBytes; filled *= 2) row.copyWithin(filled, 0, filled);
    }
    return all;
  }

  /** `answer` need not be reduced. */
  protected agrees(output: Uint8Array, answer: (row: number, index: number) => bigint): boolean {
    const { size, prime } = this;
    const elements =
      this.bytes === 4 ? wordsOf(output) : new BigUint64Array(output.buffer, output.byteOffset);
    const places = times(Math.min(SAMPLES, size), (sample) => modulo(sample * STRIDE - 1, size));
    return times(elements.length / size, (row) => row).every((row) =>
      [0, ...places].every(
        (index) => BigInt(elements[row * size + index]) === ((answer(row, index) % prime) + prime) % prime,
      ),
    );
  }

  /** The arguments for `rows` rows, in groups of `limbs` that all have the one prime. */
  protected async basis(
    probe: Probe,
    rows: number,
    limbs = rows,
  ): Promise<Omit<RowArguments, 'to' | 'from'>> {
    const entries = Uint32Array.from(times(limbs, (limb) => [0, limb, limb, 0]).flat());
    return {
      tables: await probe.input(this.table),
      primes: await probe.input(entries),
      limbs,
      rows,
      stride: limbs,
    };
  }

  /** Whether to work in place. PTX has a second copy of each kernel for that. */
  protected placements({ backend: { target } }: Probe): boolean[] {
    return target.style === 'gpu' && target.architecture > 0 ? [false, true] : [false];
  }

  /**
   * The sum over j below the size n of x[j] w^j. With the period P, (1 - w^P) times it telescopes to the first P terms
   * less the P that would come after the last. Only w = 1 has w^P = 1.
   */
  private evaluate(row: number, point: bigint): bigint {
    const { size, prime } = this;
    const terms = (start: number, weight: (index: number) => bigint): bigint =>
      times(PERIOD, (index) => this.residue(row, start + index) * weight(index)).reduce(
        (sum, term) => sum + term,
      );
    if (point === 1n) return terms(0, (index) => BigInt(Math.ceil((size - index) / PERIOD)));
    const power = (exponent: number): bigint => powerMod(point, BigInt(exponent), prime);
    const inverse = powerMod(prime + 1n - power(PERIOD), prime - 2n, prime);
    return (terms(0, power) - power(size) * terms(size, power)) * inverse;
  }

  /** The spectrum must have the right values where it is sampled, and the whole input must come back from it. */
  async transforms(forward: Passes, inverse: Passes, probe: Probe): Promise<boolean> {
    const { logSize } = this.shape;
    const { prime, root, negacyclic } = this.transform;
    const basis = await this.basis(probe, logSize <= MOST_SHORT_LOG ? 2 : 1, 1);
    const input = this.rows(0, basis.rows);
    const spectra: Uint8Array[] = [];
    for (const isInPlace of this.placements(probe)) {
      const from = await probe.input(input);
      const to = isInPlace ? from : await probe.output(input.length);
      const back = isInPlace ? from : await probe.output(input.length);
      spectra.push(...(await probe.run(forward.launches({ ...basis, to, from }), to)));
      const [returned] = await probe.run(inverse.launches({ ...basis, to: back, from: to }), back);
      if (!isSame(returned, input)) return false;
    }
    const valueAt = (row: number, place: number): bigint => {
      const index = reverseBits(place, logSize);
      return this.evaluate(row, powerMod(root, BigInt(negacyclic ? 2 * index + 1 : index), prime));
    };
    return this.agrees(spectra[0], valueAt) && spectra.every((other) => isSame(other, spectra[0]));
  }
}
