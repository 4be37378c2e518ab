/** Choosing among many entries. A failed search gives zero. */

import type { Block } from '../lut/block.ts';
import type { BlockGraph } from '../lut/graph.ts';
import { times } from '../support/arrays.ts';
import type { Task } from '../support/tasks.ts';
import { equal } from './compare.ts';
import { total } from './count.ts';
import { constantDigits, constantValue, type Digits, masked, negatedFlag, valueOfDigits } from './digits.ts';
import { anyBefore, exclusiveSum } from './flags.ts';
import { lookupTable, MAX_TABLE_DIGITS } from './table.ts';

export interface Found {
  readonly value: Digits;
  readonly found: Block;
}

/** Values of `length` digits, by unsigned keys. */
export interface Entries {
  readonly byKey: ReadonlyMap<bigint, Digits>;
  readonly length: number;
}

/** Past this many entries, a table of every 8-bit key costs less than comparing with each. */
const FEW_ENTRIES = 24;

function chooseByTable(graph: BlockGraph, key: Digits, { byKey, length }: Entries): Found {
  const known = new Map([...byKey].map(([entryKey, value]) => [entryKey, constantValue(value)]));
  const entryAt = (values: number[]): bigint | undefined => known.get(valueOfDigits(values));
  return {
    value: lookupTable(graph, key, length, (values) => entryAt(values) ?? 0n),
    found: lookupTable(graph, key, 1, (values) => (entryAt(values) === undefined ? 0n : 1n))[0],
  };
}

/** The value of the entry whose key equals `key`. */
export function* choose(graph: BlockGraph, key: Digits, entries: Entries): Task<Found> {
  const { byKey, length } = entries;
  const suitsTable = key.length <= 2 || (key.length <= MAX_TABLE_DIGITS && byKey.size > FEW_ENTRIES);
  if (suitsTable && [...byKey.values()].every((value) => constantValue(value) !== undefined)) {
    return chooseByTable(graph, key, entries);
  }
  const flags: Block[] = [];
  const candidates = times(length, (): Block[] => []);
  for (const [entryKey, value] of byKey) {
    const flag = equal(graph, key, constantDigits(entryKey, key.length));
    flags.push(flag);
    for (const [place, digit] of value.entries()) candidates[place].push(masked(graph, digit, flag));
    yield;
  }
  return {
    value: candidates.map((digits) => exclusiveSum(graph, digits)),
    found: exclusiveSum(graph, flags),
  };
}

/** The index of the first flag that is set: the count of places up to which no flag is set. */
export function* firstTrue(graph: BlockGraph, flags: readonly Block[]): Task<Found> {
  const seen = anyBefore(graph, flags);
  const found = seen[flags.length];
  const index = yield* total(graph, seen.slice(1, -1).map(negatedFlag));
  return { value: index.map((digit) => masked(graph, digit, found)), found };
}
