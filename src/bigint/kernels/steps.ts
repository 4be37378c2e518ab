/** A modular formula as a kernel takes it: a list of steps, each of which makes one value from earlier ones. */

/** An exponent is an input, or starts at a word of the constants. Its length in bits is at `bitsAt` there. */
export type Exponent = ({ readonly input: number } | { readonly start: number }) & {
  readonly bitsAt: number;
};

/** `of` lists earlier steps. A power's are its base and the number one, both times the Montgomery radix. */
export type Step =
  | { readonly kind: 'input'; readonly of: []; readonly input: number }
  | { readonly kind: 'constant'; readonly of: []; readonly start: number }
  | { readonly kind: 'add' | 'sub' | 'multiply'; readonly of: [number, number] }
  | {
      readonly kind: 'power';
      readonly of: [number, number];
      readonly exponent: Exponent;
      readonly window: number;
    };

/** The last step is the result. It holds no value, so one kernel serves every modulus of a size. */
export interface Program {
  readonly words: number;
  readonly inputCount: number;
  readonly steps: readonly Step[];
  /** For a long formula, where the list of its steps starts among the constants. See step-loop.ts. */
  readonly listAt?: number;
}
