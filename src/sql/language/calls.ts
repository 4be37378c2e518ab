/** Calls of functions and aggregates. */
import type { FuncCall, Node } from 'libpg-query';
import { powerOfTen } from '../../support/decimal.ts';
import { lastNameOf } from './dates.ts';
import { type AggregateName, aggregatesIn, type Expression } from './expressions.ts';
import { columnOf } from './scope.ts';
import type { Typing } from './typing.ts';
import { type Fraction, fraction, isNumber, placesOf } from './values.ts';

const MAX_ROUNDING = 400n;
const MAX_FRACTION_PLACES = 18;

/** By the names that a query may use. */
const AGGREGATES = new Map<string, AggregateName>([
  ...(['count', 'sum', 'avg', 'min', 'max', 'var_pop', 'var_samp', 'stddev_pop', 'stddev_samp'] as const).map(
    (name) => [name, name] as const,
  ),
  ['mean', 'avg'],
  ['variance', 'var_samp'],
  ['stddev', 'stddev_samp'],
  ['bool_and', 'min'],
  ['bool_or', 'max'],
  ['median', 'percentile_cont'],
  ['percentile_cont', 'percentile_cont'],
  ['percentile_disc', 'percentile_disc'],
  ['quantile_cont', 'percentile_cont'],
  ['quantile_disc', 'percentile_disc'],
]);

const FUNCTIONS = ['abs', 'round', 'sqrt', 'mod', 'ifnull'];

/** `isInAggregate` is set for what an aggregate takes from each row. */
export type Bind = (node: Node | undefined, isInAggregate?: boolean) => Expression;

function expectCount(
  typing: Typing,
  { args = [], location = 0 }: FuncCall,
  label: string,
  ...counts: number[]
): void {
  if (counts.includes(args.length)) return;
  const wanted = `${counts.join(' or ')} argument${counts.at(-1) === 1 ? '' : 's'}`;
  typing.text.fail('INVALID_QUERY', location, `${label} takes ${wanted}, not ${args.length}.`);
}

export function coalesced(
  typing: Typing,
  given: readonly Expression[],
  label: string,
  at: number,
): Expression {
  const [, all] = typing.unified(given, label, at);
  const conditions = all.slice(0, -1).map((each) => typing.not(typing.expressions.test('isNull', each)));
  return typing.choose(conditions, all, label, at);
}

function scalarCall(typing: Typing, call: FuncCall, name: string, bind: Bind): Expression {
  const { text, expressions } = typing;
  const [label, at] = [name.toUpperCase(), call.location ?? 0];
  if (call.agg_distinct || call.agg_filter || call.agg_order)
    text.fail('INVALID_QUERY', at, `${label} is not an aggregate.`);
  expectCount(typing, call, label, ...({ round: [1, 2], mod: [2], ifnull: [2] }[name] ?? [1]));
  const [first, second] = (call.args as Node[]).map((node) => bind(node));
  if (name === 'ifnull') return coalesced(typing, [first, second], label, at);
  if (name === 'mod') return typing.arithmetic('%', first, second, at);
  const value = typing.number(first, label, at);
  if (value.type === 'null') return value;
  if (name !== 'round')
    return expressions.apply(name as 'abs', name === 'abs' ? value.type : 'decimal', [value], at);
  return rounded(typing, value, second ?? expressions.fixed(0n), at);
}

/** `given` is the number of places. */
export function rounded(
  { text, expressions, scope }: Typing,
  value: Expression,
  given: Expression,
  at: number,
): Expression {
  const places =
    given.op === 'constant' && given.type === 'integer'
      ? (given.value as Fraction | null)?.numerator
      : undefined;
  if (places === undefined || places > MAX_ROUNDING || places < -MAX_ROUNDING)
    return text.fail(
      'VALUE_OUT_OF_RANGE',
      at,
      `ROUND takes a constant whole number of places, up to ${MAX_ROUNDING}.`,
    );
  // A whole number or a column that has no more places is round already.
  const own =
    value.op === 'column'
      ? columnOf(scope.tables[value.table], value.place).places
      : value.type === 'integer'
        ? 0
        : Infinity;
  if (own <= places || value.type === 'null') return value;
  const step = places < 0n ? fraction(powerOfTen(Number(-places))) : fraction(1n, powerOfTen(Number(places)));
  return expressions.apply('round', value.type, [value, expressions.literal(step, 'decimal', at)], at);
}

function checkFraction(typing: Typing, given: Expression, label: string, at: number): Expression {
  const value = given.op === 'constant' && isNumber(given.type) ? (given.value as Fraction | null) : null;
  const places = value ? placesOf(value.denominator) : undefined;
  if (
    value &&
    value.numerator >= 0n &&
    value.numerator <= value.denominator &&
    (places ?? Infinity) <= MAX_FRACTION_PLACES
  )
    return given;
  return typing.text.fail(
    'VALUE_OUT_OF_RANGE',
    at,
    `${label} takes a constant fraction from 0 to 1, such as 0.95, with up to ${MAX_FRACTION_PLACES} decimal places.`,
  );
}

/** What an aggregate takes from each row, and a percentile's fraction and direction. */
function argumentsOf(
  typing: Typing,
  call: FuncCall,
  written: string,
  bind: Bind,
): { value: Expression; share?: Expression; isDescending?: boolean } {
  const { text, expressions } = typing;
  const { args = [], agg_order: order = [], location: at = 0 } = call;
  const label = written.toUpperCase();
  if (written.startsWith('percentile')) {
    const [sort] = order;
    if (!call.agg_within_group || order.length > 1 || !('SortBy' in sort) || sort.SortBy.useOp)
      return text.fail('INVALID_QUERY', at, `write ${label}(0.5) WITHIN GROUP (ORDER BY column).`);
    expectCount(typing, call, label, 1);
    const share = checkFraction(typing, bind(args[0]), label, at);
    return {
      value: bind(sort.SortBy.node, true),
      share,
      isDescending: sort.SortBy.sortby_dir === 'SORTBY_DESC',
    };
  }
  if (order.length > 0) text.refuse(at, `ORDER BY in ${label}`);
  if (call.agg_star && written === 'count') return { value: expressions.fixed(true) };
  expectCount(typing, call, label, written.startsWith('quantile') ? 2 : 1);
  const value = bind(args[0], true);
  if (written === 'median')
    return {
      value,
      share: expressions.apply(
        'divide',
        'decimal',
        [1n, 2n].map((part) => expressions.fixed(part)),
      ),
    };
  return { value, share: args[1] && checkFraction(typing, bind(args[1]), label, at) };
}

function aggregateCall(typing: Typing, call: FuncCall, written: string, bind: Bind): Expression {
  const { text, expressions } = typing;
  const [label, at] = [written.toUpperCase(), call.location ?? 0];
  const { value: given, share, isDescending } = argumentsOf(typing, call, written, bind);
  // What has no mean has the lower of its two middle values for a median.
  const hasNoMean = written === 'median' && !isNumber(given.type);
  const name = hasNoMean ? 'percentile_disc' : (AGGREGATES.get(written) as AggregateName);
  const picksValue = ['min', 'max', 'percentile_disc'].includes(name);
  if (picksValue) typing.scope.checkOrdered(given, at);
  let value = picksValue || name === 'count' ? given : typing.number(given, label, at);
  if (written.startsWith('bool')) value = typing.condition(value, label, at);
  if (call.agg_filter) {
    const filter = typing.condition(bind(call.agg_filter, true), 'FILTER', at);
    value = expressions.apply('if', value.type, [filter, value, expressions.fixed(null)], at);
  }
  const [inner] = aggregatesIn([value]);
  if (inner) text.fail('INVALID_QUERY', at, `an aggregate cannot be within ${label}.`);
  const isDistinct = call.agg_distinct === true && name !== 'min' && name !== 'max';
  if (isDistinct && share) text.refuse(at, `DISTINCT in ${label}`);
  const type = name === 'count' ? 'integer' : picksValue || name === 'sum' ? value.type : 'decimal';
  return expressions.make(
    { op: 'aggregate', name, isDistinct, isDescending },
    type,
    share ? [value, share] : [value],
    at,
  );
}

export function bindCall(typing: Typing, call: FuncCall, bind: Bind): Expression {
  const [name, at] = [lastNameOf(call.funcname), call.location ?? 0];
  if (call.over) typing.text.refuse(at, `the window function ${name.toUpperCase()} with OVER`);
  if (AGGREGATES.has(name)) return aggregateCall(typing, call, name, bind);
  if (FUNCTIONS.includes(name)) return scalarCall(typing, call, name, bind);
  const all = ['coalesce', 'nullif', ...FUNCTIONS, ...AGGREGATES.keys()].join(', ').toUpperCase();
  return typing.text.refuse(at, `the function ${name.toUpperCase()}`, `There are ${all}.`);
}
