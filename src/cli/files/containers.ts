/** Reads files of containers: a key or a circuit is one, and an encrypted table is many in a row. */
import { open } from 'node:fs/promises';
import { type Kind, readContainer } from '../../format/container.ts';
import { ByteReader, takeContainer } from '../../format/stream.ts';
import { CipherloomError } from '../../support/errors.ts';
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

/** For any container but a file's first. The first has said what follows, so a start that makes no sense is damage. */
export function takeFollowing(reader: ByteReader): Promise<Uint8Array> {
  const { position } = reader;
  return takeContainer(reader).catch((error) => {
    if (!['WRONG_KIND', 'TOO_LARGE', 'UNSUPPORTED_VERSION'].includes(error?.code)) throw error;
    throw new CipherloomError('CORRUPT', `The file is damaged at byte ${position}. Get a fresh copy of it.`);
  });
}

/** The start of one of our files. */
export interface Head {
  readonly bytes: Uint8Array;
  readonly kind: Kind;
  readonly scheme: string;
}

const MADE_BY: Partial<Record<Kind, string>> = {
  circuit: "Circuits are read only as bytes, never as code: make one with 'cipherloom compile'.",
  table: "Make one with 'cipherloom encrypt'.",
  'client key': "Make one with 'cipherloom keygen'.",
  'server key': "Make one with 'cipherloom keygen'.",
};

/** Reads the first container, which must be of one of these kinds, if any are given. */
async function readHead(path: string, reader: ByteReader, kinds: readonly Kind[]): Promise<Head> {
  const nameOf = (kind: Kind): string => (kind === 'table' ? 'an encrypted table' : `a ${kind}`);
  const wanted = kinds.map(nameOf).join(' or ') || 'a Cipherloom file';
  const notOurs = (): InputError =>
    new InputError(`${path} is not ${wanted}. ${MADE_BY[kinds[0]] ?? ''}`.trim());
  try {
    if (await reader.isAtEnd()) throw notOurs();
    const bytes = await takeContainer(reader).catch((error) =>
      Promise.reject(error?.code === 'WRONG_KIND' ? notOurs() : error),
    );
    const { kind, header } = readContainer(bytes);
    if (kinds.length > 0 && !kinds.includes(kind)) {
      throw new InputError(`${path} holds ${nameOf(kind)}, where ${wanted} is needed.`);
    }
    if (kind !== 'table' && !(await reader.isAtEnd()))
      throw new InputError(`${path} has more bytes after its ${kind}.`);
    return { bytes, kind, scheme: typeof header.scheme === 'string' ? header.scheme : 'unknown' };
  } catch (error) {
    throw readFailure(path, error);
  }
}

export async function readHeadOf(path: string, kinds: readonly Kind[]): Promise<Head> {
  const reader = await openContainers(path);
  return readHead(path, reader, kinds).finally(() => reader.close());
}
