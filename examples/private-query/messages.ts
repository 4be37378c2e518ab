/** All that passes between the client and the server. */
import type { DeviceName, ErrorCode } from 'cipherloom';
import type { Progress } from 'cipherloom/tfhe';

export interface Request {
  readonly serverKey: Uint8Array;
  readonly circuit: Uint8Array;
  readonly inputs: Record<string, Uint8Array>;
  readonly device: DeviceName;
}

export type Reply =
  | { readonly kind: 'ready'; readonly device: string; readonly milliseconds: number }
  | { readonly kind: 'progress'; readonly progress: Progress }
  | { readonly kind: 'done'; readonly outputs: Record<string, Uint8Array>; readonly milliseconds: number }
  | { readonly kind: 'refused'; readonly code: ErrorCode; readonly message: string };

export function mapValues<From, To>(
  record: Record<string, From>,
  map: (value: From) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, map(value)]));
}
