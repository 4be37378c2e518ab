/** Keys and circuits, from files. */

import type { Kind } from '../../format/container.ts';
import {
  type AnyCircuit,
  type AnyClientKey,
  type EncryptingKey,
  loadScheme,
  type Scheme,
  type Storable,
} from '../../schemes/schemes.ts';
import { InputError, located } from '../errors.ts';
import { readHeadOf } from './containers.ts';

export interface Loaded<Value> {
  readonly path: string;
  readonly value: Value;
  readonly schemeName: string;
  readonly scheme: Scheme;
}

export type KeyFile = Loaded<{ readonly keyId: string; readonly insecure: boolean }>;

const CLASSES = {
  'client key': 'ClientKey',
  'public key': 'PublicKey',
  'server key': 'ServerKey',
  circuit: 'Circuit',
} as const satisfies Partial<Record<Kind, keyof Scheme>>;

async function load<Value>(path: string, ...kinds: (keyof typeof CLASSES)[]): Promise<Loaded<Value>> {
  const { bytes, kind, scheme: schemeName } = await readHeadOf(path, kinds);
  try {
    const scheme = await loadScheme(schemeName);
    const value = scheme[CLASSES[kind as keyof typeof CLASSES]].fromBytes(bytes) as Value;
    return { path, value, schemeName, scheme };
  } catch (error) {
    throw located(path, error);
  }
}

export const loadClientKey = (path: string): Promise<Loaded<AnyClientKey>> => load(path, 'client key');

export const loadEncryptingKey = (path: string): Promise<Loaded<EncryptingKey>> =>
  load(path, 'client key', 'public key');

export const loadServerKey = (path: string): Promise<Loaded<Storable> & KeyFile> => load(path, 'server key');

export async function loadCircuit(path: string, schemeName?: string): Promise<Loaded<AnyCircuit>> {
  const circuit = await load<AnyCircuit>(path, 'circuit');
  if (schemeName === undefined || circuit.schemeName === schemeName) return circuit;
  throw new InputError(`${path} is a circuit for ${circuit.schemeName}, but the keys are for ${schemeName}.`);
}
