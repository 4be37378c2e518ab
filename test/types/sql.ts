import * as cluster from 'cipherloom/cluster';
import * as columns from 'cipherloom/columns';
import { decryptResult, encryptQuery, encryptTable, runQuery } from 'cipherloom/sql';
import * as tfhe from 'cipherloom/tfhe';

interface Person {
  team: string;
  salary: number | null;
}
declare const people: Person[];
declare const stream: AsyncIterable<Person>;

const { clientKey, serverKey } = await columns.generateKeys();
const small = await tfhe.generateKeys();
const staff = await encryptTable(clientKey, 'staff', people);
await encryptTable(await small.clientKey.createPublicKey(), 'staff', () => stream, {
  types: { team: 'text' },
});
const query = await encryptQuery(clientKey, 'SELECT * FROM staff', [staff.schema]);

const result = await runQuery(await columns.createEvaluator(serverKey), query, [staff]);
await runQuery(await tfhe.createEvaluator(small.serverKey), query, [staff]);
await runQuery(await cluster.createEvaluator(serverKey, { redis: '' }), query, [staff]);
const [{ salary }] = await decryptResult(clientKey, result);
export const cell: bigint | number | string | boolean | null = salary;

// @ts-expect-error A query is made from schemas.
await encryptQuery(clientKey, '', [staff]);
// @ts-expect-error A server key is no evaluator.
await runQuery(serverKey, query, [staff]);
// @ts-expect-error A query is no result.
await decryptResult(clientKey, query);
// @ts-expect-error A public key cannot read dictionaries.
await encryptQuery(await clientKey.createPublicKey(), '', [staff.schema]);
