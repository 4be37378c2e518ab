import { array, type Circuit, circuit, firstIndexOf } from 'cipherloom/tfhe';

export default (bidders: number): Circuit =>
  circuit({ bids: array('u8', bidders) }, ({ bids }) => {
    const price = bids.reduce((best, bid) => best.max(bid));
    const { index } = firstIndexOf(bids, price);
    return { winner: index.cast('u8').add(1), price };
  });
