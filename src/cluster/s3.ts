/** A store in a bucket of S3, or of anything that speaks its protocol. */
import { setTimeout as sleep } from 'node:timers/promises';
import { CipherloomError } from '../support/errors.ts';
import type { Blobs } from './blobs.ts';
import type { S3Credentials } from './options.ts';
import { importPeers } from './peers.ts';

const CONNECT_MILLISECONDS = 5000;
/** For a transfer that has stopped moving. One that is merely slow goes on. */
const SILENCE_MILLISECONDS = 30_000;
/** The SDK retries a request, but not a download that breaks off after its headers. The pauses between ours double. */
const DOWNLOAD_ATTEMPTS = 5;
const FIRST_PAUSE_MILLISECONDS = 100;

function absentIfMissing(error: Error): undefined {
  if (error.name === 'NoSuchKey' || error.name === 'NotFound') return undefined;
  throw error;
}

export async function openBucket(url: URL, credentials: S3Credentials | undefined): Promise<Blobs> {
  const { endpoint, region, ...unknown } = Object.fromEntries(url.searchParams);
  if (Object.keys(unknown).length > 0 || url.username !== '') {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      "An S3 store's URL takes a bucket, a prefix, and the settings 'endpoint' and 'region', and nothing else.",
    );
  }
  const sdk = await importPeers('@aws-sdk/client-s3', () => import('@aws-sdk/client-s3'));
  const client = new sdk.S3({
    endpoint,
    // Other stores seldom have a host name for each bucket, or care about the region.
    forcePathStyle: endpoint !== undefined,
    region: region ?? (endpoint === undefined ? undefined : (process.env.AWS_REGION ?? 'us-east-1')),
    credentials,
    // Every blob has a checksum of its own, and not every store knows the newer ones of S3.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: { connectionTimeout: CONNECT_MILLISECONDS, socketTimeout: SILENCE_MILLISECONDS },
  });
  const Bucket = url.host;
  const prefix = `${decodeURIComponent(url.pathname)}/`.replace(/\/+/g, '/').slice(1);
  const at = (name: string): { Bucket: string; Key: string } => ({ Bucket, Key: prefix + name });

  return {
    async put(name, bytes) {
      await client.putObject({ ...at(name), Body: bytes });
    },
    async get(name) {
      for (let attempt = 1; ; attempt++) {
        const object = await client.getObject(at(name)).catch(absentIfMissing);
        try {
          return await object?.Body?.transformToByteArray();
        } catch (cause) {
          if (attempt === DOWNLOAD_ATTEMPTS)
            throw new Error(`the download of ${name} broke off ${attempt} times`, { cause });
          await sleep(FIRST_PAUSE_MILLISECONDS * 2 ** (attempt - 1));
        }
      }
    },
    has: async (name) => (await client.headObject(at(name)).catch(absentIfMissing)) !== undefined,
    async remove(name) {
      await client.deleteObject(at(name)).catch(absentIfMissing);
    },
    async listOlder(folder, time) {
      const names: string[] = [];
      for await (const page of sdk.paginateListObjectsV2(
        { client },
        { Bucket, Prefix: `${prefix}${folder}/` },
      )) {
        for (const { Key, LastModified } of page.Contents ?? []) {
          if (Key && LastModified && LastModified < time) names.push(Key.slice(prefix.length));
        }
      }
      return names;
    },
  };
}
