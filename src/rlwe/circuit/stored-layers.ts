/**
 * A circuit in layers as bytes: JSON, and then its arrays, each deflated. A convolution's diagonals repeat a few weights
 * thousands of times, so they shrink to about the size of the model that they came from.
 */
import { deflateSync, inflateSync } from 'fflate';
import { expectInCircuit } from '../../circuit/storage.ts';
import { type Container, corrupt, parseJson, writeContainer } from '../../format/container.ts';
import { isPowerOfTwo } from '../../format/table.ts';
import { bytesOf } from '../../support/arrays.ts';
import { isRecord } from '../../support/options.ts';
import { MAX_DEGREE } from '../core/security.ts';
import { MAX_POLYNOMIAL_DEGREE } from './semantics/chebyshev.ts';
import {
  type Block,
  type Extent,
  type Layer,
  type Layers,
  MAX_LAYERS,
  MAX_WEIGHTS,
} from './semantics/layers.ts';

type Table = Int32Array | Float32Array;

/** Deflate shrinks nothing by more than this. */
const MAX_RATIO = 1032;
const MAX_MAGNITUDE = 2 ** 64;
const MAX_PARTS = 2 ** 17;

/** The JSON, with a count in place of each block's diagonals, and the arrays in order. */
export function flattened({ layers, ...rest }: Layers): { json: object; tables: Table[] } {
  const tables: Table[] = [];
  const described = layers.map((layer) => {
    if (layer.kind !== 'linear') return layer;
    const { bias, blocks, ...others } = layer;
    tables.push(bias, ...blocks.flatMap(({ diagonals, weights }) => [diagonals, weights]));
    return {
      ...others,
      blocks: blocks.map(({ from, diagonals }) => ({ from, count: diagonals.length / 3 })),
    };
  });
  return { json: { ...rest, layers: described }, tables };
}

export function writeLayers(layered: Layers): Uint8Array<ArrayBuffer> {
  const { json, tables } = flattened(layered);
  const deflated = tables.map((table) => deflateSync(bytesOf(table), { level: 1 }));
  const text = new TextEncoder().encode(
    JSON.stringify({ ...json, tables: deflated.map(({ length }) => length) }),
  );
  return writeContainer('circuit', { scheme: 'ckks', layersBytes: text.length }, [text, ...deflated]);
}

const isBelow = (value: unknown, end: number): value is number =>
  Number.isInteger(value) && (value as number) >= 0 && (value as number) < end;

const isSize = (value: unknown): value is number =>
  typeof value === 'number' && value >= 1 / MAX_MAGNITUDE && value <= MAX_MAGNITUDE;

class LayerReader {
  readonly layers: Layer[] = [];
  private wordsLeft = MAX_WEIGHTS;
  private taken = 0;

  constructor(
    private rest: Uint8Array,
    private readonly sizes: readonly unknown[],
    private readonly lanes: number,
  ) {}

  get isAtEnd(): boolean {
    return this.rest.length === 0 && this.taken === this.sizes.length;
  }

  private words(count: number): ArrayBuffer {
    const size = this.sizes[this.taken++];
    this.wordsLeft -= count;
    expectInCircuit(
      isBelow(size, this.rest.length + 1) && 4 * count <= MAX_RATIO * size && this.wordsLeft >= 0,
      'an array in it is not of a possible size',
    );
    // The spare byte shows an array that is too long.
    const out = new Uint8Array(4 * count + 1);
    let length: number;
    try {
      ({ length } = inflateSync(this.rest.subarray(0, size), { out }));
    } catch {
      throw corrupt('circuit', 'an array in it does not inflate');
    }
    expectInCircuit(length === 4 * count, 'an array in it has the wrong length');
    this.rest = this.rest.subarray(size);
    return out.buffer;
  }

  private weights(count: number): Float32Array {
    const weights = new Float32Array(this.words(count), 0, count);
    let sum = 0;
    for (let index = 0; index < count; index++) sum += Math.abs(weights[index]);
    expectInCircuit(sum <= MAX_MAGNITUDE, 'a weight is too large, or is not a number');
    return weights;
  }

  private operand(stored: unknown, like?: Extent): number {
    expectInCircuit(isBelow(stored, this.layers.length), 'it uses a layer before making it');
    const { parts, width } = this.layers[stored];
    expectInCircuit(!like || (parts === like.parts && width === like.width), 'two layers do not match');
    return stored;
  }

  private block(stored: unknown, own: Extent): Block {
    expectInCircuit(isRecord(stored) && isBelow(stored.count, MAX_WEIGHTS), 'a matrix is malformed');
    const [from, count] = [this.operand(stored.from), stored.count];
    const { parts, width } = this.layers[from];
    const diagonals = new Int32Array(this.words(3 * count), 0, 3 * count);
    const ends = [own.parts, parts, Math.min(own.width, width)];
    expectInCircuit(
      diagonals.every((value, index) => isBelow(value, ends[index % 3])),
      'a diagonal is outside its matrix',
    );
    return { from, diagonals, weights: this.weights(count * Math.max(own.width, width)) };
  }

  layer(stored: unknown): Layer {
    expectInCircuit(isRecord(stored), 'a layer is malformed');
    const { kind, parts, width, magnitude, coefficients, blocks } = stored;
    expectInCircuit(
      isBelow(parts, MAX_PARTS + 1) &&
        parts > 0 &&
        isPowerOfTwo(width, MAX_DEGREE / 2 / this.lanes) &&
        isSize(magnitude),
      "a layer's sizes are malformed",
    );
    expectInCircuit(
      (kind === 'input') === (this.layers.length === 0),
      'it does not start with its one input',
    );
    const own = { parts, width, magnitude };
    if (kind === 'input') return { kind, ...own };
    if (kind === 'product')
      return { kind, ...own, left: this.operand(stored.left, own), right: this.operand(stored.right, own) };
    if (kind === 'linear') {
      expectInCircuit(Array.isArray(blocks), 'a layer is malformed');
      const bias = this.weights(parts * width);
      return { kind, ...own, bias, blocks: blocks.map((block) => this.block(block, own)) };
    }
    expectInCircuit(
      kind === 'polynomial' &&
        Array.isArray(coefficients) &&
        isBelow(coefficients.length - 1, MAX_POLYNOMIAL_DEGREE + 1) &&
        coefficients.every((value) => typeof value === 'number' && Math.abs(value) <= MAX_MAGNITUDE),
      'a layer is malformed',
    );
    return { kind, ...own, from: this.operand(stored.from, own), coefficients };
  }
}

export function readLayers({ header: { layersBytes }, payload }: Container): Layers {
  expectInCircuit(isBelow(layersBytes, payload.length + 1), 'its layers are not where it says');
  const { layers, lanes, chainsGiantSteps, error, tables } = parseJson(
    'circuit',
    payload.subarray(0, layersBytes),
  );
  expectInCircuit(
    Array.isArray(layers) &&
      isBelow(layers.length - 1, MAX_LAYERS) &&
      Array.isArray(tables) &&
      isPowerOfTwo(lanes, MAX_DEGREE / 2) &&
      typeof chainsGiantSteps === 'boolean' &&
      isSize(error),
    'its layers are malformed',
  );
  const reader = new LayerReader(payload.subarray(layersBytes), tables, lanes);
  for (const layer of layers) reader.layers.push(reader.layer(layer));
  expectInCircuit(reader.isAtEnd, 'it has bytes that no layer uses');
  return { layers: reader.layers, lanes, chainsGiantSteps, error };
}
