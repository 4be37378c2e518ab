/** What all of BFV's and CKKS's stored objects have in common. docs/rlwe-format.md specifies them. */

import { type Bytes, type Container, corrupt, type Kind, splitPayload } from '../format/container.ts';
import { KEY_ID_BYTES, readKeyId, readSchemeContainer, toHex, whileReading } from '../format/header.ts';
import { fillRandom } from '../random/secret.ts';
import { times, wordsOf } from '../support/arrays.ts';
import { remembered } from '../support/caches.ts';
import { CipherloomError } from '../support/errors.ts';
import { isRecord } from '../support/options.ts';
import { modulusBits, type Parameters, type SchemeName } from './core/parameters.ts';
import { readParameters, storedParameters } from './core/stored-parameters.ts';
import type { Numeric } from './plan/numbers.ts';
import type { Shape } from './plan/operations.ts';
import type { Limbs } from './program/polynomial.ts';
import type { Scheme } from './scheme.ts';
import { shapeOf, toNumeric, typeOf } from './types.ts';

/** What ties keys and ciphertexts together. It is public, and guards against mix-ups, not against forgery. */
export interface Identity {
  readonly scheme: Scheme;
  readonly parameters: Parameters;
  readonly keyId: string;
}

export const newKeyId = (): string => toHex(fillRandom(new Uint8Array(KEY_ID_BYTES)));

const fingerprints = new WeakMap<Parameters, string>();

function fingerprintOf(parameters: Parameters): string {
  const { scheme, insecure } = parameters;
  return remembered(fingerprints, parameters, () =>
    JSON.stringify([scheme, insecure, storedParameters(parameters)]),
  );
}

export const haveSameParameters = (a: Identity, b: Identity): boolean =>
  fingerprintOf(a.parameters) === fingerprintOf(b.parameters);

export function nameOfParameters(parameters: Parameters): string {
  return `${parameters.scheme.toUpperCase()}, degree ${parameters.degree}, ${Math.ceil(modulusBits(parameters))} bits`;
}

export function checkSameKey(own: Identity, other: Identity, what: string): void {
  if (own.keyId === other.keyId && haveSameParameters(own, other)) return;
  const [theirs, ours] = [other, own].map(
    ({ keyId, parameters }) => `${keyId} (${nameOfParameters(parameters)})`,
  );
  throw new CipherloomError(
    'KEY_MISMATCH',
    `${what} belongs to key ${theirs}, but this key is ${ours}. Use keys from one call of generateKeys.`,
  );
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

export function readObject(
  scheme: Scheme,
  bytes: Bytes,
  kind: Kind,
): { container: Container; identity: Identity } {
  const container = readSchemeContainer(bytes, kind, scheme.name);
  const { ring, insecure, keyId } = container.header;
  const parameters = whileReading(kind, () => readParameters(scheme.name, ring, insecure));
  return { container, identity: { scheme, parameters, keyId: readKeyId(kind, keyId) } };
}

/** Some bytes, or `count` polynomials modulo some primes. */
export type Section = number | { readonly count: number; readonly primes: readonly number[] };

/** A word that is not below the prime has its top bit set, or leaves it set in the difference. */
function isReduced(limb: Uint32Array, prime: number): boolean {
  const largest = (prime - 1) | 0;
  let signs = 0;
  for (let place = 0; place < limb.length; place++) signs |= limb[place] | (largest - (limb[place] | 0));
  return signs >= 0;
}

/** Cuts the payload up, after checking its length, and checks that every coefficient is below its prime. */
export function readSections<const List extends readonly Section[]>(
  container: Pick<Container, 'kind' | 'payload'>,
  degree: number,
  sections: List,
): { [Index in keyof List]: List[Index] extends number ? Uint8Array : Limbs } {
  const sizes = sections.map((section) =>
    typeof section === 'number' ? section : 4 * degree * section.count * section.primes.length,
  );
  const parts = splitPayload(container, sizes).map((bytes, index) => {
    const section = sections[index];
    if (typeof section === 'number') return bytes;
    const words = wordsOf(bytes);
    return times(words.length / degree, (number) => {
      const limb = words.subarray(number * degree, (number + 1) * degree);
      if (isReduced(limb, section.primes[number % section.primes.length])) return limb;
      throw corrupt(container.kind, 'a coefficient is not below its prime');
    });
  });
  return parts as never;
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
