/** Large tables stream: ten times the rows take no more memory. */
import { beforeAll, expect, test } from 'vitest';
import { Workspace } from '../workspace.ts';

const here = new Workspace();

/** Prints the most that the process ever kept alive, which unlike its size does not depend on when garbage is collected. */
const PROBE = `
  let most = 0;
  setInterval(() => {
    // The second collection waits for the buffers that the first one freed.
    gc();
    gc();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    most = Math.max(most, heapUsed + arrayBuffers);
  }, 250).unref();
  process.on('exit', () => console.error('alive', most));`;

beforeAll(() => here.save('probe.cjs', PROBE));

async function measure(command) {
  const { status, stderr } = await here.attempt(
    `node --expose-gc -r ./probe.cjs node_modules/.bin/cipherloom ${command}`,
  );
  expect(status, stderr).toBe(0);
  const megabytes = Number(/alive (\d+)/.exec(stderr)[1]) / 2 ** 20;
  expect(megabytes).toBeGreaterThan(0);
  return { megabytes, stderr };
}

test('a TFHE table of 82,000 rows takes the memory of one of 8,200', async () => {
  await here.run('cipherloom keygen --insecure');
  const runs = [];
  for (const rows of [8200, 82_000]) {
    // The notes make the larger file 40 MB, which could not be held unnoticed.
    here.save('table.csv', `x,note\n${`1,${'n'.repeat(500)}\n`.repeat(rows)}`);
    runs.push([
      await measure('encrypt table.csv --column x -o table.enc'),
      await measure('run table.enc --stats count -o answer.enc'),
      await measure('decrypt table.enc -o back.csv'),
    ]);
    expect(here.read('back.csv', 'utf8')).toBe(`x\n${'1\n'.repeat(rows)}`);
    expect(await here.json('cipherloom decrypt answer.enc --json')).toMatchObject([{ count: rows }]);
  }
  // What `run` holds swings by some 25 MB within each batch, and the samples may fall anywhere in that.
  const slack = [4, 40, 4];
  for (const [step, small] of runs[0].entries())
    expect(runs[1][step].megabytes).toBeLessThan(small.megabytes + slack[step]);
  expect(runs[1][0].stderr).toMatch(/^Encrypting: \d+%, about \d+ (s|min) left$/m);
});
