/** Compiled, never run: what must type-check, and what must not. */
import {
  all,
  array,
  at,
  Ciphertext,
  CiphertextList,
  Circuit,
  circuit,
  constant,
  contains,
  createEvaluator,
  fromBristol,
  generateKeys,
  indexOf,
  plain,
  random,
  randomBelow,
  sum,
  type Value,
} from 'cipherloom/tfhe';

import { readCiphertext, writeCiphertext } from 'cipherloom/tfhe-rs';

/** Compiles only if the value's type is exactly `Expected`, so `any` does not pass. */
export declare function exactly<Expected>(): <Actual>(
  value: Actual,
  ...mismatch: 0 extends 1 & Actual ? [never] : [Expected, Actual] extends [Actual, Expected] ? [] : [never]
) => void;

const subject = circuit(
  {
    a: 'u8',
    wide: 'u16',
    signed: 'i8',
    flag: 'bool',
    grid: array(array('u8', 2), 2),
    served: plain(array('u8', 2)),
  },
  ({ a, wide, signed, flag, grid, served }) => {
    exactly<Value<'u8'>>()(flag.select(a, 0));
    exactly<Value<'u8'>>()(flag.select(0, a).mul(flag).shl(wide));
    exactly<Value<'u8'>>()(sum([a, 1, ...served]));
    exactly<Value<'u8'>>()(a.divRem(3n).remainder);
    exactly<Value<'u8'>>()(a.overflowingAdd(a).value);
    exactly<Value<'u8'>>()(at(served, a));
    exactly<Value<'u4'>>()(at([1, 2], a, 'u4'));
    exactly<Value<'u8'>>()(a.lookup((value) => value / 2n));
    exactly<Value<'bool'>>()(a.lookup((value) => value > 2n, 'bool'));
    exactly<Value<'i16'>>()(a.matchOr([[1, -2]], 0, 'i16'));
    exactly<Value<'u32'>>()(indexOf([1, 2], a).index);
    exactly<Value<'bool'>>()(all([flag, true, contains(served, 3)]));

    // @ts-expect-error: widths differ
    a.add(wide);
    // @ts-expect-error: signs differ
    a.lt(signed);
    // @ts-expect-error: bools have no arithmetic
    flag.add(flag);
    // @ts-expect-error: an integer is not a condition
    a.select(a, a);
    // @ts-expect-error: the arms differ
    flag.select(a, wide);
    // @ts-expect-error: an amount is unsigned
    a.shl(signed);
    // @ts-expect-error: a bool is not an integer constant
    a.and(true);
    return {
      total: a.cast('u16').add(wide),
      flags: grid.map((row) => row.map((cell) => cell.eq(1))),
      one: constant('i4', 1),
    };
  },
);

const clear = {
  a: 1,
  wide: 2n,
  signed: -1,
  flag: true,
  grid: [
    [1, 2],
    [3, 4],
  ],
  served: [1, 2],
};
exactly<{ total: bigint; flags: boolean[][]; one: bigint }>()(subject.simulate(clear));
// @ts-expect-error: inputs are missing
subject.simulate({ a: 1 });

const { clientKey, serverKey } = await generateKeys();
await using evaluator = await createEvaluator(serverKey, { device: 'cuda:1' });
const step = circuit({ x: array('u8', 2), by: plain('u8') }, ({ x, by }) => ({
  x: x.map((value) => value.add(by)),
}));
const first = await evaluator.run(step, { x: await clientKey.encrypt(array('u8', 2), [1, 2]), by: 1 });
const [second] = await evaluator.runAll(step, [{ ...first, by: 2n }]);
exactly<bigint[]>()(await clientKey.decrypt(second.x));
exactly<boolean>()(await clientKey.decrypt(Ciphertext.fromBytes(new Uint8Array(), 'bool')));

// @ts-expect-error: an input is missing
await evaluator.run(step, first);
// @ts-expect-error: the ciphertext is of another type
await evaluator.run(step, { x: await clientKey.encrypt('u8', 1), by: 1 });
// @ts-expect-error: a bool is not a number
await clientKey.encrypt('bool', 1);

// What comes from bytes is checked at run time instead.
const loaded = await evaluator.run(Circuit.fromBytes(step.toBytes()), {
  x: Ciphertext.fromBytes(first.x.toBytes()),
  by: 1,
});
await evaluator.run(step, { x: loaded.x, by: 1 });

// Lists keep the type of each member, through every conversion.
const pair = circuit({ a: 'u8', flag: 'bool' }, ({ a, flag }) => ({ a: a.nand(1), flag: flag.xnor(true) }));
const publicKey = await clientKey.createPublicKey();
const list = await publicKey.encryptList(pair.inputs, { a: 1, flag: true });
const results = await evaluator.run(pair, list.ciphertexts);
exactly<{ a: bigint; flag: boolean }>()(await clientKey.decrypt(await evaluator.compress(results)));
exactly<[boolean, bigint]>()(await clientKey.decrypt(await evaluator.squash([results.flag, results.a])));
exactly<[bigint, boolean]>()(
  await clientKey.decrypt(await publicKey.encryptList(['i8', 'bool'], [-1, true])),
);
exactly<Ciphertext<'u8'>>()(await evaluator.compress(results.a));
exactly<Ciphertext<'bool'>>()((await evaluator.expand(list)).flag);
exactly<Ciphertext<'u8'>>()(CiphertextList.fromBytes(list.toBytes(), pair.outputs).ciphertexts.a);
await evaluator.run(pair, CiphertextList.fromBytes(list.toBytes()).ciphertexts);
await evaluator.compress(loaded);
// @ts-expect-error: a member is missing
await publicKey.encryptList(pair.inputs, { a: 1 });
// @ts-expect-error: a bool is not a number
await publicKey.encryptList(['bool'], [1]);

circuit({ seed: plain('u128'), short: plain('u64') }, ({ seed, short }) => {
  exactly<Value<'bool'>>()(random('bool', seed));
  // @ts-expect-error: a seed is a u128
  random('u8', short);
  return { die: randomBelow('u4', seed.add(1), 6) };
});
exactly<boolean[]>()(fromBristol('').simulate({ in0: [true] }).out0);
exactly<Ciphertext<'u8'>>()(readCiphertext(writeCiphertext(results.a), 'u8'));
