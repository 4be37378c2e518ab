/** A batch of token transfers. The server sees no balance or amount, nor whether a transfer went through. */
import { circuit, createEvaluator, generateKeys } from 'cipherloom/tfhe';

const transfer = circuit({ from: 'u64', to: 'u64', amount: 'u64' }, ({ from, to, amount }) => {
  const moved = from.ge(amount).select(amount, 0);
  return { from: from.sub(moved), to: to.add(moved) };
});

const requests = [
  { from: 100n, to: 5n, amount: 30n },
  { from: 20n, to: 0n, amount: 21n },
  { from: 10n ** 18n, to: 1n, amount: 10n ** 18n },
];

const { clientKey, serverKey } = await generateKeys();
const rows = await Promise.all(
  requests.map(async ({ from, to, amount }) => ({
    from: await clientKey.encrypt('u64', from),
    to: await clientKey.encrypt('u64', to),
    amount: await clientKey.encrypt('u64', amount),
  })),
);

const evaluator = await createEvaluator(serverKey);
const results = await evaluator.runAll(transfer, rows);
await evaluator.close();

for (const { from, to } of results) {
  console.log(
    `The sender has ${await clientKey.decrypt(from)}; the receiver has ${await clientKey.decrypt(to)}.`,
  );
}
