/** Runs one routine for one warp, whose threads go in lock step. A CPU block is a warp of one thread. */
import { bytesOf, times } from '../../support/arrays.ts';
import { invariant } from '../../support/errors.ts';
import type { Address, Instruction, Operand, Routine, Space } from '../ir.ts';
import { sizeOf, WARP_THREADS } from '../ir.ts';
import type { Arrivals } from './arrivals.ts';
import type { CheckedMemory } from './memory.ts';
import { MEANINGS } from './operations.ts';

export interface WarpContext {
  readonly global: CheckedMemory;
  readonly shared: CheckedMemory;
  /** A buffer for each of the warp's threads, at the addresses that follow. */
  readonly local: CheckedMemory;
  readonly localBases: readonly number[];
  /** Whether a GPU would load through this pointer by its non-coherent path. */
  isReadOnly(pointer: Operand): boolean;
  /** Of this block, and of each in the cluster. */
  readonly arrivals: Arrivals;
  readonly cluster: readonly Arrivals[];
  readonly block: number;
  readonly firstThread: number;
  readonly threads: number;
}

type Wait =
  | { readonly kind: 'block'; readonly id: number; readonly threads: number }
  | { readonly kind: 'cluster' }
  | { readonly kind: 'phase'; readonly hasPassed: () => boolean };

export type Execution = Generator<Wait, void, void>;
type InstructionOf<Kind> = Extract<Instruction, { kind: Kind }>;

/** A register has a cell for each thread on a GPU and for each lane on a CPU; never both. */
const CELLS = WARP_THREADS;
const SPARE_ROWS = 8;

/** A remote address is a shared one plus this times its block's rank. */
const RANK_SPACING = 2 ** 32;
const remoteAddress = (address: number, rank: number): number => address + rank * RANK_SPACING;

export class Warp {
  /** Row r holds register r. The spare rows after them hold the constants of the current instruction. */
  private readonly cells: Float64Array;
  private nextSpare = 0;
  /** Asynchronous copies by batch. They land only when awaited, so a missing wait reads stale bytes. */
  private readonly copies: { to: number; from: number }[][] = [[]];
  private lastFence = 0;

  constructor(
    private readonly context: WarpContext,
    private readonly routine: Routine,
  ) {
    this.cells = new Float64Array((routine.registers.length + SPARE_ROWS) * CELLS);
  }

  /** Yields at each barrier. */
  run(values: readonly number[]): Execution {
    for (const [index, value] of values.entries()) this.cells.fill(value, index * CELLS, (index + 1) * CELLS);
    return this.block(
      this.routine.body,
      times(this.context.threads, (thread) => thread),
    );
  }

  /** Where an operand's cells start. */
  private row(operand: Operand): number {
    if (operand.kind === 'register') return operand.id * CELLS;
    const start = (this.routine.registers.length + (this.nextSpare++ % SPARE_ROWS)) * CELLS;
    this.cells.fill(operand.value, start, start + CELLS);
    return start;
  }

  private value(operand: Operand, cell: number): number {
    return operand.kind === 'constant' ? operand.value : this.cells[operand.id * CELLS + cell];
  }

  private *block(body: Instruction[], active: number[]): Execution {
    for (const instruction of body) {
      if (instruction.kind === 'when') {
        const taken = active.filter((thread) => this.value(instruction.condition, thread));
        if (taken.length > 0) yield* this.block(instruction.body, taken);
      } else if (instruction.kind === 'loop') {
        yield* this.loop(instruction, active);
      } else if (instruction.kind === 'call') {
        const values = instruction.operands.map((operand) => this.value(operand, 0));
        yield* new Warp(this.context, instruction.routine).run(values);
      } else if (instruction.kind === 'barrier') {
        this.requireWholeWarp(active);
        yield { kind: 'block', id: this.value(instruction.id, 0), threads: instruction.threads };
      } else if (instruction.kind === 'clusterBarrier') {
        this.requireWholeWarp(active);
        yield { kind: 'cluster' };
      } else if (instruction.kind === 'awaitPhase') {
        this.requireWholeWarp(active);
        const [arrival, parity] = [this.address(instruction.arrival, 0), this.value(instruction.parity, 0)];
        yield { kind: 'phase', hasPassed: () => this.context.arrivals.hasPassed(arrival, parity) };
      } else {
        this.step(instruction, active);
      }
    }
  }

  private *loop({ counter, from, to, step, body }: InstructionOf<'loop'>, active: number[]): Execution {
    const row = this.row(counter);
    const goesOn = (thread: number): boolean => this.cells[row + thread] < this.value(to, thread);
    for (const thread of active) this.cells[row + thread] = this.value(from, thread);
    for (let running = active.filter(goesOn); running.length > 0; running = running.filter(goesOn)) {
      yield* this.block(body, running);
      for (const thread of running) this.cells[row + thread] += step;
    }
  }

  private requireWholeWarp(active: number[]): void {
    invariant(active.length === this.context.threads, 'only part of a warp reached a collective instruction');
  }

  private step(instruction: Instruction, active: number[]): void {
    switch (instruction.kind) {
      case 'compute':
        this.compute(instruction, active);
        break;
      case 'load':
        this.transfer(instruction.from, instruction.results, active, false);
        break;
      case 'store':
        this.transfer(instruction.to, instruction.values, active, true);
        break;
      case 'broadcast': {
        const { from, result } = instruction;
        const value = this.memoryOf(from).read(this.address(from, 0), result.type);
        this.cells.fill(value, this.row(result), this.row(result) + CELLS);
        break;
      }
      case 'shuffle': {
        const { result, operands, picks } = instruction;
        const lanes = picks.map((pick) =>
          this.value(operands[Math.floor(pick / result.lanes)], pick % result.lanes),
        );
        this.cells.set(lanes, this.row(result));
        break;
      }
      case 'atomicAdd':
        for (const thread of active) {
          const address = this.address(instruction.to, thread);
          const sum = this.context.global.read(address, 'u32') + this.value(instruction.value, thread);
          this.context.global.mark(address, 4, 'written', this.routine.name);
          this.context.global.write(address, 'u32', sum);
        }
        break;
      case 'copyAsync':
        for (const thread of active) {
          const copy = {
            to: this.address(instruction.to, thread),
            from: this.address(instruction.from, thread),
          };
          this.copies[this.copies.length - 1].push(copy);
        }
        break;
      case 'commitCopies':
        this.copies.push([]);
        break;
      case 'awaitCopies':
        for (const { to, from } of this.copies
          .splice(0, this.copies.length - 1 - instruction.pending)
          .flat()) {
          this.context.shared.bytes(to, 16).set(this.context.global.bytes(from, 16));
        }
        break;
      case 'byteMatrixProduct':
        this.requireWholeWarp(active);
        this.byteMatrixProduct(instruction);
        break;
      case 'warpBarrier':
        this.requireWholeWarp(active);
        break;
      case 'fenceCopies':
        this.lastFence = this.context.arrivals.fence();
        break;
      case 'initArrival':
      case 'arrive':
      case 'expectBytes':
      case 'copyBulk':
      case 'send':
        for (const thread of active) this.useArrival(instruction, thread);
        break;
    }
  }

  private useArrival(
    instruction: InstructionOf<'initArrival' | 'arrive' | 'expectBytes' | 'copyBulk' | 'send'>,
    thread: number,
  ): void {
    if ('leader' in instruction && !this.value(instruction.leader, thread)) return;
    const { context } = this;
    const { arrivals } = context;
    const arrival = this.address(instruction.arrival, thread);
    if (instruction.kind === 'initArrival') {
      arrivals.init(arrival, this.value(instruction.count, thread));
    } else if (instruction.kind === 'arrive') {
      arrivals.arrive(arrival, 0);
    } else if (instruction.kind === 'expectBytes') {
      arrivals.arrive(arrival, instruction.bytes);
    } else if (instruction.kind === 'copyBulk') {
      const [to, from] = [instruction.to, instruction.from].map((at) => this.address(at, thread));
      invariant(from % 16 === 0, 'a kernel made a misaligned transfer');
      arrivals.requireFence(to, instruction.bytes, this.lastFence);
      arrivals.transfer(arrival, to, context.global.bytes(from, instruction.bytes));
    } else {
      const to = this.address(instruction.to, thread);
      const [rank, arrivalRank] = [to, arrival].map((address) => Math.floor(address / RANK_SPACING));
      invariant(rank === arrivalRank && rank < context.cluster.length, 'a value was sent to the wrong block');
      const data = bytesOf(Float64Array.from(instruction.values, (value) => this.value(value, thread)));
      context.cluster[rank].transfer(arrival % RANK_SPACING, to % RANK_SPACING, data);
    }
  }

  private compute({ operation, result, operands }: InstructionOf<'compute'>, active: number[]): void {
    const { cells, context } = this;
    const target = this.row(result);
    if (operation === 'threadIndex' || operation === 'blockIndex' || operation === 'localBase') {
      for (const thread of active) {
        const own = {
          threadIndex: context.firstThread + thread,
          blockIndex: context.block,
          localBase: context.localBases[thread],
        };
        cells[target + thread] = own[operation];
      }
      return;
    }
    const meaning = operation === 'remote' ? remoteAddress : MEANINGS[operation as keyof typeof MEANINGS];
    const [a = 0, b = 0, c = 0] = operands.map((operand) => this.row(operand));
    for (const cell of result.lanes > 1 ? times(result.lanes, (lane) => lane) : active) {
      cells[target + cell] = meaning(cells[a + cell], cells[b + cell], cells[c + cell]);
    }
  }

  private memoryOf({ base }: Address): CheckedMemory {
    return this.context[base.type as Space];
  }

  private address({ base, offset }: Address, thread: number): number {
    return this.value(base, thread) + offset;
  }

  private transfer(at: Address, operands: Operand[], active: number[], isStore: boolean): void {
    const memory = this.memoryOf(at);
    const { type, lanes } = operands[0];
    const laneBytes = sizeOf(operands[0]) / lanes;
    const alignment = lanes > 1 ? laneBytes : laneBytes * operands.length;
    const rows = operands.map((operand) => this.row(operand));
    const isMarked = isStore ? at.base.type === 'global' : this.context.isReadOnly(at.base);
    const bytes = sizeOf(operands[0]) * operands.length;
    for (const thread of active) {
      let address = this.address(at, thread);
      invariant(address % alignment === 0, 'a kernel made a misaligned access');
      if (isMarked) memory.mark(address, bytes, isStore ? 'written' : 'read-only', this.routine.name);
      if (isStore && at.base.type === 'shared') this.context.arrivals.noteStore(address);
      for (const row of rows) {
        for (let lane = 0; lane < lanes; lane++, address += laneBytes) {
          if (isStore) memory.write(address, type, this.cells[row + thread + lane]);
          else this.cells[row + thread + lane] = memory.read(address, type);
        }
      }
    }
  }

  /** The layout is described at `addByteMatrixProduct`. */
  private byteMatrixProduct({ sums, left, right }: InstructionOf<'byteMatrixProduct'>): void {
    for (let thread = 0; thread < WARP_THREADS; thread++) {
      for (const [index, sum] of sums.entries()) {
        const column = 2 * (thread & 3) + (index & 1);
        let total = this.value(sum, thread);
        for (let word = 0; word < 8; word++) {
          const a = this.value(left[(index >> 1) + 2 * (word >> 2)], (thread & ~3) + (word & 3));
          const b = this.value(right[word >> 2], 4 * column + (word & 3));
          for (let shift = 0; shift < 32; shift += 8) total += ((a << shift) >> 24) * ((b << shift) >>> 24);
        }
        this.cells[this.row(sum) + thread] = total >>> 0;
      }
    }
  }
}
