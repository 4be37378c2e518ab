/** Random circuits under a joint key: each way of getting a result out gives what the circuit gives in the clear. */
import { openDevice } from 'cipherloom';
import {
  combineDecryption,
  combineKeys,
  combineRefresh,
  combineSwitch,
  createCommittee,
  createParty,
  createRecipient,
} from 'cipherloom/multiparty';
import { afterAll } from 'vitest';
import { BEST_CPU } from '../support/environment.ts';
import { testRandomCircuits } from '../support/random-circuits.ts';
import { encryptAll, expectClose, inputsOf, range } from '../support/vectors.ts';

const LEAST_CIRCUITS = 3;

const device = await openDevice(BEST_CPU, { threads: 1 });
afterAll(() => device.close());

async function checkJointly(library, circuit, random) {
  const size = 2 + random.below(3);
  const threshold = 2 + random.below(size - 1);
  const committee = await createCommittee({
    circuits: [circuit],
    parties: size,
    threshold,
    insecure: true,
    device,
  });
  const parties = await Promise.all(range(size, (index) => createParty(committee, index)));
  const first = await Promise.all(parties.map((party) => party.firstKeyShare()));
  const second = await Promise.all(parties.map((party) => party.secondKeyShare(first)));
  await Promise.all(parties.map((party) => party.acceptKeyShares(second)));
  const { publicKey, serverKey } = await combineKeys(committee, first, second);
  const recipient = await createRecipient(committee);
  const evaluator = await library.createEvaluator(serverKey, { device });

  const values = inputsOf(circuit, random.below(1000));
  const { last } = await evaluator.run(circuit, await encryptAll([publicKey], circuit, values));
  const expected = circuit.simulate(values).last;
  const participants = range(size).slice(size - threshold);
  const ask = (method, ...what) =>
    Promise.all(participants.map((index) => parties[index][method](...what, { participants })));
  const stored = (ciphertext) => library.Ciphertext.fromBytes(ciphertext.toBytes());

  const refreshed = stored(await combineRefresh(committee, last, await ask('refreshShare', last)));
  for (const result of [stored(last), refreshed]) {
    const decrypted = await combineDecryption(committee, result, await ask('decryptionShare', result));
    expectClose(decrypted, expected, result.errorBound);
  }
  const shares = await ask('switchShare', last, recipient.publicKey);
  const switched = stored(await combineSwitch(committee, last, recipient.publicKey, shares));
  expectClose(await recipient.clientKey.decrypt(switched), expected, switched.errorBound);
  await Promise.all(
    [committee, publicKey, evaluator, ...parties, ...Object.values(recipient)].map((each) => each.close()),
  );
}

testRandomCircuits(LEAST_CIRCUITS, checkJointly);
