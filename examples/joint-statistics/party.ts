/** One organisation. Its rows and its secret never leave this process. */
import { on } from 'node:events';
import { Ciphertext, PublicKey, type VectorType } from 'cipherloom/ckks';
import { Committee, createParty } from 'cipherloom/multiparty';
import { readRows } from '../support/table.ts';

const messages = on(process, 'message');
const receive = async (): Promise<Uint8Array[]> => (await messages.next()).value[0];
const send = (bytes: Uint8Array): unknown => process.send?.(bytes);

const [number, path, column] = process.argv.slice(2);
const index = Number(number);
const rows = readRows(path || undefined).filter((_, row) => row % 3 === index);

const committee = Committee.fromBytes((await receive())[0]);
const party = await createParty(committee, index);
send(await party.firstKeyShare());
send(await party.secondKeyShare(await receive()));

const publicKey = PublicKey.fromBytes((await receive())[0]);
const [statistics] = committee.circuits;
const type: VectorType<'real'> = Object.values(statistics.inputs)[index];
send(
  (
    await publicKey.encrypt(
      type,
      rows.map((row) => row[Number(column)]),
    )
  ).toBytes(),
);

// A party decrypts whatever it is asked to. Here it trusts the relay to ask only for the circuit's outputs.
for (const _ of Object.keys(statistics.outputs))
  send(await party.decryptionShare(Ciphertext.fromBytes((await receive())[0])));
