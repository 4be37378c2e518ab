/** Copies parts to a device and back. A resident column has its parts' ciphertexts end to end in one buffer. */
import type { DeviceBuffer, Turn } from '../../device/workspace.ts';
import { times } from '../../support/arrays.ts';
import type { Watchers } from '../../support/watchers.ts';
import { loadStored } from '../core/encryption.ts';
import { blocksByCiphertext, expandedPart, type HostPart, type Part, rowOrder } from '../core/parts.ts';
import { Meter } from './meter.ts';
import type { Library } from './routines.ts';

export type ResidentPart = Extract<Part, { form: 'resident' }>;

export interface Placed {
  readonly buffer: DeviceBuffer;
  readonly parts: readonly ResidentPart[];
}

/** Takes memory for parts of these lengths. */
export async function place(
  { runner }: Library,
  turn: Turn,
  lengths: readonly number[],
  blocks: number,
): Promise<Placed> {
  const sizes = lengths.map(
    (rows) => 2 * runner.limbBytes * blocksByCiphertext(runner.degree, { rows, blocks }).length,
  );
  const buffer = await runner.makingRoom(() => turn.take(sizes.reduce((sum, size) => sum + size)));
  let end = buffer.address;
  const parts = lengths.map((rows, index): ResidentPart => {
    end += sizes[index];
    return { rows, blocks, form: 'resident', address: end - sizes[index] };
  });
  return { buffer, parts };
}

export async function upload(
  library: Library,
  turn: Turn,
  parts: readonly HostPart[],
  watchers: Watchers,
): Promise<Placed> {
  const { runner, parameters } = library;
  const placed = await place(
    library,
    turn,
    parts.map(({ rows }) => rows),
    parts[0].blocks,
  );
  const all = parts.flatMap((part, number) =>
    times(part.ciphertexts.length, (index) => ({
      part,
      index,
      address: placed.parts[number].address + 2 * index * runner.limbBytes,
    })),
  );
  const byForm = ['seeded', 'expanded'].map((form) => all.filter(({ part }) => part.form === form));
  const meter = new Meter(watchers);
  for (const [number, share] of meter.split(byForm.map(({ length }) => length)).entries()) {
    const program = runner.write<(typeof all)[number]>();
    const [body, mask] = loadStored(program, parameters.base, number === 0, ({ part, index }) => [
      part,
      index,
    ]);
    program.storeAt(
      ({ address }) => address,
      [...program.gather([body], rowOrder(runner.degree)), mask],
      'coefficients',
    );
    await runner.runOnce(program, byForm[number], share);
  }
  meter.finish();
  return placed;
}

export async function download(
  { runner, parameters }: Library,
  parts: readonly ResidentPart[],
  watchers: Watchers,
): Promise<HostPart[]> {
  const addresses = parts.map((part) =>
    blocksByCiphertext(runner.degree, part).map((_, index) => part.address + 2 * index * runner.limbBytes),
  );
  const program = runner.write<number>();
  program.store(program.loadFrom((address) => address, 2, parameters.base.primes, 'coefficients'));
  const stored = await runner.runOnce(program, addresses.flat(), watchers);
  let next = 0;
  return parts.map((part, number) =>
    expandedPart(
      part,
      addresses[number].flatMap(() => stored[next++]),
    ),
  );
}
