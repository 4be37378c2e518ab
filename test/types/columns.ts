/** Columns keep their types through runs and reductions. */
import {
  type ArrayType,
  array,
  Column,
  circuit,
  concat,
  createEvaluator,
  generateKeys,
  plain,
  type ReductionTerm,
  type ResidentColumn,
  type ScalarType,
  type ServerKey,
} from 'cipherloom/columns';
import { exactly } from './inference.js';

const { clientKey, serverKey } = await generateKeys();
exactly<ServerKey>()(serverKey);
exactly<ReadableStream<Uint8Array<ArrayBuffer>>>()((await generateKeys({ streamed: true })).serverKey);
const evaluator = await createEvaluator(serverKey);
const program = circuit({ x: 'u32', limit: plain('u32') }, ({ x, limit }) => ({
  isOver: x.gt(limit),
  twice: x.add(x),
}));

const x = await clientKey.encrypt('u32', Uint32Array.of(1, 2));
exactly<Column<'u32'>>()(concat([x, Column.fromBytes(x.toBytes(), 'u32')]));
const { isOver, twice } = await evaluator.run(program, { x, limit: 5 });
await evaluator.run(program, { x: twice, limit: [5n, 6] });
exactly<boolean[]>()(await clientKey.decrypt(isOver));
exactly<bigint[]>()(await clientKey.decrypt(twice));
exactly<bigint[][]>()(await clientKey.decrypt(await clientKey.encrypt(array('u8', 2), [[1, 2]])));
exactly<ResidentColumn<'bool'>>()(
  (await evaluator.run(program, { x: await evaluator.upload(x), limit: 5 }, { resident: true })).isOver,
);

exactly<Column<'u64'>>()(await evaluator.reduce('sum', x, { where: isOver }));
exactly<Column<'u32'>>()(await evaluator.reduce('count', isOver));
exactly<Column<'bool'>>()(await evaluator.reduce('max', isOver));
exactly<Column<'u32'>>()(await evaluator.reduce('sum', isOver));
exactly<Column<'i42'>>()(await evaluator.reduce('sum', await clientKey.encrypt('i10', [1])));
exactly<Column<'u2048'>>()(await evaluator.reduce('sum', await clientKey.encrypt('u2016', [1])));
exactly<Column<`u${number}`>>()(await evaluator.reduce('sum', x as Column<`u${number}`>));

const groups = await clientKey.encrypt(array('bool', 3), [[true, false, true]]);
const pairs = await clientKey.encrypt(array('i8', 2), [[1, 2]]);
exactly<Column<ArrayType<'u64'>>>()(await evaluator.reduce('sum', x, { where: groups }));
exactly<Column<ArrayType<'i8'>>>()(await evaluator.reduce('min', pairs, { where: isOver }));
exactly<Column<ArrayType<ArrayType<'u32'>>>>()(await evaluator.reduce('count', pairs, { where: groups }));
exactly<[Column<ArrayType<ArrayType<'i40'>>>, Column<'u32'>, Column<'bool'>]>()(
  await evaluator.reduceAll([
    { reduction: 'sum', column: pairs, where: groups },
    { reduction: 'count', column: x, where: isOver },
    { reduction: 'max', column: await evaluator.upload(isOver) },
  ]),
);
export const largest = <T extends ScalarType>(column: Column<T>): Promise<Column<T>> =>
  evaluator.reduce('max', column);
declare const terms: ReductionTerm[];
exactly<Column[]>()(await evaluator.reduceAll(terms));
exactly<Column<'u64'>[]>()(
  await evaluator.reduceAll([x, twice].map((column) => ({ reduction: 'sum' as const, column }))),
);
(await evaluator.reduce('count', Column.fromBytes(x.toBytes()))) satisfies Column<'u32'>;
exactly<Column<'u64'>>()(await evaluator.reduce<'sum', 'u32'>('sum', x, { where: isOver }));

// @ts-expect-error: a filter is a column of bools
await evaluator.reduceAll([{ reduction: 'sum', column: x, where: pairs }]);
// @ts-expect-error: a column is made from rows
await clientKey.encrypt('u32', 1);
// @ts-expect-error: the input is a u32
await evaluator.run(program, { x: isOver, limit: 5 });
// @ts-expect-error: a filter is a column of bools
await evaluator.reduce('sum', x, { where: x });
// @ts-expect-error: the columns must have one type
concat<'u32'>([x, isOver]);
