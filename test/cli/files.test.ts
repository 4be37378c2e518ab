/** No secret is lost and no file is left half made, whatever goes wrong. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'cipherloom';
import { beforeAll, expect, test, vi } from 'vitest';
import { ROOT } from '../support/environment.ts';
import { CLI } from '../support/processes.ts';
import { Workspace } from './workspace.ts';

const here = new Workspace();

beforeAll(async () => {
  here.save('small.csv', 'x\n1\n200\n');
  here.save('large.csv', `x\n${'4000000000\n'.repeat(20_000)}`);
  await here.run('umask 0; cipherloom keygen --insecure; cipherloom encrypt small.csv -o small.enc');
});

test('a secret key is private, and is replaced only on request', async () => {
  const key = here.read('client.key');
  expect(statSync(here.path('client.key')).mode & 0o777).toBe(0o600);
  await here.refuses('cipherloom keygen --insecure --server-key other.key', 5, /client.key already exists/);
  await here.refuses('cipherloom decrypt small.enc -o client.key', 5, /holds a secret key/);
  expect(here.read('client.key')).toEqual(key);

  here.save('old.key', 'old');
  await here.run('cipherloom keygen --insecure --client-key old.key --server-key other.key --force');
  expect(statSync(here.path('old.key')).mode & 0o777).toBe(0o600);
  await here.refuses(
    'cipherloom decrypt small.enc --key old.key',
    3,
    /small.enc was encrypted under the tfhe key/,
  );
});

test.each([
  ["a committee's party", () => readFileSync(join(ROOT, 'test/golden/v1/party.bin'))],
  ['a key cut short', () => here.read('client.key').subarray(0, 14)],
  ['a key with a damaged signature', () => here.read('client.key').with(0, 0x3f)],
  ['a kind from a later release', () => here.read('client.key').with(10, 200)],
])('%s is not written over', (_, contents) => {
  here.save('precious', contents());
  return here.refuses('cipherloom decrypt small.enc -o precious', 5, /holds a secret key/);
});

test('two keys cannot go to one file by way of a link', async () => {
  here.save('kept.key', 'old');
  await here.run('ln -s kept.key link.key');
  const command = 'cipherloom keygen --insecure --force --client-key kept.key --server-key link.key';
  await here.refuses(command, 5, /link.key is another output of this command/);
  expect(String(here.read('kept.key'))).toBe('old');
});

test('text that looks like the start of a key is written over', async () => {
  here.save('flowers.csv', 'BLOOM\n1\n');
  await here.run('cipherloom decrypt small.enc -o flowers.csv');
  expect(here.read('flowers.csv', 'utf8')).toBe('x\n1\n200\n');
});

test('when the disk refuses more, the old output stays and no half of a key pair appears', async () => {
  const before = here.read('small.enc');
  await here.refuses(
    'ulimit -f 50; cipherloom encrypt large.csv -q -o small.enc',
    5,
    /Cannot write small.enc: file too large/,
  );
  expect(here.read('small.enc')).toEqual(before);
  await here.refuses(
    'ulimit -f 50; cipherloom keygen --insecure --client-key a --server-key b',
    5,
    /Cannot write b/,
  );
  await here.refuses('cipherloom decrypt small.enc >/dev/full', 5, /no space left/);
});

test.each(['SIGINT', 'SIGKILL'])('%s leaves no half-made output', async (signal) => {
  const name = `${signal}.enc`;
  const traces = () => here.files().filter((file) => file.includes(name));
  const child = spawn(process.execPath, [CLI, 'encrypt', 'large.csv', '-o', name], {
    cwd: here.folder,
    stdio: 'ignore',
  });
  await vi.waitUntil(() => traces().some((file) => statSync(here.path(file)).size > 0), 60_000);
  child.kill(signal);
  await once(child, 'exit');
  expect(traces()).toEqual(signal === 'SIGINT' ? [] : [`.${name}.${child.pid}.partial`]);
  await here.run(`cipherloom encrypt small.csv -o ${name}`);
  expect(traces()).toEqual([name]);
});

test.each([
  ['cut short', (bytes) => bytes.subarray(0, -1), /cut short/],
  ['cut between two ciphertexts', (bytes) => bytes.subarray(0, bytes.lastIndexOf('LOOM') - 1), /cut short/],
  ['with a flipped bit', (bytes) => bytes.with(-40, bytes.at(-40) ^ 1), /checksum/],
  [
    'damaged where a ciphertext starts',
    (bytes) => bytes.with(bytes.lastIndexOf('LOOM'), 0),
    /damaged at byte|signature/,
  ],
  ['with more at its end', (bytes) => Buffer.concat([bytes, bytes]), /more bytes after/],
])('a table that is %s prints no row', (_, damage, message) => {
  here.save('damaged.enc', damage(here.read('small.enc')));
  expect(() => inspect(here.read('damaged.enc'))).toThrow(message);
  return here.refuses('cipherloom decrypt damaged.enc', 3, message);
});

test.each([
  ['encrypt small.csv -o small.csv', 5, /one of this command's inputs/],
  ['encrypt small.csv -o absent/x', 5, /no such file or directory/],
  ['encrypt absent.csv -o x', 3, /^Cannot read absent.csv/],
  ['run small.csv -o x', 3, /^small.csv is not an encrypted table/],
  ['run small.enc --key client.key -o x', 3, /holds a client key, where a server key is needed/],
  ['run small.enc --device cuda:99 -o x', 4, /NVIDIA GPU|no device cuda:99/],
  ['run small.enc --json', 2, /^\{"error":\{"code":"USAGE","message":".*--output/],
])('%s is refused', (command, status, message) => here.refuses(`cipherloom ${command}`, status, message));

test('inspect says what a server sees', async () => {
  const [key, table] = await here.json('cipherloom inspect client.key small.enc --json');
  expect(key).toMatchObject({ kind: 'client key', scheme: 'tfhe', insecure: true });
  expect(table).toMatchObject({
    keyId: key.keyId,
    rows: 2,
    columns: [{ name: 'x', bits: 8, hasGaps: false }],
  });
});

test("the library's inspect describes a table's file", () => {
  const bytes = here.read('small.enc');
  expect(inspect(bytes)).toMatchObject({
    kind: 'table',
    scheme: 'tfhe',
    byteLength: bytes.length,
    content: 'columns',
    rows: 2,
    columns: [{ name: 'x', kind: 'number', bits: 8 }],
  });
  const golden = new Uint8Array(readFileSync(join(ROOT, 'test/golden/v1/toy-statistics.bin')));
  expect(inspect(golden.buffer)).toMatchObject({ content: 'statistics', rows: 3, statistics: ['sum'] });
});

const spoilt = (bytes, text) => bytes.with(bytes.indexOf(text), 0x7a);

test.each([
  [
    'cut short',
    (bytes) => bytes.subarray(0, -1),
    /^bad.key: This server key is cut short: it has [\d,]+ bytes of/,
  ],
  ['cut in its header', (bytes) => bytes.subarray(0, 40), /cut short: it has 40 bytes of/],
  ['empty', (bytes) => bytes.subarray(0, 0), /^bad.key is not a (server key|Cipherloom file)/],
  ['with a flipped bit', (bytes) => bytes.with(-40, bytes.at(-40) ^ 1), /^bad.key: .*checksum/],
  ['damaged in its kind', (bytes) => bytes.with(10, 4), /checksum/],
  ["damaged in its scheme's name", (bytes) => spoilt(bytes, 'tfhe'), /checksum/],
  ["damaged in its parameters' name", (bytes) => spoilt(bytes, inspect(bytes).parameters), /checksum/],
  ['with more at its end', (bytes) => Buffer.concat([bytes, bytes]), /more bytes after its server key/],
])('a server key that is %s is refused as that', async (_, damage, message) => {
  here.save('bad.key', damage(here.read('server.key')));
  await here.refuses('cipherloom run small.enc --key bad.key -o x', 3, message);
  await here.refuses('cipherloom inspect bad.key', 3, message);
});

test('keygen and inspect give the size of a server key that the disk does', async () => {
  const { files } = await here.json('cipherloom keygen --insecure --client-key c --server-key s --json');
  expect(files.map(({ bytes }) => bytes)).toEqual([here.read('c').length, here.read('s').length]);
  expect(await here.json('cipherloom inspect s --json')).toEqual([{ path: 's', ...inspect(here.read('s')) }]);
});
