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

async function measureQuery(rows) {
  await here.run('cipherloom query table.enc "SELECT x FROM \\"table\\"" -o query.enc');
  const steps = [
    await measure('run table.enc --query query.enc -o rows.enc'),
    await measure('decrypt rows.enc -o rows.csv'),
  ];
  expect(here.read('rows.csv', 'utf8')).toBe(`x\n${'1\n'.repeat(rows)}`);
  return steps;
}

// The notes make the larger file too big to be held unnoticed.
test.each([
  ['tfhe', 8200, 500],
  ['ckks', 100_000, 10],
])(
  'a %s table of %i rows takes the memory of one ten times as long',
  async (scheme, fewer, note) => {
    await here.run(`cipherloom keygen --scheme ${scheme} --insecure --force`);
    const runs = [];
    for (const rows of [fewer, 10 * fewer]) {
      here.save('table.csv', `x,note\n${`1,${'n'.repeat(note)}\n`.repeat(rows)}`);
      runs.push([
        await measure('encrypt table.csv --column x -o table.enc'),
        await measure('run table.enc --stats count -o answer.enc'),
        await measure('decrypt table.enc -o back.csv'),
        ...(scheme === 'tfhe' ? await measureQuery(rows) : []),
      ]);
      expect(here.read('back.csv', 'utf8')).toBe(`x\n${'1\n'.repeat(rows)}`);
      expect(await here.json('cipherloom decrypt answer.enc --json')).toMatchObject([{ count: rows }]);
    }
    if (scheme === 'ckks') {
      // The smaller table is far less than one of `run`'s batches, so the larger, which fills one, is set against three.
      here.save('table.csv', `x\n${'1\n'.repeat(30 * fewer)}`);
      await here.run('cipherloom encrypt table.csv -o table.enc');
      runs[0][1] = runs[1][1];
      runs[1][1] = await measure('run table.enc --stats count -o answer.enc');
      expect(await here.json('cipherloom decrypt answer.enc --json')).toMatchObject([{ count: 30 * fewer }]);
    }
    // What `run` holds grows by some 30 MB within each batch, and the samples may fall anywhere in that.
    // CKKS's buffers rise and fall too, by up to 7 MB in `encrypt` and 15 MB in `decrypt`; its files have 6, 56 and 170 MB.
    const slack = scheme === 'ckks' ? [10, 40, 20] : [4, 40, 4, 40, 10];
    for (const [step, small] of runs[0].entries())
      expect(runs[1][step].megabytes).toBeLessThan(small.megabytes + slack[step]);
    if (scheme === 'tfhe') expect(runs[1][0].stderr).toMatch(/^Encrypting: \d+%, about \d+ (s|min) left$/m);
  },
  600_000,
);
