/** The payload of a ciphertext or a list of them, in each form. docs/format.md specifies it. */
import { corrupt, type Head, takeParts } from '../format/container.ts';
import { SEED_BYTES } from '../random/seed.ts';
import { wordsOf } from '../support/arrays.ts';
import { CipherloomError } from '../support/errors.ts';
import type { Blocks } from './core/lwe.ts';
import { BLOCK_WORDS, type Parameters } from './core/parameters.ts';
import {
  maskLayoutOf,
  maskWords,
  SHARED_FORMS,
  type SharedBlocks,
  type SharedForm,
  wordsFor,
} from './core/shared-masks.ts';

/** How a ciphertext is laid out. docs/ciphertexts.md compares them. */
export type CiphertextForm = 'seeded' | 'expanded' | SharedForm;

export interface StoredBlocks {
  /** The fields that say how to read the parts. */
  readonly header: object;
  readonly parts: ArrayBufferView[];
}

export function formOf(blocks: Blocks): CiphertextForm {
  if ('form' in blocks) return blocks.form;
  return 'seed' in blocks ? 'seeded' : 'expanded';
}

const packedBytes = (words: number, bits: number): number => Math.ceil((words * bits) / 8);

/** The top `bits` bits of each word, end to end, lowest bit first. `bits` is 32, or at most 24. */
function packTopBits(words: Uint32Array, bits: number): ArrayBufferView {
  if (bits === 32) return words;
  const bytes = new Uint8Array(packedBytes(words.length, bits));
  for (const [index, word] of words.entries()) {
    let rest = (word >>> (32 - bits)) << ((index * bits) & 7);
    for (let at = (index * bits) >> 3; rest !== 0; at++, rest >>>= 8) bytes[at] |= rest;
  }
  return bytes;
}

function unpackTopBits(bytes: Uint8Array, count: number, bits: number): Uint32Array {
  if (bits === 32) return wordsOf(bytes);
  return new Uint32Array(count).map((_, index) => {
    const window = bytes.subarray((index * bits) >> 3, packedBytes(index + 1, bits));
    const joined = window.reduceRight((word, byte) => (word << 8) | byte, 0);
    return (joined >>> ((index * bits) & 7)) << (32 - bits);
  });
}

/** Only the masks and bodies of these `count` blocks are written, though the arrays may hold a whole list's. */
function writeShared({ form, maskLayout, masks, bodies, first }: SharedBlocks, count: number): StoredBlocks {
  const { blocksPerBody, bodiesPerMask, words, storedBits } = maskLayout;
  const blocksPerMask = blocksPerBody * bodiesPerMask;
  const end = wordsFor(maskLayout, first + count);
  const parts = [
    masks.subarray(Math.floor(first / blocksPerMask) * maskWords(maskLayout), end.masks),
    bodies.subarray(Math.floor(first / blocksPerBody) * words, end.bodies),
  ];
  return {
    header: { form, first: first % blocksPerMask },
    parts: parts.map((part) => packTopBits(part, storedBits)),
  };
}

export function writeBlocks(blocks: Blocks, count: number): StoredBlocks {
  if ('form' in blocks) return writeShared(blocks, count);
  if ('seed' in blocks) return { header: { seeded: true }, parts: [blocks.seed, blocks.bodies] };
  return { header: { seeded: false }, parts: [blocks.words] };
}

export function readForm({ kind, header }: Head): SharedForm {
  const form = SHARED_FORMS.find((known) => known === header.form);
  if (form) return form;
  if (typeof header.form !== 'string') throw corrupt(kind, 'it does not say what form it has');
  throw new CipherloomError(
    'UNSUPPORTED_VERSION',
    `This ${kind} has the form '${header.form.slice(0, 40)}', which this release does not know. Upgrade Cipherloom.`,
  );
}

/** The part of a decoder that takes the payload; see `Decoder`. */
type Decoding<T> = Generator<number, T, Uint8Array>;

export function* readSharedBlocks(head: Head, parameters: Parameters, count: number): Decoding<SharedBlocks> {
  const form = readForm(head);
  const maskLayout = maskLayoutOf(form, parameters);
  const { blocksPerBody, bodiesPerMask, words, storedBits } = maskLayout;
  const { first } = head.header;
  if (
    typeof first !== 'number' ||
    !Number.isInteger(first) ||
    first < 0 ||
    first >= blocksPerBody * bodiesPerMask
  )
    throw corrupt(head.kind, 'it has no valid place for its first block');

  const total = wordsFor(maskLayout, first + count);
  const skipped = Math.floor(first / blocksPerBody) * words;
  const counts = [total.masks, total.bodies - skipped];
  const parts = yield* takeParts(
    head,
    counts.map((each) => packedBytes(each, storedBits)),
  );
  const [masks, ownBodies] = parts.map((part, index) => unpackTopBits(part, counts[index], storedBits));
  const bodies = new Uint32Array(total.bodies);
  bodies.set(ownBodies, skipped);
  return { form, maskLayout, masks, bodies, first };
}

/** Every word is a valid element of the torus, so the length is all there is to check. */
export function* readBlocks(head: Head, parameters: Parameters, count: number): Decoding<Blocks> {
  const { seeded, form } = head.header;
  if (form !== undefined) return yield* readSharedBlocks(head, parameters, count);
  if (typeof seeded !== 'boolean') throw corrupt(head.kind, 'it does not say whether it is seeded');
  if (!seeded) return { words: wordsOf((yield* takeParts(head, [4 * BLOCK_WORDS * count]))[0]) };
  const [seed, bodies] = yield* takeParts(head, [SEED_BYTES, 4 * count]);
  return { seed, bodies: wordsOf(bodies) };
}
