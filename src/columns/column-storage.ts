/** A column's header and payload. The header lists runs of like parts, as rows, count and whether they are seeded. */
import { checkPayloadSize, corrupt, type Decoder } from '../format/container.ts';
import { whileReading } from '../format/header.ts';
import { checkType, nameOf, type Shape, shapeNamed, shapeOf } from '../integer/circuit/types.ts';
import { SEED_BYTES } from '../random/seed.ts';
import { wordsOf } from '../support/arrays.ts';
import { checkHostMemory } from '../support/host-memory.ts';
import { blocksPerRow, MAX_ROWS } from './core/nibbles.ts';
import { blocksByCiphertext, type HostPart, partBytes, type Stored } from './core/parts.ts';
import { headerOf, type Identity, readIdentity } from './storage.ts';

export interface ColumnContents {
  readonly identity: Identity;
  readonly shape: Shape;
  readonly rows: number;
  readonly parts: readonly HostPart[];
}

type Run = [rows: number, count: number, seeded: 0 | 1];

/** So many runs fit a header. */
export const MAX_RUNS = 4000;

export function runsOf(parts: readonly HostPart[]): Run[] {
  const runs: Run[] = [];
  for (const { rows, form } of parts) {
    const [last, seeded] = [runs.at(-1), form === 'seeded' ? 1 : 0] as const;
    if (last?.[0] === rows && last[2] === seeded) last[1]++;
    else runs.push([rows, 1, seeded]);
  }
  return runs;
}

export function storedColumn({
  identity,
  shape,
  rows,
  parts,
}: ColumnContents): [header: object, parts: ArrayBufferView[]] {
  const header = { ...headerOf(identity), type: nameOf(shape), rows, parts: runsOf(parts) };
  return [header, parts.flatMap(({ ciphertexts }) => ciphertexts.flatMap(({ mask, body }) => [mask, body]))];
}

function readRuns({ rows, parts: runs }: Record<string, unknown>, degree: number): Run[] {
  const isWithin = (value: unknown, most: number): boolean =>
    Number.isInteger(value) && (value as number) >= 1 && (value as number) <= most;
  const isRun = (run: unknown): run is Run =>
    Array.isArray(run) &&
    run.length === 3 &&
    isWithin(run[0], degree) &&
    isWithin(run[1], MAX_ROWS) &&
    [0, 1].includes(run[2]);
  if (!Array.isArray(runs) || !runs.every(isRun))
    throw corrupt('ciphertext', 'its list of parts is malformed');
  if (!isWithin(rows, MAX_ROWS) || runs.reduce((sum, [own, count]) => sum + own * count, 0) !== rows)
    throw corrupt('ciphertext', 'its parts do not add up to its rows');
  return runs;
}

function reduced(bytes: Uint8Array, prime: number): Uint32Array {
  const words = wordsOf(bytes);
  let largest = 0;
  for (let index = 0; index < words.length; index++) largest = Math.max(largest, words[index]);
  if (largest >= prime) throw corrupt('ciphertext', 'a coefficient is not below its prime');
  return words;
}

/** With `type`, a column of any other type is refused. */
export function columnDecoder(type: unknown): Decoder<ColumnContents> {
  const expected = type === undefined ? undefined : shapeOf(type);
  return function* (head) {
    const identity = readIdentity(head);
    const shape = whileReading('ciphertext', () => shapeNamed(head.header.type));
    if (expected) checkType(shape, expected, 'This');
    const { degree, base } = identity.parameters;
    const [runs, blocks, [prime]] = [readRuns(head.header, degree), blocksPerRow(shape), base.primes];
    checkPayloadSize(
      head,
      runs.reduce(
        (sum, [rows, count, seeded]) => sum + count * partBytes(degree, rows, blocks, seeded === 1),
        0,
      ),
    );
    checkHostMemory('This column', head.payloadBytes, 'Read it on a larger machine.');
    const parts: HostPart[] = [];
    for (const [rows, count, seeded] of runs) {
      for (let made = 0; made < count; made++) {
        const ciphertexts: Stored<Uint8Array | Uint32Array>[] = [];
        for (const own of blocksByCiphertext(degree, { rows, blocks })) {
          const mask = seeded ? yield SEED_BYTES : reduced(yield 4 * degree, prime);
          ciphertexts.push({ mask, body: reduced(yield 4 * rows * own, prime) });
        }
        parts.push({ rows, blocks, form: seeded ? 'seeded' : 'expanded', ciphertexts } as HostPart);
      }
    }
    return { identity, shape, rows: head.header.rows as number, parts };
  };
}
