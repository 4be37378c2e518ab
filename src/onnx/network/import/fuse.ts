/** From signals to layers: the matrices are built, and those that follow one another are multiplied out. */
import { sizeOf } from '../../../support/arrays.ts';
import { CipherloomError } from '../../../support/errors.ts';
import { shown } from '../../../support/names.ts';
import type { Layer, Network, Operation, SparseMatrix } from '../network.ts';
import {
  entriesOf,
  type Factors,
  identity,
  isIdentity,
  productSteps,
  rowsOf,
  sumOfProducts,
  timesVector,
} from '../sparse.ts';
import { sumOfConstants } from './algebra.ts';
import type { Budget } from './budget.ts';
import { alikeInOrder, groupsOf, type Signal, type Step } from './values.ts';

/** A sum of layers, each times a matrix or, without one, as it stands. */
interface Form {
  readonly terms: ReadonlyMap<number, SparseMatrix | undefined>;
  readonly bias?: Float64Array;
}

type LinearStep = Extract<Step, { kind: 'linear' }>;

const formOfLayer = (layer: number): Form => ({ terms: new Map([[layer, undefined]]) });

/** A row's start takes a third of the memory of an entry, which matters to the nearly empty terms of a concatenation. */
const weightOf = (entries: number, rows: number): number => entries + Math.ceil(rows / 3);

function entriesIn({ terms }: Form): number {
  return [...terms.values()].reduce(
    (sum, matrix) => sum + (matrix ? weightOf(entriesOf(matrix), rowsOf(matrix)) : 0),
    0,
  );
}

/** Some of the layers may be dead, where terms have cancelled. The logits are sought behind `ranked`. */
export function fuse(input: Signal, output: Signal, budget: Budget, ranked: Signal = output): Network {
  const live = new Set([input, output]);
  for (const signal of live) for (const source of signal.sources) live.add(source);
  const signals = [...live].sort((a, b) => a.id - b.id);
  checkSize(signals, budget);

  const needed = new Set([
    output,
    ...signals.flatMap(({ step, sources }) => (step.kind === 'linear' ? [] : sources)),
  ]);
  const lastReaders = new Map(
    signals.flatMap((signal) => signal.sources.map((source) => [source, signal] as const)),
  );
  const fuser = new Fuser(budget);
  for (const signal of signals) {
    fuser.add(signal);
    if (needed.has(signal)) fuser.layerOf(signal);
    for (const source of signal.sources) if (lastReaders.get(source) === signal) fuser.release(source);
  }
  const logits = alikeInOrder(ranked).findLast((signal) => fuser.places.has(signal));
  return { layers: fuser.layers, output: fuser.layerOf(output), logits: fuser.layerOf(logits ?? output) };
}

/** Refuses a model whose matrices are too large even before they are fused. */
function checkSize(signals: readonly Signal[], budget: Budget): void {
  let total = 0;
  for (const { name, shape, step } of signals) {
    const maps = step.kind === 'linear' ? step.maps : [];
    const entries = maps.reduce((sum, map) => sum + (map ? weightOf(map.entries, sizeOf(shape)) : 0), 0);
    budget.node = name;
    budget.spend('entries', entries);
    total += entries;
  }
  budget.spend('entries', -total);
}

class Fuser {
  readonly layers: Layer[] = [];
  /** The signals that are layers. */
  readonly places = new Map<Signal, number>();
  /** The others, for as long as they are still to be read. */
  readonly #forms = new Map<Signal, Form>();
  readonly #budget: Budget;

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  add(signal: Signal): void {
    this.#budget.node = signal.name;
    const { step } = signal;
    if (step.kind === 'linear') this.#forms.set(signal, this.#linear(signal, step));
    else
      this.#push(
        signal,
        operationOf(
          step,
          signal.sources.map((source) => this.layerOf(source)),
        ),
      );
  }

  release(signal: Signal): void {
    const form = this.#forms.get(signal);
    if (form) this.#budget.spend('entries', -entriesIn(form));
    this.#forms.delete(signal);
  }

  /** Makes it a layer, if it is not one yet. */
  layerOf(signal: Signal): number {
    const known = this.places.get(signal);
    if (known !== undefined) return known;
    const size = sizeOf(signal.shape);
    const { terms: matrices, bias = new Float64Array(size) } = this.#formOf(signal);
    this.#forms.delete(signal);
    this.#budget.spend('entries', size * [...matrices.values()].filter((matrix) => !matrix).length);
    const terms = [...matrices].map(([from, matrix]) => ({ from, matrix: matrix ?? identity(size) }));
    if (
      terms.length === 1 &&
      isIdentity(terms[0].matrix, this.#sizeOf(terms[0].from)) &&
      bias.every((each) => each === 0)
    ) {
      this.places.set(signal, terms[0].from);
      return terms[0].from;
    }
    if (![bias, ...terms.map(({ matrix }) => matrix.values)].every(areFinite)) {
      throw new CipherloomError(
        'VALUE_OUT_OF_RANGE',
        `The model's weights, at or just before '${shown(signal.name, 100)}', give an infinity or NaN, which an encrypted value cannot hold.`,
      );
    }
    return this.#push(signal, { kind: 'affine', terms, bias });
  }

  #push(signal: Signal, operation: Operation): number {
    this.places.set(signal, this.layers.length);
    return this.layers.push({ ...operation, name: signal.name, shape: signal.shape }) - 1;
  }

  #sizeOf(layer: number): number {
    return sizeOf(this.layers[layer].shape);
  }

  #formOf(signal: Signal): Form {
    return this.#forms.get(signal) ?? formOfLayer(this.layerOf(signal));
  }

  /** If fusing would give too large a matrix, the sources become layers, and then there is nothing to multiply out. */
  #linear(signal: Signal, step: LinearStep): Form {
    const size = sizeOf(signal.shape);
    const matrices = step.maps.map((map) => map?.build());
    let terms = this.#terms(signal, matrices);
    while (!terms) {
      const forms = signal.sources.filter((source) => this.#forms.has(source));
      this.layerOf(forms.reduce((a, b) => (entriesIn(this.#formOf(b)) > entriesIn(this.#formOf(a)) ? b : a)));
      terms = this.#terms(signal, matrices);
    }
    const biases = signal.sources.map((source) => this.#formOf(source).bias);
    if (step.constants.length === 0 && !biases.some(Boolean)) return { terms };
    const bias = sumOfConstants(size, step.constants);
    for (const [index, from] of biases.entries())
      if (from) timesVector(matrices[index] ?? identity(size), from, bias);
    return { terms, bias };
  }

  #terms(signal: Signal, matrices: readonly (SparseMatrix | undefined)[]): Form['terms'] | undefined {
    const byLayer = new Map<number, (SparseMatrix | undefined)[][]>();
    for (const [index, source] of signal.sources.entries()) {
      const { terms } = this.#formOf(source);
      // A term takes about as long to set up as a thousand multiplications.
      this.#budget.spend('steps', 1000 * (1 + terms.size));
      for (const [layer, inner] of terms) {
        if (!byLayer.has(layer)) byLayer.set(layer, []);
        byLayer.get(layer)?.push([matrices[index], inner].filter(Boolean));
      }
    }
    const terms = new Map<number, SparseMatrix | undefined>();
    for (const [layer, products] of byLayer) {
      const isPlain = products.length === 1 && products[0].length < 2;
      const matrix = isPlain
        ? products[0][0]
        : this.#sum(products, sizeOf(signal.shape), this.#sizeOf(layer));
      if (!isPlain && !matrix) {
        this.#budget.spend('entries', -entriesIn({ terms }));
        return undefined;
      }
      if (matrix && entriesOf(matrix) === 0) continue;
      if (matrix) this.#budget.spend('entries', weightOf(entriesOf(matrix), rowsOf(matrix)));
      terms.set(layer, matrix);
    }
    return terms;
  }

  /** Each product is a list of up to two matrices. A sum with nothing to multiply is always within the limits on fusing. */
  #sum(
    lists: readonly (SparseMatrix | undefined)[][],
    rows: number,
    width: number,
  ): SparseMatrix | undefined {
    this.#budget.spend('steps', rows * lists.length + width);
    let unit: SparseMatrix | undefined;
    const products = lists.map(([left, right]): Factors => {
      if (!left) unit ??= identity(rows);
      return [left ?? (unit as SparseMatrix), right];
    });
    let [steps, given] = [0, 0];
    for (const [left, right] of products) {
      steps += right ? productSteps(left, right) : entriesOf(left);
      given += entriesOf(left) + (right ? entriesOf(right) : 0);
    }
    const { fusedEntries, fusingSteps } = this.#budget.limits;
    this.#budget.spend('steps', given);
    if (steps > Math.max(fusingSteps, given)) return undefined;
    const room = Math.min(steps, rows * width, Math.max(fusedEntries, given));
    this.#budget.spend('steps', steps);
    this.#budget.spend('entries', room);
    this.#budget.spend('entries', -room);
    return sumOfProducts(products, width, room);
  }
}

function areFinite(values: Float64Array): boolean {
  for (let index = 0; index < values.length; index++) if (!Number.isFinite(values[index])) return false;
  return true;
}

function operationOf(step: Exclude<Step, LinearStep>, [from, other]: readonly number[]): Operation {
  switch (step.kind) {
    case 'input':
      return { kind: 'input' };
    case 'function':
      return { ...step, from };
    case 'product':
      if (from === other) return { kind: 'function', from, activation: { name: 'power', exponent: 2 } };
      return { kind: 'product', left: from, right: other };
    default:
      return { ...step, from, groups: groupsOf(step.groups) };
  }
}
