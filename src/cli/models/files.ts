/** Models, their clients, and their encrypted inputs and outputs, from files. */
import type { BatchKind } from '../../format/model.ts';
import { ByteReader, takeContainer } from '../../format/stream.ts';
import { type Batch, readBatches } from '../../onnx/batches.ts';
import { ModelClient } from '../../onnx/client.ts';
import { checkBatch } from '../../onnx/contract.ts';
import { Model } from '../../onnx/model.ts';
import { readFailure } from '../errors.ts';
import { openContainers, readFirst } from '../files/containers.ts';
import type { KeyFile } from '../files/objects.ts';

export const loadModel = (path: string): Promise<Model> =>
  readFirst(path, ['model'], async ({ pieces }) =>
    Model.fromBytes(await takeContainer(new ByteReader(pieces, 'model'))),
  );

/** A model serves too, since it holds its client. */
export const loadClient = (path: string): Promise<ModelClient> =>
  readFirst(path, ['model client', 'model'], async ({ kind, pieces }) => {
    const bytes = await takeContainer(new ByteReader(pieces, kind));
    return kind === 'model' ? Model.fromBytes(bytes).client : ModelClient.fromBytes(bytes);
  });

/** A batch at a time. With `owners`, one of another model or key is refused. */
export async function* batchesIn(
  path: string,
  kind: BatchKind,
  owners?: { client: ModelClient; key: KeyFile },
): AsyncGenerator<Batch> {
  await readFirst(path, [kind], async () => {});
  const reader = await openContainers(path);
  try {
    for await (const batch of readBatches(reader, kind)) {
      if (owners) checkBatch(owners.client.contract, kind, batch, owners.key.value.keyId);
      yield batch;
    }
  } catch (error) {
    throw readFailure(path, error);
  } finally {
    reader.close();
  }
}

/** Reads it all, so that damage is found before any work is spent. It gives the number of inputs. */
export async function verifyBatches(...file: Parameters<typeof batchesIn>): Promise<number> {
  let rows = 0;
  for await (const batch of batchesIn(...file)) rows += batch.count;
  return rows;
}
