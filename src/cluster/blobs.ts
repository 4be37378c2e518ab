/** What a store must do, whether it is a folder or a bucket. */

/** Bytes that need never be in memory all at once. */
export interface Contents {
  readonly byteLength: number;
  /** From the start, each time that it is called. */
  pieces(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export const contentsOf = (bytes: Uint8Array): Contents => ({
  byteLength: bytes.length,
  pieces: () => [bytes],
});

/** It must read to the end, and fail only if its source does. It may then be called again, on a new source. */
export type Consumer<T> = (source: AsyncIterable<Uint8Array>) => Promise<T>;

/** Names are `folder/file`. A reader sees all of a blob or none of it. */
export interface Blobs {
  write(name: string, contents: Contents): Promise<void>;
  /** Undefined if there is none. */
  read<T>(name: string, consume: Consumer<T>): Promise<T | undefined>;
  has(name: string): Promise<boolean>;
  /** It need not exist. */
  remove(name: string): Promise<void>;
  /** The names of the blobs in a folder that were written before this time. */
  listOlder(folder: string, time: Date): Promise<string[]>;
}
