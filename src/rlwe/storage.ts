/** What all of BFV's and CKKS's stored objects have in common. docs/rlwe-format.md specifies them. */

import {
  type Bytes,
  type Container,
  checkPayloadSize,
  corrupt,
  decodePayload,
  type Head,
  type Kind,
  readContainer,
} from '../format/container.ts';
import { checkScheme, whileReading } from '../format/header.ts';
import { keyMismatch, type NamedKey, readKeyId } from '../format/identity.ts';
import { wordsOf } from '../support/arrays.ts';
import { remembered } from '../support/caches.ts';
import { CipherloomError } from '../support/errors.ts';
import { checkHostMemory } from '../support/host-memory.ts';
import { isRecord } from '../support/options.ts';
import type { Numeric } from './circuit/semantics/numbers.ts';
import type { Shape } from './circuit/semantics/operations.ts';
import { modulusBits, type Parameters, type SchemeName } from './core/parameters.ts';
import { readParameters, storedParameters } from './core/stored-parameters.ts';
import type { Limbs } from './program/polynomial.ts';
import type { Scheme } from './scheme.ts';
import { shapeOf, toNumeric, typeOf } from './types.ts';

/** What ties keys and ciphertexts together. It is public, and guards against mix-ups, not against forgery. */
export interface Identity<S extends Scheme = Scheme> {
  readonly scheme: S;
  readonly parameters: Parameters;
  readonly keyId: string;
}

const fingerprints = new WeakMap<Parameters, string>();

function fingerprintOf(parameters: Parameters): string {
  const { scheme, insecure } = parameters;
  return remembered(fingerprints, parameters, () =>
    JSON.stringify([scheme, insecure, storedParameters(parameters)]),
  );
}

export const haveSameParameters = (
  a: Pick<Identity, 'parameters'>,
  b: Pick<Identity, 'parameters'>,
): boolean => fingerprintOf(a.parameters) === fingerprintOf(b.parameters);

export function nameOfParameters(parameters: Parameters): string {
  return `${parameters.scheme.toUpperCase()}, degree ${parameters.degree}, ${Math.ceil(modulusBits(parameters))} bits`;
}

export function checkSameKey(own: Identity, other: Identity, what: string): void {
  if (own.keyId === other.keyId && haveSameParameters(own, other)) return;
  const named = ({ keyId, parameters }: Identity): NamedKey => ({
    keyId,
    parameters: nameOfParameters(parameters),
  });
  throw keyMismatch(`${what} belongs to`, named(other), named(own));
}

export function headerOf({ parameters, keyId }: Identity): object {
  const { scheme, insecure } = parameters;
  return {
    scheme,
    parameters: nameOfParameters(parameters),
    insecure,
    keyId,
    ring: storedParameters(parameters),
  };
}

export function readIdentity<S extends Scheme>(scheme: S, head: Head): Identity<S> {
  checkScheme(head, scheme.name);
  const { ring, insecure, keyId } = head.header;
  const parameters = whileReading(head.kind, () => readParameters(scheme.name, ring, insecure));
  return { scheme, parameters, keyId: readKeyId(head.kind, keyId) };
}

export function readObject(
  scheme: Scheme,
  bytes: Bytes,
  kind: Kind,
): { container: Container; identity: Identity } {
  const container = readContainer(bytes, kind);
  return { container, identity: readIdentity(scheme, container) };
}

/** An object as it is stored, for `writeContainer` or `streamContainer`. */
export type Stored = [kind: Kind, header: object, parts: readonly ArrayBufferView[]];

/** The work of a `Decoder`: it yields the size of each part of a payload that it wants. */
export type Decoding<T> = Generator<number, T, Uint8Array>;

/** Some bytes, or `count` polynomials modulo some primes. */
export type Section = number | { readonly count: number; readonly primes: readonly number[] };

/** A word that is not below the prime has its top bit set, or leaves it set in the difference. */
function isReduced(limb: Uint32Array, prime: number): boolean {
  const largest = (prime - 1) | 0;
  let signs = 0;
  for (let place = 0; place < limb.length; place++) signs |= limb[place] | (largest - (limb[place] | 0));
  return signs >= 0;
}

/** Limbs are taken and checked in pieces of at most this size, so that a section may be larger than any array. */
const PIECE_BYTES = 2 ** 24;

type Sections<List extends readonly Section[]> = {
  [Index in keyof List]: List[Index] extends number ? Uint8Array : Limbs;
};

/** Cuts the payload up, after checking its length, and checks that every coefficient is below its prime. */
export function* takeSections<const List extends readonly Section[]>(
  head: Omit<Head, 'header'>,
  degree: number,
  sections: List,
): Decoding<Sections<List>> {
  const limbBytes = 4 * degree;
  const bytesOfSection = (section: Section): number =>
    typeof section === 'number' ? section : limbBytes * section.count * section.primes.length;
  checkPayloadSize(
    head,
    sections.reduce((sum: number, section) => sum + bytesOfSection(section), 0),
  );
  checkHostMemory(`This ${head.kind}`, head.payloadBytes, 'Read it on a larger machine.');
  const parts: (Uint8Array | Limbs)[] = [];
  for (const section of sections) {
    if (typeof section === 'number') {
      parts.push(yield section);
      continue;
    }
    const limbs: Uint32Array[] = [];
    for (let left = bytesOfSection(section); left > 0; left -= PIECE_BYTES) {
      const words = wordsOf(yield Math.min(left, PIECE_BYTES));
      for (let start = 0; start < words.length; start += degree) {
        const limb = words.subarray(start, start + degree);
        if (!isReduced(limb, section.primes[limbs.length % section.primes.length]))
          throw corrupt(head.kind, 'a coefficient is not below its prime');
        limbs.push(limb);
      }
    }
    parts.push(limbs);
  }
  return parts as never;
}

/** The same for a payload that is all in memory. */
export function readSections<const List extends readonly Section[]>(
  { kind, payload }: Pick<Container, 'kind' | 'payload'>,
  degree: number,
  sections: List,
): Sections<List> {
  return decodePayload(payload, takeSections({ kind, payloadBytes: payload.length }, degree, sections));
}

/** JSON has no large integers, so BFV's are decimal text. */
export const storedNumbers = (list: readonly Numeric[]): (string | number)[] =>
  list.map((value) => (typeof value === 'bigint' ? String(value) : value));

/** 2^4096 has 1234 digits. */
const INTEGER = /^-?\d{1,1234}$/;

export function readNumbers(scheme: SchemeName, list: unknown): Numeric[] {
  if (!Array.isArray(list)) throw new CipherloomError('INVALID_ARGUMENT', 'A list of numbers is missing.');
  return list.map((value) =>
    toNumeric(
      scheme,
      typeof value === 'string' && INTEGER.test(value) ? BigInt(value) : value,
      () => 'A number',
    ),
  );
}

export function storedShape(shape: Shape): object {
  return { ...typeOf({ ...shape, isPlain: false }), range: storedNumbers(shape.range), plain: shape.isPlain };
}

export function readShape(scheme: SchemeName, stored: unknown): Shape {
  const type = isRecord(stored) ? { ...stored, range: readNumbers(scheme, stored.range) } : stored;
  return shapeOf(scheme, isRecord(stored) && stored.plain === true ? { kind: 'plain', type } : type);
}
