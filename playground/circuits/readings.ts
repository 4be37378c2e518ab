import { type Circuit, circuit, vector } from 'cipherloom/ckks';

export default (count: number): Circuit => {
  const readings = vector(count, { range: [0, 50] });
  return circuit({ readings }, ({ readings }) => ({
    mean: readings.mean(),
    variance: readings.variance(),
  }));
};
