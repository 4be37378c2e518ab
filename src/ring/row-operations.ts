/** The launches on an engine's rows besides transforms. BFV and CKKS use none, so their bundles leave them out. */
import { loadChecked } from '../device/known-answer.ts';
import type { Launch } from '../kernel/builder.ts';
import type { RingEngine, Rows } from './engine.ts';
import { combinationKernel, elementwiseKernel, type FormulaName, formulaOf } from './kernels/elementwise.ts';
import { reorderKernel } from './kernels/reorder.ts';
import { RowChecks } from './row-checks.ts';

export interface Extras {
  readonly other?: number;
  readonly factors?: number;
  readonly number?: number;
}

/** `to` must not be `from`. */
export async function reorderRows(
  engine: RingEngine,
  { to, from, rows }: Omit<Rows, 'basis'>,
): Promise<Launch> {
  const { backend, shape } = engine;
  const kernel = await loadChecked(backend, {
    key: ['reorder', shape],
    what: 'bit reversal',
    define: () => reorderKernel(backend.target, shape),
    isRight: (defined, probe) => new RowChecks(engine.checks).reorder(defined, probe),
  });
  return kernel.reorder(to, from, rows);
}

export async function mapRows(
  engine: RingEngine,
  name: FormulaName,
  rows: Rows,
  extras: Extras = {},
): Promise<Launch> {
  const { backend, shape } = engine;
  const kernel = await loadChecked(backend, {
    key: ['elementwise', name, shape],
    what: `ring's kernel '${name}'`,
    define: () => elementwiseKernel(backend.target, shape, name),
    isRight: (defined, probe) => new RowChecks(engine.checks).elementwise(formulaOf(name), defined, probe),
  });
  return kernel.over({ other: 0, factors: 0, number: 0, ...extras, ...engine.argumentsFor(rows) });
}

/** `rows` and its basis describe the output; there are `sources` input rows. */
export async function combineRows(
  engine: RingEngine,
  rows: Rows,
  sources: number,
  factors: number,
): Promise<Launch> {
  const { backend, shape } = engine;
  const kernel = await loadChecked(backend, {
    key: ['combineRows', shape],
    what: 'base conversion',
    define: () => combinationKernel(backend.target, shape),
    isRight: (defined, probe) => new RowChecks(engine.checks).combination(defined, probe),
  });
  return kernel.over({ other: 0, factors, number: sources, ...engine.argumentsFor(rows) });
}

/** The forward transform of rows that are half as long in words, each word extended with zeros. */
export async function paddedTransform(engine: RingEngine, rows: Rows): Promise<Launch[]> {
  const { forward } = await engine.loadTransforms();
  const padded = await loadChecked(engine.backend, {
    key: ['padded ntt', engine.shape],
    what: 'padded transform',
    define: () => engine.schedule.define('padded'),
    isRight: (passes, probe) => new RowChecks(engine.checks).padded(passes, forward, probe),
  });
  return padded.launches(engine.argumentsFor(rows));
}
