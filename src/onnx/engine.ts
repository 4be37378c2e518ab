/**
 * What the public classes need of an engine, in two halves. They check every argument first, and know the classes' names, the
 * range of the inputs and the model's id, so an engine deals only in numbers and ciphertexts.
 */
import type { DeviceOptions } from '../device/device.ts';
import type { AnyClientKey, AnyEvaluator, AnyServerKey, Storable } from '../schemes/schemes.ts';
import type { Watchers } from '../support/watchers.ts';

export type SchemeName = 'ckks' | 'tfhe' | 'columns';
export type Output = 'scores' | 'label';

/** For each input its scores, or with the output `label` the index of its class. */
export type Results = Float64Array[] | number[];

export const FLOAT32_MAX = (2 - 2 ** -23) * 2 ** 127;

/** The least and the greatest value of each element of an input. All are finite. */
export interface Bounds {
  readonly low: Float64Array;
  readonly high: Float64Array;
}

/** What both halves are given when they are read, besides their own data. It is public, and has been checked. */
export interface Signature {
  readonly scheme: SchemeName;
  readonly output: Output;
  readonly batch: number;
  readonly insecure: boolean;
  /** Of the model's inputs, for a batch of one. A flat input has their elements end to end. */
  readonly shapes: readonly (readonly number[])[];
  readonly bounds: Bounds;
  /** The number of scores that the model computes for an input, whichever the output. */
  readonly scores: number;
}

export interface Ciphertext extends Storable {
  readonly keyId: string;
  toStream(): ReadableStream<Uint8Array>;
}

export type WorkOptions = DeviceOptions & Watchers;

/** It is built from JSON that holds no weights and no thresholds. Keys are of its scheme, and inputs are within the bounds. */
export interface ClientHalf {
  generateKeys(options: WorkOptions): Promise<{ clientKey: AnyClientKey; serverKey: AnyServerKey }>;
  /** From 1 to `batch` inputs. */
  encrypt(
    clientKey: AnyClientKey,
    inputs: readonly Float64Array[],
    watchers: Watchers,
  ): Promise<Ciphertext[]>;
  /** The list may come from bytes, so its length and types must be checked. */
  decrypt(
    clientKey: AnyClientKey,
    outputs: readonly Ciphertext[],
    count: number,
    watchers: Watchers,
  ): Promise<Results>;
}

/** An engine's part of the report. */
export interface EngineReport {
  /** How the model is computed, in a sentence. */
  readonly method: string;
  /** In bytes. Those of the input and the output are for a whole batch. */
  readonly sizes: { readonly serverKey: number; readonly input: number; readonly output: number };
  /** What a run on a whole batch does, such as its `bootstraps`. */
  readonly operations: Readonly<Record<string, number>>;
  /** The most by which a score can differ from the clear model's, where such a bound is derived. */
  readonly errorBound?: number;
  /** What the results rest on that is not proven, in sentences. */
  readonly assumptions: readonly string[];
}

/** A server half as it is stored. Each part is given back as an array of its own, aligned for any typed array. */
export interface StoredHalf<Part extends ArrayBufferView = Uint8Array> {
  readonly data: unknown;
  readonly parts: readonly Part[];
}

export interface ServerHalf {
  /** The JSON that its client half is built from. */
  readonly clientData: unknown;
  report(): EngineReport;
  /** Any number of inputs, with the approximations and no keys. */
  simulate(inputs: readonly Float64Array[]): Results;
  store(): StoredHalf<ArrayBufferView>;
  /**
   * Refuses a model that is too large for the evaluator's device, which is a `Device` unless its kind is `cluster`. The integer
   * engines need none: their evaluators check the room for the key when they open, and for a run before it starts.
   */
  checkFits?(evaluator: AnyEvaluator): Promise<void>;
  /** The list may come from bytes, so its length must be checked. The evaluator checks its keys and types. */
  run(
    evaluator: AnyEvaluator,
    inputs: readonly Ciphertext[],
    count: number,
    watchers: Watchers,
  ): Promise<Ciphertext[]>;
}

/** What a compiler is asked for. */
export interface Request extends Watchers, Omit<Signature, 'scheme' | 'scores'> {
  /** At least one. They are within the bounds. */
  readonly samples: readonly Float64Array[];
  /** As the caller gave it: the share of a range's width that is added at each end. */
  readonly margin?: number;
}

export interface Compiled {
  readonly scheme: SchemeName;
  readonly server: ServerHalf;
  readonly scores: number;
  /** The model's own names for the scores' places. */
  readonly classes?: readonly (number | string)[];
  /** Whether the place of the largest score is a label, so that the report should count those that agree. */
  readonly isClassifier: boolean;
  /** The scores of the clear model, with no approximation. */
  clear(input: Float64Array): Float64Array;
  /** Where results are not exact: what `simulate` gives, with noise like that of a real run. */
  rehearse?(input: Float64Array): Results[number];
}

/** The first of the largest. */
export function argmax(scores: ArrayLike<number>): number {
  let best = 0;
  for (let index = 1; index < scores.length; index++) if (scores[index] > scores[best]) best = index;
  return best;
}
