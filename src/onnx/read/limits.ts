/** The limits on a file. Each is checked before the memory that it guards is taken. */
import { CipherloomError } from '../../support/errors.ts';

export const MOST_DIMENSIONS = 16;
/** Of graphs within nodes, and of functions that call functions. */
export const MOST_DEPTH = 16;

const MOST = {
  /** As doubles, these are 512 MB. */
  'weights and other numbers': 2 ** 26,
  strings: 2 ** 24,
  'nodes, attributes, inputs and outputs': 2 ** 20,
};

export function tooLarge(what: string, most: number): CipherloomError {
  return new CipherloomError(
    'TOO_LARGE',
    `The model is too large: ${what}, and the limit is ${most.toLocaleString('en')}.`,
  );
}

/** What one file has asked for so far. */
export class Allowance {
  readonly #left = { ...MOST };

  take(what: keyof typeof MOST, count: number): void {
    this.#left[what] -= count;
    if (!(this.#left[what] >= 0)) throw tooLarge(`it has too many ${what}`, MOST[what]);
  }
}
