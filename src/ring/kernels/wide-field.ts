/** Arithmetic modulo a prime of 64 bits. It is apart, so that the bundles of BFV and CKKS, whose primes have 32, leave it out. */
import { type Pointer, U64 } from '../../kernel/builder.ts';
import {
  type Access,
  type Element,
  type Factor,
  type Field,
  HEADER,
  type PrimeKind,
  shoupField,
  type WideField,
  wordAccess,
  wordBytes,
} from './field.ts';

/** Modulo p = 2^64 - 2^32 + 1, 2^64 is 2^32 - 1 and 2^96 is -1, so reducing takes no product. All values are reduced. */
function goldilocksField(access: Access<U64>, table: Pointer): Field<U64> {
  const WRAP = 0xffffffff;
  const prime = U64.join(1, WRAP);
  /** Also right for any x, as long as y is reduced, though the result is then only below 2^64. */
  const sub = (x: U64, y: U64): U64 => x.sub(y).sub(x.lt(y).selectWide(WRAP, 0));
  const add = (x: U64, y: U64): U64 => sub(x, prime.sub(y));
  const multiply = (x: U64, y: U64): U64 => {
    const high = x.mulHigh(y);
    const middle = U64.join(high.low()).mulNarrow(WRAP);
    const total = add(sub(x.mul(y), high.shr(32)), middle);
    return total.min(total.sub(prime));
  };
  const scale = (x: U64, [w]: Factor<U64>): U64 => multiply(x, w);
  const inverse = (x: U64, y: U64, w: Factor<U64>): [U64, U64] => [add(x, y), scale(sub(x, y), w)];
  return {
    ...access,
    add,
    sub,
    multiply,
    scale,
    inverse,
    reduceFully: (x) => x,
    forward(x, y, w) {
      const right = scale(y, w);
      return [add(x, right), sub(x, right)];
    },
    lastInverse(x, y, w) {
      const [sum, difference] = inverse(x, y, w);
      return [scale(sum, access.broadcast(table.at(HEADER.sizeInverse, access.bytes), 1)), difference];
    },
  };
}

const WIDE_ACCESS: Access<U64> = {
  bytes: 8,
  lanes: 1,
  load: (from) => from.loadWides(1)[0],
  broadcast: (from, count) => from.loadWides(count),
};

export function accessFor(kind: PrimeKind, lanes = 1): Access<Element> {
  return wordBytes(kind) === 4 ? wordAccess(lanes) : WIDE_ACCESS;
}

export const wideField: WideField = (kind, table) =>
  (kind === 'goldilocks'
    ? goldilocksField(WIDE_ACCESS, table)
    : shoupField(WIDE_ACCESS, table, true)) as Field;
