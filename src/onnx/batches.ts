/**
 * Encrypted inputs and outputs as bytes: for each batch a container that describes it, and then its ciphertexts.
 * docs/model-format.md specifies it.
 */
import * as ckks from '../ckks/index.ts';
import * as columns from '../columns/index.ts';
import { type Bytes, corrupt, writeContainer } from '../format/container.ts';
import {
  type BatchHead,
  type BatchKind,
  checkFollows,
  isLast,
  MODEL_VERSION,
  missingBatches,
  moreBytes,
  readBatchHead,
  splitBatches,
} from '../format/model.ts';
import { peekContainer } from '../format/peek.ts';
import { type ByteReader, type ByteSource, takeContainer } from '../format/stream.ts';
import * as tfhe from '../tfhe/index.ts';
import type { Ciphertext, SchemeName } from './engine.ts';
import { readScheme } from './keys.ts';

export interface Batch extends Omit<BatchHead, 'ciphertexts'> {
  readonly ciphertexts: readonly Ciphertext[];
}

interface CiphertextClass {
  fromBytes(bytes: Bytes): Ciphertext;
  fromStream(source: ByteSource): Promise<Ciphertext>;
}

const classOf = (scheme: SchemeName): CiphertextClass =>
  ({ ckks: ckks.Ciphertext, tfhe: tfhe.Ciphertext, columns: columns.Column })[scheme];

function batchOf(kind: BatchKind, head: BatchHead, ciphertexts: readonly Ciphertext[]): Batch {
  if (ciphertexts.some(({ keyId }) => keyId !== head.keyId))
    throw corrupt(kind, 'a ciphertext in it is of another key');
  return { ...head, ciphertexts };
}

export const headBytes = (kind: BatchKind, batch: Batch): Uint8Array =>
  writeContainer(kind, { version: MODEL_VERSION, ...batch, ciphertexts: batch.ciphertexts.length }, []);

export function batchesOfBytes(bytes: Bytes, kind: BatchKind): Batch[] {
  return splitBatches(bytes, kind).map(([head, containers]) => {
    const Class = classOf(readScheme(kind, head.scheme));
    return batchOf(
      kind,
      head,
      containers.map((each) => Class.fromBytes(each)),
    );
  });
}

/** Reads a batch at a time, to the end of the source. */
export async function* readBatches(reader: ByteReader, kind: BatchKind): AsyncGenerator<Batch> {
  let last: BatchHead | undefined;
  do {
    if (last && (await reader.isAtEnd())) throw missingBatches(kind, last);
    const head = readBatchHead(await takeContainer(reader), kind);
    checkFollows(kind, head, last);
    const Class = classOf(readScheme(kind, head.scheme));
    const ciphertexts: Ciphertext[] = [];
    while (ciphertexts.length < head.ciphertexts)
      ciphertexts.push(await Class.fromStream((await peekContainer(reader)).pieces));
    last = head;
    if (isLast(head) && !(await reader.isAtEnd())) throw moreBytes(kind);
    yield batchOf(kind, head, ciphertexts);
  } while (!isLast(last));
}

/** The bytes of one batch, in pieces that are made as they are read. */
export async function* batchPieces(kind: BatchKind, batch: Batch): AsyncGenerator<Uint8Array> {
  yield headBytes(kind, batch);
  for (const ciphertext of batch.ciphertexts) {
    const reader = ciphertext.toStream().getReader();
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) yield piece.value;
  }
}
