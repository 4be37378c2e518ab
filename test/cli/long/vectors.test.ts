/** BFV and CKKS on the command line, with secure keys, against answers worked out here. */
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { beforeAll, describe, expect, test } from 'vitest';
import { Workspace } from '../workspace.ts';

/** More than one record, with gaps, signs, and both ends of 24 bits. */
const ROWS = Array.from({ length: 8200 }, (_, row) => ({
  cents: row % 11 === 5 ? undefined : ([-(2 ** 23), 2 ** 23 - 1][row] ?? ((row * 7919) % 200_000) - 50_000),
  chosen: row % 3 === 0 ? 1 : 0,
}));

function statisticsOf(rows) {
  const values = rows.filter(({ cents }) => cents !== undefined).map(({ cents }) => cents);
  const total = (list) => list.reduce((sum, value) => sum + value);
  const mean = total(values) / values.length;
  return {
    count: values.length,
    missing: rows.length - values.length,
    sum: total(values) / 100,
    mean: mean / 100,
    variance: total(values.map((value) => (value - mean) ** 2)) / values.length / 100 ** 2,
  };
}

/** A reader written from docs/table-format.md: the containers of a file, in order. */
function containersIn(file) {
  if (file.length === 0) return [];
  const length = 24 + file.readUInt32LE(12) + Number(file.readBigUInt64LE(16)) + 32;
  return [new Uint8Array(file.subarray(0, length)), ...containersIn(file.subarray(length))];
}

describe.each(['bfv', 'ckks'])('%s', (scheme) => {
  const here = new Workspace();
  const table = `amount,chosen\n${ROWS.map(({ cents, chosen }) => `${cents === undefined ? '' : cents / 100},${chosen}\n`).join('')}`;

  beforeAll(async () => {
    here.save('table.csv', table);
    await here.run(`cipherloom keygen --scheme ${scheme} --public-key public.key
      cipherloom encrypt table.csv --key public.key -o table.enc`);
  });

  test('gives a table back exactly, and stores it as the manual says', async () => {
    expect(await here.run('cipherloom decrypt table.enc')).toBe(table);
    const { Ciphertext, ClientKey } = { bfv, ckks }[scheme];
    const key = ClientKey.fromBytes(new Uint8Array(here.read('client.key')));
    const [, ...parts] = containersIn(here.read('table.enc'));
    expect(parts).toHaveLength(2 * 3);
    const [value, present] = await Promise.all(
      parts.slice(3, 5).map((bytes) => key.decrypt(Ciphertext.fromBytes(bytes))),
    );
    const integers = (vector, scale) =>
      Array.from(vector, (element) => Math.round(Number(element) * scale) + 0);
    const last = Array.from({ length: 8192 }, (_, row) => ROWS[8192 + row]?.cents);
    expect(integers(value, scheme === 'ckks' ? 2 ** 24 : 1)).toEqual(last.map((cents) => cents ?? 0));
    expect(integers(present, 1)).toEqual(last.map((cents) => Number(cents !== undefined)));
  });

  test.each([
    ['--column amount', ROWS],
    ['--mask chosen --rerandomize public.key', ROWS.filter(({ chosen }) => chosen)],
  ])('computes statistics with %s', async (option, rows) => {
    await here.run(`cipherloom run table.enc --stats all ${option} -o answer.enc`);
    const [answer] = await here.json('cipherloom decrypt answer.enc --json');
    const { count, missing, ...expected } = statisticsOf(rows);
    expect(answer).toMatchObject({ column: 'amount', count, missing });
    for (const [name, value] of Object.entries(expected)) {
      const error = scheme === 'ckks' ? answer[`${name}_error`] : 0;
      expect(error).toBeLessThan(1e-6 * Math.abs(value));
      expect(Math.abs(answer[name] - value)).toBeLessThanOrEqual(error + 1e-11 * Math.abs(value));
    }
  });

  test('says what it cannot do', async () => {
    here.save('fine.csv', 'x\n3.14159265358979312\n');
    await here.refuses(
      'cipherloom run table.enc --stats max -o x',
      2,
      /needs comparisons, which only TFHE and columns have/,
    );
    await here.refuses("cipherloom filter table.enc 'amount > 0' -o x", 2, /--mask/);
    const places = scheme === 'bfv' ? 13 : 8;
    await here.refuses('cipherloom encrypt fine.csv -o x', 3, `Round them with --decimals ${places}.`);
    await here.run(`cipherloom encrypt fine.csv --decimals ${places} -o fine.enc`);
    expect(await here.json('cipherloom decrypt fine.enc --json')).toEqual([
      { x: Number(Math.PI.toFixed(places)) },
    ]);
  });

  test('answers a question that was written after the keys were made', async () => {
    const module = (body) =>
      `import { circuit, vector } from 'cipherloom/${scheme}';
       export default circuit({ x: vector(3, { range: [-9, 9] }) }, ({ x }) => ({ y: ${body} }));`;
    here.save('first.mjs', module('x.neg()'));
    here.save('later.mjs', module('x.slice(1).square().sum()'));
    here.save('three.csv', 'x\n1\n-2\n3\n');
    const keygen =
      'cipherloom keygen --circuit first.circuit --client-key any-client --server-key any-server';
    await here.run(`cipherloom compile first.mjs -o first.circuit
      ${keygen} --depth 2 --magnitude 1e3
      cipherloom encrypt three.csv --circuit first.circuit --key any-client -o three.enc
      cipherloom compile later.mjs -o later.circuit
      cipherloom run three.enc --circuit later.circuit --key any-server -o later.enc`);
    const [, answer] = (await here.run('cipherloom decrypt later.enc --key any-client')).split('\n');
    expect(Number(answer)).toBeCloseTo(13, 3);

    await here.refuses(`${keygen} --depth 2`, 2, /need --depth, --magnitude/);
    await here.refuses(`${keygen} --depth 2 --magnitude 0`, 2, /above zero/);
    await here.refuses('cipherloom keygen --depth 2 --magnitude 9', 2, /are for BFV and CKKS/);
  });

  test("runs a user's circuit on columns, with a plain matrix", async () => {
    here.save(
      'model.mjs',
      `import { circuit, matrix, matVec, plain, vector } from 'cipherloom/${scheme}';
       export default circuit({ x: vector(3, { range: [-9, 9] }), weights: plain(matrix(2, 3, { range: [0, 9] })) },
         ({ x, weights }) => ({ y: matVec(weights, x), sums: [x.dot(x), x.sum()] }));`,
    );
    here.save('weights.json', '[[1, 0, 2], [0, 3, 0]]');
    here.save('x.csv', 'x\n1\n-2\n3\n4\n5\n6\n');
    const shareable = scheme === 'ckks' ? '--shareable' : '';
    await here.run(`cipherloom compile model.mjs -o model.circuit
      cipherloom keygen --circuit model.circuit --client-key mine --server-key theirs ${shareable}
      cipherloom encrypt x.csv --circuit model.circuit --key mine -o x.enc
      cipherloom run x.enc --circuit model.circuit --key theirs --plain weights=@weights.json -o y.enc`);
    const csv = await here.run(`cipherloom decrypt y.enc --key mine ${shareable}`);
    expect(csv.replace(/[\d.]+/g, (number) => String(Number(Number(number).toFixed(3))))).toBe(
      'y,sums[0],sums[1]\n7,14,2\n-6,,\n16,77,15\n15,,\n',
    );
    expect(await here.run('cipherloom inspect model.circuit')).toContain(
      'weights: plain matrix(2, 3) from 0 to 9',
    );

    here.save('x.csv', 'x\n1\n10\n3\n');
    await here.refuses(
      'cipherloom encrypt x.csv --circuit model.circuit --key mine -o x',
      3,
      /^Line 3, column 'x': .*range/,
    );
  });
});
