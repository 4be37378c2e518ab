import { CipherloomError } from '../support/errors.ts';

export type Koffi = typeof import('koffi');

/** koffi, the bridge to C, is optional: without it only the `wasm` device works. */
export async function loadKoffi(device: string): Promise<Koffi> {
  try {
    return await import('koffi');
  } catch (cause) {
    throw new CipherloomError(
      'DEVICE_UNAVAILABLE',
      `The ${device} device needs the optional package koffi, which did not load. Run 'npm install koffi', or use the wasm device.`,
      { cause },
    );
  }
}
