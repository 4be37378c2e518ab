/** What a store must do, whether it is a folder or a bucket. */

/** Names are `folder/file`. A reader sees all of a blob or none of it. */
export interface Blobs {
  put(name: string, bytes: Uint8Array): Promise<void>;
  /** Undefined if there is none. */
  get(name: string): Promise<Uint8Array | undefined>;
  has(name: string): Promise<boolean>;
  /** It need not exist. */
  remove(name: string): Promise<void>;
  /** The names of the blobs in a folder that were written before this time. */
  listOlder(folder: string, time: Date): Promise<string[]>;
}
