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
import { SENTINEL_WEIGHT, type Sentinel } from './sentinels.ts';
import type { Stage } from './stages.ts';

export interface Packed {
  readonly layers: readonly Layer[];
  /** The input's elements are in order. These are the output's, whose last part holds any sentinels. */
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
  private readonly layouts: Layout[] = [];
  private readonly results: number[] = [];
  private weightsLeft = MAX_WEIGHTS;

  constructor(
    private readonly network: ScaledNetwork,
    private readonly approximations: Approximations,
    private readonly widest: number,
  ) {}

  /** Gives the output's layout. */
  *run(): Task<Layout> {
    const { stages, sentinels } = this.network;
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
      this.checkLayers();
      yield;
    }
    const output = sentinels.size > 0 ? this.addSentinels() : this.layouts[stages.length - 1];
    this.checkLayers();
    return output;
  }

  private checkLayers(): void {
    if (this.layers.length > MAX_LAYERS) throw tooLarge('it has too many layers', MAX_LAYERS);
  }

  /** A last layer copies the output, and sums all sentinels in one more part. It is as wide as any of them, so nothing is rotated. */
  private addSentinels(): Layout {
    const { layers } = this;
    const last = layers.length - 1;
    const { parts, width: given, places } = this.layouts[this.layouts.length - 1];
    const powers = [...this.network.sentinels].map(([stage, sentinel]) => this.power(stage, sentinel));
    const width = powers.reduce((most, power) => Math.max(most, layers[power].width), given);
    const copy = (from: number, weight: number, to: (part: number) => number): Block => ({
      from,
      diagonals: Int32Array.from(times(layers[from].parts, (part) => [to(part), part, 0]).flat()),
      weights: this.newWeights(layers[from].parts * width).fill(weight),
    });
    const blocks = [
      copy(last, 1, (part) => part),
      ...powers.map((from) => copy(from, SENTINEL_WEIGHT, () => parts)),
    ];
    const extent = { parts: parts + 1, width };
    const bias = this.newWeights(extent.parts * width);
    layers.push({ kind: 'linear', ...extent, magnitude: layers[last].magnitude, blocks, bias });
    return { ...extent, places: places.map((place) => Math.floor(place / given) * width + (place % given)) };
  }

  private power(stage: number, { side, squarings }: Sentinel): number {
    const { layers } = this;
    const { parts, width } = this.layouts[stage];
    const own = { parts, width, magnitude: 1 };
    let from = this.results[stage];
    if (side) from = layers.push({ kind: 'polynomial', ...own, from, coefficients: [0.5, side / 2] }) - 1;
    for (let count = 0; count < squarings; count++)
      from = layers.push({ kind: 'product', ...own, left: from, right: from }) - 1;
    return from;
  }

  private newWeights(length: number): Float32Array {
    this.weightsLeft -= length;
    if (this.weightsLeft < 0) throw tooLarge('packed in slots, it has too many weights', MAX_WEIGHTS);
    return new Float32Array(length);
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
    const bias = this.newWeights(parts * width);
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
    const weights = this.newWeights(parts * width).fill(1);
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
    const weights = this.newWeights((diagonals.length / 3) * period);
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
  return { output: yield* packer.run(), layers: packer.layers };
}
