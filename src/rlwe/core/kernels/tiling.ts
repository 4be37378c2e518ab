/**
 * What the row kernels share. A row is one polynomial modulo one prime, and rows lie end to end in a pool. A launch
 * is a list of jobs in a table of words. A block serves one chunk of one job's rows, and each of its threads holds a
 * few consecutive elements of them: scalars on a GPU, vectors on a CPU.
 */
import {
  blockIndex,
  type DefinedKernel,
  defineKernel,
  loop,
  type Pointer,
  type ProductSum,
  shareAmongThreads,
  type U32,
  Variable,
  WORD,
} from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import type { RowShape } from '../../../ring/kernels/rows.ts';
import { times } from '../../../support/arrays.ts';

/** `factors` holds the right-hand rows of products, which may be a key's. `jobs` points into `table`. */
const PARAMETERS = { pool: 'global', factors: 'global', table: 'global', jobs: 'global' } as const;

export interface RowKernel extends DefinedKernel<typeof PARAMETERS> {
  readonly blocksPerJob: number;
}

/** Records are made of quads, four words that a GPU loads at once. */
export const QUAD = 4 * WORD;

const GPU_THREADS = 128;
const CPU_CHUNK = 1024;

/** One block's view of its job. */
export class Tile {
  readonly lanes: number;

  constructor(
    readonly target: Target,
    readonly shape: RowShape,
    /** How many values a thread holds of each row. */
    readonly held: number,
    readonly buffers: Record<'pool' | 'factors' | 'table' | 'job', Pointer>,
    readonly eachIndex: (build: (index: U32) => void) => void,
    isScalar: boolean,
  ) {
    this.lanes = target.style === 'cpu' && !isScalar ? target.vectorBytes / WORD : 1;
  }

  /** The record that starts this many words into the table. */
  record(offset: U32): Pointer {
    return this.buffers.table.at(offset, WORD);
  }

  /** The first `count` words of a quad, each in every lane. */
  spread(quad: Pointer, count = 4): U32[] {
    if (this.lanes === 1) return quad.loadWords(4);
    return times(count, (word) => quad.at(word, WORD).broadcastWord());
  }

  element(row: U32, index: U32, rows = this.buffers.pool): Pointer {
    return rows.at(row, WORD << this.shape.logSize).at(index, WORD);
  }

  load(row: U32, index: U32, rows = this.buffers.pool): U32[] {
    const from = this.element(row, index, rows);
    if (this.lanes === 1) return from.loadWords(this.held as 1 | 2 | 4);
    return times(this.held, (place) => from.at(place, this.lanes * WORD).loadWordVector());
  }

  store(row: U32, index: U32, values: U32[]): void {
    this.element(row, index).store(...values);
  }
}

export interface TilingOptions {
  readonly name: string;
  readonly jobQuads: number;
  readonly held: number;
  /** Whether a CPU must do without vectors. */
  readonly isScalar?: boolean;
}

export function defineRowKernel(
  target: Target,
  shape: RowShape,
  { name, jobQuads, held, isScalar = false }: TilingOptions,
  build: (tile: Tile) => void,
): RowKernel {
  const size = 2 ** shape.logSize;
  const chunk = Math.min(size, target.style === 'gpu' ? GPU_THREADS * held : CPU_CHUNK);
  const blocksPerJob = size / chunk;
  const options = { name, target, threads: GPU_THREADS, parameters: PARAMETERS };
  const kernel = defineKernel(options, ({ jobs, ...buffers }) => {
    const [job, part] = blockIndex().divRem(blocksPerJob);
    const first = part.mul(chunk);
    const eachIndex = (body: (index: U32) => void): void => {
      const stride = held * tile.lanes;
      shareAmongThreads(chunk / stride, (step) => body(step.mulAdd(stride, first)));
    };
    const all = { ...buffers, job: jobs.at(job, jobQuads * QUAD) };
    const tile: Tile = new Tile(target, shape, held, all, eachIndex, isScalar);
    build(tile);
  });
  return Object.assign(kernel, { blocksPerJob });
}

/** From [0, 2 limit) to [0, limit): where the subtraction wraps round, it loses. */
export const below = (value: U32, limit: U32): U32 => value.min(value.sub(limit));

/** Any word times a factor that comes with Shoup's quotient, fully reduced. */
export function scale(value: U32, factor: U32, quotient: U32, prime: U32): U32 {
  return below(value.mul(factor).sub(value.mulHigh(quotient).mul(prime)), prime);
}

/** How many products of reduced values `reduce` can take. */
export const termsPerReduction = ({ kind }: RowShape): number => (kind === 'lazy32' ? 12 : 2);

/** Montgomery's reduction: the sum over 2^32. It is below 4 times a prime of 30 bits, or twice one of 31. */
export function reduce(sum: ProductSum, prime: U32, primeInverse: U32): U32 {
  return sum.high().add(prime).sub(sum.low().mul(primeInverse).mulHigh(prime));
}

/** The totals after adding a list of rows times factors to them. A term is (factor, quotient, row, unused). */
export function addScaledRows(
  tile: Tile,
  initial: U32[],
  { terms, count, index, prime }: Record<'terms' | 'count' | 'index' | 'prime', U32>,
): U32[] {
  const totals = initial.map((value) => new Variable(value));
  loop(count, (number) => {
    const term = tile.record(terms).at(number, QUAD);
    const [factor, quotient] = tile.spread(term, 2);
    for (const [place, value] of tile.load(term.loadWords(4)[2], index).entries()) {
      totals[place].set(below(totals[place].get().add(scale(value, factor, quotient, prime)), prime));
    }
  });
  return totals.map((total) => total.get());
}
