/**
 * A plan's tables and constants as words of the torus. The value v is the word v * UNIT, modulo 2^32.
 *
 * A blind rotation is negacyclic: input x + 16 gives minus the entry for x. A table of over 16 entries, in which entries
 * 16 apart always add up to 2m, is therefore stored less m. Its result is then m too small, and each sum that uses it
 * makes that up in its constant. A drawn block is centred on zero for the same reason.
 */
import { blocksDrawn, largestDrawn } from '../../lut/draws.ts';
import { PAUSE_EVERY, type Plan, type Sums } from '../../lut/plan.ts';
import { REFERENCE_PROFILE } from '../../lut/profile.ts';
import { Sequences } from '../../lut/sequences.ts';
import { invariant } from '../../support/errors.ts';
import type { Task } from '../../support/tasks.ts';
import { TABLE_SIZE, UNIT } from '../core/parameters.ts';

export interface TorusWords {
  /** Each distinct table of a blind rotation: TABLE_SIZE words, in which a bootstrap's short tables lie end to end. */
  readonly tables: readonly Int32Array[];
  /** By encrypted bootstrap: its place in `tables`, and the constant of its sum. */
  readonly tableNumbers: Int32Array;
  readonly constants: Int32Array;
  readonly outputConstants: Int32Array;
}

export const toWord = (value: number): number => (value * UNIT) | 0;

/** What is taken from each entry of a table of `span` entries: m above, or 0 if it has at most 16. */
function offsetOf({ tables }: Plan, table: number, span: number): number {
  return span > TABLE_SIZE ? (tables.entry(table, 0) + tables.entry(table, TABLE_SIZE)) / 2 : 0;
}

function encodeTables(plan: Plan, tables: readonly number[], span: number): Int32Array {
  const words = new Int32Array(TABLE_SIZE);
  for (const [place, table] of tables.entries()) {
    const offset = offsetOf(plan, table, span);
    for (let entry = 0; entry < Math.min(span, TABLE_SIZE); entry++)
      words[place * span + entry] = toWord(plan.tables.entry(table, entry) - offset);
  }
  return words;
}

/** `offsets` has, by value, the word that must be added to its block. */
function* encodeConstants(sums: Sums, offsets: Int32Array): Task<Int32Array> {
  const constants = new Int32Array(sums.count);
  for (let index = 0; index < sums.count; index++) {
    const terms = sums.terms.get(index);
    constants[index] = toWord(sums.constant(index));
    for (let at = 0; at < terms.length; at += 2)
      constants[index] += Math.imul(offsets[terms[at]], terms[at + 1]);
    if (index % PAUSE_EVERY === 0) yield;
  }
  return constants;
}

export function* encodePlan(plan: Plan): Task<TorusWords> {
  invariant(plan.profile === REFERENCE_PROFILE, 'a plan was made for another engine');
  const { encrypted } = plan;
  const offsets = new Int32Array(plan.valueCount);
  let drawn = plan.inputPlaces.length;
  for (const draw of plan.draws) {
    for (let index = 0; index < blocksDrawn(draw); index++)
      offsets[drawn++] = toWord(largestDrawn(draw.bits, index) / 2);
  }

  const groups = new Sequences();
  const tables: Int32Array[] = [];
  const tableNumbers = new Int32Array(encrypted.count);
  for (let index = 0; index < encrypted.count; index++) {
    const [group, span] = [encrypted.tables.get(index), encrypted.spans.get(index)];
    tableNumbers[index] = groups.intern(group);
    tables[tableNumbers[index]] ??= encodeTables(plan, group, span);
    // A table that is long enough to have an offset has its bootstrap to itself.
    if (span > TABLE_SIZE) offsets[encrypted.results.get(index)[0]] = toWord(offsetOf(plan, group[0], span));
    if (index % PAUSE_EVERY === 0) yield;
  }
  return {
    tables,
    tableNumbers,
    constants: yield* encodeConstants(encrypted, offsets),
    outputConstants: yield* encodeConstants(plan.outputs, offsets),
  };
}
