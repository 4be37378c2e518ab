/** Reads files of containers: a key or a circuit is one, and an encrypted table or a model's input is many in a row. */
import { open } from 'node:fs/promises';
import type { Kind } from '../../format/container.ts';
import { isBatchKind } from '../../format/model.ts';
import { type Peeked, peekContainer } from '../../format/peek.ts';
import { ByteReader, checkStream, takeContainer } from '../../format/stream.ts';
import { InputError, readFailure } from '../errors.ts';

const READ_AHEAD_BYTES = 2 ** 20;

/** The caller closes it. */
export async function openContainers(path: string): Promise<ByteReader> {
  const handle = await open(path).catch((error) => Promise.reject(readFailure(path, error)));
  if (!(await handle.stat()).isFile()) {
    await handle.close();
    throw new InputError(`Cannot read ${path}: it is not a file.`);
  }
  return new ByteReader(handle.createReadStream({ highWaterMark: READ_AHEAD_BYTES }), 'file');
}

const MADE_BY: Partial<Record<Kind, string>> = {
  circuit: "Circuits are read only as bytes, never as code: make one with 'cipherloom compile'.",
  table: "Make one with 'cipherloom encrypt'.",
  model: "Make one with 'cipherloom compile MODEL.onnx --samples TABLE'.",
  'model client': "Make one with 'cipherloom compile MODEL.onnx --samples TABLE'.",
  'model input': "Make one with 'cipherloom encrypt --model FILE'.",
  'model output': "Make one with 'cipherloom run --model FILE'.",
  'client key': "Make one with 'cipherloom keygen'.",
  'server key': "Make one with 'cipherloom keygen'.",
  'public key': "Make one with 'cipherloom keygen --public-key FILE'.",
};

/** Gives `read` the file's first container, which must be of one of these kinds, if any are given. */
export async function readFirst<T>(
  path: string,
  kinds: readonly Kind[],
  read: (container: Peeked) => Promise<T>,
): Promise<T> {
  const nameOf = (kind: Kind): string => (kind === 'table' ? 'an encrypted table' : `a ${kind}`);
  const wanted = kinds.map(nameOf).join(' or ') || 'a Cipherloom file';
  const notOurs = (): InputError =>
    new InputError(`${path} is not ${wanted}. ${MADE_BY[kinds[0]] ?? ''}`.trim());
  const reader = await openContainers(path);
  try {
    if (await reader.isAtEnd()) throw notOurs();
    const container = await peekContainer(reader).catch((error) =>
      Promise.reject(error?.code === 'WRONG_KIND' ? notOurs() : error),
    );
    const { kind, pieces } = container;
    if (kinds.length > 0 && !kinds.includes(kind)) {
      // Damage may be what gave it another kind.
      await checkStream(pieces);
      const remedy = isBatchKind(kind) && kinds.includes('table') ? ' For a model, pass --model.' : '';
      throw new InputError(`${path} holds ${nameOf(kind)}, where ${wanted} is needed.${remedy}`);
    }
    const result = await read(container);
    if (kind !== 'table' && !isBatchKind(kind) && !(await reader.isAtEnd()))
      throw new InputError(`${path} has more bytes after its ${kind}.`);
    return result;
  } catch (error) {
    throw readFailure(path, error);
  } finally {
    reader.close();
  }
}

/** Checks the length and checksum of the file's first container, whatever its size, and keeps none of its payload. */
export const checkFirst = (path: string): Promise<Peeked> =>
  readFirst(path, [], (container) => checkStream(container.pieces).then(() => container));

/** The bytes of the description that starts an encrypted table. */
export const readTableHead = (path: string): Promise<Uint8Array> =>
  readFirst(path, ['table'], ({ pieces }) => takeContainer(new ByteReader(pieces, 'table')));
