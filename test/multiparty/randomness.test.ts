/** What shares must repeat and what they must not: common masks, flooding, and the shares of release 0.1.0. */
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import * as bfv from 'cipherloom/bfv';
import { combineDecryption, combineRefresh, createRecipient, Party } from 'cipherloom/multiparty';
import { describe, expect, test } from 'vitest';
import { unpack } from '../support/container.ts';
import { expectRefusal } from '../support/encrypted.ts';
import { deviationOf, expectClose, fromResidues, levelsOf, phaseRow, rowsIn } from '../support/vectors.ts';
import { ask, cpu, SCHEMES, sampleOf, setUp } from './support.ts';

const payloadOf = (bytes) => unpack(bytes).payload;
const seedOf = (ciphertext) => payloadOf(ciphertext.toBytes()).toString('hex', 0, 32);

describe.each(SCHEMES)('%s, two of four', async (_, library, tolerance) => {
  const { type, circuit, x } = sampleOf(library);
  const { committee, parties, publicKey, evaluator, decrypt } = await setUp(library, circuit, {
    parties: 4,
    threshold: 2,
  });
  const plusOne = library.circuit({ x: type }, ({ x }) => ({ x: x.add(1) }));
  const shifted = async (x) => (await evaluator.run(plusOne, { x })).x;
  const sharesOf = (ciphertext, participants) =>
    ask(participants, (index) => parties[index].refreshShare(ciphertext, { participants }));
  const refresh = async (ciphertext, participants) =>
    combineRefresh(committee, ciphertext, await sharesOf(ciphertext, participants));

  test('disjoint sets refresh one ciphertext under different masks', async () => {
    const ciphertext = await publicKey.encrypt(type, x);
    const results = [await refresh(ciphertext, [0, 1]), await refresh(ciphertext, [2, 3])];
    expect(seedOf(results[0])).not.toBe(seedOf(results[1]));
    for (const result of results) expectClose(await decrypt(result), x, tolerance);
  });

  test('x and x + 1 get the same refresh shares, so their flooding cannot be averaged', async () => {
    const ciphertext = await publicKey.encrypt(type, x);
    const next = await shifted(ciphertext);
    const [first, second] = [await sharesOf(ciphertext, [1, 3]), await sharesOf(next, [1, 3])];
    expect(second.map(payloadOf)).toEqual(first.map(payloadOf));
    const expected = x.map((value) => value + (library === bfv ? 1n : 1));
    expectClose(await decrypt(await combineRefresh(committee, next, second)), expected, tolerance);
  });

  test('masks are known again when they come as a seed', async () => {
    const seeded = async () => refresh(await publicKey.encrypt(type, x), [0, 1]);
    const once = await seeded();
    await parties[0].decryptionShare(once, { participants: [0, 1] });
    const next = await shifted(once);
    await expectRefusal(
      () => parties[0].decryptionShare(next, { participants: [0, 2] }),
      'INVALID_ARGUMENT',
      /other participants/,
    );

    const again = await seeded();
    const shares = await ask([again, await shifted(again)], (each) => parties[0].decryptionShare(each));
    expect(payloadOf(shares[1])).toEqual(payloadOf(shares[0]));
  });

  test('every recipient gets the flooding of the decryption share, under a new encryption', async () => {
    const ciphertext = await publicKey.encrypt(type, x);
    const { header } = unpack(ciphertext.toBytes());
    const primes = levelsOf(header.ring)[header.level];
    const rowsOf = (share) => rowsIn(payloadOf(share), committee.ringDegree);
    const flooded = rowsOf(await parties[0].decryptionShare(ciphertext));
    const masks = [];
    for (const recipient of [await createRecipient(committee), await createRecipient(committee)]) {
      const rows = rowsOf(await parties[0].switchShare(ciphertext, recipient.publicKey));
      const secret = Array.from(payloadOf(recipient.clientKey.toBytes()), (value) => value - 1);
      const differences = primes.map((_, row) =>
        phaseRow(rows[row], rows[primes.length + row], secret).map((value, at) => value - flooded[row][at]),
      );
      // Only an encryption's noise is left. Two floodings would differ by more than 2^40.
      expect(deviationOf(fromResidues(differences, primes))).toBeLessThan(2 ** 10);
      masks.push(rows[primes.length]);
    }
    expect(masks[0]).not.toEqual(masks[1]);
  });
});

describe('stored refresh shares', () => {
  const read = (name) => new Uint8Array(readFileSync(new URL(`../golden/v1/${name}.bin`, import.meta.url)));
  const restore = (bytes, options) => Party.fromBytes(bytes, { device: cpu, ...options });
  const pair = { participants: [0, 2] };
  const sha256 = (part) => createHash('sha256').update(part).digest();
  const hashOf = (...parts) => sha256(Buffer.concat(parts.map(sha256)));
  const commonSeed = (committee, ...use) =>
    hashOf('common', committee.id, payloadOf(committee.toBytes()).subarray(0, 32), ...use).toString('hex');

  test('those of release 0.1.0 combine, and a party repeats the one that it gave', async () => {
    const party = restore(read('party'));
    const y = bfv.Ciphertext.fromBytes(read('joint-ciphertext'));
    const shares = [read('refresh-share-0'), read('refresh-share')];
    expect(await party.refreshShare(y, pair)).toEqual(shares[0]);
    expect(seedOf(await combineRefresh(party.committee, y, shares))).toBe(
      commonSeed(party.committee, 'refresh', y.keyId, unpack(shares[0]).header.ciphertext),
    );
  });

  test('a renewed share is kept to, has nothing in common with the old one, and does not mix with old ones', async () => {
    let saved;
    const save = (state) => {
      saved = state;
    };
    const party = restore(read('party'), { save });
    const y = bfv.Ciphertext.fromBytes(read('joint-ciphertext'));
    const renewed = await party.refreshShare(y, { ...pair, renew: true });
    expect(await restore(saved).refreshShare(y, pair)).toEqual(renewed);
    const [before, after] = [read('refresh-share-0'), renewed].map((share) =>
      rowsIn(payloadOf(share), 1).flatMap((row) => [...row]),
    );
    expect(after.filter((word, at) => word === before[at])).toEqual([]);

    for (const shares of [
      [renewed, read('refresh-share')],
      [read('refresh-share'), renewed],
    ]) {
      await expectRefusal(
        () => combineRefresh(party.committee, y, shares),
        'INVALID_SHARE',
        /party 2 used that of release 0\.1\.0.*renew/,
      );
    }
    const decryption = [read('decryption-share'), await party.decryptionShare(y, pair)];
    expect(await combineDecryption(party.committee, y, decryption)).toEqual([25n]);
    await expectRefusal(
      () => party.refreshShare(y, { renew: true }),
      'INVALID_ARGUMENT',
      /other participants/,
    );
  });

  test('those of the second derivation are written and read as the format says', async () => {
    const parties = [0, 2].map((index) => restore(read(`refresh-2-party-${index}`)));
    const shares = [0, 2].map((index) => read(`refresh-2-share-${index}`));
    const y = bfv.Ciphertext.fromBytes(read('refresh-2-ciphertext'));
    const { committee } = parties[0];
    expect(await ask(parties, (party) => party.refreshShare(y, pair))).toEqual(shares);
    expect(unpack(shares[0]).header.round).toBe('refresh 2');

    const { header, payload } = unpack(y.toBytes());
    const rows = rowsIn(payload, committee.ringDegree);
    const masks = hashOf(
      String(header.level),
      ...rows.slice(rows.length / 2).map((row) => Uint32Array.from(row)),
    );
    expect(payloadOf(read('refresh-2-party-0')).subarray(-64)).toEqual(
      Buffer.concat([masks, hashOf('0,2', '2')]),
    );
    const refreshed = await combineRefresh(committee, y, shares);
    expect(seedOf(refreshed)).toBe(commonSeed(committee, 'refresh 2', y.keyId, masks, '1', '0,2'));
    const decryption = await ask(parties, (party) => party.decryptionShare(refreshed, pair));
    expect(await combineDecryption(committee, refreshed, decryption)).toEqual([9n, 1n, 16n, 81n]);
  });
});
