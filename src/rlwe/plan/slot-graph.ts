/**
 * A circuit as operations on whole ciphertexts, for one number of slots. It knows nothing of primes, levels or noise.
 * For CKKS, each node bounds its values, and its drift: the error that no scale can reduce.
 */

import type { TracedValue } from '../../circuit/graph.ts';
import { remembered } from '../../support/caches.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Numeric, Vector } from '../circuit/semantics/numbers.ts';

/**
 * The error of encoding or decoding, as a share of the largest value. The embedding and a few roundings to doubles take
 * under 2^-49 of it, which leaves room for weights such as 1 / n that are themselves rounded to doubles.
 */
export const DOUBLE_ERROR = 2 ** -46;

/** What a circuit may take of each. They keep planning to seconds, however little text asks for more. */
const WORK_LIMITS = {
  'operations on ciphertexts': 200_000,
  'diagonals in its matrices and rotations': 1_000_000,
  'entries in its matrices': 2 ** 25,
};

/** The values in the clear of one run, by their numbers in the circuit. */
export type PlainValues = (value: number) => Vector;

/** Slots that the server knows. */
export interface Plain {
  readonly period: number;
  readonly magnitude: number;
  /** The plain inputs that they depend on, in order. A constant has none. */
  readonly inputs: readonly number[];
  /** CKKS: the real number that is in every slot, if it is known to be so. Adding that takes no plaintext. */
  readonly constant?: number;
  slots(values: PlainValues): Vector;
}

/** What a bootstrap must keep of its slots: real parts, complex values that repeat, or any. */
export type Packing = 'real' | 'sparse' | 'complex';

type Action =
  | { readonly kind: 'input'; readonly input: number; readonly part: number }
  /** The sum of the operands times these. */
  | { readonly kind: 'combine'; readonly weights: readonly Numeric[] }
  | { readonly kind: 'plainProducts'; readonly plains: readonly Plain[] }
  | { readonly kind: 'addPlain'; readonly plain: Plain }
  | { readonly kind: 'multiply' }
  | { readonly kind: 'rotate'; readonly galoisIndex: number }
  /**
   * No work: the operand's error is set aside, and from here its noisy value counts as the true one. What follows is
   * bounded for any such value within a margin, of which the drift took `heldDrift` and the noise may take `room`.
   * If the noise is more, parameters fall short when it `isRequired`; otherwise it is simply not set aside.
   */
  | {
      readonly kind: 'isolate';
      readonly heldDrift: number;
      readonly room: number;
      readonly isRequired: boolean;
    }
  /**
   * The end of one of a circuit's layers. The same values, whose size is vouched for and whose noise is no longer counted.
   * Bootstraps go after one that `isLinear` if they can. `level` is the most that later steps need, once they are placed.
   */
  | { readonly kind: 'vouch'; readonly isLinear: boolean; readonly level?: number }
  /** The same values at the top level. Lowering makes none: they are placed once the parameters are known. */
  | { readonly kind: 'bootstrap'; readonly packing: Packing }
  /**
   * No work: the first operand, with the errors that the others set aside, each times its gain. Those add up, unless the
   * gain is that of a linear map of them all, which `takesLargest`.
   */
  | { readonly kind: 'settle'; readonly gains: readonly number[]; readonly takesLargest?: boolean };

export interface Bounds {
  /** Of every slot, padding included. */
  magnitude: number;
  drift: number;
  /** The most products on any way to it from an input. */
  readonly depth: number;
}

/** A node's `order` is greater than those of its operands. */
export type SlotOperation = Action & Bounds & { readonly order?: number };
export type Slots = TracedValue<SlotOperation>;
export type Weighted = readonly [slots: Slots, weight: Numeric];

export const boundsOf = (slots: Slots): Bounds => slots.node.operation;

/** CKKS multiplies by a whole number without spending a level. */
export const isWhole = (weight: Numeric): boolean => typeof weight === 'bigint' || Number.isInteger(weight);

const total = <T>(items: readonly T[], value: (item: T) => number): number =>
  items.reduce((sum, item) => sum + value(item), 0);
const largest = <T>(items: readonly T[], value: (item: T) => number): number =>
  items.reduce((most, item) => Math.max(most, value(item)), 0);

export class SlotGraph {
  private readonly left = { ...WORK_LIMITS };
  private readonly rotations = new Map<Slots, Map<number, Slots>>();
  private made = 0;
  /** The largest share of a required margin that drift takes. */
  marginUsed = 0;

  constructor(
    readonly degree: number,
    readonly slotCount: number,
  ) {}

  spend(work: keyof typeof WORK_LIMITS, amount = 1): void {
    this.left[work] -= amount;
    if (this.left[work] >= 0) return;
    throw new CipherloomError(
      'TOO_LARGE',
      `This circuit takes more than ${WORK_LIMITS[work].toLocaleString('en-US')} ${work}. ` +
        'Write it for a part of the data and use runAll.',
    );
  }

  private add(action: Action, operands: readonly Slots[], bounds: Bounds): Slots {
    // These only go with operations or diagonals that are counted.
    const isFree =
      action.kind === 'isolate' ||
      action.kind === 'vouch' ||
      (action.kind === 'settle' && action.takesLargest);
    if (!isFree) this.spend('operations on ciphertexts');
    const operation = { ...action, ...bounds, order: this.made++ };
    return { node: { operation, operands, resultCount: 1 }, result: 0 };
  }

  input(input: number, part: number, magnitude: number, drift: number): Slots {
    return this.add({ kind: 'input', input, part }, [], { magnitude, drift, depth: 0 });
  }

  combine(terms: readonly Weighted[]): Slots {
    if (terms.length === 1 && Number(terms[0][1]) === 1) return terms[0][0];
    const weighted = (name: 'magnitude' | 'drift'): number =>
      total(terms, ([slots, weight]) => Math.abs(Number(weight)) * boundsOf(slots)[name]);
    return this.add(
      { kind: 'combine', weights: terms.map(([, weight]) => weight) },
      terms.map(([slots]) => slots),
      {
        magnitude: weighted('magnitude'),
        drift: weighted('drift'),
        depth: largest(terms, ([slots, weight]) => boundsOf(slots).depth + (isWhole(weight) ? 0 : 1)),
      },
    );
  }

  sum(addends: readonly Slots[]): Slots {
    return this.combine(addends.map((slots) => [slots, 1n]));
  }

  plainProducts(terms: readonly (readonly [Slots, Plain])[]): Slots {
    const magnitude = total(terms, ([slots, plain]) => plain.magnitude * boundsOf(slots).magnitude);
    return this.add(
      { kind: 'plainProducts', plains: terms.map(([, plain]) => plain) },
      terms.map(([slots]) => slots),
      {
        magnitude,
        drift:
          total(terms, ([slots, plain]) => plain.magnitude * boundsOf(slots).drift) +
          DOUBLE_ERROR * magnitude,
        depth: 1 + largest(terms, ([slots]) => boundsOf(slots).depth),
      },
    );
  }

  addPlain(slots: Slots, plain: Plain): Slots {
    const { magnitude, drift, depth } = boundsOf(slots);
    const bounds = {
      magnitude: magnitude + plain.magnitude,
      drift: drift + DOUBLE_ERROR * plain.magnitude,
      depth,
    };
    return this.add({ kind: 'addPlain', plain }, [slots], bounds);
  }

  multiply(left: Slots, right: Slots): Slots {
    const [a, b] = [left, right].map(boundsOf);
    return this.add({ kind: 'multiply' }, [left, right], {
      magnitude: a.magnitude * b.magnitude,
      drift: a.magnitude * b.drift + b.magnitude * a.drift + a.drift * b.drift,
      depth: 1 + Math.max(a.depth, b.depth),
    });
  }

  rotate(slots: Slots, galoisIndex: number): Slots {
    if (galoisIndex === 0) return slots;
    const known = remembered(this.rotations, slots, () => new Map());
    const { magnitude, drift, depth } = boundsOf(slots);
    return remembered(known, galoisIndex, () =>
      this.add({ kind: 'rotate', galoisIndex }, [slots], { magnitude, drift, depth }),
    );
  }

  /** Adds up the slots that are equal modulo a shorter period. Every slot gets a whole sum. */
  fold(slots: Slots, period: number, shorter: number): Slots {
    let folded = slots;
    for (let galoisIndex = period / 2; galoisIndex >= shorter; galoisIndex /= 2)
      folded = this.sum([folded, this.rotate(folded, galoisIndex)]);
    return folded;
  }

  isolate(slots: Slots, margin: number, isRequired: boolean): Slots {
    const { magnitude, drift, depth } = boundsOf(slots);
    if (isRequired) this.marginUsed = Math.max(this.marginUsed, drift / margin);
    const heldDrift = isRequired || drift <= margin / 2 ? drift : 0;
    return this.add({ kind: 'isolate', heldDrift, room: margin - heldDrift, isRequired }, [slots], {
      magnitude: magnitude + margin,
      drift: drift - heldDrift,
      depth,
    });
  }

  vouch(slots: Slots, magnitude: number, drift: number, isLinear: boolean): Slots {
    return this.add({ kind: 'vouch', isLinear }, [slots], { magnitude, drift, depth: boundsOf(slots).depth });
  }

  /** Each source is a result of `isolate`, with its gain. `error` is added to the drift. */
  settle(slots: Slots, sources: readonly (readonly [Slots, number])[] = [], error = 0): Slots {
    const { magnitude, drift, depth } = boundsOf(slots);
    const held = total(sources, ([{ node }, gain]) =>
      node.operation.kind === 'isolate' ? gain * node.operation.heldDrift : 0,
    );
    return this.add(
      { kind: 'settle', gains: sources.map(([, gain]) => gain) },
      [slots, ...sources.map(([source]) => source)],
      { magnitude, drift: drift + held + error, depth },
    );
  }

  /** For a linear map of results of `isolate`, in no row of which the weights' sizes add up to more than `gain`. */
  settleMap(slots: Slots, sources: readonly Slots[], gain: number): Slots {
    const action = { kind: 'settle', gains: sources.map(() => gain), takesLargest: true } as const;
    const { magnitude, drift, depth } = boundsOf(slots);
    const held = largest(sources, ({ node }) =>
      node.operation.kind === 'isolate' ? node.operation.heldDrift : 0,
    );
    return this.add(action, [slots, ...sources], { magnitude, drift: drift + gain * held, depth });
  }

  /** Tightens a bound by what the caller knows. */
  limit(slots: Slots, magnitude: number): Slots {
    const bounds = boundsOf(slots);
    // An unknown bound, which zero times infinity gives, is replaced too.
    if (!(bounds.magnitude <= magnitude)) bounds.magnitude = magnitude;
    return slots;
  }
}
