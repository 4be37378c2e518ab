/** A device gets enough rows in each call to fill it, and no more than a fixed amount of memory holds. */
import { expect, test } from 'vitest';
import { runOnRecords } from '#internal/cli/circuits/outputs';
import { loadAdapter } from '#internal/cli/statistics/adapters';
import { GPU } from '#internal/rlwe/program/tuning';

const MEGABYTE = 2 ** 20;
const ciphertextOf = (bytes, label) => ({ label, toBytes: () => ({ length: bytes }) });

/** An evaluator that notes its calls, and gives each row's `x` back. */
function recorder(kind) {
  const calls = [];
  const runAll = async (_, rows) => calls.push(rows) && rows.map(({ x }) => ({ total: x }));
  return { calls, evaluator: { device: { kind }, runAll } };
}

async function gather(source) {
  const items = [];
  for await (const item of source) items.push(item);
  return items;
}

async function runCircuit(kind, bytes, count) {
  const records = Array.from({ length: count }, (_, row) => ({
    x: ciphertextOf(bytes, row),
    unused: ciphertextOf(2 ** 30),
  }));
  const file = { description: { records: count }, records: () => records };
  const circuit = { value: { inputs: { x: {}, w: { kind: 'plain' } } } };
  const { calls, evaluator } = recorder(kind);
  const results = await gather(runOnRecords(evaluator, circuit, file, { w: [1, 2] }, () => {}));
  expect(results.map(({ total }) => total.label)).toEqual([...records.keys()]);
  expect(new Set(calls.flat().map(({ w }) => w)).size).toBe(1);
  return calls.map(({ length }) => length);
}

test.each(['cuda', 'cluster'])('%s gets all the rows that a GPU has in flight', async (kind) => {
  for (const bytes of [MEGABYTE / 8, 8 * MEGABYTE]) {
    const [, ...sizes] = (await runCircuit(kind, bytes, 5000)).slice(0, -1);
    expect(2 * bytes * Math.min(...sizes)).toBeGreaterThanOrEqual(GPU.lookAhead * GPU.batch.hostBytes);
    expect(2 * bytes * Math.max(...sizes)).toBeLessThanOrEqual(256 * MEGABYTE);
  }
});

test('a CPU gets less, and huge records go one by one from the start', async () => {
  expect(await runCircuit('native', MEGABYTE, 100)).toEqual([16, 32, 32, 20]);
  expect(await runCircuit('native', 100 * MEGABYTE, 3)).toEqual([1, 1, 1]);
});

test("the columns of a wide table share a statistic's calls, and each gets its own totals", async () => {
  const columns = Array(40).fill({ bits: 8, hasGaps: false });
  const chosen = [...columns.keys()].slice(8);
  const records = Array.from({ length: 8 }, (_, row) =>
    Object.fromEntries(
      columns.map((_, place) => [`${place}.value`, ciphertextOf(MEGABYTE / 2, [row, place])]),
    ),
  );
  const query = {
    description: { rows: 8 * 8192, columns },
    chosen,
    statistics: ['variance'],
    conditions: [],
  };
  const { calls, evaluator } = recorder('cuda');
  const results = await gather((await loadAdapter('bfv')).summarise(query).run(evaluator, records, () => {}));
  expect(calls.map(({ length }) => length)).toEqual([8 * 32, 8 * 32]);
  for (const part of ['sum', 'squares']) {
    expect(results.map((result) => chosen.map((_, index) => result[`${index}.${part}`].label))).toEqual(
      records.map((_, row) => chosen.map((place) => [row, place])),
    );
  }
});
