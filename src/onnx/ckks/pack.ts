/** Puts a scaled network in slots, as a circuit in layers. */
import { type Block, type Layer, MAX_LAYERS, MAX_WEIGHTS } from '../../rlwe/circuit/semantics/layers.ts';
import { sizeOf, times } from '../../support/arrays.ts';
import type { Task } from '../../support/tasks.ts';
import type { Term } from '../network/network.ts';
import { timesVector } from '../network/sparse.ts';
import { tooLarge } from '../read/limits.ts';
import { chooseLayout, findDiagonals, inOrder, type Layout } from './layouts.ts';
import type { Approximation } from './polynomials.ts';
import type { Scaling } from './ranges.ts';
import type { Approximations, ScaledNetwork } from './scaled.ts';
import type { Stage } from './stages.ts';

export interface Packed {
  readonly layers: readonly Layer[];
  /** The input's elements are in order. These are the output's. */
  readonly output: Layout;
}

/** By stage, the first of those that must lie alike: a function lies as its operand does, and a product as both of its own. */
function leadersOf(stages: readonly Stage[]): number[] {
  const leaders = stages.map((_, index) => index);
  const find = (index: number): number => (leaders[index] === index ? index : find(leaders[index]));
  for (const [index, stage] of stages.entries()) {
    const joined =
      stage.kind === 'function' ? [stage.from] : stage.kind === 'product' ? [stage.left, stage.right] : [];
    const members = [index, ...joined].map(find);
    for (const member of members) leaders[member] = Math.min(...members);
  }
  return leaders.map((_, index) => find(index));
}

class Packer {
  readonly layers: Layer[] = [];
  /** These two are by stage. */
  readonly layouts: Layout[] = [];
  private readonly results: number[] = [];
  private weightsLeft = MAX_WEIGHTS;

  constructor(
    private readonly network: ScaledNetwork,
    private readonly approximations: Approximations,
    private readonly widest: number,
  ) {}

  *run(): Task<void> {
    const { stages } = this.network;
    const leaders = leadersOf(stages);
    for (const [index, stage] of stages.entries()) {
      const isFree = stage.kind === 'affine' && stage.use !== 'flags';
      this.layouts[index] =
        this.layouts[leaders[index]] ??
        (isFree
          ? chooseLayout(stage.terms, stage.shape, this.layouts, this.widest)
          : inOrder(sizeOf(stage.shape), this.widest));
      this.write(stage, index);
      this.results.push(this.layers.length - 1);
      if (this.layers.length > MAX_LAYERS) throw tooLarge('it has too many layers', MAX_LAYERS);
      yield;
    }
  }

  private write(stage: Stage, index: number): void {
    const { layers, results } = this;
    const [{ parts, width }, { magnitude }] = [this.layouts[index], this.network.scalings[index]];
    const own = { parts, width, magnitude };
    switch (stage.kind) {
      case 'input':
        layers.push({ kind: 'input', ...own });
        break;
      case 'affine': {
        const blocks = stage.terms.map((term) =>
          stage.rotation ? this.rotation(term.from, stage.rotation) : this.block(term, index),
        );
        layers.push({ kind: 'linear', ...own, blocks, bias: this.bias(stage.terms, stage.bias, index) });
        break;
      }
      case 'product':
        layers.push({ kind: 'product', ...own, left: results[stage.left], right: results[stage.right] });
        break;
      case 'function': {
        const { polynomials, timesOperand } = this.approximations[index] as Approximation;
        const last = polynomials.reduce(
          (from, coefficients) => layers.push({ kind: 'polynomial', ...own, from, coefficients }) - 1,
          results[stage.from],
        );
        if (timesOperand) layers.push({ kind: 'product', ...own, left: results[stage.from], right: last });
      }
    }
  }

  /** The operands' offsets go through the matrices, and end up here. */
  private bias(terms: readonly Term[], given: Float64Array, index: number): Float32Array {
    const { scalings } = this.network;
    const [{ parts, width, places }, { scale, offset }] = [this.layouts[index], scalings[index]];
    const sum = given.slice();
    for (const { from, matrix } of terms)
      if (scalings[from].offset.some(Boolean)) timesVector(matrix, scalings[from].offset, sum);
    const bias = new Float32Array(parts * width);
    for (const [row, place] of places.entries()) bias[place] = (sum[row] - offset[row]) / scale[row];
    return bias;
  }

  /** What repeats within a part can be rotated within it, with no mask to join it to the next. */
  private rotation(from: number, amount: number): Block {
    const { parts, width } = this.layouts[from];
    const diagonals = times(parts, (part) => [
      part,
      (part + Math.floor(amount / width)) % parts,
      amount % width,
    ]);
    const weights = new Float32Array(parts * width).fill(1);
    return { from: this.results[from], diagonals: Int32Array.from(diagonals.flat()), weights };
  }

  private block({ from, matrix }: Term, index: number): Block {
    const [source, result] = [this.layouts[from], this.layouts[index]];
    const [before, after]: Scaling[] = [from, index].map((stage) => this.network.scalings[stage]);
    const period = Math.max(source.width, result.width);
    const diagonals = findDiagonals(matrix, source, result, this.weightsLeft / period);
    if (!diagonals) {
      const { name } = this.network.stages[index];
      throw tooLarge(`packed in slots, its matrices up to '${name}' have too many weights`, MAX_WEIGHTS);
    }
    const weights = new Float32Array((diagonals.length / 3) * period);
    this.weightsLeft -= weights.length;
    const { values, columns } = matrix;
    findDiagonals(matrix, source, result, Infinity, (entry, row, diagonal, place) => {
      weights[diagonal * period + place] = (values[entry] * before.scale[columns[entry]]) / after.scale[row];
    });
    return { from: this.results[from], diagonals, weights };
  }
}

/** A ciphertext has at most `widest` places. With 1, each element has a ciphertext of its own, and no rotation is needed. */
export function* pack(network: ScaledNetwork, approximations: Approximations, widest: number): Task<Packed> {
  const packer = new Packer(network, approximations, widest);
  yield* packer.run();
  return { layers: packer.layers, output: packer.layouts[packer.layouts.length - 1] };
}
