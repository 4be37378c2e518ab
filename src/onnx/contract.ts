/** All that a model and its client both know, and how it is stored. docs/model-format.md specifies it. */
import {
  type Bytes,
  corrupt,
  parseJson,
  readContainer,
  splitPayload,
  writeContainer,
} from '../format/container.ts';
import { type BatchKind, checkFields, MODEL_VERSION, readModelId } from '../format/model.ts';
import { isCount, isListOf } from '../format/table.ts';
import { CipherloomError } from '../support/errors.ts';
import type { Batch } from './batches.ts';
import type { Results, Signature } from './engine.ts';
import { lengthOf } from './inputs.ts';
import { readScheme } from './keys.ts';

export type Label = number | string;

export const MAX_BATCH = 2 ** 24;
export const MAX_ELEMENTS = 2 ** 24;

export interface Contract extends Signature {
  /** Random, so that it tells nothing of the weights. */
  readonly modelId: string;
  readonly classes?: readonly Label[];
  /** The names of an input's elements, by which the command line finds a table's columns. */
  readonly features?: readonly string[];
  /** The client half's own JSON. */
  readonly engine: unknown;
}

type ModelKind = 'model' | 'model client';

/** The payload is JSON, the bounds, and then `parts`. The JSON has the contract, and `more`. */
export function writeContract(
  kind: ModelKind,
  { scheme, modelId, insecure, bounds, ...rest }: Contract,
  more: object = {},
  parts: readonly ArrayBufferView[] = [],
): Uint8Array<ArrayBuffer> {
  const sizes = parts.map(({ byteLength }) => byteLength);
  const json = new TextEncoder().encode(JSON.stringify({ ...rest, ...more, parts: sizes }));
  const header = { version: MODEL_VERSION, scheme, modelId, insecure, jsonBytes: json.length };
  return writeContainer(kind, header, [json, bounds.low, bounds.high, ...parts]);
}

export function readContract(
  bytes: Bytes,
  kind: ModelKind,
): { contract: Contract; json: Record<string, unknown>; parts: Uint8Array[] } {
  const container = readContainer(bytes, kind);
  const { header, payload } = container;
  const [modelId, scheme] = [readModelId(container), readScheme(kind, header.scheme)];
  const { insecure, jsonBytes } = header as { insecure: boolean; jsonBytes: number };
  checkFields(kind, {
    insecure: typeof insecure === 'boolean',
    jsonBytes: isCount(jsonBytes, 0, payload.length),
  });
  const json = parseJson(kind, payload.subarray(0, jsonBytes));
  const { output, batch, shapes, scores, classes, features, engine } = json as unknown as Contract;
  const isShape = (shape: unknown): boolean => isListOf(shape, (size) => isCount(size, 1));
  checkFields(kind, {
    output: output === 'scores' || output === 'label',
    batch: isCount(batch, 1, MAX_BATCH),
    shapes: isListOf(shapes, isShape) && isCount(lengthOf(shapes), 1, MAX_ELEMENTS),
    scores: isCount(scores, 1, MAX_ELEMENTS),
    classes:
      classes === undefined || isListOf(classes, (label) => ['number', 'string'].includes(typeof label)),
    parts: isListOf(json.parts, (size) => isCount(size, 0)),
  });
  const length = lengthOf(shapes);
  const sizes = [jsonBytes, 8 * length, 8 * length, ...(json.parts as number[])];
  const [, lows, highs, ...parts] = splitPayload(container, sizes);
  const [low, high] = [lows, highs].map(({ buffer }) => new Float64Array(buffer));
  checkFields(kind, {
    features:
      features === undefined ||
      (isListOf(features, (name) => typeof name === 'string') && features.length === length),
    bounds: low.every((least, index) => Number.isFinite(high[index] - least) && least <= high[index]),
  });
  const bounds = { low, high };
  const contract = {
    scheme,
    modelId,
    insecure,
    output,
    batch,
    shapes,
    bounds,
    scores,
    classes,
    features,
    engine,
  };
  return { contract, json, parts };
}

/** Refuses a batch of another model, or of another key than `keyId` where that is known. */
export function checkBatch(
  contract: Contract,
  kind: BatchKind,
  batch: Batch,
  keyId: string | undefined,
): void {
  if (batch.modelId !== contract.modelId)
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `This ${kind} belongs to the model ${batch.modelId}, but this model is ${contract.modelId}. Each compilation makes a new model: use it with its own client.`,
    );
  if (keyId !== undefined && batch.keyId !== keyId)
    throw new CipherloomError(
      'KEY_MISMATCH',
      `This ${kind} was encrypted under key ${batch.keyId}, but this key is ${keyId}. Use keys from one call of generateKeys.`,
    );
  if (batch.scheme !== contract.scheme || batch.count > contract.batch)
    throw corrupt(kind, 'it is not as its model makes them');
}

/** Gives each class its own name, if the model has names. */
export function named({ classes }: Contract, results: Results): (Float64Array | Label)[] {
  return results.map((result) => (typeof result === 'number' ? (classes?.[result] ?? result) : result));
}
