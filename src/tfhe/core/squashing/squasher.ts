/**
 * Noise squashing: a bootstrap onto a torus of 128 bits, whose result has almost no noise. The key switch and the
 * modulus switch are the ordinary ones. A pair of blocks shares a bootstrap, as the low and high half of one value.
 */

import type { Backend, Command } from '../../../device/backend.ts';
import type { Arena } from '../../../device/memory.ts';
import { oncePerDevice } from '../../../device/once.ts';
import { runPipeline } from '../../../device/pipeline.ts';
import { WORD } from '../../../kernel/builder.ts';
import type { Kernel } from '../../../kernel/ir.ts';
import { type Basis, RingEngine } from '../../../ring/engine.ts';
import { defaultRoot } from '../../../ring/primes.ts';
import { bytesOf, times } from '../../../support/arrays.ts';
import type { Watchers } from '../../../support/watchers.ts';
import type { Engine } from '../engine.ts';
import type { SeededKey } from '../masks.ts';
import { DEGREE, TABLE_SIZE } from '../parameters.ts';
import { inPieces, type Source } from '../pieces.ts';
import { allocateBlocks, maskLayoutOf, maskWords, type SharedBlocks } from '../shared-masks.ts';
import {
  multiplyBlocks,
  SAMPLE_BYTES,
  type SquashingKernels,
  squashingKernels,
  WIDE_BYTES,
} from './kernels.ts';
import { COLUMNS, POLYNOMIAL_WORDS, ROWS, squashingMask } from './key.ts';
import { PRIMES } from './residues.ts';

const GGSW_BYTES = ROWS * COLUMNS * WIDE_BYTES;

/** Rotations at a time, for each multiprocessor or thread. Together they read the key once, in the same launches. */
const PER_UNIT = { gpu: 2, cpu: 4 };

/** On a device with shelves the key lies on one, and the buffers are kept small too. */
function sizesFor({ backend, capacity }: Engine): { capacity: number; uploadRows: number } {
  const { shelves, units, target } = backend;
  const wanted = shelves ? units / 2 : units * PER_UNIT[target.style];
  return { capacity: Math.min(capacity, wanted), uploadRows: (shelves ? 1 : 8) * ROWS };
}

interface Parts {
  readonly kernels: SquashingKernels;
  readonly ring: RingEngine;
  readonly basis: Basis;
}

async function loadParts(backend: Backend, arena: Arena): Promise<Parts> {
  const kernels = await oncePerDevice(backend, 'squashing', async () => {
    const defined = squashingKernels(backend.target);
    await backend.load(Object.values<Kernel>({ ...defined }));
    return defined;
  });
  const transforms = PRIMES.map(BigInt).map((prime) => ({
    prime,
    root: defaultRoot(prime, BigInt(2 * DEGREE)),
    negacyclic: true,
  }));
  const ring = await RingEngine.open(backend, arena, Math.log2(DEGREE), transforms);
  return { kernels, ring, basis: await ring.basis(PRIMES.map((_, limb) => limb)) };
}

/** In place, on the rows of this many polynomials. */
function transform(
  { ring, basis }: Parts,
  direction: 'forward' | 'inverse',
  address: number,
  polynomials: number,
): Promise<Command[]> {
  return ring.transform(direction, { to: address, from: address, rows: polynomials * PRIMES.length, basis });
}

/** Returns the address of the key, as transformed rows. It reaches a shelf by way of `window`. */
async function uploadKey(
  parts: Parts,
  arena: Arena,
  key: SeededKey,
  bodies: Uint32Array,
  { uploadRows, window }: { uploadRows: number; window: number },
): Promise<number> {
  const { backend } = parts.ring;
  const { shelves } = backend;
  const total = bodies.length / POLYNOMIAL_WORDS;
  const address = await arena.allocateAside(total * COLUMNS * WIDE_BYTES);
  const polynomials = await arena.allocate(uploadRows * COLUMNS * WIDE_BYTES);
  // The host expands each piece while the device transforms the one before.
  await runPipeline({ lookAhead: 1, total }, async (send) => {
    for (let first = 0; first < total; first += uploadRows) {
      const count = Math.min(uploadRows, total - first);
      const piece = new Uint32Array(count * COLUMNS * POLYNOMIAL_WORDS);
      for (let offset = 0, row = first; offset < count; offset++, row++) {
        const body = bodies.subarray(row * POLYNOMIAL_WORDS, (row + 1) * POLYNOMIAL_WORDS);
        piece.set(squashingMask(key, row), offset * COLUMNS * POLYNOMIAL_WORDS);
        piece.set(body, ((offset + 1) * COLUMNS - 1) * POLYNOMIAL_WORDS);
      }
      const place = address + first * COLUMNS * WIDE_BYTES;
      const rows = shelves ? window : place;
      const commands: Command[] = [
        { kind: 'write', to: polynomials, data: bytesOf(piece) },
        parts.kernels.convertKey.launch(count * COLUMNS, { rows, polynomials }),
        ...(await transform(parts, 'forward', rows, count * COLUMNS)),
        ...(shelves ? [shelves.copy(place, window, piece.byteLength)] : []),
      ];
      await send(count, () => backend.submit(commands));
    }
  });
  await arena.free(polynomials);
  return address;
}

export class Squasher {
  private constructor(
    private readonly engine: Engine,
    private readonly parts: Parts,
    /** The most rotations at a time. */
    private readonly capacity: number,
    private readonly buffers: Record<'key' | 'window' | 'accumulators' | 'digits' | 'products', number>,
  ) {}

  static open(engine: Engine, key: SeededKey, bodies: Uint32Array): Promise<Squasher> {
    const { backend } = engine;
    const { capacity, uploadRows } = sizesFor(engine);
    const keyRows = (backend.shelves ? ROWS : bodies.length / POLYNOMIAL_WORDS) + uploadRows;
    const polynomials = keyRows * COLUMNS + capacity * (2 * COLUMNS + ROWS);
    return engine.extend(polynomials * WIDE_BYTES, async (arena) => {
      const parts = await loadParts(backend, arena);
      const window = backend.shelves ? await arena.allocate(GGSW_BYTES) : 0;
      return new Squasher(engine, parts, capacity, {
        window,
        accumulators: await arena.allocate(capacity * COLUMNS * WIDE_BYTES),
        digits: await arena.allocate(capacity * ROWS * WIDE_BYTES),
        products: await arena.allocate(capacity * COLUMNS * WIDE_BYTES),
        key: await uploadKey(parts, arena, key, bodies, { uploadRows, window }),
      });
    });
  }

  /** There must be an even number of sources. */
  async squash(sources: readonly Source[], watchers: Watchers): Promise<SharedBlocks> {
    const { engine, capacity } = this;
    const maskLayout = maskLayoutOf('squashed', engine.parameters);
    const blocks = allocateBlocks('squashed', maskLayout, sources.length);
    const pairs = sources.length / 2;
    const rotations = new Map<number, Command[]>();
    for (const count of [Math.min(pairs, capacity), pairs % capacity]) {
      if (count > 0 && !rotations.has(count)) rotations.set(count, await this.rotationCommands(count));
    }

    await inPieces(engine, sources, 2 * capacity, watchers, (batch, first, count) => {
      // Only the exponents are wanted from these jobs, so they need no table and no results.
      const jobs = times(count / 2, (pair) => ({
        input: { terms: [2 * pair, 1, 2 * pair + 1, 4], constant: 0 },
        table: [],
        span: TABLE_SIZE,
        results: [],
        salt: 0,
      }));
      batch.switchKeys(jobs, engine.rotations[0]);
      batch.append(rotations.get(count / 2) as Command[]);
      return (samples) => {
        const length = maskWords(maskLayout);
        for (
          let offset = 0, pair = first / 2;
          offset < samples.length;
          offset += SAMPLE_BYTES / WORD, pair++
        ) {
          blocks.masks.set(samples.subarray(offset, offset + length), pair * length);
          blocks.bodies.set(
            samples.subarray(offset + length, offset + SAMPLE_BYTES / WORD),
            pair * maskLayout.words,
          );
        }
      };
    });
    return blocks;
  }

  /** From the engine's exponents to a read of the results. */
  private async rotationCommands(count: number): Promise<Command[]> {
    const { kernels } = this.parts;
    const { key, window, accumulators, digits, products } = this.buffers;
    const { shelves } = this.engine.backend;
    const steps = this.engine.parameters.smallDimension;
    const state = { accumulators, digits, products, exponents: this.engine.buffers.exponents, steps };
    const forward = await transform(this.parts, 'forward', digits, count * ROWS);
    const inverse = await transform(this.parts, 'inverse', products, count * COLUMNS);
    const commands: Command[] = [kernels.start.launch(count * COLUMNS, { ...state, step: 0 })];
    for (let step = 0; step < steps; step++) {
      const ggsw = key + step * GGSW_BYTES;
      if (shelves) commands.push(shelves.copy(window, ggsw, GGSW_BYTES));
      commands.push(
        ...forward,
        kernels.multiply.launch(multiplyBlocks(count), {
          products,
          digits,
          ggsw: shelves ? window : ggsw,
          count,
        }),
        ...inverse,
        kernels.advance.launch(count * COLUMNS, { ...state, step: step + 1 }),
      );
    }
    // No step follows, so the buffer of digits is free to hold the results.
    commands.push(kernels.extract.launch(count, { samples: digits, accumulators }), {
      kind: 'read',
      from: digits,
      bytes: count * SAMPLE_BYTES,
    });
    return commands;
  }
}
