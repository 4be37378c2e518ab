/** The members of a list, which users give and get as an array or as an object with each by name. */

import { blocksIn, MAX_BLOCKS, nameOf, type Shape, shapeOf } from '../integer/circuit/types.ts';
import { roundUp } from '../support/arrays.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { isRecord } from '../support/options.ts';
import type { CiphertextForm } from './block-storage.ts';

/** Undefined for an array. */
export type Names = readonly string[] | undefined;

/** The names and types of a list's members. */
export interface ListLayout {
  readonly names: Names;
  readonly shapes: readonly Shape[];
}

/** The names and types of a list go in its header, beside a few hundred bytes of other fields. */
const MAX_LAYOUT_BYTES = 64_000;

/** A squashed block takes 32 kB, and all must fit the 2 GiB that `toBytes` can give. */
const MAX_SQUASHED_BLOCKS = 65_000;

/** `expected` says what the caller takes, as the start of a sentence. */
export function membersOf(collection: unknown, expected: string): { names: Names; items: unknown[] } {
  if (!Array.isArray(collection) && !isRecord(collection))
    throw new CipherloomError('INVALID_ARGUMENT', `${expected}, not ${kindOf(collection)}.`);
  const items = Array.isArray(collection) ? Array.from(collection) : Object.values(collection);
  if (items.length === 0) throw new CipherloomError('INVALID_ARGUMENT', `${expected}, and was given none.`);
  return { names: Array.isArray(collection) ? undefined : Object.keys(collection), items };
}

/** The inverse of `membersOf`. */
export function collect<Item>(names: Names, items: Item[]): Item[] | Record<string, Item> {
  return names ? Object.fromEntries(names.map((name, index) => [name, items[index]])) : items;
}

/** How an error names a member, as the subject of a sentence. */
export function memberName(names: Names, index: number): string {
  return names ? `Member '${names[index]}'` : `Member ${index}`;
}

export function encryptedShapeOf(type: unknown): Shape {
  const shape = shapeOf(type);
  if (!shape.isPlain) return shape;
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    'A plain input is not encrypted. Pass the value itself to run.',
  );
}

export function layoutFields({ names, shapes }: ListLayout): { names: Names; types: string[] } {
  return { names, types: shapes.map(nameOf) };
}

/** Each squashed member starts a new pair, so that decrypting it reveals nothing of its neighbour. */
export function paddedBlocks(shape: Shape, form: CiphertextForm): number {
  return form === 'squashed' ? roundUp(blocksIn(shape), 2) : blocksIn(shape);
}

export function totalBlocks({ shapes }: ListLayout, form: CiphertextForm): number {
  return shapes.reduce((sum, shape) => sum + paddedBlocks(shape, form), 0);
}

/** Refuses, before any work is spent on it, what could not be stored. */
export function checkListSize(layout: ListLayout, form: CiphertextForm): void {
  const blocks = totalBlocks(layout, form);
  const limit = form === 'squashed' ? MAX_SQUASHED_BLOCKS : MAX_BLOCKS;
  if (blocks > limit) {
    throw new CipherloomError(
      'TOO_LARGE',
      `These values take ${blocks} blocks of two bits; the limit in ${form} form is ${limit}. Split them.`,
    );
  }
  // Expanded members are stored one by one.
  if (form === 'expanded') return;
  const bytes = new TextEncoder().encode(JSON.stringify(layoutFields(layout))).length;
  if (bytes > MAX_LAYOUT_BYTES) {
    throw new CipherloomError(
      'TOO_LARGE',
      `The names and types of these ${layout.shapes.length} members take ${bytes} bytes; the limit is ` +
        `${MAX_LAYOUT_BYTES}. Split the list, or use array types.`,
    );
  }
}
