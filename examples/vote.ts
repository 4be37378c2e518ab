/** A vote with five trustees. Any three can open the tally, and no two can read a ballot. */
import { circuit, createEvaluator, vector } from 'cipherloom/bfv';
import { combineDecryption, combineKeys, createCommittee, createParty } from 'cipherloom/multiparty';

const options = ['Yes', 'No', 'Abstain'];
const votes = [0, 1, 0, 0, 2, 1, 0, 1, 0];

// A voter's own software is trusted to put a single 1 in a ballot: nothing here proves that it did.
const ballot = vector(options.length, { range: [0, 1] });
const ballots = Object.fromEntries(votes.map((_, voter) => [`voter${voter}`, ballot]));
const tally = circuit(ballots, (all) => ({
  counts: Object.values(all).reduce((sum, next) => sum.add(next)),
}));

const committee = await createCommittee({ circuits: [tally], parties: 5, threshold: 3 });
const trustees = await Promise.all([0, 1, 2, 3, 4].map((index) => createParty(committee, index)));
const first = await Promise.all(trustees.map((trustee) => trustee.firstKeyShare()));
const second = await Promise.all(trustees.map((trustee) => trustee.secondKeyShare(first)));
await Promise.all(trustees.map((trustee) => trustee.acceptKeyShares(second)));
const { publicKey, serverKey } = await combineKeys(committee, first, second);

const cast = votes.map(async (vote, voter) => [
  `voter${voter}`,
  await publicKey.encrypt(
    ballot,
    options.map((_, option) => (option === vote ? 1 : 0)),
  ),
]);
const evaluator = await createEvaluator(serverKey);
const { counts } = await evaluator.run(tally, Object.fromEntries(await Promise.all(cast)));
await evaluator.close();

const participants = [0, 2, 3];
const shares = await Promise.all(
  participants.map((index) => trustees[index].decryptionShare(counts, { participants })),
);
const result = await combineDecryption(committee, counts, shares);
console.log(options.map((option, index) => `${option}: ${result[index]}`).join(', '));
