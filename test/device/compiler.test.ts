/** The libraries that `native` builds and keeps. */
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { cachedLibrary } from '#internal/device/native/cache';
import { compile } from '#internal/device/native/compiler';
import { hasDevice } from '../support/environment.ts';
import { runModule, temporaryFolder } from '../support/processes.ts';

/** Points the cache at a new folder, and returns where its files go. */
function freshCache() {
  const root = temporaryFolder();
  vi.stubEnv('XDG_CACHE_HOME', root);
  onTestFinished(() => vi.unstubAllEnvs());
  mkdirSync(join(root, 'cipherloom'), { mode: 0o700 });
  return join(root, 'cipherloom');
}

const DAMAGE = {
  emptied: (bytes) => bytes.subarray(0, 0),
  cut: (bytes) => bytes.subarray(0, bytes.length >> 1),
  'given a flipped bit': (bytes) => bytes.map((byte, index) => byte ^ Number(index === bytes.length >> 1)),
};

test.each(Object.entries(DAMAGE))('a file of the cache that is %s is made again', async (_, damage) => {
  const folder = freshCache();
  const build = vi.fn(async (path) => writeFileSync(path, 'the code of a kernel'));
  const contents = async () => readFileSync(await cachedLibrary('recipe', build), 'utf8');
  await contents();
  const names = readdirSync(folder);
  for (const name of names) {
    writeFileSync(join(folder, name), damage(readFileSync(join(folder, name))));
    expect([await contents(), await contents()]).toEqual(Array(2).fill('the code of a kernel'));
  }
  expect(build).toHaveBeenCalledTimes(3);
  expect(readdirSync(folder)).toEqual(names);
});

describe.skipIf(!hasDevice('native') || process.platform === 'win32')('native', () => {
  test('starts after its libraries are cut short, and mends them', async () => {
    const folder = freshCache();
    const open = () =>
      runModule(`import { openDevice } from 'cipherloom'; await openDevice('native', { threads: 1 });`);
    await open();
    const libraries = readdirSync(folder).filter((name) => name.endsWith('.so'));
    const paths = libraries.map((name) => join(folder, name));
    for (const path of paths) writeFileSync(path, readFileSync(path).subarray(0, 5000));
    expect(await open()).toEqual({ status: 0, stdout: '', stderr: '' });
    expect(paths.map((path) => statSync(path).size > 5000)).toEqual([true, true]);
  });

  test.each([
    ['#define __linux__ 1\n', true],
    ['#define _WIN32 1\n#define __clang__ 1\n', false],
  ])('with the macros %j, passes -fPIC and -lm: %s', async (macros, isPassed) => {
    const command = join(freshCache(), 'cc');
    const script = '#!/bin/sh\nflags="$*"\nwhile [ "$1" != -o ]; do shift; done\necho "$flags" > "$2"\n';
    writeFileSync(command, script, { mode: 0o700 });
    const flags = readFileSync(await compile({ command, macros }, ''), 'utf8').split(' ');
    expect(['-fPIC', '-lm'].map((flag) => flags.includes(flag))).toEqual([isPassed, isPassed]);
  });
});
