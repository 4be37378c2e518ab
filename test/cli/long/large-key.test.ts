/** A server key past 2 GiB. To make one takes a minute, so here a small one is padded with keys that no run uses. */
import { createHash } from 'node:crypto';
import { appendFileSync, truncateSync } from 'node:fs';
import { expect, test } from 'vitest';
import { encodeHead, readContainer } from '#internal/format/container';
import { Workspace } from '../workspace.ts';

const here = new Workspace();

/** The added keys are all zeros, which take no room on most disks. It gives the file's length. */
function savePadded(name, key) {
  const { header, payload } = readContainer(key);
  const copies = Math.ceil(2 ** 31 / payload.length);
  const taken = new Set(header.keys.map(({ move }) => move));
  const free = [...Array(4096).keys()].filter((move) => !taken.has(move));
  const added = Array(copies)
    .fill(header.keys)
    .flat()
    .map((entry, index) => ({ ...entry, move: free[index] }));
  const parts = [payload, ...Array(copies).fill(new Uint8Array(payload.length))];
  const { head, total } = encodeHead('server key', { ...header, keys: [...header.keys, ...added] }, parts);
  const checksum = [head, ...parts].reduce((hash, part) => hash.update(part), createHash('sha256')).digest();
  here.save(name, Buffer.concat([head, payload]));
  truncateSync(here.path(name), total - checksum.length);
  appendFileSync(here.path(name), checksum);
  return total;
}

async function measure(command) {
  const { status, stdout, stderr } = await here.attempt(
    `node -r ./probe.cjs node_modules/.bin/cipherloom ${command} --json -q`,
  );
  expect(status, stderr).toBe(0);
  return { facts: JSON.parse(stdout), peakBytes: 1024 * Number(stderr) };
}

test('run holds it once, and inspect not at all', async () => {
  here.save('probe.cjs', "process.on('exit', () => console.error('%s', process.resourceUsage().maxRSS));");
  here.save('table.csv', 'x\n4\n7\n');
  await here.run('cipherloom keygen --scheme ckks --shareable; cipherloom encrypt table.csv -o table.enc');
  const byteLength = savePadded('large.key', here.read('server.key'));
  expect(byteLength).toBeGreaterThan(2 ** 31);

  const inspected = await measure('inspect large.key');
  expect(inspected.facts).toMatchObject([{ kind: 'server key', scheme: 'ckks', byteLength }]);
  expect(inspected.peakBytes).toBeLessThan(byteLength / 4);
  expect((await measure('run table.enc --key large.key -o answer.enc')).peakBytes).toBeLessThan(
    1.5 * byteLength,
  );
  expect(await here.json('cipherloom decrypt answer.enc --json')).toMatchObject([{ count: 2, sum: 11 }]);
});
