import { CipherloomError, messageOf } from '../support/errors.ts';

/** Loads optional packages, which only the cluster needs. */
export async function importPeers<T>(names: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    throw new CipherloomError(
      'DEVICE_UNAVAILABLE',
      `This needs optional packages, which did not load (${messageOf(cause)}). Run 'npm install ${names}'.`,
      { cause },
    );
  }
}
