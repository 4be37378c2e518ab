/**
 * Fetches one of a million records with BFV, and the server does not learn which. The records form a square. The
 * question marks one column with a 1 among 0s, the answer is that column, and the client picks its record out of it.
 */
import { circuit, createEvaluator, generateKeys, matrix, matVec, plain, vector } from 'cipherloom/bfv';

const SIDE = 1000;
/** A record is 32 bytes, which are 16 words of two. */
const WORDS = 16;
const wanted = 777_777;

const choice = vector(SIDE, { range: [0, 1] });
const tableType = plain(matrix(SIDE * WORDS, SIDE, { range: [0, 2 ** 16 - 1] }));
const lookup = circuit({ choice, table: tableType }, ({ choice, table }) => ({
  column: matVec(table, choice),
}));
const { clientKey, serverKey } = await generateKeys({ circuits: [lookup] });

// The server lays out its records and uploads them, once for all of this client's questions.
const rows = Array.from({ length: SIDE * WORDS }, () => new Uint16Array(SIDE));
const record = Buffer.alloc(2 * WORDS);
for (let number = 0; number < SIDE * SIDE; number++) {
  record.fill(' ').write(`${number} is 0x${number.toString(16)}`);
  const [column, first] = [Math.floor(number / SIDE), (number % SIDE) * WORDS];
  for (let word = 0; word < WORDS; word++) rows[first + word][column] = record.readUInt16LE(2 * word);
}
const evaluator = await createEvaluator(serverKey);
const table = await evaluator.upload(tableType, rows);

const marks = Array.from({ length: SIDE }, (_, column) => (column === Math.floor(wanted / SIDE) ? 1 : 0));
const question = await clientKey.encrypt(choice, marks);
const { column } = await evaluator.run(lookup, { choice: question, table });
await evaluator.close();

const first = (wanted % SIDE) * WORDS;
const words = Uint16Array.from((await clientKey.decrypt(column)).slice(first, first + WORDS), Number);
console.log(new TextDecoder().decode(words).trim());
console.log(
  `The question took ${question.toBytes().length} bytes, and the answer ${column.toBytes().length}.`,
);
