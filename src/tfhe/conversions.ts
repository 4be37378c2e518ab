/** What `compress`, `expand` and `squash` are given, as one run of blocks, and what they give back. */

import { blocksIn, type Shape } from '../integer/circuit/types.ts';
import { CipherloomError } from '../support/errors.ts';
import { isRecord } from '../support/options.ts';
import { formOf } from './block-storage.ts';
import { Ciphertext, type CiphertextContents } from './ciphertext.ts';
import { CiphertextList } from './ciphertext-list.ts';
import type { ExpandedBlocks } from './core/lwe.ts';
import { BLOCK_WORDS } from './core/parameters.ts';
import type { Source } from './core/pieces.ts';
import type { SharedBlocks } from './core/shared-masks.ts';
import {
  checkListSize,
  collect,
  type ListLayout,
  memberName,
  membersOf,
  paddedBlocks,
} from './list-layout.ts';
import type { Identity } from './storage.ts';

/** Ciphertexts in an array or by name, such as the outputs of a run. */
export type Collection = readonly Ciphertext[] | Readonly<Record<string, Ciphertext>>;

export type TypesOf<Values> = {
  -readonly [Key in keyof Values]: Values[Key] extends Ciphertext<infer T> ? T : never;
};

/** What fills the second place of a squashed pair that has only one block. */
const ZERO: Source = { from: { clear: [0] }, index: 0 };

/** @internal The contents of a ciphertext that a device can load. */
export function openInput(value: unknown, what: string, key: Identity, shape?: Shape): CiphertextContents {
  const contents = Ciphertext.open(value, what, key, shape);
  if (formOf(contents.blocks) !== 'squashed') return contents;
  throw new CipherloomError(
    'TYPE_MISMATCH',
    `${what} has been squashed, and can only be decrypted. Pass the ciphertext that it was made from.`,
  );
}

/** @internal */
export class Conversion {
  readonly members: CiphertextContents[];
  private readonly layout: ListLayout;
  private readonly isSingle: boolean;

  constructor(
    caller: string,
    given: unknown,
    private readonly identity: Identity,
  ) {
    const values = given instanceof CiphertextList ? given.ciphertexts : given;
    this.isSingle = !Array.isArray(values) && !isRecord(values);
    const { names, items } = membersOf(this.isSingle ? [values] : values, `${caller} takes ciphertexts`);
    this.members = items.map((item, index) =>
      openInput(item, this.isSingle ? `The value to ${caller}` : memberName(names, index), identity),
    );
    this.layout = { names, shapes: this.members.map(({ shape }) => shape) };
  }

  /** The blocks as they will lie in this form. */
  sources(form: 'expanded' | 'compressed' | 'squashed'): Source[] {
    checkListSize(this.layout, form);
    const sources: Source[] = [];
    for (const { shape, blocks } of this.members) {
      const count = blocksIn(shape);
      for (let index = 0; index < count; index++) sources.push({ from: blocks, index });
      if (paddedBlocks(shape, form) > count) sources.push(ZERO);
    }
    return sources;
  }

  wrapShared(blocks: SharedBlocks): Ciphertext | CiphertextList {
    const { identity, layout } = this;
    if (this.isSingle) return new Ciphertext({ identity, shape: layout.shapes[0], blocks });
    return new CiphertextList(identity, layout, blocks);
  }

  wrapExpanded({ words }: ExpandedBlocks): unknown {
    let end = 0;
    const ciphertexts = this.layout.shapes.map((shape) => {
      const start = end;
      end += blocksIn(shape) * BLOCK_WORDS;
      return new Ciphertext({
        identity: this.identity,
        shape,
        blocks: { words: words.subarray(start, end) },
      });
    });
    return this.isSingle ? ciphertexts[0] : collect(this.layout.names, ciphertexts);
  }
}
