/**
 * Products column by column, on limbs of under 32 bits in memory. A whole column adds up in 64 bits with no carry, so
 * it needs no carry flag, and each lane of a vector can take a number of its own. It is the way for CPUs, and for
 * numbers too large for a GPU's registers.
 *
 * Limbs are taken in blocks. The product of two blocks is a tile, which adds to twice as many columns less one, held
 * in registers. Values stay below twice the modulus until they are stored.
 */
import {
  allocateLocal,
  defineRoutine,
  loop,
  loopOver,
  type Pointer,
  type Received,
  U32,
  type U64,
  WideVariable,
  WORD,
  when,
} from '../../kernel/builder.ts';
import type { Target } from '../../kernel/ir.ts';
import { joinWords, times } from '../../support/arrays.ts';
import { inverseModPowerOfTwo } from '../../support/modular.ts';
import { Limbs } from './limbs.ts';
import { type Arithmetic, entriesThatFit, type Multiplier, type Table } from './multiplier.ts';
import { StoredNumber } from './numbers.ts';

/** The columns in registers: those of the current block, and the ones above that its tiles reach. */
class Columns {
  private readonly sums: WideVariable[];

  constructor(private readonly limbs: Limbs) {
    this.sums = times(2 * limbs.block - 1, () => new WideVariable(limbs.zero()));
  }

  private add(column: number, value: U64): void {
    this.sums[column].set(this.sums[column].get().add(value));
  }

  private addTile(left: Pointer, right: Pointer, shift = 0): void {
    const { limbs } = this;
    const factors = times(limbs.block, (limb) => limbs.load(left, limb).shl(shift));
    for (let j = 0; j < limbs.block; j++) {
      const factor = limbs.load(right, j);
      for (const [i, other] of factors.entries()) this.add(i + j, other.mulNarrow(factor));
    }
  }

  /** The tiles of left's blocks from byte `from` up to `to`, each with the block of `right` that brings it to `column`. */
  addTiles(left: Pointer, right: Pointer, column: U32, from: U32, to: U32, shift = 0): void {
    loopOver(from, to, this.limbs.blockBytes, (offset) =>
      this.addTile(left.at(offset, 1), right.at(column.sub(offset), 1), shift),
    );
  }

  /** In a square, tiles come in equal pairs, except for the one in the middle of every other column. */
  addSquareTiles(number: Pointer, column: U32, from: U32): void {
    const middle = column.shr(1);
    this.addTiles(number, number, column, from, middle, 1);
    when(column.and(this.limbs.blockBytes).eq(0), () => {
      const own = times(this.limbs.block, (limb) => this.limbs.load(number.at(middle, 1), limb));
      for (const [i, factor] of own.entries()) {
        this.add(2 * i, factor.mulNarrow(factor));
        for (let j = i + 1; j < own.length; j++) this.add(i + j, factor.shl(1).mulNarrow(own[j]));
      }
    });
  }

  /** Montgomery's step: adds the multiples of the modulus's lowest block that clear this block, and stores the factors. */
  clear(quotient: Pointer, modulus: Pointer, negatedInverse: U64): void {
    const { limbs } = this;
    this.moveOn((limb) => {
      const factor = this.sums[limb].get().and(limbs.mask).mulNarrow(negatedInverse).and(limbs.mask);
      limbs.store(quotient, limb, factor);
      for (let j = 0; j < limbs.block; j++) this.add(limb + j, factor.mulNarrow(limbs.load(modulus, j)));
    });
  }

  emit(to: Pointer): void {
    this.moveOn((limb) => this.limbs.store(to, limb, this.sums[limb].get().and(this.limbs.mask)));
  }

  /** Finishes each column of the block, passes on its carry, and goes to the next block. */
  private moveOn(finish: (limb: number) => void): void {
    const { block, bits } = this.limbs;
    for (let limb = 0; limb < block; limb++) {
      finish(limb);
      this.add(limb + 1, this.sums[limb].get().shr(bits));
    }
    for (const [column, sum] of this.sums.entries())
      sum.set(this.sums[column + block]?.get() ?? this.limbs.zero());
  }
}

/** Records `build` for each block of a product's columns, with the range of blocks whose tiles reach it, in bytes. */
function eachColumn(limbs: Limbs, build: (column: U32, from: U32, to: U32) => void): void {
  const { bytes, blockBytes } = limbs;
  loopOver(0, 2 * bytes, blockBytes, (column) => {
    const end = column.add(blockBytes);
    const to = end.min(bytes);
    build(column, end.sub(to), to);
  });
}

/** What `describe` gives, in numbers. The complements are 2^(bits * count) minus the modulus and minus twice it. */
const DESCRIBED = ['modulus', 'twice', 'complement', 'complementOfTwice', 'negatedInverse'] as const;

const partOf = (limbs: Limbs, described: Pointer, name: (typeof DESCRIBED)[number]): Pointer =>
  described.at(DESCRIBED.indexOf(name), limbs.bytes);

const OPERANDS = { to: 'shared', a: 'shared', b: 'shared', scratch: 'shared', described: 'global' } as const;
type Operands = Received<typeof OPERANDS>;

function montgomeryProduct(
  limbs: Limbs,
  { to, a, b, scratch: quotient, described }: Operands,
  isSquare: boolean,
): void {
  const modulus = partOf(limbs, described, 'modulus');
  const columns = new Columns(limbs);
  eachColumn(limbs, (column, from, end) => {
    if (isSquare) columns.addSquareTiles(a, column, from);
    else columns.addTiles(a, b, column, from, end);
    columns.addTiles(quotient, modulus, column, from, column.min(limbs.bytes));
    when(column.lt(limbs.bytes), () => {
      columns.clear(
        quotient.at(column, 1),
        modulus,
        limbs.load(partOf(limbs, described, 'negatedInverse'), 0),
      );
    });
    // The operands' blocks that this overwrites have just been used for the last time.
    when(U32.of(limbs.bytes - 1).lt(column), () => columns.emit(to.at(column.sub(limbs.bytes), 1)));
  });
}

function tableOf(limbs: Limbs, entries: number): Table<Pointer> {
  const memory = allocateLocal(entries * limbs.bytes);
  const laneBytes = limbs.cellBytes / limbs.lanes;
  return {
    store: (index, from) => limbs.copy(memory.at(index, limbs.bytes), from),
    load(to, indexOf) {
      loop(limbs.lanes, (lane) => {
        const [source, destination] = [memory.at(indexOf(lane), limbs.bytes), to].map((number) =>
          number.at(lane, laneBytes),
        );
        limbs.each((atLimb) =>
          atLimb(destination).store(...atLimb(source).loadWords(laneBytes === WORD ? 1 : 2)),
        );
      });
    },
  };
}

/** Subtracts a bound from the lanes that have reached it. Adding the bound's complement carries out just in those. */
function reduceOnce(limbs: Limbs, number: Pointer, scratch: Pointer, complement: Pointer): void {
  const hasReached = limbs.addUp(scratch, 0, (limbOf) => limbOf(number).add(limbOf(complement)));
  const chosen = limbs.zero().sub(hasReached);
  limbs.each((atLimb) => {
    const [kept, less] = [number, scratch].map((each) => limbs.load(atLimb(each), 0));
    limbs.store(atLimb(number), 0, kept.add(less.sub(kept).and(chosen)));
  });
}

function sum(limbs: Limbs, { to, a, b, scratch, described }: Operands, subtracts: boolean): void {
  limbs.addUp(to, Number(subtracts), (limbOf) => {
    if (!subtracts) return limbOf(a).add(limbOf(b));
    return limbOf(a)
      .add(limbOf(partOf(limbs, described, 'twice')))
      .add(limbs.mask)
      .sub(limbOf(b));
  });
  reduceOnce(limbs, to, scratch, partOf(limbs, described, 'complementOfTwice'));
}

function bind(limbs: Limbs, words: number, described: Pointer): Arithmetic<Pointer> {
  const scratch = allocateLocal(limbs.bytes);
  // On a CPU each of these is one function, however often a formula uses it.
  const binary = (name: string, build: (operands: Operands) => void) => {
    const routine = defineRoutine(name, OPERANDS, build);
    return (to: Pointer, a: Pointer, b: Pointer) => routine({ to, a, b, scratch, described });
  };
  const multiply = binary('multiply', (operands) => montgomeryProduct(limbs, operands, false));
  const square = binary('square', (operands) => montgomeryProduct(limbs, operands, true));
  const load = defineRoutine('load', { to: 'shared', from: 'global' }, ({ to, from }) =>
    limbs.fromWords(to, new StoredNumber(from, limbs.lanes), words),
  );
  return {
    allocate: () => allocateLocal(limbs.bytes),
    load: (to, from) => load({ to, from: from.first }),
    loadConstant: (to, from) => limbs.copy(to, from),
    store(to, from) {
      reduceOnce(limbs, from, scratch, partOf(limbs, described, 'complement'));
      limbs.toWords(to, from, limbs.count, words);
    },
    add: binary('add', (operands) => sum(limbs, operands, false)),
    sub: binary('sub', (operands) => sum(limbs, operands, true)),
    multiply: (to, a, b) => (a === b ? square : multiply)(to, a, b),
    table: (entries) => tableOf(limbs, entries),
  };
}

export function productScanning(target: Target, words: number): Multiplier<Pointer> {
  const limbs = new Limbs(target, words);
  const radixBits = limbs.bits * limbs.count;
  const encode = (value: bigint): Uint32Array => limbs.encode(value);
  return {
    target,
    lanes: limbs.lanes,
    radixBits,
    maxEntries: entriesThatFit(target, limbs.bytes),
    parameterWords: 0,
    encode,
    describe: (modulus) =>
      joinWords(
        [modulus, 2n * modulus, -modulus, -2n * modulus, inverseModPowerOfTwo(-modulus, limbs.bits)].map(
          encode,
        ),
      ),
    bind: (described) => bind(limbs, words, described),
    fullProduct(to, a, b) {
      const [left, right, product] = [1, 1, 2].map((size) => allocateLocal(size * limbs.bytes));
      limbs.fromWords(left, a, words);
      limbs.fromWords(right, b, words);
      const columns = new Columns(limbs);
      eachColumn(limbs, (column, from, end) => {
        columns.addTiles(left, right, column, from, end);
        columns.emit(product.at(column, 1));
      });
      limbs.toWords(to, product, 2 * limbs.count, 2 * words);
    },
  };
}
