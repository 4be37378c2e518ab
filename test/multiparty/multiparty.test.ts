/** Joint keys and what a committee does with ciphertexts. */
import { inspect } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import {
  Committee,
  combineDecryption,
  combineKeys,
  combineRefresh,
  combineSwitch,
  createCommittee,
  createParty,
  createRecipient,
  Party,
} from 'cipherloom/multiparty';
import { describe, expect, test } from 'vitest';
import { unpack, withHeader, withPayload } from '../support/container.ts';
import { onEveryDevice } from '../support/devices.ts';
import { expectRefusal } from '../support/encrypted.ts';
import {
  deviationOf,
  expectClose,
  fromResidues,
  levelsOf,
  phaseRow,
  productOf,
  range,
  rowsIn,
  total,
  valuesOf,
} from '../support/vectors.ts';
import { ask, cpu, SCHEMES, sampleOf, setUp } from './support.ts';

onEveryDevice((context) => {
  const cases = SCHEMES.flatMap((scheme) => [
    [...scheme, 'single', true],
    [...scheme, 'hybrid', false],
  ]);
  const chosen = context.kind === 'wasm' ? cases.filter(([, , , , insecure]) => insecure) : cases;
  test.skipIf(context.effort === 0).each(chosen)(
    '%s, case %#: two of three decrypt, refresh and switch',
    async (_, library, tolerance, keySwitching, insecure) => {
      const { type, circuit, next, x, y } = sampleOf(library);
      const options = { device: context.device, threshold: 2, insecure, parameters: { keySwitching } };
      const { committee, parties, publicKey, evaluator, decrypt } = await setUp(library, circuit, options);
      const inputs = { x: await publicKey.encrypt(type, x), y: await publicKey.encrypt(type, y) };
      const outputs = await evaluator.run(circuit, inputs);
      expectClose(await decrypt(outputs.sum), [total(x)], tolerance);

      const [pair, chosenPair] = [[parties[0], parties[2]], { participants: [2, 0] }];
      const refreshed = await combineRefresh(
        committee,
        outputs.next,
        await ask(pair, (party) => party.refreshShare(outputs.next, chosenPair)),
      );
      expect([outputs.next.depthLeft, refreshed.depthLeft]).toEqual([0, inputs.x.depthLeft]);
      const { next: again } = await evaluator.run(circuit, {
        ...inputs,
        x: library.Ciphertext.fromBytes(refreshed.toBytes()),
      });

      const recipient = await createRecipient(committee);
      const shares = await ask(pair, (party) => party.switchShare(again, recipient.publicKey, chosenPair));
      const switched = library.Ciphertext.fromBytes(
        (await combineSwitch(committee, again, recipient.publicKey, shares)).toBytes(),
      );
      expectClose(await recipient.clientKey.decrypt(switched), next(next(x, y), y), switched.errorBound);
      expect(switched.errorBound).toBeLessThanOrEqual(tolerance);
      await evaluator.close();
    },
  );
});

describe.each(SCHEMES)('%s', (_, library, tolerance) => {
  test('every set of three or more of five decrypts', async () => {
    const { type, circuit, x } = sampleOf(library, 150);
    const { publicKey, decrypt } = await setUp(library, circuit, {
      parties: 5,
      threshold: 3,
      parameters: { ringDegree: 64 },
    });
    const sets = range(32, (bits) => range(5).filter((party) => (bits >> party) & 1)).filter(
      (set) => set.length >= 3,
    );
    expect(sets).toHaveLength(16);
    for (const set of sets) expectClose(await decrypt(await publicKey.encrypt(type, x), set), x, tolerance);
  });

  test('refreshes let a value go on without end of levels', async () => {
    const { type, circuit, next, x, y } = sampleOf(library);
    const { committee, parties, publicKey, evaluator, decrypt } = await setUp(library, circuit, {
      refreshes: 6,
      parameters: { keySwitching: 'decomposed' },
    });
    const factor = await publicKey.encrypt(type, y);
    let [value, expected] = [await publicKey.encrypt(type, x), x];
    for (let round = 0; round < 6; round++) {
      const { next: spent } = await evaluator.run(circuit, { x: value, y: factor });
      await expectRefusal(() => evaluator.run(circuit, { x: spent, y: factor }), 'TOO_DEEP', /depth/);
      value = await combineRefresh(
        committee,
        spent,
        await ask(parties, (party) => party.refreshShare(spent)),
      );
      expected = next(expected, y);
    }
    expectClose(await decrypt(value), expected, tolerance);
  });

  test('flooding is 2^40 times wider than all the noise, is random in every bit, and ignores what a ciphertext claims', async () => {
    const { type, circuit, x, y } = sampleOf(library);
    const { committee, parties, publicKey, evaluator } = await setUp(library, circuit, {});
    const { next } = await evaluator.run(circuit, {
      x: await publicKey.encrypt(type, x),
      y: await publicKey.encrypt(type, y),
    });
    const { header, payload } = unpack(next.toBytes());
    const primes = levelsOf(header.ring)[header.level];
    const masks = rowsIn(payload, 256).slice(primes.length);
    const state = unpack(parties[1].toBytes());
    const negated = Array.from(
      state.payload.subarray(state.header.committeeBytes).subarray(0, 256),
      (value) => 1 - value,
    );

    const share = await parties[1].decryptionShare(next);
    const rows = rowsIn(unpack(share).payload, 256);
    const flood = fromResidues(
      primes.map((_, row) => phaseRow(rows[row], masks[row], negated)),
      primes,
    );
    const unit = library === bfv ? Number(productOf(primes)) : 2 ** header.ring.scaleBits;
    const noiseInAll = 2 ** header.noiseBits * unit * Math.sqrt(256);
    const width = Math.sqrt(12) * deviationOf(flood);
    expect(committee.statisticalSecurity).toBe(40);
    expect(width / noiseInAll).toBeGreaterThan(0.85 * 2 ** 40);
    for (let bit = 0n; bit < Math.log2(width) - 1; bit++) {
      expect(Math.abs(flood.filter((value) => (value >> bit) & 1n).length - 128), `bit ${bit}`).toBeLessThan(
        56,
      );
    }

    const modest = library.Ciphertext.fromBytes(
      withHeader(next.toBytes(), { noiseBits: header.noiseBits - 30 }),
    );
    expect(await parties[1].decryptionShare(modest)).toEqual(share);
  });
});

test('BFV with several plain moduli is refreshed and decrypted exactly', async () => {
  const type = bfv.vector(300, { range: [-(2n ** 40n), 2n ** 40n] });
  const circuit = bfv.circuit({ x: type }, ({ x }) => ({ y: x.square() }));
  const { committee, parties, publicKey, evaluator, decrypt } = await setUp(bfv, circuit, { parties: 2 });
  const x = valuesOf(type);
  const { y } = await evaluator.run(circuit, { x: await publicKey.encrypt(type, x) });
  const refreshed = await combineRefresh(committee, y, await ask(parties, (party) => party.refreshShare(y)));
  expect(await decrypt(refreshed)).toEqual(x.map((value) => value * value));
});

describe('with two of three', async () => {
  const { type, circuit, x, y } = sampleOf(bfv);
  const { committee, parties, first, second, publicKey, evaluator } = await setUp(bfv, circuit, {
    threshold: 2,
  });
  const foreign = await setUp(bfv, circuit, { threshold: 2 });
  const [ciphertext, other] = [await publicKey.encrypt(type, x), await publicKey.encrypt(type, y)];
  const shares = await ask(parties, (party) => party.decryptionShare(ciphertext));
  const combine = (list) => () => combineDecryption(committee, ciphertext, list);
  const newcomer = await createParty(committee, 1);
  const otherFirst = first.with(1, await newcomer.firstKeyShare());
  const flipped = (bytes, place) => bytes.with(place, bytes[place] ^ 1);

  test('a party asked twice gives the identical share, also after a restart', async () => {
    const restarted = Party.fromBytes(parties[2].toBytes(), { device: 'wasm' });
    expect(await restarted.firstKeyShare()).toEqual(first[2]);
    expect(await restarted.secondKeyShare(first)).toEqual(second[2]);
    expect(await restarted.decryptionShare(ciphertext)).toEqual(shares[2]);
    expect(await restarted.refreshShare(ciphertext)).toEqual(await parties[2].refreshShare(ciphertext));
  });

  test('a second set of participants is refused: after a restart, in another protocol, and for the same masks', async () => {
    let saved;
    const party = Party.fromBytes(parties[0].toBytes(), {
      device: cpu,
      save: (state) => {
        saved = state;
      },
    });
    await party.decryptionShare(other, { participants: [0, 1] });
    const shifted = bfv.circuit({ x: type }, ({ x }) => ({ x: x.add(1) }));
    const { x: sameMasks } = await evaluator.run(shifted, { x: other });
    const restarted = Party.fromBytes(saved, { device: cpu });
    for (const question of [
      () => party.decryptionShare(other, { participants: [0, 2] }),
      () => restarted.decryptionShare(other),
      () => restarted.refreshShare(other, { participants: [0, 2] }),
      () => restarted.decryptionShare(sameMasks, { participants: [0, 2] }),
    ]) {
      await expectRefusal(
        question,
        'INVALID_ARGUMENT',
        /Party 0 has given a share of this ciphertext for other participants/,
      );
    }
  });

  test('no share is given out until its record is saved', async () => {
    let isFull = true;
    const save = () => (isFull ? Promise.reject(new Error('The disk is full.')) : undefined);
    const party = Party.fromBytes(parties[0].toBytes(), { device: cpu, save });
    const fresh = await publicKey.encrypt(type, x);
    for (const _ of range(2)) await expect(party.decryptionShare(fresh)).rejects.toThrow('disk is full');
    isFull = false;
    expect(inspect(await party.decryptionShare(fresh)).kind).toBe('share');
  });

  test('common masks differ between keys, and Shamir shares are blinded', async () => {
    const { payload, header } = unpack((await combineKeys(committee, first, second)).serverKey.toBytes());
    const seeds = header.keys
      .filter(({ seeded }) => seeded)
      .map(({ move }) => Buffer.from(committee.commonSeed(`key ${move}`)));
    expect(seeds.every((seed) => payload.includes(seed))).toBe(true);
    expect(
      new Set(
        [...seeds, unpack(publicKey.toBytes()).payload.subarray(0, 32)].map((seed) => seed.toString('hex')),
      ).size,
    ).toBe(seeds.length + 1);

    // Were they not, a share of 2x would be twice a share of x, but for flooding.
    const single = await publicKey.encrypt(type, x);
    const { x: double } = await evaluator.run(
      bfv.circuit({ x: type }, ({ x }) => ({ x: x.mul(2) })),
      { x: single },
    );
    const [a, b] = await ask([single, double], async (each) =>
      rowsIn(unpack(await parties[0].decryptionShare(each, { participants: [0, 1] })).payload, 256),
    );
    const { primes } = header.ring;
    const differences = fromResidues(
      primes.map((_, row) => Array.from(a[row], (value, index) => 2 * value - b[row][index])),
      primes,
    );
    expect(deviationOf(differences) / Number(productOf(primes))).toBeGreaterThan(0.2);
  });

  test.each([
    ['missing', combine([shares[0], shares[2]]), /no decryption share from party 1\. There are 2/],
    ['none', combine([]), /parties 0, 1, 2/],
    ['repeated', combine([...shares, shares[1]]), /of party 1 was given twice/],
    [
      'too few',
      async () => {
        const fresh = await publicKey.encrypt(type, x);
        return combineDecryption(committee, fresh, [
          await parties[1].decryptionShare(fresh, { participants: [1, 2] }),
        ]);
      },
      /from party 2\. There are 1, .* at least 2/,
    ],
    [
      'claiming fewer',
      combine([withHeader(shares[0], { participants: [0] })]),
      /of party 0 does not name a party and participants/,
    ],
    [
      'for other participants',
      combine([shares[0], withHeader(shares[1], { participants: [0, 1] })]),
      /of party 1 is for parties 0, 1, and/,
    ],
    [
      'for another ciphertext',
      async () => combine(shares.with(2, await parties[2].decryptionShare(other)))(),
      /of party 2 was made for another ciphertext/,
    ],
    ['of another round', combine(shares.with(0, first[0])), /of party 0 is not one.*'first key'/],
    [
      'of another committee',
      () => combineKeys(committee, first.with(2, foreign.first[2]), second),
      /of party 2 belongs to committee/,
    ],
    [
      'of another joint key',
      () => combineKeys(committee, otherFirst, second),
      /of party 0 was made for another joint key/,
    ],
    ['cut short', combine(shares.with(1, shares[1].subarray(0, 900))), /of party 1 is malformed.*cut short/],
    ['damaged', combine(shares.with(1, flipped(shares[1], 900))), /of party 1 is malformed.*checksum/],
    [
      'unreduced',
      combine(
        shares.with(
          2,
          withPayload(shares[2], (payload) => payload.fill(255, 0, 4)),
        ),
      ),
      /of party 2 is malformed.*below its prime/,
    ],
    ['not bytes', combine([shares[0], 'share']), /at place 1 of the list/],
    [
      'wrongly sealed',
      () =>
        parties[0].acceptKeyShares(
          second.with(
            1,
            withPayload(second[1], (payload) => flipped(payload, 2000)),
          ),
        ),
      /party 1 .* for party 0 does not open/,
    ],
    [
      'not its own',
      () => parties[1].secondKeyShare(otherFirst),
      /of party 1 is not the one that this party made/,
    ],
    [
      'a second first round',
      () => parties[0].secondKeyShare(otherFirst),
      /Party 0 has answered other first shares/,
    ],
  ])('a share that is %s is refused by its party', async (_, action, message) => {
    await expectRefusal(action, 'INVALID_SHARE', message);
  });

  test.each([
    [() => parties[0].decryptionShare(other, { participants: [0] }), 'INVALID_ARGUMENT', /threshold of 2/],
    [
      () => parties[0].decryptionShare(other, { participants: [1, 2] }),
      'INVALID_ARGUMENT',
      /Party 0 is not among/,
    ],
    [() => parties[0].decryptionShare(other, { participants: [0, 0] }), 'INVALID_ARGUMENT', /twice/],
    [() => foreign.parties[0].decryptionShare(ciphertext), 'KEY_MISMATCH', /belongs to key/],
    [() => newcomer.decryptionShare(ciphertext), 'MISSING_KEY', /secondKeyShare/],
    [() => parties[0].switchShare(ciphertext, publicKey), 'KEY_MISMATCH', /createRecipient/],
    [() => createParty(committee, 3), 'INVALID_ARGUMENT', /from 0 to 2/],
    [
      () => createCommittee({ circuits: [circuit], parties: 3, threshold: 1 }),
      'INVALID_ARGUMENT',
      /'threshold'.* from 2 to 3/,
    ],
    [
      () => createCommittee({ circuits: [circuit, sampleOf(ckks).circuit], parties: 2 }),
      'INVALID_ARGUMENT',
      /Circuit 1/,
    ],
    [
      () => Committee.fromBytes(withHeader(committee.toBytes(), { threshold: 3 })),
      'CORRUPT',
      /id is not that of its contents/,
    ],
    [combine(shares[0]), 'INVALID_ARGUMENT', /array or another iterable/],
  ])('mistake %# is named', async (action, code, message) => {
    await expectRefusal(action, code, message);
  });

  test('a party will not join a committee whose flooding is too narrow for its circuits', async () => {
    const { charter } = committee;
    const parameters = { ...charter.parameters, hiddenNoiseBits: charter.parameters.hiddenNoiseBits - 10 };
    const stingy = Committee.fromBytes(new Committee({ ...charter, parameters }, {}).toBytes());
    await expectRefusal(() => createParty(stingy, 0), 'TOO_DEEP', /noise/);
  });
});
