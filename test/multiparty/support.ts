/** A committee with its keys, for tests. Its parties are saved and restored between all rounds. */
import { openDevice } from 'cipherloom';
import * as bfv from 'cipherloom/bfv';
import * as ckks from 'cipherloom/ckks';
import {
  Committee,
  combineDecryption,
  combineKeys,
  createCommittee,
  createParty,
  Party,
} from 'cipherloom/multiparty';
import { afterAll } from 'vitest';
import { range, valuesOf } from '../support/vectors.ts';

export const cpu = await openDevice('wasm', { threads: 1 });
afterAll(() => cpu.close());

export const ask = (parties, question) => Promise.all(parties.map(question));

/** Gives the shares one at a time, last first. */
async function* trickle(shares) {
  yield* shares.toReversed();
}

export async function setUp(library, circuit, { device = cpu, ...options }) {
  const made = await createCommittee({ circuits: [circuit], parties: 3, insecure: true, ...options });
  const committee = Committee.fromBytes(made.toBytes(), { device });
  const restored = (parties) => parties.map((party) => Party.fromBytes(party.toBytes(), { device }));
  let parties = await ask(range(committee.parties), (index) => createParty(committee, index));
  const first = await ask(parties, (party) => party.firstKeyShare());
  parties = restored(parties);
  const second = await ask(parties, (party) => party.secondKeyShare(trickle(first)));
  parties = restored(parties);
  await ask(parties, (party) => party.acceptKeyShares(second));
  parties = restored(parties);
  const keys = await combineKeys(committee, first, trickle(second));
  const publicKey = library.PublicKey.fromBytes(keys.publicKey.toBytes(), { device });
  const evaluator = await library.createEvaluator(library.ServerKey.fromBytes(keys.serverKey.toBytes()), {
    device,
  });
  const decrypt = async (ciphertext, participants) => {
    const members = (participants ?? range(committee.parties)).map((index) => parties[index]);
    return combineDecryption(
      committee,
      ciphertext,
      trickle(await ask(members, (party) => party.decryptionShare(ciphertext, { participants }))),
    );
  };
  return { committee, parties, first, second, publicKey, evaluator, decrypt };
}

/** A product, a rotation and a sum. Its first output fits its input. */
export function sampleOf(library, length = 8) {
  const type = library.vector(length, { range: [0, 1] });
  const circuit = library.circuit({ x: type, y: type }, ({ x, y }) => ({
    next: x.mul(y).rotate(1),
    sum: x.sum(),
  }));
  const next = (x, y) => range(length, (index) => x[(index + 1) % length] * y[(index + 1) % length]);
  return { type, circuit, next, x: valuesOf(type, 1), y: valuesOf(type, 2) };
}

export const SCHEMES = [
  ['BFV', bfv, 0],
  ['CKKS', ckks, 1e-4],
];
