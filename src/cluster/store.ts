/** Where large things go, so that Redis carries only names. */
import { createHash, randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { CipherloomError, messageOf } from '../support/errors.ts';
import type { Blobs } from './blobs.ts';
import type { CheckedAddress } from './options.ts';
import { openBucket } from './s3.ts';

export interface Store extends Blobs {
  /** For messages. */
  readonly location: string;
}

export const contentHash = (bytes: Uint8Array): string => createHash('sha256').update(bytes).digest('hex');

function absentIfMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code === 'ENOENT') return undefined;
  throw error;
}

const WRITE_ATTEMPTS = 5;

function openFolder(root: string): Blobs {
  const statusOf = (name: string): Promise<Stats | undefined> =>
    stat(join(root, name)).catch(absentIfMissing);
  return {
    async put(name, bytes) {
      const path = join(root, name);
      // All unfinished files go where workers clear away old ones.
      const unfinished = join(root, 'jobs', `${randomUUID()}.partial`);
      for (let attempt = 1; ; attempt++) {
        try {
          for (const file of [path, unfinished]) await mkdir(dirname(file), { recursive: true });
          await writeFile(unfinished, bytes);
          return await rename(unfinished, path);
        } catch (error) {
          await rm(unfinished, { force: true });
          // The folder may be deleted between any two of those steps.
          if ((error as NodeJS.ErrnoException).code !== 'ENOENT' || attempt === WRITE_ATTEMPTS) throw error;
        }
      }
    },
    async get(name) {
      const bytes = await readFile(join(root, name)).catch(absentIfMissing);
      return bytes && new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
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

export async function openStore({ store, credentials }: CheckedAddress): Promise<Store> {
  const location = store instanceof URL ? `s3://${store.host}${store.pathname}` : store;
  const blobs = store instanceof URL ? await openBucket(store, credentials) : openFolder(store);
  const explain = (cause: unknown): never => {
    // A refused HEAD request has no body, so its status is all that tells what went wrong.
    const { code, $metadata } = cause as { code?: string; $metadata?: { httpStatusCode?: number } };
    const status = $metadata?.httpStatusCode ? ` (HTTP status ${$metadata.httpStatusCode})` : '';
    const reason = `${messageOf(cause) || code}${status}`;
    throw new CipherloomError('DEVICE_UNAVAILABLE', `The cluster's store, ${location}, failed: ${reason}`, {
      cause,
    });
  };
  return {
    location,
    put: (name, bytes) => blobs.put(name, bytes).catch(explain),
    get: (name) => blobs.get(name).catch(explain),
    has: (name) => blobs.has(name).catch(explain),
    remove: (name) => blobs.remove(name).catch(explain),
    listOlder: (folder, time) => blobs.listOlder(folder, time).catch(explain),
  };
}
