/** Circuits that are short to write and large to hold. Each is cheap or refused, and none ends the process. */
import { array, circuit, sum } from 'cipherloom/tfhe';
import { expect, test } from 'vitest';
import { runNode } from '../support/processes.ts';

const PRELUDE = `
  import { any, array, Circuit, circuit, sum } from 'cipherloom/tfhe';
  import { writeContainer } from '#internal/format/container';
  const inputs = Object.fromEntries(Array.from({ length: 38 }, (_, index) => ['x' + index, array('bool', 260000)]));
  const stored = (json) => Circuit.fromBytes(writeContainer('circuit', { scheme: 'tfhe' }, [Buffer.from(json)]));
  const withSteps = (steps) =>
    stored('{"inputs":[{"name":"x","type":"bool"}],"steps":[' + steps + '],"outputs":[{"name":"y","type":"bool","of":[1]}]}');
  const chain = (x, length) => Array.from({ length }, () => (x = x.not()));
`;

const CASES = {
  'one of ten million elements': `circuit(inputs, ({ x0, x37 }) => ({ y: x37[259999].and(x0[0]) }))`,
  'the same, stored': `Circuit.fromBytes(circuit(inputs, (all) => ({ y: Object.values(all)[37][5] })).toBytes())`,
  'one operation on many elements': `circuit(inputs, ({ x0 }) => ({ y: any(x0) }))`,
  'many free operations': `circuit({ x: 'bool' }, ({ x }) => { for (;;) x = x.not(); })`,
  'many wide values at once': `circuit({ x: 'u2048' }, ({ x }) => ({ y: sum(chain(x, 2e4).reverse().map((v) => v.cast('u2'))) }))`,
  'many stored steps': `withSteps(Array(300000).fill('{"op":"not","of":[0]}'))`,
  'many empty objects, stored': `withSteps('{},'.repeat(4e6) + '{}')`,
};

test('in a small heap', async () => {
  const attempts = Object.values(CASES).map(
    (source) =>
      `try { console.log(${source}.cost().bootstraps); } catch (error) { console.log(error.code); }`,
  );
  const flags = ['--max-old-space-size=128', '--input-type=module', '--eval'];
  const { status, stdout } = await runNode([...flags, PRELUDE + attempts.join('\n')]);
  expect({ status, lines: stdout.trim().split('\n') }).toEqual({
    status: 0,
    lines: ['1', '0', ...Array(5).fill('TOO_LARGE')],
  });
});

test('the arrays of huge inputs behave as any others', () => {
  const huge = Object.fromEntries([0, 1, 2, 3, 4].map((index) => [`unused${index}`, array('bool', 260_000)]));
  const body = ({ a, b, c, d }) => {
    const second = a[1];
    b.reverse();
    c.push(a[0]);
    return {
      a: [...a, Object.values(a)[1] === second ? second : a[0]],
      b: Array.isArray(b) ? b.map((pair) => sum(pair)) : b,
      c,
      d: Object.freeze(d).slice(d.length - 2),
    };
  };
  const types = { a: array('u4', 3), b: array(array('u4', 2), 3), c: array('u4', 1), d: array('u4', 4) };
  const { definition } = circuit({ ...types, ...huge }, body);
  const expected = circuit(types, body).definition;
  const shift = (value) => (value < 14 ? value : value + 5 * 260_000);
  expect(definition.steps).toEqual(expected.steps);
  expect(definition.outputs.map(({ values }) => values)).toEqual(
    expected.outputs.map(({ values }) => values.map(shift)),
  );
});
