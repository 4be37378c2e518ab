/**
 * What the limb kernels share. A limb is one polynomial modulo one prime. Each row has its limbs end to end in a part of
 * the pool. A launch is a list of jobs in a table of words, done for every row. A block serves one chunk of one job's
 * limbs in one row, and each of its threads holds a few consecutive elements of them: scalars on a GPU, vectors on a CPU.
 */
import {
  blockIndex,
  type DefinedKernel,
  defineKernel,
  loop,
  Pointer,
  type ProductSum,
  threadIndex,
  U32,
  Variable,
  WORD,
  type Word,
  when,
} from '../../../kernel/builder.ts';
import type { Target } from '../../../kernel/ir.ts';
import type { PrimeKind } from '../../../ring/kernels/field.ts';
import { times } from '../../../support/arrays.ts';

const PARAMETERS = {
  pool: 'global',
  /** Address 0, from which the addresses in `table` and `ports` count. */
  origin: 'global',
  table: 'global',
  /** It points into `table`. */
  jobs: 'global',
  /** For copies and direct kernels: an address for each port, and within that for each row. */
  ports: 'global',
  /** One kernel serves every ring. This is log2 of its degree, which is at least 64. */
  logSize: 'u32',
  /** log2 of the number of rows, rounded up. Blocks beyond the last row do nothing. */
  logRows: 'u32',
  rows: 'u32',
  /** The limbs from the start of one row's part of the pool to the next. */
  stride: 'u32',
} as const;

/** An address is two words: its whole gibibytes, and the words beyond them. */
export const ADDRESS_BYTES = 2 * WORD;
const GIBIBYTE = 2 ** 30;

export const wordsOfAddress = (address: number): number[] => [
  Math.floor(address / GIBIBYTE),
  (address % GIBIBYTE) / WORD,
];

/** In a direct kernel, a place with its top bit set is outside the pool: a port in the next 15 bits, and a limb of it in 16. */
export const MAX_DIRECT_PORTS = 2 ** 15;
export const directPlace = (port: number, limb: number): number => 2 ** 31 + port * 2 ** 16 + limb;

export interface LimbKernel extends DefinedKernel<typeof PARAMETERS> {
  /** How many elements of a limb one block takes, if the limb has so many. */
  readonly chunk: number;
}

/** Records are made of quads, four words that a GPU loads at once. */
export const QUAD = 4 * WORD;

const GPU_THREADS = 128;
const CPU_CHUNK = 1024;

/** One block's view of its job. */
export class Tile {
  readonly lanes: number;
  private readonly limbBytes: U32;

  constructor(
    readonly target: Target,
    readonly logSize: U32,
    /** How many values a thread holds of each limb. */
    readonly held: number,
    readonly buffers: Record<'pool' | 'origin' | 'table' | 'job' | 'ports', Pointer>,
    private readonly rows: U32,
    readonly eachIndex: (build: (index: U32) => void) => void,
    isScalar: boolean,
    private readonly isDirect: boolean,
  ) {
    this.limbBytes = U32.of(WORD).shl(logSize);
    this.lanes = target.style === 'cpu' && !isScalar ? target.vectorBytes / WORD : 1;
  }

  /** A record of a list that starts `list` words into the table. */
  record(list: U32, number: Word = 0, quads = 1): Pointer {
    return this.buffers.table.at(U32.of(number).mulAdd(4 * quads, list), WORD);
  }

  /** The address that is written at `place`. */
  follow(place: Pointer): Pointer {
    const [gibibytes, words] = place.loadWords(2);
    return this.buffers.origin.at(gibibytes, GIBIBYTE).at(words, WORD);
  }

  /** Where a port lies for this block's row. */
  port(number: U32): Pointer {
    return this.follow(this.buffers.ports.at(number.mul(this.rows), ADDRESS_BYTES));
  }

  /** The first `count` words of a quad, each in every lane. */
  spread(quad: Pointer, count = 4): U32[] {
    if (this.lanes === 1) return quad.loadWords(4);
    return times(count, (word) => quad.at(word, WORD).broadcastWord());
  }

  /** `limb` counts from `start`, or without one is a place. */
  element(limb: U32, index: U32, start?: Pointer): Pointer {
    if (start || !this.isDirect)
      return (start ?? this.buffers.pool).at(index, WORD).atRow(limb, this.limbBytes);
    // All ones for a place outside. One in the pool reads port 0's address, and does not use it.
    const mask = limb.shr(31).neg();
    const outside = this.port(limb.and(mask).bits(16, 15));
    const base = Pointer.select(mask.eq(0), this.buffers.pool, outside);
    return this.element(limb.xor(limb.and(mask).and(0xffff0000)), index, base);
  }

  load(limb: U32, index: U32, start?: Pointer): U32[] {
    const from = this.element(limb, index, start);
    if (this.lanes === 1) return from.loadWords(this.held as 1 | 2 | 4);
    return times(this.held, (place) => from.at(place, this.lanes * WORD).loadWordVector());
  }

  store(limb: U32, index: U32, values: U32[]): void {
    this.element(limb, index).store(...values);
  }
}

export interface TilingOptions {
  readonly name: string;
  readonly jobQuads: number;
  readonly held: number;
  /** How many blocks should fit a GPU's multiprocessor. With 8, a thread has 64 registers. */
  readonly residentBlocks?: number;
  /** Whether a CPU must do without vectors. */
  readonly isScalar?: boolean;
  /** Whether places may lie outside the pool. */
  readonly isDirect?: boolean;
}

export function defineLimbKernel(
  target: Target,
  { name, jobQuads, held, residentBlocks = 8, isScalar = false, isDirect = false }: TilingOptions,
  build: (tile: Tile) => void,
): LimbKernel {
  const chunk = target.style === 'gpu' ? GPU_THREADS * held : CPU_CHUNK;
  const options = {
    name: isDirect ? `${name}Direct` : name,
    target,
    threads: GPU_THREADS,
    residentBlocks,
    parameters: PARAMETERS,
  };
  const kernel = defineKernel(
    options,
    ({ pool, jobs, ports, logSize, logRows, rows, stride, ...buffers }) => {
      const chunkLog = logSize.min(Math.log2(chunk));
      const partsLog = logSize.sub(chunkLog);
      // The rows of one job are neighbours, so that they find its key or constant in the cache.
      const task = blockIndex().shr(partsLog);
      const job = task.shr(logRows);
      const row = task.sub(job.shl(logRows));
      const first = blockIndex().sub(task.shl(partsLog)).shl(chunkLog);
      const eachIndex = (body: (index: U32) => void): void => {
        const width = held * tile.lanes;
        const steps = U32.of(1).shl(chunkLog).shr(Math.log2(width));
        const visit = (step: U32): void => body(step.mulAdd(width, first));
        // A GPU thread has at most one step. Shown a loop, the compiler would keep every constant in a register.
        if (target.style === 'gpu') when(threadIndex().lt(steps), () => visit(threadIndex()));
        else loop(steps, visit);
      };
      const all = {
        ...buffers,
        pool: pool.atRow(row.mul(stride), U32.of(WORD).shl(logSize)),
        job: jobs.at(job, jobQuads * QUAD),
        ports: ports.at(row, ADDRESS_BYTES),
      };
      const tile: Tile = new Tile(target, logSize, held, all, rows, eachIndex, isScalar, isDirect);
      when(row.lt(rows), () => build(tile));
    },
  );
  return Object.assign(kernel, { chunk });
}

/** From [0, 2 limit) to [0, limit): where the subtraction wraps round, it loses. */
export const below = (value: U32, limit: U32): U32 => value.min(value.sub(limit));

/** Any word times a factor that comes with Shoup's quotient, fully reduced. */
export function scale(value: U32, factor: U32, quotient: U32, prime: U32): U32 {
  return below(value.mul(factor).sub(value.mulHigh(quotient).mul(prime)), prime);
}

/** How many products of reduced values `reduce` can take. */
export const termsPerReduction = (kind: PrimeKind): number => (kind === 'lazy32' ? 12 : 2);

/** Montgomery's reduction: the sum over 2^32. It is below 4 times a prime of 30 bits, or twice one of 31. */
export function reduce(sum: ProductSum, prime: U32, primeInverse: U32): U32 {
  return sum.high().add(prime).sub(sum.low().mul(primeInverse).mulHigh(prime));
}

/** The totals after adding a list of limbs times factors to them. A term is (factor, quotient, limb, unused). */
export function addScaledLimbs(
  tile: Tile,
  initial: U32[],
  { terms, count, index, prime }: Record<'terms' | 'count' | 'index' | 'prime', U32>,
): U32[] {
  const totals = initial.map((value) => new Variable(value));
  loop(count, (number) => {
    const term = tile.record(terms, number);
    const [factor, quotient] = tile.spread(term, 2);
    for (const [place, value] of tile.load(term.loadWords(4)[2], index).entries()) {
      totals[place].set(below(totals[place].get().add(scale(value, factor, quotient, prime)), prime));
    }
  });
  return totals.map((total) => total.get());
}
