/** A private lookup. The server has a price list in the clear, and answers without learning what was asked for. */
import { array, at, circuit, createEvaluator, generateKeys, indexOf, plain } from 'cipherloom/tfhe';

const products = [1017, 2203, 3051, 4410, 5127, 6002, 7788, 9340];
const prices = [499, 1250, 89, 4000, 315, 2799, 60, 1999];
const column = plain(array('u16', products.length));

const lookup = circuit({ wanted: 'u16', products: column, prices: column }, (inputs) => {
  const { index, found } = indexOf(inputs.products, inputs.wanted);
  return { found, price: at(inputs.prices, index).mul(found) };
});

const { clientKey, serverKey } = await generateKeys();
const evaluator = await createEvaluator(serverKey);

for (const product of [6002, 1234]) {
  const wanted = await clientKey.encrypt('u16', product);
  const { found, price } = await evaluator.run(lookup, { wanted, products, prices });
  const answer = (await clientKey.decrypt(found))
    ? `costs ${await clientKey.decrypt(price)}`
    : 'is not listed';
  console.log(`Product ${product} ${answer}.`);
}
await evaluator.close();
