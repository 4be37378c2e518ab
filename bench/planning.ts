/** How long it takes to trace a circuit and plan it, at sizes a factor of four apart. */
import { array, circuit, sum } from 'cipherloom/tfhe';
import { randomBits, type Suite } from './report.ts';

export const planning: Suite = async function* () {
  for (const length of [210, 840]) {
    const start = performance.now();
    const dot = circuit({ a: array('u64', length), b: array('u64', length) }, ({ a, b }) => ({
      dot: sum(a.map((value, index) => value.mul(b[index]))),
    }));
    const { bootstraps } = dot.cost();
    const value = performance.now() - start;

    const [a, b] = [0, 1].map(() => Array.from({ length }, () => randomBits(64)));
    const expected = a.reduce((total, entry, index) => BigInt.asUintN(64, total + entry * b[index]), 0n);
    if (dot.simulate({ a, b }).dot !== expected) throw new Error('The plan gave a wrong answer.');
    const note = `dot product of ${length} u64`;
    yield {
      name: `trace and plan ${bootstraps.toLocaleString('en-US')} bootstraps`,
      value,
      unit: 'ms',
      note,
    };
  }
};
