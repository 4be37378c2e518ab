/** A cluster's evaluator of columns is typed as the local one, less residents. This is compiled, and never run. */
import { createEvaluator } from 'cipherloom/cluster';
import * as columns from 'cipherloom/columns';
import type * as tfhe from 'cipherloom/tfhe';

declare const redis: string;
declare const [serverKey, tfheKey]: [columns.ServerKey, tfhe.ServerKey];
declare const [age, wide]: [columns.Column<'u8'>, columns.Column<'u16'>];
declare const [resident, residentFlags]: [columns.ResidentColumn<'u8'>, columns.ResidentColumn<'bool'>];

const isOlder = columns.circuit({ age: 'u8', limit: columns.plain('u8') }, ({ age, limit }) => ({
  older: age.gt(limit),
}));

await using evaluator = await createEvaluator(serverKey, { redis });
const { older } = await evaluator.run(isOlder, { age, limit: [18, 21] });
(await evaluator.runAll(isOlder, [{ age, limit: 18 }]))[0].older satisfies columns.Column<'bool'>;
(await evaluator.reduce('sum', age, { where: older })) satisfies columns.Column<'u40'>;
(await evaluator.reduce('max', age)) satisfies columns.Column<'u8'>;
declare const groups: columns.Column<columns.ArrayType<'bool'>>;
(await evaluator.reduce('max', age, { where: groups })) satisfies columns.Column<columns.ArrayType<'u8'>>;
(await evaluator.reduceAll([
  { reduction: 'sum', column: age, where: groups },
  { reduction: 'count', column: older },
])) satisfies [columns.Column<columns.ArrayType<'u40'>>, columns.Column<'u32'>];
// @ts-expect-error: a count is a u32
(await evaluator.reduce('count', age)) satisfies columns.Column<'u8'>;
// @ts-expect-error: the input is of another type
await evaluator.run(isOlder, { age: wide, limit: 18 });
// @ts-expect-error: a cluster has no residents
await evaluator.run(isOlder, { age: resident, limit: 18 });
// @ts-expect-error: nor does it reduce one
await evaluator.reduce('sum', resident);
// @ts-expect-error: nor in a term
await evaluator.reduceAll([{ reduction: 'sum', column: resident }]);
// @ts-expect-error: nor filter by one
await evaluator.reduce('sum', age, { where: residentFlags });
// @ts-expect-error: only columns are reduced
await (await createEvaluator(tfheKey, { redis })).reduce('sum', age);

declare const isLocal: boolean;
const either = isLocal ? await columns.createEvaluator(serverKey) : evaluator;
(await either.run(isOlder, { age, limit: 18 })).older satisfies columns.Column<'bool'>;
(await either.reduce('sum', age)) satisfies columns.Column<'u40'>;
(await either.reduce('max', age, { where: groups })) satisfies columns.Column<columns.ArrayType<'u8'>>;
(await either.reduceAll([{ reduction: 'max', column: age }])) satisfies [columns.Column<'u8'>];
