import { expect, test } from 'vitest';
import { runNode } from '../support/processes.ts';

test('the published types infer what they should, and refuse the rest', async () => {
  const { status, stdout } = await runNode(['node_modules/typescript/bin/tsc', '-p', 'test/types']);
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
