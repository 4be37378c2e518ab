/** Collects work for an engine, to be sent to the device in one go. The device does it in the order given. */
import type { Command } from '../../device/backend.ts';
import { WORD } from '../../kernel/builder.ts';
import type { DrawnBlocks } from '../../lut/draws.ts';
import { bytesOf, chunks, roundUp, times, wordsOf } from '../../support/arrays.ts';
import { invariant } from '../../support/errors.ts';
import { drawTable, EXPONENT_BITS } from './draws.ts';
import type { Engine, ReadyRotation } from './engine.ts';
import { COPY_JOB_WORDS, type Copy, describeCopies } from './kernels/copy.ts';
import {
  BOOTSTRAP_JOB,
  MAX_TERMS,
  SEEDED_JOB,
  SLOT_BYTES,
  SLOT_WORDS,
  SUM_JOB,
  smallWords,
} from './kernels/layout.ts';
import type { Blocks } from './lwe.ts';
import { BLOCK_WORDS, PACKING, packingDimension, TABLE_SIZE, UNIT } from './parameters.ts';
import { extractSample, placeInBody, type SharedBlocks } from './shared-masks.ts';

/** Words that stand for values in the clear. Each becomes a block with a zero mask. */
export interface ClearBlocks {
  readonly clear: ArrayLike<number>;
}

/** Clean blocks that stay on the device, a slot apart. run/salt.ts explains the fingerprint. */
export interface DeviceBlocks {
  readonly address: number;
  readonly fingerprint: number;
}

export interface Load {
  readonly slot: number;
  readonly from: Blocks | ClearBlocks | DrawnBlocks | DeviceBlocks;
  readonly index: number;
}

export interface Sum {
  /** Slot, weight, slot, weight, ... */
  readonly terms: ArrayLike<number>;
  readonly constant: number;
}

export interface Bootstrap {
  readonly input: Sum;
  /** Sixteen words. Result r is entry `r * span + input`. An entry e past 15 is minus entry e - 16. */
  readonly table: ArrayLike<number>;
  readonly span: number;
  /** A slot for each result. */
  readonly results: ArrayLike<number>;
  /** Must differ between any two bootstraps whose results may be added together; see run/salt.ts. */
  readonly salt: number;
}

/** Job records start in an array this small, since most batches are; it doubles as needed. */
const FIRST_RECORD_WORDS = 4096;

/** Which method of `Batch` loads a block. There is none for `squashed`. */
function routeOf({ from }: Load): 'seeded' | 'whole' | 'drawn' | 'resident' | SharedBlocks['form'] {
  if ('form' in from) return from.form === 'compact' ? 'whole' : from.form;
  if ('words' in from) return 'whole';
  if ('address' in from) return 'resident';
  return 'streamKey' in from ? 'drawn' : 'seeded';
}

/** The tables that take the lower and the upper block out of a pair. */
const HALVES = [0, 2].map((shift) => times(TABLE_SIZE, (entry) => ((entry >> shift) & 3) * UNIT));

/** Compression multiplies a value v by 4, so entries 4v to 4v + 3 all give v. Adding 1.5 centres the noise on them. */
const COMPRESSED_OFFSET = ((PACKING.weight - 1) / 2) * UNIT;

export class Batch {
  /** Estimates of the work so far, by which the caller decides when to submit. */
  milliseconds = 0;
  copiedBytes = 0;
  private readonly commands: Command[] = [];
  /** The job records that have not yet been put in a write, and the launches that read them. */
  private records = new Uint32Array(FIRST_RECORD_WORDS);
  private recordWords = 0;
  private waiting: Command[] = [];

  constructor(private readonly engine: Engine) {}

  /** Leaves a clean block in each slot. Paired, compressed and drawn blocks take a blind rotation each. */
  load(loads: readonly Load[]): void {
    const routes = loads.map(routeOf);
    invariant(!routes.includes('squashed'), 'a squashed block was loaded');
    const pieces = (route: string): Load[][] =>
      chunks(
        loads.filter((_, index) => routes[index] === route),
        this.engine.capacity,
      );
    for (const piece of pieces('whole')) this.scatter(piece);
    for (const piece of pieces('seeded')) this.expand(piece);
    for (const piece of pieces('paired')) this.unpair(piece);
    for (const piece of pieces('compressed')) this.decompress(piece);
    for (const piece of pieces('drawn')) this.draw(piece);
    for (const piece of pieces('resident')) this.fetch(piece);
  }

  /** At most `engine.capacity` jobs. All inputs are read before any result is written. */
  bootstrap(jobs: readonly Bootstrap[], rotation = this.engine.fastestRotation(jobs.length)): void {
    const records = this.switchKeys(jobs, rotation);
    this.waiting.push(...this.engine.rotateLaunches(jobs.length, records, rotation));
    this.milliseconds += this.engine.milliseconds(jobs.length);
  }

  /** The stages of `bootstrap` before the blind rotation. Returns the address of the jobs' records. */
  switchKeys(jobs: readonly Bootstrap[], rotation: ReadyRotation): number {
    invariant(jobs.length <= this.engine.capacity, 'a launch is wider than its buffers');
    this.combine(jobs.map((job) => job.input));
    const address = this.describe(jobs);
    this.waiting.push(...this.engine.switchLaunches(jobs.length, address, rotation));
    return address;
  }

  /** Queues other commands after the work so far. */
  append(commands: readonly Command[]): void {
    for (const command of commands) this.waiting.push(command);
  }

  /** Sends sums back to the host. `submit` gives them in the order in which they were asked for. */
  store(sums: readonly Sum[]): void {
    for (const piece of chunks(sums, this.engine.capacity)) {
      this.combine(piece);
      this.waiting.push({ kind: 'read', from: this.engine.buffers.sums, bytes: piece.length * SLOT_BYTES });
      this.copiedBytes += piece.length * SLOT_BYTES;
    }
  }

  /** Leaves sum i in the slot-sized piece of device memory at `addressOf(i)`, which must lie outside the pool. */
  storeOnDevice(sums: readonly Sum[], addressOf: (index: number) => number): void {
    const { capacity, buffers } = this.engine;
    for (const [number, piece] of chunks(sums, capacity).entries()) {
      this.combine(piece);
      this.copy(
        piece.map((_, job) => ({
          from: buffers.sums + job * SLOT_BYTES,
          to: addressOf(number * capacity + job),
        })),
      );
    }
  }

  /** Resolves with the bytes of each read. */
  send(): Promise<Uint8Array[]> {
    this.flushRecords();
    return this.engine.backend.submit(this.commands);
  }

  /** As `send`, for a batch whose only reads come from `store`. Resolves with the words of each block. */
  async submit(): Promise<Uint32Array[]> {
    const reads = await this.send();
    return reads.flatMap((bytes) => {
      const words = wordsOf(bytes);
      return times(words.length / SLOT_WORDS, (block) =>
        words.subarray(block * SLOT_WORDS, block * SLOT_WORDS + BLOCK_WORDS),
      );
    });
  }

  /** Writes the records of bootstraps, and returns their address. */
  private describe(jobs: readonly Omit<Bootstrap, 'input'>[]): number {
    const { words, address } = this.reserve(jobs.length * BOOTSTRAP_JOB.words);
    for (const [index, { table, span, results, salt }] of jobs.entries()) {
      const start = index * BOOTSTRAP_JOB.words;
      words.set(table, start + BOOTSTRAP_JOB.table);
      words[start + BOOTSTRAP_JOB.salt] = salt;
      words[start + BOOTSTRAP_JOB.span] = span;
      words[start + BOOTSTRAP_JOB.resultCount] = results.length;
      words.set(results, start + BOOTSTRAP_JOB.results);
    }
    return address;
  }

  /** Takes one block out of each pair. The planner adds all inputs' noise linearly, so these bootstraps need no salt. */
  private unpair(loads: readonly Load[]): void {
    this.scatter(loads);
    const jobs = loads.map(({ slot, from, index }) => ({
      input: { terms: [slot, 1], constant: 0 },
      table: HALVES[placeInBody(from as SharedBlocks, index)],
      span: TABLE_SIZE,
      results: [slot],
      salt: 0,
    }));
    this.bootstrap(jobs);
  }

  private decompress(loads: readonly Load[]): void {
    const dimension = packingDimension(this.engine.parameters);
    const pitch = smallWords(dimension);
    const samples = new Uint32Array(loads.length * pitch);
    for (const [job, { from, index }] of loads.entries()) {
      extractSample(from as SharedBlocks, index, samples.subarray(job * pitch));
      samples[job * pitch + dimension] += COMPRESSED_OFFSET;
    }
    this.copiedBytes += samples.byteLength;
    this.waiting.push({ kind: 'write', to: this.engine.buffers.smalls, data: bytesOf(samples) });
    this.rotateIn('decompression', 'smalls', loads, () => HALVES[1]);
  }

  /** A draw's LWE sample is the first n + 1 words of the stream that `expand` makes when the stream key is its seed. */
  private draw(loads: readonly Load[]): void {
    this.expand(
      loads.map((load, slot) => ({ ...load, slot })),
      this.engine.buffers.sums,
    );
    this.rotateIn('random', 'sums', loads, ({ from, index }) => drawTable(from as DrawnBlocks, index));
  }

  /** Rotations with no key switch before them, of the samples in one of the engine's buffers. */
  private rotateIn(
    key: 'decompression' | 'random',
    buffer: 'smalls' | 'sums',
    loads: readonly Load[],
    tableOf: (load: Load) => number[],
  ): void {
    const { engine } = this;
    const rotations = engine.optionalRotations.get(key);
    invariant(rotations !== undefined, 'a key was used before it was on the device');
    const rotation = engine.fastestRotation(loads.length, rotations);
    const records = this.describe(
      loads.map((load) => ({ table: tableOf(load), span: TABLE_SIZE, results: [load.slot], salt: 0 })),
    );
    this.milliseconds += engine.milliseconds(loads.length);
    this.waiting.push(
      engine.modulusSwitchLaunch(loads.length, records, rotation, buffer),
      ...engine.rotateLaunches(loads.length, records, rotation),
    );
  }

  private fetch(loads: readonly Load[]): void {
    this.copy(
      loads.map(({ slot, from, index }) => ({
        from: (from as DeviceBlocks).address + index * SLOT_BYTES,
        to: this.engine.pool + slot * SLOT_BYTES,
      })),
    );
  }

  private copy(copies: readonly Copy[]): void {
    const { words, address } = this.reserve(copies.length * COPY_JOB_WORDS);
    const base = describeCopies(copies, words);
    this.waiting.push(this.engine.kernels.copy.launch(copies.length, { base, jobs: address }));
  }

  private scatter(loads: readonly Load[]): void {
    const { kernels, buffers, pool } = this.engine;
    const blocks = new Uint32Array(loads.length * SLOT_WORDS);
    const { words, address } = this.reserve(loads.length);
    for (const [job, { slot, from, index }] of loads.entries()) {
      if ('words' in from)
        blocks.set(from.words.subarray(index * BLOCK_WORDS, (index + 1) * BLOCK_WORDS), job * SLOT_WORDS);
      if ('form' in from) extractSample(from, index, blocks.subarray(job * SLOT_WORDS));
      words[job] = slot;
    }
    this.copiedBytes += blocks.byteLength;
    this.waiting.push(
      { kind: 'write', to: buffers.sums, data: bytesOf(blocks) },
      kernels.scatter.launch(loads.length, { pool, blocks: buffers.sums, slots: address }),
    );
  }

  private expand(loads: readonly Load[], pool = this.engine.pool): void {
    const { words, address } = this.reserve(loads.length * SEEDED_JOB.words);
    const bytes = bytesOf(words);
    for (const [job, { slot, from, index }] of loads.entries()) {
      const start = job * SEEDED_JOB.words;
      words[start + SEEDED_JOB.slot] = slot;
      if ('clear' in from) words[start + SEEDED_JOB.body] = from.clear[index];
      if ('seed' in from) {
        bytes.set(from.seed, (start + SEEDED_JOB.seed) * WORD);
        words[start + SEEDED_JOB.index] = index;
        words[start + SEEDED_JOB.body] = from.bodies[index];
        words[start + SEEDED_JOB.maskBits] = 0xffffffff;
      }
      if ('streamKey' in from) {
        bytes.set(from.streamKey, (start + SEEDED_JOB.seed) * WORD);
        words[start + SEEDED_JOB.index] = index;
        words[start + SEEDED_JOB.maskBits] = EXPONENT_BITS;
      }
    }
    this.waiting.push(this.engine.kernels.expand.launch(loads.length, { pool, jobs: address }));
  }

  /** Leaves at most `engine.capacity` sums in `engine.buffers.sums`. */
  combine(sums: readonly Sum[]): void {
    const { kernels, buffers, pool } = this.engine;
    let next = sums.length * SUM_JOB.words;
    const { words, address } = this.reserve(sums.reduce((total, { terms }) => total + terms.length, next));
    for (const [index, { terms, constant }] of sums.entries()) {
      invariant(terms.length <= 2 * MAX_TERMS, 'a sum has too many terms');
      const start = index * SUM_JOB.words;
      words[start + SUM_JOB.terms] = next - start;
      words[start + SUM_JOB.termCount] = terms.length / 2;
      words[start + SUM_JOB.constant] = constant;
      words.set(terms, next);
      next += terms.length;
    }
    this.waiting.push(kernels.combine.launch(sums.length, { sums: buffers.sums, pool, jobs: address }));
  }

  /** Zeroed words for job records, and their device address. The records of many launches go in one write. */
  private reserve(count: number): { words: Uint32Array; address: number } {
    const padded = roundUp(count, 4);
    if (this.recordWords + padded > this.engine.jobWords) this.flushRecords();
    const start = this.recordWords;
    this.recordWords += padded;
    if (this.recordWords > this.records.length) {
      const larger = new Uint32Array(2 * this.recordWords);
      larger.set(this.records);
      this.records = larger;
    }
    return {
      words: this.records.subarray(start, this.recordWords),
      address: this.engine.buffers.jobs + start * WORD,
    };
  }

  private flushRecords(): void {
    const data = bytesOf(this.records.slice(0, this.recordWords));
    if (data.length > 0) this.commands.push({ kind: 'write', to: this.engine.buffers.jobs, data });
    for (const command of this.waiting) this.commands.push(command);
    this.copiedBytes += data.length;
    this.records.fill(0, 0, this.recordWords);
    this.recordWords = 0;
    this.waiting = [];
  }
}
