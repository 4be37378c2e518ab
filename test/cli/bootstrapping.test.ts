/** CKKS's bootstrapping on the command line, with toy keys. */
import { expect, test } from 'vitest';
import { Workspace } from './workspace.ts';

const here = new Workspace();

test('keys for endless runs serve a circuit that is deeper than their levels', async () => {
  here.save(
    'decay.mjs',
    `import { circuit, vector } from 'cipherloom/ckks';
     export default circuit({ x: vector(2, { range: [0, 100] }) }, ({ x }) => {
       for (let step = 0; step < 20; step++) x = x.mul(0.9).add(1);
       return { x };
     }, { tolerance: 0.01 });`,
  );
  here.save('x.csv', 'x\n10\n100\n');
  const keygen = 'cipherloom keygen --circuit decay.circuit --insecure --runs Infinity';
  await here.run(`cipherloom compile decay.mjs -o decay.circuit
    ${keygen}
    cipherloom encrypt x.csv --circuit decay.circuit -o x.enc
    cipherloom run x.enc --circuit decay.circuit -o once.enc
    cipherloom run once.enc --circuit decay.circuit -o twice.enc`);
  const [, ...values] = (await here.run('cipherloom decrypt twice.enc')).trim().split('\n');
  expect(values.map(Number)).toEqual([10, 10 + 90 * 0.9 ** 40].map((value) => expect.closeTo(value, 1.7)));

  await here.refuses(`${keygen} --no-bootstrapping --force`, 2, /only with CKKS's bootstrapping/);
  await here.refuses('cipherloom keygen --scheme bfv --bootstrapping --force', 2, /for CKKS only/);
});
