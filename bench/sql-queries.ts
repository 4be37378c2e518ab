/** The queries of the suite `sql`, each with its answer in exact arithmetic. */
import { deepStrictEqual, ok } from 'node:assert';
import type { Lineitem } from './lineitem.ts';

/** A `number` is an average, and right to a double's precision. Decimals are exact, as strings. */
type Answer = Record<string, bigint | string | number>[];

export interface Query {
  readonly name: string;
  readonly sql: string;
  answer(rows: AsyncIterable<Lineitem>): Promise<Answer>;
}

const hundredths = (value: number): bigint => BigInt(Math.round(100 * value));
const trimZeros = (digits: string): string => (digits.includes('.') ? digits.replace(/\.?0*$/, '') : digits);

function decimal(units: bigint, scale: number): string {
  const digits = String(units).padStart(scale + 1, '0');
  return trimZeros(`${digits.slice(0, -scale)}.${digits.slice(-scale)}`);
}

export const COUNT_AND_SUM: Query = {
  name: 'count and sum, two conditions',
  sql: `select count(*) as lines, sum(l_extendedprice) as total
    from lineitem
    where l_quantity < 24 and l_shipdate >= date '1994-01-01'`,
  async answer(rows) {
    let [lines, total] = [0n, 0n];
    for await (const row of rows) {
      if (row.l_quantity >= 24 || row.l_shipdate < '1994-01-01') continue;
      lines++;
      total += hundredths(row.l_extendedprice);
    }
    return [{ lines, total: decimal(total, 2) }];
  },
};

/** Clause 2.4.6, with its validation parameters. */
export const Q6: Query = {
  name: 'TPC-H Q6',
  sql: `select sum(l_extendedprice * l_discount) as revenue
    from lineitem
    where l_shipdate >= date '1994-01-01'
      and l_shipdate < date '1994-01-01' + interval '1' year
      and l_discount between 0.06 - 0.01 and 0.06 + 0.01
      and l_quantity < 24`,
  async answer(rows) {
    let revenue = 0n;
    for await (const row of rows) {
      const discount = hundredths(row.l_discount);
      if (row.l_shipdate.startsWith('1994') && discount >= 5n && discount <= 7n && row.l_quantity < 24)
        revenue += hundredths(row.l_extendedprice) * discount;
    }
    return [{ revenue: decimal(revenue, 4) }];
  },
};

/** Clause 2.4.1, with its validation parameter. */
export const Q1: Query = {
  name: 'TPC-H Q1',
  sql: `select l_returnflag, l_linestatus,
      sum(l_quantity) as sum_qty,
      sum(l_extendedprice) as sum_base_price,
      sum(l_extendedprice * (1 - l_discount)) as sum_disc_price,
      sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) as sum_charge,
      avg(l_quantity) as avg_qty,
      avg(l_extendedprice) as avg_price,
      avg(l_discount) as avg_disc,
      count(*) as count_order
    from lineitem
    where l_shipdate <= date '1998-12-01' - interval '90' day (3)
    group by l_returnflag, l_linestatus
    order by l_returnflag, l_linestatus`,
  async answer(rows) {
    const groups: Record<string, bigint[]> = {};
    for await (const row of rows) {
      if (row.l_shipdate > '1998-09-02') continue;
      const [price, discount, tax] = [row.l_extendedprice, row.l_discount, row.l_tax].map(hundredths);
      const discounted = price * (100n - discount);
      const terms = [1n, BigInt(row.l_quantity), price, discount, discounted, discounted * (100n + tax)];
      const key = row.l_returnflag + row.l_linestatus;
      groups[key] = terms.map((term, index) => term + (groups[key]?.[index] ?? 0n));
    }
    return Object.keys(groups)
      .sort()
      .map((key) => {
        const [count, quantity, price, discount, discounted, charge] = groups[key];
        return {
          l_returnflag: key[0],
          l_linestatus: key[1],
          sum_qty: quantity,
          sum_base_price: decimal(price, 2),
          sum_disc_price: decimal(discounted, 4),
          sum_charge: decimal(charge, 6),
          avg_qty: Number(quantity) / Number(count),
          avg_price: Number(price) / Number(100n * count),
          avg_disc: Number(discount) / Number(100n * count),
          count_order: count,
        };
      });
  },
};

/** Throws unless rows that were decrypted with decimals as strings are the answer. */
export function verifyRows(rows: readonly Readonly<Record<string, unknown>>[], answer: Answer): void {
  deepStrictEqual(rows.map(Object.keys), answer.map(Object.keys));
  for (const [index, row] of answer.entries())
    for (const [name, expected] of Object.entries(row)) {
      const cell = rows[index][name];
      if (typeof expected === 'number')
        ok(Math.abs(Number(cell) / expected - 1) < 1e-12, `${name} is ${cell}, and should be ${expected}.`);
      else deepStrictEqual(typeof cell === 'string' ? trimZeros(cell) : cell, expected);
    }
}
