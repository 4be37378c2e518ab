/** A circuit as plain data, whether it was traced or read from bytes. */
import type { Step } from '../../circuit/graph.ts';
import { CipherloomError } from '../../support/errors.ts';
import { OPERATIONS, type OperationName } from '../integer/operations.ts';
import type { Call } from '../integer/signatures.ts';
import { blocksIn, type Shape } from '../types.ts';

export interface NamedCall extends Call {
  readonly name: OperationName;
}

export interface Port {
  readonly name: string;
  readonly shape: Shape;
}

export interface Definition {
  /** Their elements, in order, are the first values. */
  readonly inputs: readonly Port[];
  readonly steps: readonly Step<NamedCall>[];
  /** Each with the number of the value for each of its elements. */
  readonly outputs: readonly (Port & { readonly values: readonly number[] })[];
}

/** In estimated bootstraps. It is two minutes' work for an H100, and takes a few times that to plan. */
export const MAX_CIRCUIT_SIZE = 10_000_000;

/** Adds up a circuit's size as it is built, so that one too large is refused before any work is spent on it. */
export class SizeLimit {
  private size = 0;

  addPort({ shape }: Port): void {
    this.add(blocksIn(shape));
  }

  addCall(call: NamedCall): void {
    this.add(OPERATIONS[call.name].size(call));
  }

  private add(size: number): void {
    this.size += size;
    if (this.size > MAX_CIRCUIT_SIZE) {
      throw new CipherloomError(
        'TOO_LARGE',
        `This circuit's size passes the limit of ${MAX_CIRCUIT_SIZE.toLocaleString('en-US')} estimated bootstraps. ` +
          'Write it for one row and use runAll, or split it into circuits that run one after another.',
      );
    }
  }
}
