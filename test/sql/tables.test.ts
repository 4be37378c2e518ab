/** Encrypting, storing, streaming and appending to tables, with one body for both engines. */
import * as bfv from 'cipherloom/bfv';
import * as columns from 'cipherloom/columns';
import {
  appendRows,
  decryptResult,
  EncryptedQuery,
  EncryptedResult,
  EncryptedTable,
  encryptQuery,
  encryptTable,
  runQuery,
  Schema,
} from 'cipherloom/sql';
import * as tfhe from 'cipherloom/tfhe';
import { describe, expect, test } from 'vitest';
import { PART, rowsOf, useKeys } from '../columns/support.ts';
import { ask, queryOf, STAFF, TEAMS, useTfheKeys } from './support.ts';

const refusal = (code, message) => ({ code, message: expect.stringMatching(message) });
const bytesOf = async (stream) => new Uint8Array(await new Response(stream).arrayBuffer());
const asRead = (row) => ({ ...row, age: BigInt(row.age) });

describe.each([
  ['columns', useKeys, columns, tfhe],
  ['TFHE', useTfheKeys, tfhe, columns],
])('on %s', (_, use, own, other) => {
  const keyed = use();
  const encrypt = (rows, name = 'staff', options) => encryptTable(keyed.clientKey, name, rows, options);

  test('everything goes between client and server as bytes', async () => {
    const table = await encrypt(STAFF);
    const schema = Schema.fromBytes(table.schema.toBytes());
    expect(schema).toMatchObject({ name: 'staff', rows: 5 });
    expect(schema.columns.map(({ type, nullable }) => `${type}${nullable ? '?' : ''}`)).toEqual([
      'text',
      'text?',
      'integer',
      'decimal?',
      'date?',
      'boolean',
    ]);
    const sql = 'SELECT team, AVG(salary) AS pay FROM people WHERE age >= 40 GROUP BY team';
    const query = EncryptedQuery.fromBytes(
      (await encryptQuery(keyed.clientKey, sql, [schema.withName('people')])).toBytes(),
    );
    expect(await bytesOf(table.toStream())).toEqual(table.toBytes());

    const seen = [];
    const onProgress = ({ fraction }) => seen.push(fraction);
    const result = await runQuery(
      keyed.evaluator,
      query,
      [await EncryptedTable.fromStream(table.toStream())],
      { onProgress },
    );
    expect(seen).toEqual(seen.toSorted((a, b) => a - b));
    expect(seen.filter((fraction) => fraction > 0 && fraction < 1).length).toBeGreaterThan(1);
    expect(seen.at(-1)).toBe(1);
    for (const copy of [
      EncryptedResult.fromBytes(result.toBytes()),
      await EncryptedResult.fromStream(result.toStream()),
    ]) {
      expect(await decryptResult(keyed.clientKey, copy)).toEqual([
        { team: 'design', pay: 64.5 },
        { team: 'platform', pay: 131.25 },
      ]);
    }
    expect(() => EncryptedTable.fromBytes(query.toBytes())).toThrow(
      /hold a query, where a table was expected/,
    );
    expect(() => EncryptedTable.fromBytes(table.toBytes().subarray(0, -9))).toThrow(/cut short/);
  });

  test('rows may come from a generator, from a function, and under a public key', async () => {
    async function* rows() {
      for (const row of STAFF)
        yield { ...row, hired: row.hired && new Date(row.hired), salary: row.salary?.toString() };
    }
    const options = { types: { salary: 'number' } };
    const lazy = await encrypt(rows, 'staff', { ...options, streamed: true });
    expect(() => lazy.toBytes()).toThrow(/Use toStream/);
    const bytes = await bytesOf(lazy.toStream());
    const publicKey = await keyed.clientKey.createPublicKey();
    for (const table of [
      await EncryptedTable.open(() => [bytes]),
      await encryptTable(publicKey, 'staff', rows(), options),
    ])
      expect(await ask(keyed, 'SELECT * FROM staff', table)).toEqual(STAFF.map(asRead));
  });

  test('appending widens columns and adds to dictionaries, and a query lasts until its columns change', async () => {
    const first = await encrypt(STAFF.slice(0, 2).map((row) => ({ ...row, note: null })));
    const byTeam = await queryOf(keyed, 'SELECT team, COUNT(*) AS n FROM staff GROUP BY team', [first]);
    const second = await appendRows(keyed.clientKey, first, STAFF.slice(2, 4));
    expect(await decryptResult(keyed.clientKey, await runQuery(keyed.evaluator, byTeam, [second]))).toEqual([
      { team: 'design', n: 2n },
      { team: 'platform', n: 2n },
    ]);
    const extra = {
      name: 'Fay-Louise',
      team: 'art',
      age: -300,
      salary: 0.125,
      hired: '1900-01-01',
      remote: null,
      note: '2000-01-01',
    };
    const third = await appendRows(keyed.clientKey, second, [STAFF[4], extra]);
    expect(await ask(keyed, 'SELECT * FROM staff', third)).toEqual(
      [...STAFF.map((row) => ({ ...row, note: null })), extra].map(asRead),
    );
    expect(
      await ask(keyed, "SELECT name FROM staff WHERE team < 'design' AND note > '1999-12-31'", third),
    ).toEqual([{ name: extra.name }]);
    await expect(runQuery(keyed.evaluator, byTeam, [third])).rejects.toMatchObject(
      refusal('TYPE_MISMATCH', /its column 'team'.*Make the query again/),
    );
    expect(first.schema.rows).toBe(2);
  });

  test.each([
    ['SELECT COUNT(a) AS n FROM t', { a: null }],
    ['SELECT COUNT(*) AS n FROM t WHERE a IS NULL', { a: null }],
    ['SELECT COUNT(*) AS n FROM t WHERE none = 1', { a: 1, none: 1 }],
    ['SELECT COUNT(*) AS n FROM t WHERE a < 1000', { a: 2000 }],
    ['SELECT COUNT(*) AS n FROM t WHERE a > 1.2', { a: 1.5 }],
    ['SELECT COUNT(*) AS n FROM t GROUP BY a + 1', { a: 3 }],
    ['SELECT COUNT(DISTINCT a) AS n FROM t', { a: 3 }],
    ['SELECT MEDIAN(a) AS n FROM t', { a: 3 }],
  ])('%s would be wrong after %o is appended, and is refused', async (sql, row) => {
    const table = await encrypt([{ a: 1, none: null }, { a: 2 }], 't');
    const [query, longer] = [
      await queryOf(keyed, sql, [table]),
      await appendRows(keyed.clientKey, table, [row]),
    ];
    await expect(runQuery(keyed.evaluator, query, [longer])).rejects.toThrow(/Make the query again/);
  });

  test('a new number in a short column does not outdate a comparison or a sum', async () => {
    const table = await encrypt([{ a: 1 }, { a: 20 }], 't');
    const query = await queryOf(keyed, 'SELECT SUM(a) AS n FROM t WHERE a > 5', [table]);
    const longer = await appendRows(keyed.clientKey, table, [{ a: 6 }, { a: 5 }]);
    expect(await decryptResult(keyed.clientKey, await runQuery(keyed.evaluator, query, [longer]))).toEqual([
      { n: 26n },
    ]);
  });

  test('a key that is all NULL, or the same in every row, joins as any other', async () => {
    const [none, some] = [
      await encrypt([{ k: null }, { k: null }], 'none'),
      await encrypt([{ k: 1 }, { k: 2 }], 'few'),
    ];
    for (const [from, matched] of [
      ['none LEFT JOIN few b USING (k)', 0n],
      ['few LEFT JOIN none b USING (k)', 0n],
      ['none LEFT JOIN few b ON COALESCE(none.k, 2) = b.k', 2n],
    ])
      expect(
        await ask(keyed, `SELECT COUNT(*) AS n, COUNT(b.k) AS matched FROM ${from}`, none, some),
      ).toEqual([{ n: 2n, matched }]);
  });

  test('a join is refused once its small table has changed, since a key may no longer be unique', async () => {
    const [staff, teams] = [await encrypt(STAFF), await encrypt(TEAMS, 'teams')];
    const query = await queryOf(keyed, 'SELECT SUM(floor) AS n FROM staff JOIN teams USING (team)', [
      staff,
      teams,
    ]);
    expect(
      await decryptResult(keyed.clientKey, await runQuery(keyed.evaluator, query, [teams, staff])),
    ).toEqual([{ n: 14n }]);
    const doubled = await appendRows(keyed.clientKey, teams, [TEAMS[0]]);
    await expect(runQuery(keyed.evaluator, query, [staff, doubled])).rejects.toThrow(
      /keys may not be unique/,
    );
    await expect(runQuery(keyed.evaluator, query, [staff])).rejects.toMatchObject(
      refusal('MISSING_INPUT', /'teams'/),
    );
  });

  test('another key is refused at every step', async () => {
    const [table, sql] = [await encrypt(STAFF), 'SELECT MAX(age) FROM staff'];
    const query = await queryOf(keyed, sql, [table]);
    const result = await runQuery(keyed.evaluator, query, [table]);
    for (const scheme of [own, other]) {
      const { clientKey, serverKey } = await scheme.generateKeys({ insecure: true });
      const evaluator = await scheme.createEvaluator(serverKey, { device: 'cpu' });
      const attempts = [
        () => encryptQuery(clientKey, sql, [table.schema]),
        () => appendRows(clientKey, table, STAFF),
        async () => runQuery(keyed.evaluator, query, [await encryptTable(clientKey, 'staff', STAFF)]),
        () => runQuery(evaluator, query, [table]),
        () => decryptResult(clientKey, result),
      ];
      for (const attempt of attempts) await expect(attempt()).rejects.toMatchObject({ code: 'KEY_MISMATCH' });
      await evaluator.close();
    }
  });

  test('a run can be cancelled, and the evaluator goes on', async () => {
    const table = await encrypt(STAFF);
    const query = await queryOf(keyed, 'SELECT MEDIAN(age) AS age FROM staff', [table]);
    const controller = new AbortController();
    const options = { signal: controller.signal, onProgress: () => controller.abort() };
    await expect(runQuery(keyed.evaluator, query, [table], options)).rejects.toMatchObject({
      code: 'ABORTED',
    });
    expect(await decryptResult(keyed.clientKey, await runQuery(keyed.evaluator, query, [table]))).toEqual([
      { age: 41 },
    ]);
  });
});

describe('a table of several parts', () => {
  const keyed = useKeys();
  const rowAt = (row) => ({ id: row, kind: ['x', 'y', 'z'][row % 3] });

  test('keeps the ciphertexts of its whole parts when rows are appended, and fills up its last', async () => {
    const first = await encryptTable(keyed.clientKey, 't', rowsOf(2 * PART + 100, rowAt));
    const second = await appendRows(
      keyed.clientKey,
      first,
      rowsOf(PART, (row) => rowAt(2 * PART + 100 + row)),
    );
    const [before, after] = [first, second].map((table) => table.stored.records());
    expect(after.map((record) => record['0.value'].length)).toEqual([PART, PART, PART, 100]);
    for (const record of [0, 1])
      for (const field of Object.keys(before[record]))
        expect(after[record][field]).toBe(before[record][field]);
    expect(await ask(keyed, 'SELECT * FROM t', second)).toEqual(
      rowsOf(3 * PART + 100, (row) => ({ ...rowAt(row), id: BigInt(row) })),
    );

    const third = await appendRows(keyed.clientKey, second, [{ id: 0.5, kind: 'w' }]);
    expect(
      await ask(
        keyed,
        "SELECT kind, COUNT(*) AS n, MIN(id) AS id FROM t WHERE kind < 'y' GROUP BY kind",
        third,
      ),
    ).toEqual([
      { kind: 'w', n: 1n, id: 0.5 },
      { kind: 'x', n: 290n, id: 0 },
    ]);
  });

  test('is read a batch at a time, once for each pass', async () => {
    // So wide a column makes every part a batch of its own.
    const rows = rowsOf(2 * PART + 9, (row) => ({
      x: (row * 37) % 11,
      note: row === 0 ? 'n'.repeat(130) : `${row}`,
    }));
    const bytes = (await encryptTable(keyed.clientKey, 't', rows)).toBytes();
    let opened = 0;
    const table = await EncryptedTable.open(() => {
      opened++;
      return [bytes];
    });
    const query = await queryOf(
      keyed,
      "SELECT SUM(x) AS total, MEDIAN(x) AS middle FROM t WHERE note <> '7'",
      [table],
    );
    const kept = rows
      .filter(({ note }) => note !== '7')
      .map(({ x }) => x)
      .sort((a, b) => a - b);
    expect(await decryptResult(keyed.clientKey, await runQuery(keyed.evaluator, query, [table]))).toEqual([
      { total: BigInt(kept.reduce((sum, x) => sum + x)), middle: (kept[259] + kept[260]) / 2 },
    ]);
    expect([query.explain().passes, opened]).toEqual([2, 3]);
  });
});

describe('bad rows', () => {
  const keyed = useTfheKeys();

  test.each([
    [[], 'INVALID_ARGUMENT', /at least one row/],
    [[{}], 'INVALID_ARGUMENT', /at least one column/],
    [{ a: 1 }, 'INVALID_ARGUMENT', /Rows are objects in an array/],
    [[[1, 2]], 'TYPE_MISMATCH', /Row 0 must be an object, not an array/],
    [
      [{ a: 1 }, { a: 'secret' }],
      'TYPE_MISMATCH',
      /^Row 1, column 'a': the cell is of the kind 'text', and the column of 'number'.$/,
    ],
    [[{ a: [1] }], 'TYPE_MISMATCH', /not an array/],
    [[{ a: Number.NaN }], 'VALUE_OUT_OF_RANGE', /Pass null/],
    [[{ a: 2 ** 60 }], 'VALUE_OUT_OF_RANGE', /Pass a bigint/],
    [[{ a: 'a\0' }], 'VALUE_OUT_OF_RANGE', /a NUL/],
    [[{ a: new Date(1) }], 'VALUE_OUT_OF_RANGE', /midnight in UTC/],
    [[{ a: new Date(Number.NaN) }], 'VALUE_OUT_OF_RANGE', /midnight in UTC/],
    [[{ a: 'é'.repeat(129) }], 'TOO_LARGE', /258 bytes, and the limit is 256/],
    [[{ a: 1e-90 }, { a: 1 }], 'TOO_LARGE', /option 'decimals'/],
  ])('case %# is refused by its place', async (rows, code, message) => {
    await expect(encryptTable(keyed.clientKey, 't', rows)).rejects.toMatchObject(refusal(code, message));
  });

  test('and bad arguments are refused by name', async () => {
    const { clientKey, evaluator } = keyed;
    const table = await encryptTable(clientKey, 'staff', STAFF);
    const norm = bfv.circuit({ x: bfv.vector(2, { range: [0, 3] }) }, ({ x }) => ({ y: x.dot(x) }));
    const stranger = (await bfv.generateKeys({ circuits: [norm], insecure: true })).clientKey;
    let calls = 0;
    const live = [{ k: 1 }, { k: 2 }];
    const streamed = await encryptTable(clientKey, 't', () => live, { streamed: true });
    live.reverse();
    const attempts = [
      [() => bytesOf(streamed.toStream()), /rows changed/],
      [() => encryptTable(stranger, 't', STAFF), /cipherloom\/columns or cipherloom\/tfhe/],
      [() => encryptTable(clientKey, STAFF), /the table's name, not an array/],
      [() => encryptTable(clientKey, 't', STAFF, { types: { hird: 'date' } }), /Did you mean 'hired'/],
      [
        () => encryptTable(clientKey, 't', STAFF, { types: { name: 'date' } }),
        /Row 0, column 'name'.*real day/,
      ],
      [() => encryptTable(clientKey, 't', () => [{ a: calls++ }]), /rows changed/],
      [
        () => appendRows(clientKey, table, [{ age: 'old' }]),
        /'age' holds numbers, but the new rows have text/,
      ],
      [
        () => appendRows(clientKey, table, [{ hired: 'May' }]),
        /'hired' holds dates, but the new rows have text/,
      ],
      [() => appendRows(clientKey, table, [{ height: 1 }]), /a column 'height', which the table has not/],
      [() => encryptQuery(clientKey, 'SELECT 1 FROM staff', [table]), /such as \[table.schema\]/],
      [() => runQuery(evaluator, 'SELECT 1 FROM staff', [table]), /which encryptQuery makes/],
      [() => decryptResult(clientKey, table), /which runQuery gives/],
    ];
    for (const [attempt, message] of attempts) await expect(attempt()).rejects.toThrow(message);
  });
});

describe('with secure keys', () => {
  const keyed = useTfheKeys({});

  test('TFHE groups a small table', async () => {
    const table = await encryptTable(keyed.clientKey, 'staff', STAFF);
    expect(
      await ask(keyed, 'SELECT remote, SUM(age) AS years FROM staff WHERE age > 30 GROUP BY remote', table),
    ).toEqual([
      { remote: false, years: 52n },
      { remote: true, years: 120n },
    ]);
  });
});
