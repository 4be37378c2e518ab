/** Keys and circuits of any scheme, from streams. */
import type { Kind } from '../format/container.ts';
import { describeContainer } from '../format/inspect.ts';
import type { Peeked } from '../format/peek.ts';
import { ByteReader, takeContainer } from '../format/stream.ts';
import {
  type AnyCircuit,
  type AnyClientKey,
  type AnyServerKey,
  type EncryptingKey,
  loadScheme,
  type Scheme,
} from './schemes.ts';

export interface ObjectsByKind {
  'client key': AnyClientKey;
  'public key': EncryptingKey;
  'server key': AnyServerKey;
  circuit: AnyCircuit;
}

export type ObjectKind = keyof ObjectsByKind;

export interface OfScheme<Value> {
  readonly value: Value;
  readonly schemeName: string;
  readonly scheme: Scheme;
}

const CLASSES = {
  'client key': 'ClientKey',
  'public key': 'PublicKey',
  circuit: 'Circuit',
} as const satisfies Partial<Record<Kind, keyof Scheme>>;

/** A server key is decoded as it arrives, so it may have any size and is held once. Any other kind than `kind` is refused. */
export async function readObject<K extends ObjectKind>(
  container: Peeked,
  kind: K,
): Promise<OfScheme<ObjectsByKind[K]>> {
  const schemeName = describeContainer(container).scheme;
  const scheme = await loadScheme(schemeName);
  const wanted: ObjectKind = kind;
  const value =
    wanted === 'server key'
      ? await scheme.ServerKey.fromStream(container.pieces)
      : scheme[CLASSES[wanted]].fromBytes(await takeContainer(new ByteReader(container.pieces, kind)));
  return { value: value as ObjectsByKind[K], schemeName, scheme };
}
