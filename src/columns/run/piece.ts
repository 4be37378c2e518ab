/** A piece is as many rows of a run as one ciphertext takes. Programs are made for a layout, and run on pieces. */
import type { EncryptionKey } from '../../rlwe/core/keys.ts';
import type { Limbs } from '../../rlwe/program/polynomial.ts';
import { modulo } from '../../support/arrays.ts';
import { type BoundedMap, remembered } from '../../support/caches.ts';
import type { Nibbles } from '../core/nibbles.ts';
import { FINE_RATIO } from '../core/parameters.ts';
import { capacityOf, lanesOf, type Part } from '../core/parts.ts';
import { CLEAR, type Plan, type Sum } from '../plan/plan.ts';

/** Some rows of an encrypted input: one of the `windows` equal lengths that a part's capacity is cut into. */
export interface View {
  readonly part: Part;
  readonly window: number;
  readonly windows: number;
  /** In the place of one window, the sum of them all. */
  readonly addsWindows?: boolean;
  /** The window's rows from this one on are made zero. */
  readonly keptRows?: number;
}

/** The window of a part that has so many rows, from `first` on. That must be a multiple of their capacity. */
export function viewOf(part: Part, rows = part.rows, first = 0): View {
  return { part, window: first / capacityOf(rows), windows: capacityOf(part.rows) / capacityOf(rows) };
}

/** A plain input's blocks have a value for each row, or one for all. Rows past their end count as 0. */
export type PieceInput = View | { readonly plain: Nibbles; readonly isShared: boolean };

export interface Piece {
  readonly rows: number;
  readonly inputs: readonly PieceInput[];
}

/** What becomes of a pass's outputs. */
export interface Delivery {
  /** The blocks of each output. */
  readonly outputs: readonly number[];
  readonly form: 'expanded' | 'resident' | 'fine';
  /** The outputs' rows, if they are not a piece's: fewer, from `moveBy` on, or else the one row so many times. */
  readonly rows?: number;
  readonly moveBy?: number;
  readonly spreads?: boolean;
  readonly rerandomizer?: EncryptionKey;
}

/** A plan on a piece. */
export interface Pass {
  readonly plan: Plan;
  readonly piece: Piece;
  readonly delivery: Delivery;
  /** For resident outputs, the part that each becomes. */
  readonly targets?: readonly Extract<Part, { form: 'resident' }>[];
}

/** A plain input has only its blocks. `sharedWith` is the first input that is a view of the same part. */
export interface InputLayout extends Partial<Omit<View, 'part'>> {
  readonly blocks: number;
  readonly form?: Part['form'];
  readonly lanes?: number;
  readonly sharedWith?: number;
}

/** All that a program depends on, besides its plan. */
export interface Layout extends Omit<Delivery, 'rows' | 'rerandomizer'> {
  readonly lanes: number;
  readonly outputLanes: number;
  readonly inputs: readonly InputLayout[];
  readonly rerandomizes: boolean;
}

export function layoutOf({ piece, delivery }: Pass, degree: number): Layout {
  const { rows = piece.rows, rerandomizer, ...rest } = delivery;
  const firsts = new Map<Part, number>();
  const inputs = piece.inputs.map((input, index): InputLayout => {
    if ('plain' in input) return { blocks: input.plain.length };
    const { part, ...view } = input;
    const sharedWith = remembered(firsts, part, () => index);
    return {
      blocks: part.blocks,
      form: part.form,
      lanes: lanesOf(degree, part.rows),
      ...view,
      sharedWith,
    };
  });
  const [lanes, outputLanes] = [piece.rows, rows].map((count) => lanesOf(degree, count));
  return { ...rest, inputs, lanes, outputLanes, rerandomizes: rerandomizer !== undefined };
}

/** For a place among the blocks of all the inputs: its input, and its block there. */
export function locator(blockCounts: readonly number[]): (place: number) => [input: number, block: number] {
  const starts = [0];
  for (const count of blockCounts) starts.push(starts[starts.length - 1] + count);
  return (place) => {
    let [low, high] = [0, blockCounts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (starts[middle] <= place) low = middle;
      else high = middle;
    }
    return [low, place - starts[low]];
  };
}

const blocksOf = (input: PieceInput): number => ('plain' in input ? input.plain.length : input.part.blocks);

/** A piece while it runs. */
export class Running {
  /** The values that later segments need. */
  readonly spilled = new Map<number, Limbs>();
  /** By output, the ciphertexts that have come. */
  readonly finished: Limbs[][];

  /** `cache` is shared by many pieces, so that only those in flight hold their values in the clear. */
  constructor(
    readonly pass: Pass,
    private readonly cache: BoundedMap<Piece, Int8Array[]>,
  ) {
    this.finished = pass.delivery.outputs.map(() => []);
  }

  partOf(input: number): Part {
    return (this.pass.piece.inputs[input] as View).part;
  }

  /** Every value in the clear, for each row or once for all. */
  private clearValues(): Int8Array[] {
    const { piece, plan } = this.pass;
    const known = this.cache.get(piece);
    if (known) return known;
    const values: Int8Array[] = [];
    const locate = locator(piece.inputs.map(blocksOf));
    for (let value = 0; value < plan.inputPlaces.length; value++) {
      const [number, block] = locate(plan.inputPlaces[value]);
      const input = piece.inputs[number];
      if (!('plain' in input)) continue;
      values[value] = new Int8Array(input.isShared ? 1 : piece.rows);
      values[value].set(input.plain[block]);
    }
    for (const { sum, entries, result } of plan.clear) {
      const totals = totalsOf(sum, values);
      values[result] = new Int8Array(totals.length).map((_, row) => entries[totals[row]]);
    }
    this.cache.set(piece, values);
    return values;
  }

  /** A limb in row order. Each lane has the clear part of a sum times its weight, in steps of the fine form. */
  offsets(
    lanes: readonly (readonly [sum: Sum, weight: number])[],
    capacity: number,
    degree: number,
  ): Uint32Array {
    const limb = new Uint32Array(degree);
    for (const [lane, [{ terms, constant }, weight]] of lanes.entries()) {
      const clear = terms.filter(([value]) => this.pass.plan.levels[value] === CLEAR);
      const totals = totalsOf({ terms: clear, constant }, clear.length > 0 ? this.clearValues() : []);
      const steps = totals.map((total) => modulo(total * weight, FINE_RATIO));
      if (steps.length === 1) limb.fill(steps[0], lane * capacity, (lane + 1) * capacity);
      else limb.set(steps, lane * capacity);
    }
    return limb;
  }
}

function totalsOf({ terms, constant }: Sum, values: readonly Int8Array[]): Int32Array {
  const totals = new Int32Array(Math.max(1, ...terms.map(([value]) => values[value].length))).fill(constant);
  for (const [value, weight] of terms) {
    const [own, step] = [values[value], Number(values[value].length > 1)];
    for (let row = 0; row < totals.length; row++) totals[row] += weight * own[row * step];
  }
  return totals;
}
