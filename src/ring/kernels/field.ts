/**
 * Arithmetic modulo one prime inside a kernel. The prime is read from memory, so one kernel serves every prime of
 * its kind. The same code runs on scalars and on vectors.
 */
import { type Pointer, U32, U64 } from '../../kernel/builder.ts';
import { times } from '../../support/arrays.ts';

/** `lazy` primes leave two spare bits in their word, `tight` ones only one. */
export type PrimeKind = 'lazy32' | 'tight32' | 'lazy64' | 'goldilocks';

export const GOLDILOCKS = 0xffffffff00000001n;

export function kindOfPrime(prime: bigint): PrimeKind {
  if (prime === GOLDILOCKS) return 'goldilocks';
  if (prime >= 2n ** 31n) return 'lazy64';
  return prime < 2n ** 30n ? 'lazy32' : 'tight32';
}

export function wordBytes(kind: PrimeKind): number {
  return kind.endsWith('32') ? 4 : 8;
}

/** A fixed factor w is stored with floor(w * 2^wordBits / prime), which makes products cheap (Shoup's method). */
export function factorWords(kind: PrimeKind): 1 | 2 {
  return kind === 'goldilocks' ? 1 : 2;
}

/** Each prime's table starts with these, in words. The last two are factors: 2^wordBits, and 1 / size. */
export const HEADER = { prime: 0, primeInverse: 1, radix: 2, sizeInverse: 4, words: 16 } as const;

export type Element = U32 | U64;
export type Factor<V> = readonly V[];

/** Reads and writes elements, `lanes` at a time. */
export interface Access<V> {
  readonly bytes: number;
  readonly lanes: number;
  load(from: Pointer): V;
  /** `count` consecutive words, each copied to every lane. */
  broadcast(from: Pointer, count: 1 | 2): V[];
}

export interface Field<V extends Element = Element> extends Access<V> {
  /** The forward butterfly, (x + w y, x - w y). Its values are partly reduced until `reduceFully`. */
  forward(x: V, y: V, w: Factor<V>): [V, V];
  reduceFully(x: V): V;
  /** The inverse butterfly, (x + y, w (x - y)), whose values are partly reduced too. */
  inverse(x: V, y: V, w: Factor<V>): [V, V];
  /** The last inverse butterfly, which also divides the sum by the size and reduces fully. */
  lastInverse(x: V, y: V, w: Factor<V>): [V, V];
  /** Any word times a factor, fully reduced. */
  scale(x: V, w: Factor<V>): V;
  /** These take and give reduced values. */
  add(x: V, y: V): V;
  sub(x: V, y: V): V;
  multiply(x: V, y: V): V;
}

interface Integer<V> {
  add(other: V): V;
  sub(other: V): V;
  mul(other: V): V;
  mulHigh(other: V): V;
  min(other: V): V;
}

/** Harvey's butterflies. With B = 2p if lazy and p if not, forward values stay below 2B and inverse ones below B. */
export function shoupField<V extends Element & Integer<V>>(
  access: Access<V>,
  table: Pointer,
  isLazy: boolean,
): Field<V> {
  const header = (word: number): V[] => access.broadcast(table.at(word, access.bytes), 2);
  const [prime, primeInverse] = header(HEADER.prime);
  const bound = isLazy ? prime.add(prime) : prime;
  /** From [0, 2 limit) to [0, limit). If x < limit the difference wraps round to a larger word, so `min` keeps x. */
  const below = (x: V, limit: V): V => x.min(x.sub(limit));
  /** In [0, 2p). */
  const product = (x: V, [w, quotient]: Factor<V>): V => x.mul(w).sub(x.mulHigh(quotient).mul(prime));
  const scale = (x: V, w: Factor<V>): V => below(product(x, w), prime);
  const boundedProduct = isLazy ? product : scale;
  return {
    ...access,
    scale,
    forward(x, y, w) {
      const left = below(x, bound);
      const right = boundedProduct(y, w);
      return [left.add(right), left.add(bound).sub(right)];
    },
    reduceFully: (x) => below(isLazy ? below(x, bound) : x, prime),
    inverse: (x, y, w) => [below(x.add(y), bound), boundedProduct(x.add(bound).sub(y), w)],
    lastInverse: (x, y, w) => [scale(x.add(y), header(HEADER.sizeInverse)), scale(x.add(bound).sub(y), w)],
    add: (x, y) => below(x.add(y), prime),
    sub: (x, y) => below(x.add(prime).sub(y), prime),
    multiply(x, y) {
      // Montgomery's reduction divides by 2^wordBits, and the factor multiplies that back.
      const multiple = x.mul(y).mul(primeInverse).mulHigh(prime);
      return scale(x.mulHigh(y).add(prime).sub(multiple), header(HEADER.radix));
    },
  };
}

export function wordAccess(lanes: number): Access<U32> {
  if (lanes === 1)
    return {
      bytes: 4,
      lanes,
      load: (from) => from.loadWord(),
      broadcast: (from, count) => from.loadWords(count),
    };
  return {
    bytes: 4,
    lanes,
    load: (from) => from.loadWordVector(),
    broadcast: (from, count) => times(count, (word) => from.at(word, 4).broadcastWord()),
  };
}

/** Gives the field of a prime of 64 bits. */
export type WideField = (kind: PrimeKind, table: Pointer) => Field;

/** The field of the prime whose table this is. Only 32-bit kinds have vectors. */
export function loadField(
  { kind, wideField }: { kind: PrimeKind; wideField?: WideField },
  table: Pointer,
  lanes = 1,
): Field {
  if (wordBytes(kind) === 8) return (wideField as WideField)(kind, table);
  return shoupField(wordAccess(lanes), table, kind === 'lazy32') as Field;
}

export function zeroOf({ bytes, lanes }: Access<Element>): Element {
  return bytes === 4 ? U32.of(0, lanes) : U64.of(0);
}
