/** Seeded random calls of aggregate functions. */
import { ATOM, cast, unitsOf, widened, write } from './terms.ts';

const SPREADS = ['VAR_POP', 'VAR_SAMP', 'VARIANCE', 'STDDEV', 'STDDEV_POP', 'STDDEV_SAMP'];
const FRACTIONS = ['0', '0.1', '0.25', '0.3', '0.5', '0.5', '0.75', '0.9', '0.99', '1'];

/** An aggregate of that type over at most `length` rows. `rows` draws its arguments, to that depth. */
export function randomAggregate(random, type, { rows, length, depth }) {
  const { pick, choose, chance } = random;
  const filter = chance(20) ? write(ATOM)` FILTER (WHERE ${rows.predicate(1)})` : '';
  const call = (name, argument, facts) => write(ATOM, facts)`${name}(${argument})${filter}`;
  const argument = () => rows.of(type, chance(50) ? 0 : depth);
  const distinct = (term) => term.values <= 256 && write(ATOM, term)`DISTINCT ${term}`;
  const extreme = (names) => () => [argument()].map((term) => call(pick(names), term, term))[0];
  if (type === 'boolean') return extreme(['BOOL_AND', 'BOOL_OR', 'BOOL_AND', 'BOOL_OR', 'MIN', 'MAX'])();
  if (type !== 'number') return extreme(['MIN', 'MAX'])();

  const counts = [0, 1, 2, 3, length >> 2, length >> 1, length].map(BigInt);
  const count = (term) => term && call('COUNT', term, { type, scale: 0, most: length, samples: counts });
  const sum = (term) => {
    if (!term || (term.isDouble && term.most > 1e9)) return undefined;
    const samples = term.samples.map((_, row) => term.samples.slice(row).reduce((a, b) => a + b));
    return call('SUM', term, { ...term, most: term.most * length, cancels: term.isDouble, samples });
  };
  const average = (term) =>
    term &&
    !(term.isDouble && term.most > 1e9) &&
    call('AVG', term, {
      ...term,
      isDouble: true,
      cancels: term.isDouble,
      isFine: term.isFine || term.scale > 3,
      least: term.isDouble ? undefined : 10 ** -term.scale / length,
    });
  const spread = (term) => {
    if (term.isDouble || unitsOf(term) > 2 ** (chance(10) ? 64 : 24)) return undefined;
    const name = pick(SPREADS);
    const most = name.startsWith('VAR') ? 2 * term.most ** 2 : 2 * term.most;
    const facts = {
      type,
      scale: 1,
      most,
      isDouble: true,
      isFine: term.scale > 1,
      samples: [0n, 5n, 20n, 300n],
    };
    const list = write(ATOM)`list(${widened(term)})${filter}`.reference;
    return { ...call(name, term, facts), reference: `list_aggregate(from_zero(${list}), '${name}')` };
  };
  const quantile = (kind, term, facts) => {
    const [fraction, direction] = [pick(FRACTIONS), pick(['', '', ' DESC'])];
    return choose(
      [kind === 'CONT' && 2, () => call('MEDIAN', term, facts)],
      [1, () => call(`QUANTILE_${kind}`, [term, fraction], facts)],
      [
        2,
        () =>
          write(
            ATOM,
            facts,
          )`PERCENTILE_${kind}(${fraction}) WITHIN GROUP (ORDER BY ${term}${direction})${filter}`,
      ],
    );
  };
  // DuckDB would cut an interpolated DECIMAL to the decimals of its argument.
  const continuous = (term) =>
    quantile('CONT', cast(term, 'DOUBLE'), { ...term, isDouble: true, cancels: true });
  return choose(
    [4, () => count('*')],
    [2, () => count(rows.any(depth))],
    [2, () => count(distinct(rows.any(0)))],
    [6, () => sum(argument())],
    [1, () => sum(distinct(rows.leaf(type)))],
    [3, () => average(argument())],
    [1, () => average(distinct(rows.leaf(type)))],
    [4, extreme(['MIN', 'MAX'])],
    [2, () => spread(argument())],
    [2, () => continuous(argument())],
    [1, () => [argument()].map((term) => quantile('DISC', term, term))[0]],
  );
}
