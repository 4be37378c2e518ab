/** The names of a server key's switching keys. */

/** The key from the secret's square to the secret, or the key for the automorphism with this Galois index. */
export type SwitchingKeyId = typeof RELINEARIZATION | `galois ${number}`;

export const RELINEARIZATION = 'relinearization';

export const galoisKey = (galoisIndex: number): SwitchingKeyId => `galois ${galoisIndex}`;

/** Undefined for the relinearisation key. */
export const galoisIndexOf = (id: SwitchingKeyId): number | undefined =>
  id === RELINEARIZATION ? undefined : Number(id.split(' ')[1]);

/** Stored keys have a number, `move`: the Galois index, or for the relinearisation key 0, which as an index needs no key. */
export const storedNumberOf = (id: SwitchingKeyId): number => galoisIndexOf(id) ?? 0;

export const keyIdOfStored = (move: number): SwitchingKeyId =>
  move === 0 ? RELINEARIZATION : galoisKey(move);
