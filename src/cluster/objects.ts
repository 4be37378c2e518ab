/** Keys and circuits in the store. Each is named by the SHA-256 of its bytes, and goes in and out as a stream. */
import { createHash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { peekContainer } from '../format/peek.ts';
import { ByteReader } from '../format/stream.ts';
import { type ObjectKind, type ObjectsByKind, type OfScheme, readObject } from '../schemes/objects.ts';
import type { AnyServerKey, Storable } from '../schemes/schemes.ts';
import { remembered } from '../support/caches.ts';
import { CipherloomError } from '../support/errors.ts';
import type { Contents } from './blobs.ts';
import type { Store } from './store.ts';

/** A client key is never among them. */
type SharedKind = Exclude<ObjectKind, 'client key'>;

const nameOf = (kind: SharedKind, hash: string): string =>
  `${kind === 'circuit' ? 'circuits' : 'keys'}/${hash}`;

interface Hashed extends Contents {
  readonly hash: string;
}

async function hashed(object: AnyServerKey | Storable): Promise<Hashed> {
  const pieces: Contents['pieces'] = () => ('toStream' in object ? object.toStream() : [object.toBytes()]);
  const hash = createHash('sha256');
  let byteLength = 0;
  for await (const piece of pieces()) {
    hash.update(piece);
    byteLength += piece.length;
    // Nothing here waits for the system, so a large key would hold up every timer and socket for seconds.
    await nextTurn();
  }
  return { hash: hash.digest('hex'), byteLength, pieces };
}

/** A client's side. */
export class Publisher {
  private readonly hashes = new WeakMap<object, Promise<Hashed>>();
  /** By name, while they last, so that runs and jobs which miss the same key store it once. */
  private readonly uploads = new Map<string, Promise<void>>();

  constructor(private readonly store: Store) {}

  /** Puts it in the store unless it is there already, and gives its hash. */
  async publish<K extends SharedKind>(kind: K, object: ObjectsByKind[K]): Promise<string> {
    const { store, uploads } = this;
    const contents = await remembered(this.hashes, object, () => hashed(object));
    const name = nameOf(kind, contents.hash);
    const upload = async (): Promise<void> => {
      if (!(await store.has(name))) await store.write(name, contents);
    };
    await remembered(uploads, name, () => upload().finally(() => uploads.delete(name)));
    return contents.hash;
  }
}

export function notInStore(store: Store, name: string): CipherloomError {
  return new CipherloomError(
    'MISSING_INPUT',
    `${name} is not in the worker's store, ${store.location}. Unless it was removed meanwhile, client and worker have different stores.`,
  );
}

/** Decodes and hashes in one pass. What cannot be decoded is still hashed to its end, to tell whether it is damaged. */
async function decodeAndHash<K extends SharedKind>(
  source: AsyncIterable<Uint8Array>,
  kind: K,
): Promise<{ outcome: PromiseSettledResult<OfScheme<ObjectsByKind[K]>>; hash: string }> {
  const hash = createHash('sha256');
  const iterator = source[Symbol.asyncIterator]();
  let latest: Promise<IteratorResult<Uint8Array>> | undefined;
  const next = (): Promise<IteratorResult<Uint8Array>> => {
    latest = iterator.next().then((step) => {
      if (!step.done) hash.update(step.value);
      return step;
    });
    return latest;
  };
  const reader = new ByteReader({ [Symbol.asyncIterator]: () => ({ next }) }, kind);
  const [outcome] = await Promise.allSettled([
    peekContainer(reader).then((first) => readObject(first, kind)),
  ]);
  // If it was the transfer that failed, this throws its error, and a sound key is not taken for a damaged one.
  while (!(await latest)?.done) next();
  return { outcome, hash: hash.digest('hex') };
}

/** A worker's side. Nothing is handed over unless its bytes have the hash that names it. */
export async function fetchObject<K extends SharedKind>(
  store: Store,
  kind: K,
  hash: string,
): Promise<OfScheme<ObjectsByKind[K]>> {
  const name = nameOf(kind, hash);
  const found = await store.read(name, (source) => decodeAndHash(source, kind));
  if (!found) throw notInStore(store, name);
  if (found.hash !== hash) {
    await store.remove(name);
    throw new CipherloomError(
      'CORRUPT',
      `${name} was damaged in the store, and has been removed. Run again.`,
    );
  }
  if (found.outcome.status === 'rejected') throw found.outcome.reason;
  return found.outcome.value;
}
