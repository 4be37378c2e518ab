import { type Circuit, circuit } from 'cipherloom/tfhe';

export default (): Circuit =>
  circuit({ balance: 'u16', amount: 'u16' }, ({ balance, amount }) => {
    const approved = balance.ge(amount);
    const moved = approved.select(amount, 0);
    return { approved, left: balance.sub(moved) };
  });
