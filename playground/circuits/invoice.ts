import { type Circuit, circuit, vector } from 'cipherloom/bfv';

export default (items: number): Circuit => {
  const prices = vector(items, { range: [0, 10_000] });
  const amounts = vector(items, { range: [0, 1000] });
  return circuit({ prices, amounts }, (order) => ({
    items: order.amounts.sum(),
    total: order.prices.dot(order.amounts),
  }));
};
