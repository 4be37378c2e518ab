/** A small file can describe vast tensors, so memory and time are counted before they are spent. */
import { sizeOf } from '../../../support/arrays.ts';
import { shown } from '../../../support/names.ts';
import { MOST_DIMENSIONS, tooLarge } from '../../read/limits.ts';
import { check } from './refusals.ts';
import { type Shape, showShape } from './shapes.ts';

export interface Limits {
  /** Of nodes and their inputs and outputs, counting a function's at each call. */
  readonly nodes: number;
  /** Of one tensor. */
  readonly tensor: number;
  /** Of all the tensors that nodes compute. */
  readonly elements: number;
  /** Of one node's matrix. */
  readonly matrix: number;
  /** Of all matrices, at 12 bytes each. */
  readonly entries: number;
  /** Two matrices are fused if the product has no more entries than this, or than the two have together... */
  readonly fusedEntries: number;
  /** ...and takes no more multiplications than this. */
  readonly fusingSteps: number;
  /** Of all arithmetic on matrices. */
  readonly steps: number;
}

export const LIMITS: Limits = {
  nodes: 2 ** 20,
  tensor: 2 ** 26,
  elements: 2 ** 27,
  matrix: 2 ** 26,
  entries: 2 ** 28,
  fusedEntries: 2 ** 24,
  fusingSteps: 2 ** 30,
  steps: 2 ** 32,
};

const EXCESSES = {
  nodes: 'it has too many nodes and connections',
  elements: 'its tensors have too many elements in all',
  entries: 'its matrices have too many entries in all',
  steps: 'its matrices take too many steps to multiply out',
};

export class Budget {
  readonly limits: Limits;
  /** The node that is being worked on. */
  node = '';
  readonly #spent = { nodes: 0, elements: 0, entries: 0, steps: 0 };

  constructor(limits: Limits) {
    this.limits = limits;
  }

  get #where(): string {
    return `at '${shown(this.node, 100)}'`;
  }

  /** A negative amount is given back. */
  spend(what: keyof typeof EXCESSES, amount: number): void {
    this.#spent[what] += amount;
    if (this.#spent[what] > this.limits[what])
      throw tooLarge(`${this.#where}, ${EXCESSES[what]}`, this.limits[what]);
  }

  /** Gives the size. An empty tensor's other dimensions count too, since loops run over them. */
  checkShape(shape: Shape): number {
    if (shape.length > MOST_DIMENSIONS)
      throw tooLarge(`${this.#where}, a tensor has ${shape.length} dimensions`, MOST_DIMENSIONS);
    check(
      shape.every((each) => Number.isInteger(each) && each >= 0),
      `a tensor would have the shape ${showShape(shape)}`,
    );
    if (sizeOf(shape.map((each) => each || 1)) > this.limits.tensor)
      throw tooLarge(
        `${this.#where}, a tensor of shape ${showShape(shape)} has too many elements`,
        this.limits.tensor,
      );
    return sizeOf(shape);
  }

  /** Gives the size. */
  spendOn(shape: Shape): number {
    const size = this.checkShape(shape);
    this.spend('elements', size);
    this.spend('nodes', 1);
    return size;
  }

  checkMatrix(entries: number): void {
    if (entries > this.limits.matrix)
      throw tooLarge(
        `${this.#where}, a matrix has ${entries.toLocaleString('en')} entries`,
        this.limits.matrix,
      );
  }
}
