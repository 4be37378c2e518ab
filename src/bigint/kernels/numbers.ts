/**
 * How numbers lie in device memory, and which thread takes which. They are stored in groups of 32, as
 * [group][word, lowest first][number in the group], so that neighbouring threads or lanes read neighbouring words.
 */
import {
  blockIndex,
  loop,
  loopOver,
  type Pointer,
  threadIndex,
  type U32,
  U64,
  WORD,
  type Word,
  when,
} from '../../kernel/builder.ts';
import type { Target } from '../../kernel/ir.ts';
import { roundUp } from '../../support/arrays.ts';

export const GROUP = 32;
export const THREADS = 128;

/** The last group is filled up with numbers that are computed on, and never looked at. */
export function vectorBytes(count: number, words: number): number {
  return roundUp(count, GROUP) * words * WORD;
}

/** A number in memory, or `lanes` neighbouring ones. */
export class StoredNumber {
  /** `first` points at its lowest word. */
  constructor(
    readonly first: Pointer,
    private readonly lanes: number,
  ) {}

  static at(vector: Pointer, index: U32, words: Word, lanes = 1): StoredNumber {
    const group = vector.at(index.shr(Math.log2(GROUP)).mul(words), GROUP * WORD);
    return new StoredNumber(group.at(index.and(GROUP - 1), WORD), lanes);
  }

  /** One lane's own number. */
  lane(lane: Word): StoredNumber {
    return new StoredNumber(this.first.at(lane, WORD), 1);
  }

  word(index: Word): Pointer {
    return this.first.at(index, GROUP * WORD);
  }

  load(index: Word): U64 {
    return this.word(index).loadNarrow(this.lanes);
  }

  store(index: Word, value: U64): void {
    this.word(index).storeNarrow(value);
  }
}

export const GRID = { count: 'u32', perBlock: 'u32' } as const;

/** Records `build` for every number, or every run of `lanes` of them. */
export function eachNumber(
  target: Target,
  { count, perBlock }: Record<keyof typeof GRID, U32>,
  lanes: number,
  build: (index: U32) => void,
): void {
  const first = blockIndex().mul(perBlock);
  if (target.style === 'cpu') {
    loopOver(first, first.add(perBlock).min(count), lanes, build);
  } else {
    const index = first.add(threadIndex());
    when(index.lt(count), () => build(index));
  }
}

/** A CPU thread gets several blocks, so that none waits long for the others. */
export function gridFor(
  target: Target,
  units: number,
  count: number,
  lanes: number,
): { blocks: number; count: number; perBlock: number } {
  const perBlock = target.style === 'gpu' ? THREADS : roundUp(count / (8 * units), lanes);
  return { blocks: Math.ceil(count / perBlock), count, perBlock };
}

/** How many numbers a thread works on at once. */
export function lanesOf(target: Target): number {
  return target.style === 'cpu' && target.wideVectors ? target.vectorBytes / 8 : 1;
}

export interface Digits {
  readonly count: number;
  /** At most 32. */
  readonly bits: number;
}

export interface Regrouping {
  readonly lanes: number;
  read(index: Word): U64;
  write(index: Word, digit: U64): void;
}

function regroupRun(
  from: Digits,
  to: Digits,
  { lanes, read, write }: Regrouping,
  starts: [Word, Word],
): void {
  const [source, target] = starts.map(
    (start) => (offset: number) => (typeof start === 'number' ? start + offset : start.add(offset)),
  );
  let pending = U64.of(0, lanes);
  let pendingBits = 0;
  for (let index = 0, next = 0; index < to.count; index++) {
    for (; pendingBits < to.bits && next < from.count; pendingBits += from.bits) {
      pending = pending.add(read(source(next++)).shl(pendingBits));
    }
    write(target(index), pending.and(2 ** to.bits - 1));
    pending = pending.shr(to.bits);
    pendingBits = Math.max(0, pendingBits - to.bits);
  }
}

/** Cuts one number into digits of another width. The pattern of shifts repeats, so whole periods of it are a loop. */
export function regroup(from: Digits, to: Digits, access: Regrouping): void {
  // One of the widths is 32, so all that they have in common is a power of two.
  const common = Math.min(from.bits & -from.bits, to.bits & -to.bits);
  const [reads, writes] = [to.bits / common, from.bits / common];
  const periods = Math.floor(Math.min(from.count / reads, to.count / writes));
  if (periods > 0) {
    loop(periods, (period) =>
      regroupRun({ count: reads, bits: from.bits }, { count: writes, bits: to.bits }, access, [
        period.mul(reads),
        period.mul(writes),
      ]),
    );
  }
  const done: [number, number] = [periods * reads, periods * writes];
  regroupRun(
    { count: from.count - done[0], bits: from.bits },
    { count: to.count - done[1], bits: to.bits },
    access,
    done,
  );
}

/** The same on the host. */
export function digitsOf(value: bigint, { count, bits }: Digits): Uint32Array {
  return new Uint32Array(count).map((_, index) =>
    Number(BigInt.asUintN(bits, value >> BigInt(index * bits))),
  );
}
