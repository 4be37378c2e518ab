/** A circuit as plain data, whether it was traced or read from bytes. */
import type { Step } from '../../circuit/graph.ts';
import { times } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import { OPERATIONS, type OperationName } from '../operations.ts';
import type { Call } from '../signatures.ts';
import { blocksIn, elementCount, type Shape } from './types.ts';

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

/** By value: the step that makes it, or undefined for an input. */
export function makersOf({ inputs, steps }: Definition): (Step<NamedCall> | undefined)[] {
  const makers: (Step<NamedCall> | undefined)[] = inputs.flatMap(({ shape }) =>
    times(elementCount(shape), () => undefined),
  );
  for (const step of steps) {
    for (const _ of OPERATIONS[step.operation.name].signature(step.operation)) makers.push(step);
  }
  return makers;
}

const isDraw = ({ operation }: Step<NamedCall>): boolean => 'draw' in OPERATIONS[operation.name];

export function drawsRandom({ steps }: Definition): boolean {
  return steps.some(isDraw);
}

/** The server expands a seed in the clear, so it has to know it. Returns the definition. */
export function checkSeeds(definition: Definition): Definition {
  if (!drawsRandom(definition)) return definition;
  const isPublic = definition.inputs.flatMap(({ shape }) => times(elementCount(shape), () => shape.isPlain));
  for (const step of makersOf(definition)) {
    if (!step) continue;
    const takesPublic = step.operands.every((value) => isPublic[value]);
    if (isDraw(step) && !takesPublic) {
      throw new CipherloomError(
        'INVALID_CIRCUIT',
        `The seed of ${step.operation.name} depends on an encrypted value, but must be public. Declare it as plain('u128').`,
      );
    }
    isPublic.push(takesPublic && !isDraw(step));
  }
  return definition;
}

/** In estimated bootstraps. It is two minutes' work for an H100, and takes a few times that to plan. */
const MAX_CIRCUIT_SIZE = 10_000_000;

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
