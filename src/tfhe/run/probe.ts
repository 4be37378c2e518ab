/** Measures a device for bootstraps. */
import { bestTime } from '../../circuit/team/speed.ts';
import { times } from '../../support/arrays.ts';
import { Batch } from '../core/batch.ts';
import type { Engine } from '../core/engine.ts';
import { TABLE_SIZE } from '../core/parameters.ts';

/** A CPU takes several ciphertexts through the key together, so one wave would show it too slow. */
const WAVES = 4;

/** A device that needs longer than this for one wave is not given more. */
const SLOW_MILLISECONDS = 50;

/** Bootstraps a millisecond, with their key switches. The input is a block with a mask from a seed, as a fresh one has. */
export async function probeBootstraps(engine: Engine): Promise<number> {
  await engine.reserve(engine.capacity + 1);
  const from = { seed: new Uint8Array(32), bodies: new Uint32Array(1) };
  const table = new Int32Array(TABLE_SIZE);
  const run = (count: number): Promise<unknown> => {
    const batch = new Batch(engine);
    batch.load([{ slot: 0, from, index: 0 }]);
    const input = { terms: [0, 1], constant: 0 };
    batch.bootstrap(times(count, (salt) => ({ input, table, span: TABLE_SIZE, results: [1 + salt], salt })));
    return batch.send();
  };
  const start = performance.now();
  await run(engine.wave);
  const isSlow = performance.now() - start > SLOW_MILLISECONDS;
  const count = Math.min(engine.capacity, isSlow ? engine.wave : WAVES * engine.wave);
  return count / (await bestTime(() => run(count)));
}
