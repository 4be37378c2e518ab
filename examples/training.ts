/**
 * Trains a logistic regression on an encrypted table, with CKKS and no help from the client on the way. It is too deep
 * for any keys without bootstrapping, so the planner adds that. The argument is a CSV file whose last column is a label,
 * 0 or 1. The keys take gibibytes, and a CPU takes minutes: `--insecure` tries it on a toy ring, with a small table.
 */
import { parseArgs } from 'node:util';
import { type Ciphertext, createEvaluator, generateKeys, plan } from 'cipherloom/ckks';
import { readRows } from './support/table.ts';
import {
  inputsOf,
  STEPS,
  scoreOf,
  TOLERANCE,
  tableOf,
  trainInTheClear,
  trainingCircuit,
  trainingRows,
} from './support/training.ts';

const { values, positionals } = parseArgs({
  options: { insecure: { type: 'boolean' } },
  allowPositionals: true,
});
const all = tableOf(readRows(positionals[0]));
const table = trainingRows(all);
const training = trainingCircuit(table);

const options = { circuits: [training], insecure: values.insecure };
const { clientKey, serverKey } = await generateKeys(options);
const encrypted: Record<string, Ciphertext> = {};
for (const [name, type, column] of inputsOf(table)) encrypted[name] = await clientKey.encrypt(type, column);

const evaluator = await createEvaluator(serverKey);
const outputs = await evaluator.run(training, encrypted);
await evaluator.close();

const weights = await clientKey.decrypt(outputs.weights as Ciphertext<'real'>);
const close = trainInTheClear(table).filter(
  (weight, index) => Math.abs(weights[index] - weight) <= TOLERANCE,
);
const right = all.features.filter((row, index) => Number(scoreOf(weights, row) > 0) === all.labels[index]);
console.log(`${STEPS} steps took ${plan(options).bootstraps} bootstraps.`);
console.log(
  `${right.length} of ${all.labels.length} labels are right, and ${close.length} of ${all.features[0].length} weights are within ${TOLERANCE} of a clear run's.`,
);
