/** A call has read its arguments when it returns, so the caller may reuse them at once. */
import * as bfv from 'cipherloom/bfv';
import * as multiparty from 'cipherloom/multiparty';
import { expect, test } from 'vitest';
import { ask, cpu, sampleOf, setUp } from './support.ts';

const { type, circuit, x } = sampleOf(bfv);
const { committee, parties, first, second, publicKey } = await setUp(bfv, circuit, { threshold: 2 });

/** Calls with copies of the lists of shares, and wipes those as soon as the call returns. */
function thenWipe(call, ...lists) {
  const copies = lists.map((list) => list.map((share) => share.slice()));
  const result = call(...copies);
  for (const copy of copies) for (const share of copy.splice(0)) share.fill(0);
  return result;
}

test('the shares of the key rounds', async () => {
  expect(await thenWipe((shares) => parties[0].secondKeyShare(shares), first)).toEqual(second[0]);
  const state = parties[1].toBytes();
  await thenWipe((shares) => parties[1].acceptKeyShares(shares), second);
  expect(parties[1].toBytes()).toEqual(state);

  const expected = (await multiparty.combineKeys(committee, first, second)).serverKey.toBytes();
  const fromLists = await thenWipe((...lists) => multiparty.combineKeys(committee, ...lists), first, second);
  expect(fromLists.serverKey.toBytes()).toEqual(expected);
  async function* slowly() {
    yield* first;
  }
  const afterStream = await thenWipe((shares) => multiparty.combineKeys(committee, slowly(), shares), second);
  expect(afterStream.serverKey.toBytes()).toEqual(expected);
});

test('the participants and the shares of a ciphertext', async () => {
  const ciphertext = await publicKey.encrypt(type, x);
  const recipient = await multiparty.createRecipient(committee);
  const sharesOf = (method, of, ...rest) =>
    ask([0, 2], (index) => {
      const participants = Uint8Array.of(0, 2);
      const share = parties[index][method](of, ...rest, { participants });
      participants.fill(1);
      return share;
    });
  const refreshed = await thenWipe(
    (shares) => multiparty.combineRefresh(committee, ciphertext, shares),
    await sharesOf('refreshShare', ciphertext),
  );
  const decrypted = await thenWipe(
    (shares) => multiparty.combineDecryption(committee, refreshed, shares),
    await sharesOf('decryptionShare', refreshed),
  );
  const switched = await thenWipe(
    (shares) => multiparty.combineSwitch(committee, refreshed, recipient.publicKey, shares),
    await sharesOf('switchShare', refreshed, recipient.publicKey),
  );
  expect([decrypted, await recipient.clientKey.decrypt(switched)]).toEqual([x, x]);
});

test('a list may hold promises of shares', async () => {
  const ciphertext = await publicKey.encrypt(type, x);
  const promises = parties.map((party) => party.decryptionShare(ciphertext));
  expect(await multiparty.combineDecryption(committee, ciphertext, promises)).toEqual(x);
});

test('options', async () => {
  const options = { circuits: [circuit], parties: 2, insecure: true, device: cpu };
  const making = multiparty.createCommittee(options);
  options.circuits.pop();
  options.device = 'no such device';
  const made = await making;
  expect(made.circuits.map((each) => each.toBytes())).toEqual([circuit.toBytes()]);

  const saved = [];
  const partyOptions = { save: (state) => saved.push(state) };
  const joining = multiparty.createParty(made, 0, partyOptions);
  partyOptions.save = undefined;
  const party = await joining;
  await party.firstKeyShare();
  expect([party.device, saved.length]).toEqual([cpu, 1]);

  const keyOptions = { device: cpu };
  const combining = multiparty.combineKeys(committee, first, second, keyOptions);
  keyOptions.device = 'no such device';
  expect((await (await combining).publicKey.encrypt(type, x)).keyId).toBe(publicKey.keyId);
});
