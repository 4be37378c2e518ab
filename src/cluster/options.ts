/** Where a cluster is: what its clients and workers must agree on. */
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { CipherloomError, kindOf } from '../support/errors.ts';

export interface S3Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
}

export interface ClusterAddress {
  /**
   * Redis or Valkey, as `redis://[user:password@]host[:port][/database]`, or `rediss://` for TLS. In cluster mode, name
   * any one node.
   */
  readonly redis: string;
  /**
   * Where keys, circuits and rows go: a folder that all can reach, or `s3://bucket/prefix?endpoint=URL&region=NAME`.
   * The default is a folder in the user's cache, which suits one machine.
   */
  readonly store?: string;
  /** For an S3 store. By default the AWS SDK looks for them in its usual places. */
  readonly credentials?: S3Credentials;
  /** Keeps clusters on one Redis apart. The default is `default`. */
  readonly queue?: string;
}

export const ADDRESS_OPTIONS = ['redis', 'store', 'credentials', 'queue'];

export interface CheckedAddress {
  readonly redis: URL;
  /** A bucket, or a folder's absolute path. */
  readonly store: URL | string;
  readonly credentials?: S3Credentials;
  readonly queue: string;
}

function invalid(option: string, wanted: string, value: unknown): CipherloomError {
  // A string is not repeated, since an address may hold a password.
  const given = typeof value === 'string' ? '' : `, not ${kindOf(value)}`;
  return new CipherloomError('INVALID_ARGUMENT', `The option '${option}' must be ${wanted}${given}.`);
}

function defaultStore(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'cipherloom-cluster');
}

/** Whether it parses, and has no percent sign that fails to start an escape. */
function isUrl(text: string): boolean {
  try {
    const { username, password, pathname } = new URL(text);
    for (const part of [username, password, pathname]) decodeURIComponent(part);
    return true;
  } catch {
    return false;
  }
}

/** The result is a copy, which later changes to the options or the working directory do not reach. */
export function checkAddress(address: ClusterAddress): CheckedAddress {
  const { redis, store = defaultStore(), credentials, queue = 'default' } = address;
  if (typeof redis !== 'string' || !/^rediss?:\/\/[^/]/.test(redis) || !isUrl(redis)) {
    throw invalid('redis', 'a URL such as redis://host:6379, with any password percent-encoded', redis);
  }
  const isBucket = typeof store === 'string' && /^s3:\/\/\w/.test(store) && isUrl(store);
  if (typeof store !== 'string' || store === '' || (/^\w+:\/\//.test(store) && !isBucket)) {
    throw invalid('store', 'a folder, or a URL such as s3://bucket/prefix', store);
  }
  if (typeof queue !== 'string' || !/^([\w.-]{1,100}|\{[\w.-]{1,100}\})$/.test(queue)) {
    throw invalid(
      'queue',
      'a name of letters, digits, dots, dashes and underscores, which may be in braces',
      queue,
    );
  }
  return {
    redis: new URL(redis),
    store: isBucket ? new URL(store) : resolve(store),
    credentials: credentials && { ...credentials },
    queue,
  };
}
