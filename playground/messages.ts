/** All that passes between the page, the client's worker and the server's worker. */
import type { SchemeName, Values } from './examples.ts';

export type Step = 'keys' | 'encrypt' | 'compute' | 'decrypt';

/** From the page to the client. */
export interface Order {
  readonly example: string;
  readonly values: Values;
}

/** From the client to the server: bytes, and nothing else. */
export interface Parcel {
  readonly serverKey: Uint8Array;
  readonly circuit: Uint8Array;
  readonly inputs: Record<string, Uint8Array>;
}

/** What the server can tell of something that it holds. */
export interface Sighting {
  readonly name: string;
  readonly description: string;
  readonly bytes: number;
  /** Some of the payload, if it is encrypted. */
  readonly sample?: Uint8Array;
}

/** To the page. The client passes on the server's. */
export type Report =
  | { readonly kind: 'progress'; readonly step: Step; readonly fraction?: number }
  | { readonly kind: 'done'; readonly step: Step; readonly milliseconds: number; readonly detail: string }
  | { readonly kind: 'seen'; readonly sighting: Sighting }
  | { readonly kind: 'answer'; readonly outputs: Record<string, number | boolean> }
  | { readonly kind: 'failed'; readonly message: string };

export type ServerReport =
  Report | { readonly kind: 'outputs'; readonly outputs: Record<string, Uint8Array> };

/** The three schemes have one interface, so the playground treats them all as the first. */
export type Scheme = typeof import('cipherloom/tfhe');

export function loadScheme(name: SchemeName): Promise<Scheme> {
  const loaders: Record<SchemeName, () => Promise<unknown>> = {
    tfhe: () => import('cipherloom/tfhe'),
    bfv: () => import('cipherloom/bfv'),
    ckks: () => import('cipherloom/ckks'),
  };
  return loaders[name]() as Promise<Scheme>;
}

export function formatBytes(bytes: number): string {
  if (bytes < 1e3) return `${bytes} bytes`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function totalSize(parts: Record<string, Uint8Array>): string {
  return formatBytes(Object.values(parts).reduce((total, { length }) => total + length, 0));
}

/** In a worker: does the work for the first message, and reports its failure. */
export function onMessage<Message>(work: (message: Message) => Promise<void>): void {
  self.onmessage = ({ data }) => work(data).catch(({ message }) => report({ kind: 'failed', message }));
}

export function report(message: ServerReport): void {
  self.postMessage(message);
}

export async function timed<T>(
  step: Step,
  work: () => Promise<T>,
  describe: (result: T) => string,
): Promise<T> {
  report({ kind: 'progress', step });
  const start = performance.now();
  const result = await work();
  report({ kind: 'done', step, milliseconds: performance.now() - start, detail: describe(result) });
  return result;
}
