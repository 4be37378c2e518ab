/** Fetches one of 10,000 records with BFV. The server does not learn which, and sends back only that one. */
import { circuit, createEvaluator, generateKeys, matrix, matVec, plain, vector } from 'cipherloom/bfv';

const RECORDS = 10_000;
const RECORD_BYTES = 16;
const wanted = 7777;

// The server's table has a column for each record.
const records = Array.from({ length: RECORDS }, (_, number) =>
  Buffer.from(`${number} is 0x${number.toString(16)}`.padEnd(RECORD_BYTES)),
);
const table = Array.from({ length: RECORD_BYTES }, (_, place) => records.map((record) => record[place]));

const choice = vector(RECORDS, { range: [0, 1] });
const lookup = circuit(
  { choice, table: plain(matrix(RECORD_BYTES, RECORDS, { range: [0, 255] })) },
  ({ choice, table }) => ({
    record: matVec(table, choice),
  }),
);

const { clientKey, serverKey } = await generateKeys({ circuits: [lookup] });
const question = await clientKey.encrypt(
  choice,
  records.map((_, number) => (number === wanted ? 1 : 0)),
);

const evaluator = await createEvaluator(serverKey);
const { record } = await evaluator.run(lookup, { choice: question, table });
await evaluator.close();

console.log(
  Buffer.from((await clientKey.decrypt(record)).map(Number))
    .toString()
    .trim(),
);
