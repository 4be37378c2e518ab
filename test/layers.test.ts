/** Imports go one way, downwards, and nothing of Node's is reachable from a browser. */
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/environment.ts';

/** From the bottom up. A file may import from its own folder and from any earlier group. */
const LAYERS = [
  ['platform/'],
  ['support/'],
  ['kernel/'],
  ['device/'],
  ['circuit/', 'format/', 'random/'],
  ['ring/', 'bigint/'],
  ['tfhe/core/'],
  ['tfhe/blocks/'],
  ['tfhe/integer/'],
  ['rlwe/core/'],
  ['rlwe/plan/'],
  ['rlwe/search/'],
  ['tfhe/', 'rlwe/', 'index.ts'],
  ['tfhe-rs/', 'bfv/', 'ckks/'],
  ['multiparty/'],
  ['cluster/'],
  ['cli/'],
];

const SOURCE = join(ROOT, 'src');
const FILES = readdirSync(SOURCE, { recursive: true }).filter((file) => file.endsWith('.ts'));
const FOR_BROWSERS = { '#platform': 'platform/browser.ts', '#backends': 'device/backends-browser.ts' };

/** Files of ours by their path under src/, and anything else by its name. Workers' scripts count as imports. */
function importsOf(file) {
  const found = readFileSync(join(SOURCE, file), 'utf8').matchAll(
    /(?:^(?:import|export|\}).* from |import\(|new URL\()'([^']+)'/gm,
  );
  return [...found].map(([, name]) =>
    name.startsWith('.') ? join(dirname(file), name).replace(/\.js$/, '.ts') : (FOR_BROWSERS[name] ?? name),
  );
}

function placeOf(file) {
  const folder = LAYERS.flat().find((prefix) => file.startsWith(prefix));
  return { folder, level: LAYERS.findIndex((group) => group.includes(folder)) };
}

test.each(FILES)('%s imports only from below', (file) => {
  const own = placeOf(file);
  expect(own.folder).toBeDefined();
  const upward = importsOf(file)
    .filter((other) => FILES.includes(other))
    .filter((other) => placeOf(other).folder !== own.folder && placeOf(other).level >= own.level);
  expect(upward).toEqual([]);
});

test('a browser reaches only our own files and the noble packages', () => {
  const reached = new Set(FILES.filter((file) => /^((?!cli|cluster)[\w-]+\/)?index\.ts$/.test(file)));
  for (const file of reached) {
    if (FILES.includes(file)) for (const other of importsOf(file)) reached.add(other);
  }
  expect(reached).toContain('device/wasm/worker.ts');
  expect([...reached].filter((name) => !FILES.includes(name) && !name.startsWith('@noble/'))).toEqual([]);
});
