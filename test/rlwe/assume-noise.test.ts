/** How many broken assumptions `decrypt` catches, by how far they are broken. docs/functions.md has this table. */
import { openDevice } from 'cipherloom';
import * as ckks from 'cipherloom/ckks';
import { afterAll, expect, test } from 'vitest';
import { BEST_CPU } from '../support/environment.ts';
import { MEANINGS } from '../support/functions.ts';
import { distanceBetween, range, total, toySession } from '../support/vectors.ts';

const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

const ASSUMED = {
  sigmoid: [-8, 8],
  tanh: [-3, 3],
  exp: [-4, 2],
  inverse: [1, 10],
  log: [1, 10],
  inverseSqrt: [1, 625],
  sqrt: [1, 10],
  relu: [-1, 1],
  sign: [-1, 1],
};
/** As shares of the assumed range's width. */
const EXCESSES = [0.001, 0.003, 0.01, 0.03, 0.1, 1];

test('one element in 16 is outside, at either end, and the result is the vector or its mean', async () => {
  const rows = EXCESSES.map((excess) => ({ excess, refused: 0, right: 0, wrong: 0, worst: 0 }));
  for (const [name, [low, high]] of Object.entries(ASSUMED)) {
    const width = high - low;
    const body = ({ x }) => {
      const each = x.assume([low, high])[name]({ gap: 0.05 });
      return { each, mean: each.mean() };
    };
    const inputs = { x: ckks.vector(16, { range: [low - width, high + width] }) };
    const subject = ckks.circuit(inputs, body, { tolerance: 1e-3 });
    await using session = await toySession(ckks, device, { circuits: [subject] });
    const inside = range(16, (index) => low + (width * (index + 0.7)) / 16.5);
    await session.open(Object.values(await session.run(subject, { x: inside.with(0, low).with(1, high) })));
    for (const row of rows) {
      for (const x of [low - row.excess * width, high + row.excess * width].map((value) =>
        inside.with(0, value),
      )) {
        const each = x.map(MEANINGS[name] ?? Math.sign);
        const wanted = { each, mean: [total(each) / 16] };
        for (const [output, ciphertext] of Object.entries(await session.run(subject, { x }))) {
          const values = await session
            .open(ciphertext)
            .catch(({ code }) => expect(code).toBe('ASSUMPTION_FAILED') && undefined);
          const share = values ? distanceBetween(values, wanted[output]) / ciphertext.errorBound : 0;
          row[values ? (share <= 1 ? 'right' : 'wrong') : 'refused']++;
          row.worst = Math.max(row.worst, share);
        }
      }
    }
  }
  console.table(rows);
  for (const { excess, refused, worst } of rows) {
    expect(worst).toBeLessThan(4);
    if (excess >= 0.1) expect(refused).toBe(36);
  }
});
