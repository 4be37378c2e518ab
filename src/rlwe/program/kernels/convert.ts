/**
 * Exact base conversion, after Halevi, Polyakov and Shoup (2019). With D the product of the source primes and
 * y_i = x_i / (D / p_i) mod p_i, the centred value of x is the sum of y_i D / p_i, less D times the rounded sum of
 * y_i / p_i. A thread keeps every y_i in registers and makes the target limbs one after another. A job's quads are:
 *
 *   where its sources are, where its matrix is, where its targets are, their count
 *   one half in the fixed point of the fractions, the factor whose high product drops that point
 *
 * A source is (prime, factor, quotient, fraction) and then (limb). A target is (limb, where its scaled limbs are, their
 * count). A limb of the matrix is (prime, its inverse, -D), then D / p_i for each source, all times 2^32.
 */
import { loop, ProductSum, type U32 } from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import type { PrimeKind } from '../../../ring/kernels/field.ts';
import { chunks, roundUp, times } from '../../../support/arrays.ts';
import {
  addScaledLimbs,
  below,
  defineLimbKernel,
  type LimbKernel,
  QUAD,
  reduce,
  scale,
  termsPerReduction,
} from './tiling.ts';

/** A kernel is compiled for each number of sources, so numbers are rounded up to keep kernels few. */
export function paddedSources(count: number): number {
  if (count <= 4) return count;
  return roundUp(count, count <= 16 ? 2 : 4);
}

function heldFor(target: Target, sources: number): number {
  if (target.style === 'cpu') return sources <= 4 ? 2 : 1;
  if (sources <= 4) return 4;
  return sources <= 24 ? 2 : 1;
}

export function convertKernel(target: Target, kind: PrimeKind, sources: number): LimbKernel {
  const held = heldFor(target, sources);
  const factorQuads = Math.ceil(sources / 4);
  const residentBlocks = Math.max(2, Math.floor(512 / (40 + (held + 1) * sources)));
  return defineLimbKernel(
    target,
    { name: `convert${sources}`, jobQuads: 2, held, residentBlocks },
    (tile) => {
      const { job } = tile.buffers;
      const [sourceList, matrix, targetList, targetCount] = job.loadWords(4);
      const [half, dropPoint] = tile.spread(job.at(1, QUAD), 2);
      const sumOf = (values: U32[], factors: U32[], start = ProductSum.zero(tile.lanes)): ProductSum =>
        values.reduce((sum, value, source) => sum.addProduct(value, factors[source]), start);

      tile.eachIndex((index) => {
        const loaded = times(sources, (source) => {
          const record = tile.record(sourceList).at(source, 2 * QUAD);
          const [prime, factor, quotient, fraction] = tile.spread(record);
          const values = tile.load(record.at(1, QUAD).loadWord(), index);
          return { fraction, values: values.map((value) => scale(value, factor, quotient, prime)) };
        });
        const columns = times(held, (place) => loaded.map(({ values }) => values[place]));
        const fractions = loaded.map(({ fraction }) => fraction);
        const wraps = columns.map((column) => sumOf(column, fractions).high().add(half).mulHigh(dropPoint));

        loop(targetCount, (number) => {
          const constants = tile.record(matrix, number, 1 + factorQuads);
          const [prime, primeInverse, wrapFactor] = tile.spread(constants, 3);
          const quads = times(factorQuads, (quad) =>
            tile.spread(constants.at(1 + quad, QUAD), Math.min(4, sources - 4 * quad)),
          );
          const factorRuns = chunks(quads.flat(), termsPerReduction(kind));
          const converted = columns.map((column, place) => {
            const parts = chunks(column, termsPerReduction(kind)).map((values, run) => {
              const start = run === 0 ? ProductSum.of(wraps[place], wrapFactor) : undefined;
              const part = reduce(sumOf(values, factorRuns[run], start), prime, primeInverse);
              // Three products and the wrap leave less than twice a prime of 30 bits.
              return below(values.length > 3 ? below(part, prime.add(prime)) : part, prime);
            });
            return parts.reduce((sum, part) => below(sum.add(part), prime));
          });
          const [limb, terms, count] = tile.record(targetList, number).loadWords(4);
          tile.store(limb, index, addScaledLimbs(tile, converted, { terms, count, index, prime }));
        });
      });
    },
  );
}
