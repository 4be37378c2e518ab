/** BFV and CKKS are deterministic, so stored keys and inputs pin what is written and what a run computes. */
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import { Committee, Party } from 'cipherloom/multiparty';
import { afterAll, describe, expect, test } from 'vitest';
import { unpack } from '../support/container.ts';

const read = (name) => readFileSync(new URL(`v1/${name}.bin`, import.meta.url));
const on = { device: await openDevice('wasm', { threads: 1 }) };
afterAll(() => on.device.close());

const hashOf = (bytes) => createHash('sha256').update(bytes).digest('hex').slice(0, 12);

/** The level, the bound on the noise and a hash of the polynomials. */
function summaryOf(ciphertext) {
  const { header, payload } = unpack(ciphertext.toBytes());
  return `${header.level} ${header.noiseBits.toFixed(6)} ${hashOf(payload)}`;
}

const OUTPUTS = {
  bfv: {
    arithmetic: '1 -17.127594 906c468af9d3',
    moved: '1 -22.863436 4dc87501ce45',
    reduced: '1 -24.030191 a858e73bfdda',
    quadratic: '1 -17.150349 3aa9c909fb90',
    switched: '1 -41.863460 892ac37cde8a',
  },
  ckks: {
    arithmetic: '1 -12.387812 ead6640356cc',
    moved: '0 -15.046693 50fb7c8d7d7c',
    reduced: '1 -11.567467 61bc082c5fa5',
    quadratic: '1 -12.642360 97112397f219',
    statistics: '0 -11.623415 3548465d56db',
    conjugate: '0 -15.306230 724fb9374b84',
    half: '0 -15.108026 d05b1fe11668',
    switched: '2 -16.035625 cf9a58a02b84',
  },
};

describe.each([
  ['bfv', bfv],
  ['ckks', ckks],
])('%s', (name, library) => {
  const open = (Class, file, ...options) => Class.fromBytes(read(`${name}-${file}`), ...options);

  test.each([
    ['Circuit', 'circuit'],
    ['Ciphertext', 'fresh-ciphertext'],
    ['Ciphertext', 'computed-ciphertext'],
    ['ClientKey', 'client-key'],
    ['PublicKey', 'public-key'],
    ['ServerKey', 'server-key'],
    ['SwitchKey', 'switch-key'],
  ])('a %s is written as it was stored in %s', (kind, file) => {
    expect(Buffer.from(open(library[kind], file).toBytes()).equals(read(`${name}-${file}`))).toBe(true);
  });

  test('a run and a key switch give the same ciphertexts every time', async () => {
    await using evaluator = await library.createEvaluator(open(library.ServerKey, 'server-key'), on);
    const x = open(library.Ciphertext, 'fresh-ciphertext');
    const outputs = {
      ...(await evaluator.run(open(library.Circuit, 'circuit'), { x, m: [[1, 0, 2, 3]] })),
      switched: await evaluator.switchKey(x, open(library.SwitchKey, 'switch-key')),
    };
    const summaries = Object.entries(outputs).map(([output, value]) => [output, summaryOf(value)]);
    expect(Object.fromEntries(summaries)).toEqual(OUTPUTS[name]);
  });
});

test.each([
  ['committee', Committee],
  ['party', Party],
])('a %s is written as it was stored', (file, Class) => {
  expect(Buffer.from(Class.fromBytes(read(file), on).toBytes()).equals(read(file))).toBe(true);
});
