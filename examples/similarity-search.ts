/**
 * A search by cosine similarity, with CKKS. The client encrypts a phrase and a threshold. The server, which keeps the
 * embeddings of its titles, learns neither, nor which titles match. The arguments are the phrase and the threshold.
 */
import { circuit, createEvaluator, generateKeys, matVec, vector } from 'cipherloom/ckks';

const TITLES = [
  'Baking sourdough bread',
  'Repairing a bicycle chain',
  'Bread baking for beginners',
  'Growing tomatoes on a balcony',
  'A history of the bicycle',
  'Knots for sailors',
  'Reading a weather map',
  'Tuning a piano by ear',
];
const DIMENSIONS = 64;
/** A similarity nearer than this to the threshold gives an answer between 0 and 1. */
const GAP = 0.05;

/** A unit vector of hashed letter triples. A real service would use a trained model, which both sides have. */
function embed(text: string): number[] {
  const counts = Array<number>(DIMENSIONS).fill(0);
  const padded = ` ${text.toLowerCase()} `;
  for (let start = 0; start + 3 <= padded.length; start++) {
    const letters = [...padded.slice(start, start + 3)];
    const hash = letters.reduce((sum, letter) => Math.imul(sum ^ letter.charCodeAt(0), 0x9e3779b1), 1);
    counts[(hash >>> 16) % DIMENSIONS] += hash < 0 ? -1 : 1;
  }
  const norm = Math.hypot(...counts) || 1;
  return counts.map((count) => count / norm);
}

const [phrase = 'baking bread', least = '0.45'] = process.argv.slice(2);

const inputs = { query: vector(DIMENSIONS, { range: [-1, 1] }), threshold: vector(1, { range: [0, 1] }) };
const search = circuit(
  inputs,
  ({ query, threshold }) => {
    // Ranges alone cannot show that the query is a unit vector, and so that every similarity is a cosine.
    const similarities = matVec(TITLES.map(embed), query).assume([-1, 1]);
    return { matches: similarities.gt(threshold, { gap: GAP }) };
  },
  { tolerance: 0.01 },
);

const { clientKey, serverKey } = await generateKeys({ circuits: [search] });
const query = await clientKey.encrypt(inputs.query, embed(phrase));
const threshold = await clientKey.encrypt(inputs.threshold, Number(least));

const evaluator = await createEvaluator(serverKey);
const { matches } = await evaluator.run(search, { query, threshold });
await evaluator.close();

const answers = await clientKey.decrypt(matches);
const found = TITLES.filter((_, index) => answers[index] > 0.5);
console.log(`${found.length} of ${TITLES.length} titles match: ${found.join('; ')}`);
