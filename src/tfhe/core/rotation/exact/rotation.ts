/**
 * The classic blind rotation in 32-bit integers, for WebGPU and for cards whose doubles are slow. The key is rounded to the
 * modulus Q = p0 p1 (see key.ts), so a product with it is exact. As a fraction of Q that product is r0 / p0 + r1 / p1, so each
 * prime adds its own part to the accumulator, and nothing is reconstructed.
 *
 * 128 threads serve one ciphertext. A thread holds 16 coefficients of both polynomials, and an NTT is three
 * passes (see tables.ts). Between passes, the values change threads through shared memory, as (mask, body) pairs.
 */
import type { Shelves } from '../../../../device/backend.ts';
import {
  allocateShared,
  barrier,
  blockIndex,
  blockThreads,
  defineKernel,
  type Launch,
  loop,
  loopOver,
  type Pointer,
  type Received,
  threadIndex,
  U32,
  Variable,
  WORD,
  warpBarrier,
} from '../../../../kernel/builder.ts';
import type { GpuTarget } from '../../../../kernel/ir.ts';
import { times } from '../../../../support/arrays.ts';
import { GGSW_BYTES } from '../../kernels/key-transform.ts';
import { ACCUMULATOR_BYTES, POLYNOMIAL_BYTES, QUAD } from '../../kernels/layout.ts';
import { exponentsOf } from '../../kernels/modulus-switch.ts';
import { DEGREE, KEY_KINDS } from '../../parameters.ts';
import { prefetchKey } from '../accumulator-slice.ts';
import { ROTATION, type Rotator } from '../rotator.ts';
import { type Arithmetic, arithmeticFor, type Factor, PRIMES, type Prime } from './arithmetic.ts';
import { residueTables } from './key.ts';
import { factorsOf, factorTables, HELD, LOW_BITS, type Low, PRIME_BYTES, THREADS } from './tables.ts';

const { baseLog } = KEY_KINDS.classic;
const { outer, middle, inner } = LOW_BITS;
const PAIR = 2 * WORD;
const PADDED_BYTES = (DEGREE + DEGREE / 16) * PAIR;

/** A multiprocessor's registers hold this many ciphertexts. */
const RESIDENT = 3;

/** WebGPU does not say how large a card is, so a wave is enough for the largest. */
const WEBGPU_WAVE = 384;

/** A display's watchdog allows no long launch, so on WebGPU a launch takes at most this many steps. */
const WEBGPU_STEPS = 12;

/** A launch takes the steps from `first` up to `end`. */
const STRETCH = { ...ROTATION, first: 'u32', end: 'u32' } as const;

/** How many ciphertexts share a block, and whether their shared memory has padding. */
interface Shape {
  readonly members: number;
  readonly isPadded: boolean;
}

/** The thread's index among those of its ciphertext. */
const ownThread = (): U32 => (blockThreads() === THREADS ? threadIndex() : threadIndex().and(THREADS - 1));

/** For each of a thread's coefficients, the mask's word and the body's. */
type Pairs = U32[][];

/**
 * The pairs in shared memory. Lanes that differ only in bits 4 to 7 of an index must meet different banks. Padding sees to
 * that. WebGPU's default 16 KB have no room for it, so there those bits are XORed into the lowest four, which costs more.
 */
class Exchange {
  private readonly isPadded: boolean;
  private readonly memory: Pointer;
  private readonly firsts = new Map<Low, U32>();

  constructor({ members, isPadded }: Shape) {
    const bytes = isPadded ? PADDED_BYTES : DEGREE * PAIR;
    const all = allocateShared(members * bytes);
    this.isPadded = isPadded;
    this.memory = members === 1 ? all : all.at(threadIndex().divRem(THREADS)[0], bytes);
    const thread = ownThread();
    for (const low of [outer, middle, inner])
      this.firsts.set(low, this.placeOf(thread.shr(low).mulAdd(HELD << low, thread.and(2 ** low - 1))));
  }

  private placeOf(index: U32): U32 {
    return this.isPadded ? index.add(index.shr(4)) : index.xor(index.bits(4, 4));
  }

  at(index: U32): Pointer {
    return this.memory.at(this.placeOf(index), PAIR);
  }

  /** Where this thread's coefficients of a pass lie. Both placings are linear, so the constant part is worked out here. */
  private places(low: Low): Pointer[] {
    const first = this.firsts.get(low) as U32;
    const offsets = times(HELD, (held) => held << low);
    const own = this.memory.at(first, PAIR);
    if (this.isPadded) return offsets.map((offset) => own.at(offset + (offset >> 4), PAIR));
    return offsets.map((offset) =>
      this.memory.at(first.xor((offset ^ (offset >> 4)) & 15), PAIR).at(offset & ~15, PAIR),
    );
  }

  put(low: Low, pairs: Pairs): void {
    for (const [held, to] of this.places(low).entries()) to.store(...pairs[held]);
  }

  get(low: Low): Pairs {
    return this.places(low).map((from) => from.loadWords(2));
  }

  /** From one pass to the next. The middle and the inner pass keep to the same eight threads. */
  move(pairs: Pairs, from: Low, to: Low): Pairs {
    this.put(from, pairs);
    if (from === outer || to === outer) barrier();
    else warpBarrier();
    return this.get(to);
  }
}

/** The transforms modulo one prime, whose tables are at this address. */
class Transform {
  readonly prime: Prime;

  constructor(
    private readonly arithmetic: Arithmetic,
    private readonly exchange: Exchange,
    private readonly tables: Pointer,
  ) {
    const [negated, helper] = tables.loadWords(4);
    this.prime = { negated, helper };
  }

  /** The butterflies between held values `span` apart. A factor that is undefined is 1. */
  private stage(pairs: Pairs, span: number, factorAt: (held: number) => Factor | undefined): Pairs {
    const results = pairs.map((pair) => [...pair]);
    for (let held = 0; held < HELD; held++) {
      if (held & span) continue;
      const factor = factorAt(held);
      for (const [polynomial, x] of pairs[held].entries()) {
        const y = pairs[held + span][polynomial];
        const sum = factor
          ? this.arithmetic.quotient(y, factor[1]).mulAdd(this.prime.negated, y.mulAdd(factor[0], x))
          : x.add(y);
        results[held][polynomial] = sum;
        results[held + span][polynomial] = factor ? x.add(x).sub(sum) : x.sub(y);
      }
    }
    return results;
  }

  /** Three passes have twelve bits for eleven stages, so in each direction one pass leaves out index bit 3. */
  forward(digits: Pairs): Pairs {
    const pass = (pairs: Pairs, low: Low, counts: number[]): Pairs => {
      const factor = factorsOf(this.tables, 'forward', low, ownThread());
      const twiddleOf = (m: number, held: number): Factor => factor(m + Math.floor((held * m) / HELD));
      return counts.reduce(
        (values, m) => this.stage(values, HELD / 2 / m, (held) => twiddleOf(m, held)),
        pairs,
      );
    };
    const { exchange } = this;
    const once = exchange.move(pass(digits, outer, [1, 2, 4, 8]), outer, middle);
    return pass(exchange.move(pass(once, middle, [1, 2, 4, 8]), middle, inner), inner, [2, 4, 8]);
  }

  inverse(products: Pairs): Pairs {
    const pass = (pairs: Pairs, low: Low, counts: number[]): Pairs => {
      const factor = factorsOf(this.tables, 'inverse', low, ownThread());
      const twiddleOf = (m: number, held: number): Factor | undefined =>
        low === inner && held % m === 0 ? undefined : factor(m + (held % m));
      return counts.reduce((values, m) => this.stage(values, m, (held) => twiddleOf(m, held)), pairs);
    };
    const { exchange } = this;
    const once = exchange.move(pass(products, inner, [1, 2, 4, 8]), inner, middle);
    return pass(exchange.move(pass(once, middle, [2, 4, 8]), middle, outer), outer, [1, 2, 4, 8]);
  }
}

/** The digits of (X^exponent - 1) times the accumulator. */
function rotatedDigits(exchange: Exchange, accumulator: Pairs, exponent: U32): Pairs {
  exchange.put(outer, accumulator);
  barrier();
  const digits = accumulator.map((own, held) => {
    const source = ownThread()
      .sub(exponent)
      .add(THREADS * held);
    // All ones where the source has wrapped round the ring, and -x is ~x + 1.
    const flip = source.shl(31 - Math.log2(DEGREE)).sar(31);
    const rounding = U32.of(2 ** (31 - baseLog)).sub(flip);
    const words = exchange.at(source.and(DEGREE - 1)).loadWords(2);
    return words.map((word, polynomial) =>
      word
        .xor(flip)
        .add(rounding)
        .sub(own[polynomial])
        .sar(32 - baseLog),
    );
  });
  barrier();
  return digits;
}

function rotate(values: Received<typeof STRETCH>, target: GpuTarget, shape: Shape): void {
  const arithmetic = arithmeticFor(target);
  const exchange = new Exchange(shape);
  // A spare place in the last block repeats the last ciphertext, and stores the same result.
  const ciphertext =
    shape.members === 1
      ? blockIndex()
      : blockIndex().mulAdd(shape.members, threadIndex().divRem(THREADS)[0]).min(values.count.sub(1));
  const thread = ownThread();
  const start = values.starts.at(ciphertext, ACCUMULATOR_BYTES).at(thread, WORD);
  const accumulator = times(HELD, (held) =>
    times(2, (polynomial) => new Variable(start.at(polynomial * DEGREE + THREADS * held, WORD).loadWord())),
  );
  const current = (): Pairs => accumulator.map((pair) => pair.map((word) => word.get()));
  const exponents = exponentsOf(values.exponents, ciphertext, 'classic', values.steps);

  /** Adds one prime's part of a step's external product. */
  const addProduct = (digits: Pairs, step: U32, which: U32): void => {
    const tables = values.twiddles.at(which, PRIME_BYTES);
    const transform = new Transform(arithmetic, exchange, tables);
    const key = values.key.at(step.mulAdd(2, which), GGSW_BYTES / 2).at(thread, QUAD);
    const products = transform.forward(digits).map((pair, held) => {
      const ggsw = key.at(held, THREADS * QUAD).loadWords(4);
      return times(2, (column) => arithmetic.dot(pair, [ggsw[column], ggsw[2 + column]], transform.prime));
    });
    const fraction = factorsOf(tables, 'fractions', outer, thread);
    for (const [held, residues] of transform.inverse(products).entries()) {
      const [upper, lower] = fraction(held);
      for (const [polynomial, residue] of residues.entries()) {
        // Each prime's part is half a unit too low on average, so the second prime adds one.
        const word = accumulator[held][polynomial];
        word.set(residue.mulAdd(upper, word.get().add(arithmetic.upper(residue, lower)).add(which)));
      }
    }
  };
  const takeStep = (step: U32): void => {
    prefetchKey(values.key, step, values.steps);
    const digits = rotatedDigits(exchange, current(), exponents.at(step, WORD).loadWord());
    loop(PRIMES.length, (which) => addProduct(digits, step, which));
  };
  loopOver(values.first, values.end, 1, takeStep, WEBGPU_STEPS);

  // WGSL loads whole vectors only from an array that is stored to in whole vectors, so the result goes out in quads.
  exchange.put(outer, current());
  barrier();
  const result = values.accumulators.at(ciphertext, ACCUMULATOR_BYTES);
  loopOver(thread, DEGREE / 4, THREADS, (quad) => {
    const pairs = times(4, (offset) => exchange.at(quad.mulAdd(4, offset)).loadWords(2));
    for (const polynomial of [0, 1])
      result
        .at(polynomial, POLYNOMIAL_BYTES)
        .at(quad, QUAD)
        .store(...pairs.map((pair) => pair[polynomial]));
  });
}

export function exactRotator(target: GpuTarget, multiprocessors: number, shelves?: Shelves): Rotator {
  const isWebGpu = target.architecture === 0;
  // WGSL's products take over twice the code, so there two ciphertexts keep step, and share their fetches of it.
  const members = isWebGpu && 2 * DEGREE * PAIR <= target.maxSharedBytes ? 2 : 1;
  const shape = { members, isPadded: members * PADDED_BYTES <= target.maxSharedBytes };
  const options = {
    name: 'rotateExactly',
    hasVectorArrays: true,
    target,
    threads: members * THREADS,
    residentBlocks: Math.floor(RESIDENT / members),
  };
  const kernel = defineKernel({ ...options, parameters: STRETCH }, (values) => rotate(values, target, shape));
  const wave = isWebGpu ? WEBGPU_WAVE : RESIDENT * multiprocessors;
  return {
    name: 'exact',
    keyKind: 'classic',
    kernels: [kernel],
    keyTables: residueTables,
    twiddles: factorTables(arithmeticFor(target)),
    isExact: true,
    wave,
    scratchBytesPerStep: 0,
    windowBytes: shelves && WEBGPU_STEPS * GGSW_BYTES,
    microseconds: (count) => (isWebGpu ? 2 : 1) * Math.max(6, (12 * count) / wave),
    launches(values, window) {
      // The accumulators go back and forth between the two buffers, so the number of launches must be odd.
      const count = isWebGpu ? Math.ceil(values.steps / WEBGPU_STEPS) | 1 : 1;
      const buffers = [values.starts, values.accumulators];
      return times(count, (index) => {
        const [first, end] = times(2, (next) => Math.floor(((index + next) * values.steps) / count));
        const [starts, accumulators] = index % 2 === 0 ? buffers : buffers.toReversed();
        const launch = (stretch: { first: number; end: number; key?: number; exponents?: number }): Launch =>
          kernel.launch(Math.ceil(values.count / members), { ...values, starts, accumulators, ...stretch });
        if (!shelves) return [launch({ first, end })];
        // The window holds just this stretch of the key, so the launch counts its steps from zero.
        return [
          shelves.copy(window.address, values.key + first * GGSW_BYTES, (end - first) * GGSW_BYTES),
          launch({
            first: 0,
            end: end - first,
            key: window.address,
            exponents: values.exponents + first * WORD,
          }),
        ];
      }).flat();
    },
  };
}
