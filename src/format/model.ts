/** The description that starts each batch of a model's encrypted inputs or outputs. docs/model-format.md specifies it. */
import { CipherloomError, numberOrKind } from '../support/errors.ts';
import {
  asBytes,
  type Bytes,
  checkPayloadSize,
  corrupt,
  firstContainer,
  type Head,
  type Kind,
  readContainer,
} from './container.ts';
import { readKeyId } from './identity.ts';
import { isCount } from './table.ts';

export const MODEL_VERSION = 1;

export type BatchKind = 'model input' | 'model output';

export const isBatchKind = (kind: Kind): kind is BatchKind =>
  kind === 'model input' || kind === 'model output';

export interface BatchHead {
  readonly scheme: string;
  readonly modelId: string;
  readonly keyId: string;
  readonly insecure: boolean;
  /** The inputs of all the batches. This one has `count` of them, from the index `first`. */
  readonly rows: number;
  readonly first: number;
  readonly count: number;
  /** How many containers follow. */
  readonly ciphertexts: number;
}

/** Checks what the headers of all a model's kinds have. */
export function readModelId({ kind, header }: Head): string {
  if (header.version !== MODEL_VERSION)
    throw new CipherloomError(
      'UNSUPPORTED_VERSION',
      `This ${kind} is of version ${numberOrKind(header.version)}, and this release reads version ${MODEL_VERSION}. Upgrade Cipherloom.`,
    );
  if (typeof header.modelId === 'string' && /^[0-9a-f]{32}$/.test(header.modelId)) return header.modelId;
  throw corrupt(kind, 'it has no valid model id');
}

/** Refuses stored data whose field of this name is not as it must be. */
export function checkFields(kind: Kind, isValid: Readonly<Record<string, boolean>>): void {
  const fault = Object.entries(isValid).find(([, holds]) => !holds);
  if (fault) throw corrupt(kind, `its '${fault[0]}' is not valid`);
}

export function readBatchHead(bytes: Bytes, kind: BatchKind): BatchHead {
  const container = readContainer(bytes, kind);
  const modelId = readModelId(container);
  checkPayloadSize(container, 0);
  const { scheme, keyId, insecure, rows, first, count, ciphertexts } =
    container.header as unknown as BatchHead;
  checkFields(kind, {
    scheme: typeof scheme === 'string',
    insecure: typeof insecure === 'boolean',
    rows: isCount(rows, 1),
    first: isCount(first, 0),
    count: isCount(rows, 1) && isCount(first, 0) && isCount(count, 1, rows - first),
    ciphertexts: isCount(ciphertexts, 1),
  });
  return { scheme, modelId, keyId: readKeyId(kind, keyId), insecure, rows, first, count, ciphertexts };
}

export const isLast = ({ first, count, rows }: Omit<BatchHead, 'ciphertexts'>): boolean =>
  first + count === rows;

export function checkFollows(kind: BatchKind, head: BatchHead, last: BatchHead | undefined): void {
  const shared = ['scheme', 'modelId', 'keyId', 'insecure', 'rows'] as const;
  if (
    last
      ? head.first !== last.first + last.count || shared.some((name) => head[name] !== last[name])
      : head.first > 0
  )
    throw corrupt(kind, 'its batches do not follow one another');
}

export const missingBatches = (kind: BatchKind, { first, count, rows }: BatchHead): CipherloomError =>
  new CipherloomError('TRUNCATED', `This ${kind} is cut short: it has ${first + count} of ${rows} rows.`);

export const moreBytes = (kind: BatchKind): CipherloomError =>
  corrupt(kind, 'it has more bytes after its last ciphertext');

/** Each batch's description, and the bytes of its ciphertexts, of which only the starts have been checked. */
export function splitBatches(input: Bytes, kind: BatchKind): [BatchHead, Uint8Array[]][] {
  let rest = asBytes(input, kind);
  const take = (): Uint8Array => {
    const bytes = firstContainer(rest, kind);
    rest = rest.subarray(bytes.length);
    return bytes;
  };
  const batches: [BatchHead, Uint8Array[]][] = [];
  let last: BatchHead | undefined;
  do {
    if (last && rest.length === 0) throw missingBatches(kind, last);
    const head = readBatchHead(take(), kind);
    checkFollows(kind, head, last);
    const ciphertexts: Uint8Array[] = [];
    while (ciphertexts.length < head.ciphertexts) ciphertexts.push(take());
    batches.push([head, ciphertexts]);
    last = head;
  } while (!isLast(last));
  if (rest.length > 0) throw moreBytes(kind);
  return batches;
}
