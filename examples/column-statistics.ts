/** The mean and variance of an encrypted column, with CKKS. Arguments: a CSV file and a column's number, from 0. */
import { circuit, createEvaluator, generateKeys, vector } from 'cipherloom/ckks';
import { readRows, roundRange } from './support/table.ts';

const [path, number = '0'] = process.argv.slice(2);
const values = readRows(path).map((row) => row[Number(number)]);

const column = vector(values.length, { range: roundRange(values) });
const statistics = circuit({ x: column }, ({ x }) => ({ mean: x.mean(), variance: x.variance() }), {
  tolerance: 1e-5,
});

const { clientKey, serverKey } = await generateKeys({ circuits: [statistics] });
const x = await clientKey.encrypt(column, values);

const evaluator = await createEvaluator(serverKey);
const outputs = await evaluator.run(statistics, { x });
await evaluator.close();

const [mean] = await clientKey.decrypt(outputs.mean);
const [variance] = await clientKey.decrypt(outputs.variance);
console.log(`${values.length} values: mean ${mean.toFixed(4)}, variance ${variance.toFixed(4)}.`);
