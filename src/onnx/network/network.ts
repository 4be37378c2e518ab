/**
 * A neural network or a linear model, for one input, with all that is constant folded away. Whatever is linear between two
 * other layers is one matrix, so convolutions, pooling by averages, normalisation and changes of shape are not seen here.
 * A layer's elements are flat, in row-major order, and a layer names earlier ones by their index.
 */

/** Compressed sparse rows: row r has the entries from `starts[r]` up to `starts[r + 1]`, each column at most once. */
export interface SparseMatrix {
  readonly starts: Int32Array;
  readonly columns: Int32Array;
  readonly values: Float64Array;
}

export interface Term {
  readonly from: number;
  readonly matrix: SparseMatrix;
}

/** The parameters are ONNX's. `LeakyRelu`, `Clip`, `Abs` and `HardSigmoid` are sums of `relu`s, and are written so. */
export type Activation =
  | { readonly name: 'relu' | 'sigmoid' | 'tanh' | 'erf' | 'gelu' | 'geluTanh' | 'exp' | 'log' }
  /** `silu` is x sigmoid(x), and `elu` has an alpha of 1. */
  | { readonly name: 'silu' | 'hardSwish' | 'elu' | 'softplus' | 'mish' }
  | { readonly name: 'power'; readonly exponent: number };

/** Lists of `size` elements each, end to end. An element may come in several lists, or twice in one. */
export interface Groups {
  readonly size: number;
  readonly elements: Int32Array;
}

export type Operation =
  | { readonly kind: 'input' }
  | { readonly kind: 'affine'; readonly terms: readonly Term[]; readonly bias: Float64Array }
  | { readonly kind: 'function'; readonly from: number; readonly activation: Activation }
  /** Element by element, of two layers of this one's length. */
  | { readonly kind: 'product'; readonly left: number; readonly right: number }
  /** One element for each group: its largest value, or that value's place in the group. `last` breaks ties. */
  | { readonly kind: 'max'; readonly from: number; readonly groups: Groups }
  | { readonly kind: 'argmax'; readonly from: number; readonly groups: Groups; readonly last: boolean }
  /** The groups hold each element once, and each result stays in its element's place. */
  | { readonly kind: 'softmax'; readonly from: number; readonly groups: Groups };

export type Layer = Operation & {
  /** The node that it ends with, for messages. */
  readonly name: string;
  /** The tensor's own, for a batch of one. Convolutions are packed by it. */
  readonly shape: readonly number[];
};

export interface Network {
  /** The first is the only `input`: the model's inputs, end to end. */
  readonly layers: readonly Layer[];
  /** The layer that holds the model's outputs, end to end; for a classifier that gives a label too, just its scores. */
  readonly output: number;
  /** The earliest layer whose largest element gives the model's label, if that is not the output: what a last softmax takes, say. */
  readonly logits?: number;
  /** A classifier's own names for its scores' places. */
  readonly classes?: readonly (number | string)[];
}
