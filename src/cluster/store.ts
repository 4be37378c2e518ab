/** Where large things go, so that Redis carries only names. */
import { randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import { mkdir, open, readdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { bytesOf } from '../support/arrays.ts';
import { CipherloomError, messageOf } from '../support/errors.ts';
import { type Blobs, type Contents, contentsOf } from './blobs.ts';
import type { CheckedAddress } from './options.ts';
import { openBucket } from './s3.ts';

export interface Store extends Blobs {
  /** For messages. */
  readonly location: string;
  /** `write` and `read`, for what fits in one array. */
  put(name: string, bytes: Uint8Array): Promise<void>;
  get(name: string): Promise<Uint8Array | undefined>;
}

function absentIfMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code === 'ENOENT') return undefined;
  throw error;
}

const WRITE_ATTEMPTS = 5;
const READ_AHEAD_BYTES = 2 ** 20;

function openFolder(root: string): Blobs {
  const statusOf = (name: string): Promise<Stats | undefined> =>
    stat(join(root, name)).catch(absentIfMissing);
  return {
    async write(name, { pieces }) {
      const path = join(root, name);
      // All unfinished files go where workers clear away old ones.
      const unfinished = join(root, 'jobs', `${randomUUID()}.partial`);
      for (let attempt = 1; ; attempt++) {
        try {
          for (const file of [path, unfinished]) await mkdir(dirname(file), { recursive: true });
          await writeFile(unfinished, pieces());
          return await rename(unfinished, path);
        } catch (error) {
          await rm(unfinished, { force: true });
          // The folder may be deleted between any two of those steps.
          if ((error as NodeJS.ErrnoException).code !== 'ENOENT' || attempt === WRITE_ATTEMPTS) throw error;
        }
      }
    },
    async read(name, consume) {
      const handle = await open(join(root, name)).catch(absentIfMissing);
      const source = handle?.createReadStream({ highWaterMark: READ_AHEAD_BYTES });
      return source && consume(source).finally(() => source.destroy());
    },
    has: async (name) => (await statusOf(name)) !== undefined,
    remove: (name) => rm(join(root, name), { force: true }),
    async listOlder(folder, time) {
      const files = (await readdir(join(root, folder)).catch(absentIfMissing)) ?? [];
      const names = files.map((file) => `${folder}/${file}`);
      const statuses = await Promise.all(names.map(statusOf));
      return names.filter((_, index) => statuses[index] !== undefined && statuses[index].mtime < time);
    },
  };
}

async function gather(source: AsyncIterable<Uint8Array>): Promise<Uint8Array> {
  const pieces: Uint8Array[] = [];
  for await (const piece of source) pieces.push(piece);
  return bytesOf(Buffer.concat(pieces));
}

/** The error of a file system, or of S3. */
type StoreError = Error & { readonly code?: string; readonly $metadata?: { httpStatusCode?: number } };

function reasonIn(error: StoreError): string {
  // A refused HEAD request has no body, so its status is all that tells what went wrong.
  const status = error.$metadata?.httpStatusCode;
  return `${messageOf(error) || error.code}${status ? ` (HTTP status ${status})` : ''}`;
}

/** How stores say that one blob is larger than they allow, and that they are full. 413 and 507 are HTTP's. */
const OVER_LIMIT = ['EFBIG', 'EntityTooLarge', 413];
const FULL = ['ENOSPC', 'EDQUOT', 'QuotaExceeded', 507];

const isAmong = (signs: readonly unknown[], { code, name, $metadata }: StoreError): boolean =>
  [code, name, $metadata?.httpStatusCode].some((sign) => signs.includes(sign));

export async function openStore({ store, credentials }: CheckedAddress): Promise<Store> {
  const location = store instanceof URL ? `s3://${store.host}${store.pathname}` : store;
  const blobs = store instanceof URL ? await openBucket(store, credentials) : openFolder(store);
  const explain = (cause: StoreError): never => {
    throw new CipherloomError(
      'DEVICE_UNAVAILABLE',
      `The cluster's store, ${location}, failed: ${reasonIn(cause)}`,
      { cause },
    );
  };
  const write = (name: string, contents: Contents): Promise<void> =>
    blobs.write(name, contents).catch((cause: StoreError) => {
      const isOverLimit = isAmong(OVER_LIMIT, cause);
      if (!isOverLimit && !isAmong(FULL, cause)) explain(cause);
      const remedy = isOverLimit ? 'Raise its limit on the size of a file' : 'Make room in it';
      throw new CipherloomError(
        isOverLimit ? 'TOO_LARGE' : 'DEVICE_UNAVAILABLE',
        `The cluster's store, ${location}, cannot take the ${contents.byteLength.toLocaleString('en-US')} bytes of ${name}: ` +
          `${reasonIn(cause)}. ${remedy}, or give the client and the workers another folder or bucket as their store.`,
        { cause },
      );
    });
  return {
    location,
    write,
    read: (name, consume) => blobs.read(name, consume).catch(explain),
    put: (name, bytes) => write(name, contentsOf(bytes)),
    get: (name) => blobs.read(name, gather).catch(explain),
    has: (name) => blobs.has(name).catch(explain),
    remove: (name) => blobs.remove(name).catch(explain),
    listOlder: (folder, time) => blobs.listOlder(folder, time).catch(explain),
  };
}
