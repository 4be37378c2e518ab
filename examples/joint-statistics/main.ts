/**
 * Three organisations find the mean and variance of their pooled data, and see nothing else of one another's. Each is
 * a process of its own, and only bytes pass between them. This one relays and computes, and holds no secret.
 * Arguments: a CSV file, of which each party takes a third, and a column's number, from 0.
 */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { Ciphertext, circuit, createEvaluator, vector } from 'cipherloom/ckks';
import { combineDecryption, combineKeys, createCommittee } from 'cipherloom/multiparty';
import { readRows, roundRange } from '../support/table.ts';

const PARTIES = 3;
const [path = '', column = '0'] = process.argv.slice(2);

// The parties would agree on their row counts and on a range. Here those come from the file that they all split.
const values = readRows(path || undefined).map((row) => row[Number(column)]);
const range = roundRange(values);
const [a, b, c] = [0, 1, 2].map((party) => vector(Math.ceil((values.length - party) / PARTIES), { range }));

// The two sums say no more than the mean and the variance, and take only one product in a row.
const statistics = circuit(
  { a, b, c },
  (parts) => {
    const [sum, squares] = [1, 2].map((power) =>
      Object.values(parts)
        .map((part) => part.pow(power).sum())
        .reduce((total, next) => total.add(next)),
    );
    return { sum, squares };
  },
  { tolerance: 1e-4 },
);

const script = new URL('./party.js', import.meta.url);
const parties = [0, 1, 2].map((party) =>
  fork(script, [String(party), path, column], { serialization: 'advanced' }),
);

/** Sends the same messages to each party, and gives their answers. */
function askAll(messages: Uint8Array[]): Promise<Uint8Array[]> {
  return Promise.all(
    parties.map(async (party) => {
      party.send(messages);
      const [answer] = await once(party, 'message');
      return answer;
    }),
  );
}
for (const party of parties) party.on('exit', (status) => status !== 0 && process.exit(1));

const committee = await createCommittee({ circuits: [statistics], parties: PARTIES });
const first = await askAll([committee.toBytes()]);
const second = await askAll(first);
const { publicKey, serverKey } = await combineKeys(committee, first, second);
const inputs = (await askAll([publicKey.toBytes()])).map((bytes) => Ciphertext.fromBytes(bytes));

const evaluator = await createEvaluator(serverKey);
const outputs = await evaluator.run(statistics, { a: inputs[0], b: inputs[1], c: inputs[2] });
await evaluator.close();

const [sum] = await combineDecryption(committee, outputs.sum, await askAll([outputs.sum.toBytes()]));
const [squares] = await combineDecryption(
  committee,
  outputs.squares,
  await askAll([outputs.squares.toBytes()]),
);
for (const party of parties) party.disconnect();

const mean = sum / values.length;
const variance = squares / values.length - mean ** 2;
console.log(`${values.length} values: mean ${mean.toFixed(4)}, variance ${variance.toFixed(4)}.`);
