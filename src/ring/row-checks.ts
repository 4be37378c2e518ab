/** The known answers of the kernels besides the two transforms. They are apart, so that a page which only encrypts does not carry them. */
import type { Probe } from '../device/known-answer.ts';
import { reverseBits, times, wordsOf } from '../support/arrays.ts';
import { type ElementwiseKernel, type Formula, ROWS_PER_COMBINATION } from './kernels/elementwise.ts';
import type { Reorderer } from './kernels/reorder.ts';
import type { Passes } from './ntt/steps.ts';
import { isSame, RingChecks, STRIDE } from './self-check.ts';

export class RowChecks extends RingChecks {
  constructor({ shape, transform, table }: RingChecks) {
    super(shape, transform, table);
  }

  /** Each factor with Shoup's quotient. */
  private factors(values: readonly bigint[]): Uint8Array {
    return this.pack(values.flatMap((value) => [value, (value << BigInt(8 * this.bytes)) / this.prime]));
  }

  /** Against the forward transform, which has been checked, of the same words extended with zeros. */
  async padded(padded: Passes, forward: Passes, probe: Probe): Promise<boolean> {
    const basis = await this.basis(probe, 1);
    const half = new Uint32Array(this.size / 2).map((_, index) => ~Math.imul(index, 0x9e3779b9));
    const whole = new Uint32Array(2 * this.size);
    for (const [index, word] of half.entries()) whole[2 * index] = word;
    const [to, expected] = [await probe.output(whole.byteLength), await probe.input(whole)];
    const launches = [
      ...padded.launches({ ...basis, to, from: await probe.input(half) }),
      ...forward.launches({ ...basis, to: expected, from: expected }),
    ];
    const [got, wanted] = await probe.run(launches, to, expected);
    return isSame(got, wanted);
  }

  async reorder(kernel: Reorderer, probe: Probe): Promise<boolean> {
    const { size, shape } = this;
    const [rows, words] = [2, this.bytes / 4];
    const input = new Uint32Array(rows * size * words).map((_, index) => index);
    const to = await probe.output(input.byteLength);
    const [output] = await probe.run([kernel.reorder(to, await probe.input(input), rows)], to);
    return wordsOf(output).every((word, place) => {
      const element = Math.floor(place / words);
      const source = element - (element % size) + reverseBits(element % size, shape.logSize);
      return word === source * words + (place % words);
    });
  }

  async elementwise(
    { answer, isScalar }: Formula,
    kernel: ElementwiseKernel,
    probe: Probe,
  ): Promise<boolean> {
    const rows = 2;
    const input = this.rows(0, rows);
    const factors = times(rows, (row) => this.residue(2 * rows, row));
    const number = STRIDE % (2 * this.size);
    const common = {
      ...(await this.basis(probe, rows)),
      other: await probe.input(this.rows(rows, rows)),
      factors: await probe.input(this.factors(factors)),
      number,
    };
    const valueAt = (row: number, index: number): bigint =>
      answer({
        logSize: this.shape.logSize,
        index,
        number,
        factor: factors[row],
        from: (source = index) => this.residue(row, source),
        other: (otherRow = row) => this.residue(rows + otherRow, index),
      });
    for (const isInPlace of isScalar ? [false] : this.placements(probe)) {
      const from = await probe.input(input);
      const to = isInPlace ? from : await probe.output(input.length);
      const [output] = await probe.run([kernel.over({ ...common, to, from })], to);
      if (!this.agrees(output, valueAt)) return false;
    }
    return true;
  }

  /** One group of output rows, and part of another. */
  async combination(kernel: ElementwiseKernel, probe: Probe): Promise<boolean> {
    const [rows, sources] = [ROWS_PER_COMBINATION + 1, 3];
    const factors = times(rows, (row) => times(sources, (source) => this.residue(sources + row, source)));
    const to = await probe.output(rows * this.size * this.bytes);
    const launch = kernel.over({
      ...(await this.basis(probe, rows)),
      to,
      from: await probe.input(this.rows(0, sources)),
      other: 0,
      factors: await probe.input(this.factors(factors.flat())),
      number: sources,
    });
    const [output] = await probe.run([launch], to);
    return this.agrees(output, (row, index) =>
      factors[row].reduce((sum, factor, source) => sum + factor * this.residue(source, index), 0n),
    );
  }
}
