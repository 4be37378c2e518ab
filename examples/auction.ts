/** A sealed-bid, second-price auction. The server finds the winner and the price, and learns neither. */
import { array, circuit, constant, createEvaluator, generateKeys } from 'cipherloom/tfhe';

const bids = [1200, 3400, 2900, 150];

const auction = circuit({ bids: array('u12', bids.length) }, ({ bids: [first, ...rest] }) => {
  let highest = first;
  let price = constant('u12', 0);
  let winner = constant('u4', 0);
  for (const [index, bid] of rest.entries()) {
    // A tie goes to the earlier bid.
    const leads = bid.gt(highest);
    price = price.max(leads.select(highest, bid));
    highest = leads.select(bid, highest);
    winner = leads.select(index + 1, winner);
  }
  return { winner, price };
});

const { clientKey, serverKey } = await generateKeys();
const sealed = await clientKey.encrypt(array('u12', bids.length), bids);

const evaluator = await createEvaluator(serverKey);
const { winner, price } = await evaluator.run(auction, { bids: sealed });
await evaluator.close();

console.log(`Bidder ${await clientKey.decrypt(winner)} wins and pays ${await clientKey.decrypt(price)}.`);
