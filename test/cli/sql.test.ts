/** Queries from the command line. test/sql has the language. */
import { beforeAll, describe, expect, test } from 'vitest';
import { Workspace } from './workspace.ts';

const ORDERS = `Order Id;shop;Day;price;paid;note
1;north;25.03.2024;12,50;yes;=1+1
2;south;01.04.2024;7,25;no;007
3;north;02.04.2024;;yes;
4;east;31.12.2023;100;yes;größe
`;

describe.each(['tfhe', 'columns'])('with %s keys', (scheme) => {
  const here = new Workspace();
  const ask = (sql, tables = 'orders.enc', flags = '') => {
    here.save('query.sql', sql);
    return here.run(
      `cipherloom query ${tables} @query.sql -o query.enc >/dev/null
       cipherloom run ${tables} --query query.enc -o answer.enc >/dev/null
       cipherloom decrypt answer.enc ${flags}`,
    );
  };
  beforeAll(() => {
    here.save('orders.csv', ORDERS);
    here.save(
      'shops.json',
      JSON.stringify([
        { shop: 'north', city: 'Oslo' },
        { shop: 'south', city: 'Faro' },
      ]),
    );
    return here.run(
      `cipherloom keygen --scheme ${scheme} --insecure --public-key public.key
       cipherloom encrypt orders.csv --text note -o orders.enc
       cipherloom encrypt shops.json --key public.key -o places.enc`,
    );
  });

  test('dates are dates, text stays text, and a query names a table by either of its files', async () => {
    expect(
      await ask("SELECT order_id, day, price / 3 AS third, paid, note FROM orders WHERE day >= '2024-01-01'"),
    ).toBe(
      "Order Id,Day,third,paid,note\n1,2024-03-25,4.16666666666667,true,'=1+1\n2,2024-04-01,2.41666666666667,false,'007\n3,2024-04-02,,true,\n",
    );
    const joined =
      'SELECT city, MAX(day) AS last, SUM(price) AS total FROM orders LEFT JOIN shops USING (shop) GROUP BY city';
    expect(JSON.parse(await ask(joined, 'places.enc orders.enc', '--json'))).toEqual([
      { city: 'Faro', last: '2024-04-01', total: 7.25 },
      { city: 'Oslo', last: '2024-04-02', total: 12.5 },
      { city: null, last: '2023-12-31', total: 100 },
    ]);
    const [{ bootstraps, serverLearns }] = await here.json('cipherloom inspect query.enc --json');
    expect(bootstraps).toBeGreaterThan(0);
    expect(serverLearns).toContain('It joins on orders.shop = places.shop, whose right side is unique.');
    expect(await ask("SELECT shop FROM orders WHERE shop = 'west' GROUP BY shop")).toBe('shop\n');
  });

  test('a column of dates is still its text to a filter, and when the table is decrypted', async () => {
    await here.run(
      `cipherloom filter orders.enc 'day = 25.03.2024' -o day.enc
       cipherloom run orders.enc --filter day.enc --column price --stats sum -o answer.enc`,
    );
    expect(await here.json('cipherloom decrypt answer.enc --json')).toMatchObject([{ sum: 12.5 }]);
    expect((await here.json('cipherloom decrypt orders.enc --json'))[0].Day).toBe('25.03.2024');
  });

  test('an ambiguous day and month is refused, with the flag that settles it', async () => {
    here.save('days.csv', 'day\n01/02/2024\n03/04/2024\n');
    const encrypt = 'cipherloom encrypt days.csv -o days.enc';
    if (scheme === 'columns') await here.refuses(encrypt, 3, /Line 2, column 'day'.*--date-order/);
    else {
      expect((await here.attempt(encrypt)).stderr).toMatch(/Line 2, column 'day'.*--date-order/);
      for (const sql of [
        'MAX(day) FROM days',
        "1 FROM days WHERE day > '2024-01-01'",
        "1 FROM days WHERE day = '2024-02-01'",
        'day FROM days ORDER BY day',
      ])
        await here.refuses(`cipherloom query days.enc "SELECT ${sql}" -o never.enc`, 3, /--date-order/);
    }
    await here.run(`${encrypt} --date-order dmy`);
    expect(await ask('SELECT MAX(day) AS last FROM days', 'days.enc')).toBe('last\n2024-04-03\n');
  });

  test('rows are appended in any order of columns, and refused if they do not fit', async () => {
    here.save('more.csv', 'city,shop\nBergen,west\n');
    here.save('wrong.csv', 'shop,city\n1,2\n');
    await here.run('cipherloom encrypt more.csv --append places.enc -o all.enc');
    expect(await here.run('cipherloom decrypt all.enc')).toBe(
      'shop,city\nnorth,Oslo\nsouth,Faro\nwest,Bergen\n',
    );
    await here.refuses(
      'cipherloom encrypt wrong.csv --append all.enc -o all.enc',
      3,
      /'shop' holds text, but the new rows have numbers.*--text/,
    );
    await here.refuses(
      'cipherloom encrypt more.csv --append all.enc --key public.key -o all.enc',
      2,
      /needs the client key/,
    );
  });

  test('appended rows are read as the first were, and lose no column', async () => {
    here.save('first.csv', 'country\nNA\n');
    here.save('wider.csv', 'country,bonus\nNA,1\n');
    await here.run('cipherloom encrypt first.csv --text country -o first.enc');
    await here.refuses(
      'cipherloom encrypt wider.csv --append first.enc -o both.enc',
      3,
      /a column 'bonus', which the table has not.*--column/,
    );
    await here.run('cipherloom encrypt wider.csv --column country --append first.enc -o both.enc');
    expect(await here.json('cipherloom decrypt both.enc --json')).toEqual([
      { country: 'NA' },
      { country: 'NA' },
    ]);
  });

  test('what is nearly dates or numbers is not ordered as text, unless that is its order', async () => {
    here.save(
      'near.csv',
      'timed,stray,price,iso\n25/03/2024 10:30,3/25/2024,$9.50,2024-03-25 10:30\n01/12/2023 09:00,12/1/2023,$100.00,2023-12-01 09:00\n02/04/2024 11:00,TBD,$1,2024-04-02 11:00\n',
    );
    await here.run('cipherloom encrypt near.csv -o near.enc');
    for (const [name, cause] of Object.entries({
      timed: /Line 2.*time of day/,
      stray: /Line 4.*this one is not/,
      price: /--number/,
    }))
      await here.refuses(`cipherloom query near.enc "SELECT MAX(${name}) FROM near" -o never.enc`, 3, cause);
    expect(await ask("SELECT COUNT(*) AS n FROM near WHERE iso >= '2024-01-01'", 'near.enc')).toBe('n\n2\n');
  });

  test('mistakes are refused before any work', async () => {
    await here.run(
      `cipherloom query orders.enc "SELECT COUNT(*) FROM orders" -o count.enc
       cipherloom keygen --scheme ${scheme} --insecure --client-key other.key --server-key other-server.key`,
    );
    here.save('ansi.sql', Buffer.from("SELECT 1 FROM orders WHERE note = 'größe'", 'latin1'));
    for (const [command, status, message] of [
      ['query orders.enc @ansi.sql', 3, /ansi.sql is not UTF-8/],
      [
        'query orders.enc "SELECT prise FROM orders"',
        2,
        /line 1, column 8: there is no column 'prise'. Did you mean 'price'/,
      ],
      ['query orders.enc SELECT 1 FROM orders', 2, /the whole query in quotes/],
      ['query orders.enc', 2, /the whole query in quotes/],
      ['query orders.enc @absent.sql', 3, /Cannot read absent.sql/],
      ['query orders.csv "SELECT 1 FROM orders"', 3, /not an encrypted table/],
      ['query orders.enc "SELECT 1 FROM orders" --key other.key', 3, /Use keys from one run/],
      ['run orders.enc --query count.enc --key other-server.key', 3, /Use keys from one run/],
      ['run places.enc --query count.enc', 3, /made for a table 'orders' that is not among those given/],
      ['run orders.enc --query orders.enc', 3, /This needs a query/],
      ['run orders.enc --query count.enc --stats all', 2, /cannot be used with/],
      ['run orders.enc places.enc', 2, /Only a --query/],
      ['decrypt count.enc', 3, /holds a query. Pass it to 'cipherloom run --query'/],
    ])
      await here.refuses(`cipherloom ${command} -o never.enc`, status, message);
  });
});
