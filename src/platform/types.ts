/** What `node.ts` and `browser.ts` have in common. The package's `#platform` import picks one of them. */

/** A hash that takes its message in pieces. */
export interface Hasher {
  update(data: Uint8Array): unknown;
  digest(): Uint8Array;
}

/** One end of a channel between a thread and its worker. */
export interface Port {
  post(message: unknown, transfer?: ArrayBuffer[]): void;
  listen(handler: (message: unknown) => void): void;
}

export interface WorkerHandle extends Port {
  onFailure(handler: (reason: string) => void): void;
  /** Whether the worker keeps the process running. */
  keepAlive(keep: boolean): void;
  terminate(): Promise<void>;
}
