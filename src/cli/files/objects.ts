/** Keys and circuits, from files. */

import { type ObjectKind, type ObjectsByKind, type OfScheme, readObject } from '../../schemes/objects.ts';
import type { AnyCircuit, AnyClientKey, AnyKey, AnyServerKey, EncryptingKey } from '../../schemes/schemes.ts';
import { CipherloomError } from '../../support/errors.ts';
import { InputError } from '../errors.ts';
import { checkFirst, readFirst } from './containers.ts';

export interface Loaded<Value> extends OfScheme<Value> {
  readonly path: string;
}

export type KeyFile = Loaded<AnyKey>;

async function load<K extends ObjectKind>(path: string, ...kinds: K[]): Promise<Loaded<ObjectsByKind[K]>> {
  try {
    return { path, ...(await readFirst(path, kinds, (first) => readObject(first, first.kind as K))) };
  } catch (error) {
    // A header is read before the checksum, so damage to it can look like a scheme or parameters of a later release.
    if (error instanceof CipherloomError && error.code !== 'OUT_OF_MEMORY') await checkFirst(path);
    throw error;
  }
}

export const loadClientKey = (path: string): Promise<Loaded<AnyClientKey>> => load(path, 'client key');

export const loadEncryptingKey = (path: string): Promise<Loaded<EncryptingKey>> =>
  load(path, 'client key', 'public key');

export const loadServerKey = (path: string): Promise<Loaded<AnyServerKey>> => load(path, 'server key');

export const loadPublicKey = (path: string): Promise<Loaded<EncryptingKey>> => load(path, 'public key');

export async function loadCircuit(path: string, schemeName?: string): Promise<Loaded<AnyCircuit>> {
  const circuit = await load(path, 'circuit');
  if (schemeName === undefined || circuit.schemeName === schemeName) return circuit;
  throw new InputError(`${path} is a circuit for ${circuit.schemeName}, but the keys are for ${schemeName}.`);
}
