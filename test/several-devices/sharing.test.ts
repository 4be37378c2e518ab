/** The sharing of rows on a simulated clock, where a device's work is a wait. So these times are exact. */
import { openDevice } from 'cipherloom';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { share } from '#internal/circuit/team/sharing';
import { Team } from '#internal/circuit/team/team';
import { Device } from '#internal/device/device';
import { NO_BUFFER } from '#internal/device/workspace';
import { catchWarnings, fault } from './support.ts';

const real = await openDevice('wasm', { threads: 1 });
const handles = [0, 1, 2].map(() => new Device(real.backend));
afterAll(() => real.close());

/** Each device is `{ probed, actual, setUp, failsAt }`, in milliseconds for a row, before the first batch, and as a row's number. */
async function simulate(devices, rows, { calls = 1, keeps = false } = {}) {
  const kits = devices.map((device) => ({
    ...device,
    rows: 0,
    probe: async () => 1 / (device.probed ?? device.actual),
  }));
  const team = await Team.open(
    { device: handles.slice(0, kits.length) },
    async ({ device }) => kits[handles.indexOf(device)],
  );
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const wait = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
  const job = {
    kind: {},
    inputs: Array.from({ length: rows }, (_, index) => index),
    total: rows,
    residentsOf: () => [],
    async run(seat, inputs, { onProgress }) {
      const { kit } = seat;
      if (kit.rows === 0 && kit.setUp) await wait(kit.setUp);
      for (let done = 1; done <= inputs.length; done++) {
        if (kit.rows++ === kit.failsAt) throw fault();
        await wait(kit.actual);
        onProgress({ fraction: done / inputs.length });
      }
      if (keeps) seat.keep(NO_BUFFER);
      return inputs.map((input) => [input, kits.indexOf(kit)]);
    },
  };
  const [times, fractions] = [[], []];
  let outputs;
  for (let call = 0; call < calls; call++) {
    const start = performance.now();
    const watchers = { onProgress: ({ fraction }) => fractions.push(call + fraction) };
    const running = team
      .call({}, (crew) => share(crew, job, watchers))
      .finally(() => times.push(performance.now() - start));
    await vi.runAllTimersAsync();
    outputs = await running;
    expect(outputs.map(([input]) => input)).toEqual(job.inputs);
  }
  await team.close();
  expect(fractions).toEqual(fractions.toSorted((a, b) => a - b));
  return { times, makers: outputs.map(([, maker]) => maker) };
}

test.each([
  ['equal', [{ actual: 10 }, { actual: 10 }]],
  ['unequal', [{ actual: 70 }, { actual: 10 }, { actual: 20 }]],
  [
    'misjudged',
    [
      { actual: 30, probed: 10 },
      { actual: 10, probed: 20 },
    ],
  ],
])('%s devices finish within 3% of their combined rate', async (_, devices) => {
  const ideal = 400 / devices.reduce((rate, { actual }) => rate + 1 / actual, 0);
  for (const time of (await simulate(devices, 400, { calls: 2 })).times)
    expect(time).toBeLessThan(1.03 * ideal);
});

test.each([2, 3, 10, 100].flatMap((rows) => [3, 50, 5000].map((factor) => [rows, factor])))(
  'on %i rows, a device that is %i times slower than its probe costs at most two rows',
  async (rows, factor) => {
    const { times } = await simulate([{ actual: 100 * factor, probed: 100 }, { actual: 100 }], rows, {
      calls: 3,
    });
    expect(times[0]).toBeLessThanOrEqual(100 * (rows + 2));
    expect(times[2]).toBeLessThanOrEqual(100 * rows);
  },
);

test('a device that was slow only to start keeps its share', async () => {
  const { times } = await simulate([{ actual: 10 }, { actual: 10, setUp: 5000 }], 40, { calls: 2 });
  expect(times[0]).toBeLessThanOrEqual(450);
  expect(times[1]).toBeLessThanOrEqual(220);
});

test('what a failed device had finished is kept, unless it stayed on that device', async () => {
  catchWarnings();
  const devices = [{ actual: 10 }, { actual: 10, failsAt: 60 }];
  expect((await simulate(devices, 200)).makers).toContain(1);
  vi.useRealTimers();
  expect((await simulate(devices, 200, { keeps: true })).makers).not.toContain(1);
});
