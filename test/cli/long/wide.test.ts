/** Tables that are wide: work grows in step with the columns, and a row has a limit. */
import { beforeAll, expect, test } from 'vitest';
import { survey } from '../reader.ts';
import { Workspace } from '../workspace.ts';

const here = new Workspace();

/** Counts the calls of every function of the command line, as V8's coverage sees them. */
const PROBE = `
  const session = new (require('node:inspector').Session)();
  session.connect();
  session.post('Profiler.enable');
  session.post('Profiler.startPreciseCoverage', { callCount: true });
  process.on('exit', () => session.post('Profiler.takePreciseCoverage', (_, { result }) => {
    const functions = result.filter(({ url }) => url.includes('/dist/cli/')).flatMap((script) => script.functions);
    console.error('calls', functions.reduce((total, { ranges }) => total + ranges[0].count, 0));
  }));`;

beforeAll(async () => {
  here.save('probe.cjs', PROBE);
  await here.run('cipherloom keygen --insecure');
});

async function callsOf(command) {
  const { status, stderr } = await here.attempt(
    `node -r ./probe.cjs node_modules/.bin/cipherloom ${command}`,
  );
  expect(status, stderr).toBe(0);
  return Number(/calls (\d+)/.exec(stderr)[1]);
}

test('ten times the columns take at most ten times the work', async () => {
  const runs = [];
  for (const width of [100, 1000]) {
    const values = Array.from({ length: width }, (_, index) => index % 7);
    const table = `${values.map((_, index) => `c${index}`)}\n${values}\n`;
    here.save('table.csv', table);
    runs.push([
      await callsOf('encrypt table.csv -o table.enc'),
      await callsOf('decrypt table.enc -o back.csv'),
      await callsOf('run table.enc --stats max -o answer.enc'),
      await callsOf('decrypt answer.enc -o answer.json'),
    ]);
    expect(here.read('back.csv', 'utf8')).toBe(table);
    expect(JSON.parse(here.read('answer.json')).map(({ max }) => max)).toEqual(values);
  }
  for (const [step, few] of runs[0].entries()) {
    expect(runs[1][step]).toBeGreaterThan(2 * few);
    expect(runs[1][step]).toBeLessThan(11 * few);
  }
});

test('a row past the limit is not blamed on a quote', () =>
  expect(survey(`a,b\n1,2\n"${'x'.repeat(2 ** 26 + 2)}",3\n`)).rejects.toThrow(
    /the row that starts on line 3 is longer than the limit of 64 MB\.$/,
  ));
