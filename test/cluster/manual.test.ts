import { describe, expect, test } from 'vitest';
import { followPage, Workspace } from '../cli/workspace.ts';
import { hasProgram } from '../support/environment.ts';
import { CLI } from '../support/processes.ts';
import { expectCleanedUp, newCluster } from './support.ts';

describe.skipIf(!hasProgram('redis-server'))('with a worker running', () => {
  const here = new Workspace();

  async function startCluster() {
    const { cluster } = await newCluster();
    await cluster.startRedis();
    return {
      cluster,
      worker: await cluster.startWorker(),
      env: { REDIS_URL: cluster.redis, STORE: cluster.store },
    };
  }

  test("the manual's example prints what it says", async () => {
    await followPage(here, 'cluster.md', (await startCluster()).env);
  });

  test('Ctrl-C withdraws the jobs of a run', async () => {
    const { cluster, worker, env } = await startCluster();
    here.save('long.csv', `x\n${'60000\n'.repeat(1000)}`);
    await here.run('cipherloom keygen --insecure --force; cipherloom encrypt long.csv -o long.enc');
    const files = [here.path('long.enc'), '--key', here.path('server.key'), '-o', here.path('never.enc')];
    const address = ['--redis', env.REDIS_URL, '--store', env.STORE];
    const client = cluster.spawn(process.execPath, [CLI, 'run', ...files, ...address, '--stats', 'all']);
    await worker.printed(/^Started/);
    expect(await client.stop('SIGINT')).toBe(130);
    expect(here.files().join()).not.toContain('never');
    await expectCleanedUp(cluster);
  });

  test('the command line has it re-randomise, and names a store that cannot take the key', async () => {
    const { env } = await startCluster();
    here.save('table.csv', 'x\n4\n7\n');
    const run = 'cipherloom run -q table.enc --redis "$REDIS_URL" --store "$STORE"';
    await here.run(
      'cipherloom keygen --insecure --force --public-key public.key; cipherloom encrypt table.csv -o table.enc',
    );
    expect(await here.attempt(`ulimit -f 50; ${run} -o a.enc`, env)).toMatchObject({
      status: 3,
      stderr: expect.stringMatching(/cannot take the [\d,]+ bytes of keys\/.*EFBIG.*Raise its limit.*\n$/),
    });
    const flags = ['', '', '--rerandomize public.key', '--rerandomize public.key'];
    const script = flags.map((flag, index) => `${run} ${flag} -o ${index}.enc`).join('\n');
    expect(await here.attempt(script, env)).toMatchObject({ status: 0, stderr: '' });
    const files = flags.map((_, index) => here.read(`${index}.enc`, 'hex'));
    expect(files.map((file) => files.indexOf(file))).toEqual([0, 0, 2, 3]);
    expect(await here.json('cipherloom decrypt 3.enc --json')).toMatchObject([{ count: 2, sum: 11 }]);
  });

  test('the command line has it filter and total columns, with many reductions at once', async () => {
    const { env } = await startCluster();
    const names = [...'abcdefghijkl'];
    const rows = [names.map(() => 1), names.map((_, index) => index % 2), names.map(() => 0)];
    here.save('table.csv', [names, ...rows].join('\n'));
    const printed = await here.run(
      `cipherloom keygen --scheme columns --insecure --force >/dev/null
       cipherloom encrypt table.csv -o table.enc >/dev/null
       cipherloom filter table.enc 'b = 1' -o filter.enc >/dev/null
       cipherloom run table.enc --filter filter.enc --redis "$REDIS_URL" --store "$STORE" -o answer.enc >/dev/null
       cipherloom decrypt answer.enc --json`,
      env,
    );
    expect(JSON.parse(printed)).toMatchObject(
      names.map((column, index) => ({ column, count: 2, sum: 1 + (index % 2) })),
    );
  });

  test.each(['tfhe', 'bfv', 'ckks'])('the command line has it compute %s statistics', async (scheme) => {
    const { worker, env } = await startCluster();
    here.save('table.csv', 'x\n4\nNA\n7\n');
    const printed = await here.run(
      `cipherloom keygen --scheme ${scheme} --insecure --force >/dev/null
       cipherloom encrypt table.csv -o table.enc >/dev/null
       cipherloom run table.enc --redis "$REDIS_URL" --store "$STORE" -o answer.enc >/dev/null
       cipherloom decrypt answer.enc --json`,
      env,
    );
    expect(JSON.parse(printed)).toMatchObject([{ count: 2, missing: 1, sum: 11, mean: 5.5 }]);
    await worker.printed(/^Finished/);
  });
});
