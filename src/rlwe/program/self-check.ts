/** Kernels are compiled on the user's machine, so each kind gives a known answer there before it is first used. */
import { failedCheck, oncePerDevice } from '../../device/once.ts';
import { expandSeed, randomSeed } from '../../random/seed.ts';
import { residueOf } from '../algebra/residues.ts';
import { everywhere } from './builder.ts';
import { ERROR_COINS, HEADS } from './kernels/sample.ts';
import type { ProgramRunner } from './runner.ts';

const headsIn = (word: number): number => (word % 2 ** ERROR_COINS).toString(2).replaceAll('0', '').length;

/** For small random x, and p the second prime, it rounds (3 - 2) (x X^3 p)(X^5) / p, which is x(X^5) X^15. */
async function check(runner: ProgramRunner, primes: readonly number[]): Promise<void> {
  const { degree } = runner;
  const [program, seed] = [runner.write(), randomSeed()];
  const seedLimb = program.loadSeed(() => seed);
  const monomial = program.load(primes, () =>
    primes.map((prime) => new Uint32Array(degree).fill(primes[1] % prime, 3, 4)),
  );
  const random = everywhere(program.sample(seedLimb, [[HEADS, 1]])[0], primes);
  const pair = program.inForm([random, monomial], 'evaluations');
  const [, twice] = program.tensor(pair, pair);
  const product = program.sums([
    { ...twice, outputs: [{ terms: [[twice, -1n]] }], products: [pair, pair, pair] },
  ]);
  program.store(program.rescale(program.automorphism(product, 1), [primes[0]]));
  program.store(program.masks(seedLimb, [2], [primes[0]]));
  const [rotated, uniform] = await runner.runOnce(program);

  const [coins, words] = [expandSeed(seed, HEADS, 1, 2 * degree), expandSeed(seed, primes[0], 2, 2 * degree)];
  const isRight = (index: number): boolean => {
    const power = (5 * index + 15) % (2 * degree);
    const heads = BigInt(headsIn(coins[2 * index]) + headsIn(coins[2 * index + 1]));
    const drawn =
      (((BigInt(words[2 * index + 1]) << 32n) + BigInt(words[2 * index])) * BigInt(primes[0])) >> 64n;
    return (
      rotated[power % degree] === residueOf(power < degree ? heads : -heads, primes[0]) &&
      uniform[index] === Number(drawn)
    );
  };
  for (let index = 0; index < degree; index += 1 + (degree >> 8)) {
    if (!isRight(index)) throw failedCheck('arithmetic on polynomials', runner.backend);
  }
}

/** `primes` are two of the machine's. */
export function checkKernels(runner: ProgramRunner, primes: readonly number[]): Promise<void> {
  return oncePerDevice(runner.backend, `check of rows of ${runner.degree}`, () => check(runner, primes));
}
