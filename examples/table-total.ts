/**
 * Totals the orders of one region in a table of 100,000. The server sees no amount and no region, not even the one that is
 * asked for. It takes about a minute and 5 GiB on two cores, and a few seconds on a GPU.
 */
import { circuit, createEvaluator, generateKeys } from 'cipherloom/columns';

const ROWS = 100_000;
const WANTED = 3;

const regions = new Uint8Array(ROWS).map((_, row) => (row * 7 + (row >> 5)) % 8);
const amounts = new Uint16Array(ROWS).map((_, row) => (row * 7919) % 9901);

const { clientKey, serverKey } = await generateKeys();
const region = await clientKey.encrypt('u4', regions);
const amount = await clientKey.encrypt('u16', amounts);
const wanted = await clientKey.encrypt('u4', [WANTED]);

const matching = circuit({ region: 'u4', wanted: 'u4' }, (row) => ({ matches: row.region.eq(row.wanted) }));
const evaluator = await createEvaluator(serverKey);
const { matches } = await evaluator.run(matching, { region, wanted });
const answer = await evaluator.reduce('sum', amount, { where: matches });
await evaluator.close();

const [total] = await clientKey.decrypt(answer);
const expected = amounts.reduce((sum, value, row) => sum + (regions[row] === WANTED ? value : 0), 0);
const verdict = total === BigInt(expected) ? 'as they do' : `but to ${expected.toLocaleString('en-US')}`;
console.log(
  `${ROWS.toLocaleString('en-US')} orders; those of region ${WANTED} come to ${total.toLocaleString('en-US')}, ${verdict} in the clear.`,
);
await clientKey.close();
