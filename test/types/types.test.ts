import { expect, test } from 'vitest';
import { runNode } from '../support/processes.ts';

test('the published types infer what they should, and refuse the rest', async () => {
  const { status, stdout } = await runNode(['node_modules/typescript/bin/tsc', '-p', 'test/types']);
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});

test('leaving out what is internal leaves no declaration dangling', async () => {
  const { status, stdout } = await runNode([
    'node_modules/typescript/bin/tsc',
    '-p',
    'test/types/declarations.json',
  ]);
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});

test('the reports of the public API, and its manual, are current', async () => {
  expect(await runNode(['build/scripts/api.js', '--check'])).toMatchObject({ status: 0, stderr: '' });
});
