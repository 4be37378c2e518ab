/** Kernels are compiled on the user's machine, so each transform gives a known answer there before it is first used. */

import { failedCheck } from '../device/once.ts';
import type { Workspace } from '../device/workspace.ts';
import { bytesOf, reverseBits, times } from '../support/arrays.ts';
import { powerMod } from '../support/modular.ts';
import type { RingEngine } from './engine.ts';
import { fromDeviceBytes, toDeviceBytes } from './host-data.ts';
import type { Transform } from './ntt/tables.ts';

const SAMPLES = 32;

/** A polynomial of a few terms must have the values that its powers give, and must come back from them. */
export async function checkTransforms(
  workspace: Workspace,
  engine: RingEngine,
  { prime, root, negacyclic }: Transform,
): Promise<void> {
  const { logSize } = engine.shape;
  const size = 2 ** logSize;
  const deviceWords = engine.rowBytes / size / 4;
  const powers = [...new Set([0, 1, Math.floor(size / 3), size - 1])];
  const input = new BigUint64Array(size);
  for (const power of powers) input[power] = prime - 1n - (BigInt(power) % (prime - 1n));

  const [spectrum, returned] = await workspace.inTurn(async (turn) => {
    const { address } = await turn.take(engine.rowBytes);
    const rows = { to: address, from: address, rows: 1, basis: await engine.basis([0]) };
    const read = { kind: 'read', from: address, bytes: engine.rowBytes } as const;
    const [forward, inverse] = await Promise.all([
      engine.transform('forward', rows),
      engine.transform('inverse', rows),
    ]);
    const data = toDeviceBytes(input, prime, deviceWords, String);
    const reads = await engine.backend.submit([
      { kind: 'write', to: address, data },
      ...forward,
      read,
      ...inverse,
      read,
    ]);
    return reads.map((bytes) => {
      const row = new BigUint64Array(size);
      fromDeviceBytes(bytes, deviceWords, row);
      return row;
    });
  });

  const valueAt = (place: number): bigint => {
    const index = reverseBits(place, logSize);
    const point = powerMod(root, BigInt(negacyclic ? 2 * index + 1 : index), prime);
    return powers.reduce(
      (sum, power) => (sum + input[power] * powerMod(point, BigInt(power), prime)) % prime,
      0n,
    );
  };
  const places = times(SAMPLES, (sample) => (sample * 40503) % size);
  const original = bytesOf(input);
  if (
    places.every((place) => spectrum[place] === valueAt(place)) &&
    bytesOf(returned).every((byte, index) => byte === original[index])
  )
    return;
  throw failedCheck('number-theoretic transform', engine.backend);
}
