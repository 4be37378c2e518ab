/** Measures a device for work on limbs, which is mostly transforms. */
import { bestTime } from '../../circuit/team/speed.ts';
import { times } from '../../support/arrays.ts';
import { runInSlices } from '../../support/tasks.ts';
import type { ProgramRunner } from '../program/runner.ts';

/** Enough for the transfer of a limb not to count, and few enough to take a CPU thread about 10 ms in the largest ring. */
const ROUND_TRIPS = 64;

/** Transforms a millisecond, with a limb for each thread or multiprocessor. Their time does not depend on the data. */
export async function probeTransforms(runner: ProgramRunner, prime: number): Promise<number> {
  const { units } = runner.backend;
  const limb = new Uint32Array(runner.degree);
  const builder = runner.write();
  const primes = times(units, () => prime);
  let polynomials = [builder.load(primes, () => primes.map(() => limb))];
  for (let trip = 0; trip < ROUND_TRIPS; trip++)
    polynomials = builder.inForm(builder.inForm(polynomials, 'evaluations'), 'coefficients');
  builder.store(polynomials);
  const program = await runInSlices(builder.link());
  const milliseconds = await bestTime(() => runner.run(program, [undefined]));
  await runner.shrink();
  return (2 * ROUND_TRIPS * units) / milliseconds;
}
