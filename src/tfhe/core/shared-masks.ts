/**
 * The forms in which several blocks share one mask, as the coefficients of a GLWE ciphertext do. A mask is one or more
 * polynomials. Sample extraction makes body i an LWE ciphertext: its mask is the coefficients of X^i times each polynomial.
 */
import { DEGREE, PACKING, type Parameters, packingRing, SQUASHING } from './parameters.ts';

export const SHARED_FORMS = ['compact', 'paired', 'compressed', 'squashed'] as const;
export type SharedForm = (typeof SHARED_FORMS)[number];

export interface MaskLayout {
  readonly degree: number;
  readonly polynomials: number;
  readonly bodiesPerMask: number;
  /** Where this is 2, a body holds the first block plus four times the second. */
  readonly blocksPerBody: number;
  /** The words in one element of the torus, lowest first. */
  readonly words: number;
  /** Only this many top bits of each word are stored. The rest are zero. */
  readonly storedBits: number;
}

export interface SharedBlocks {
  readonly form: SharedForm;
  readonly maskLayout: MaskLayout;
  readonly masks: Uint32Array;
  readonly bodies: Uint32Array;
  /** How many blocks come before this value's first. The values of a list share the arrays. */
  readonly first: number;
}

export const COMPACT: MaskLayout = {
  degree: DEGREE,
  polynomials: 1,
  bodiesPerMask: DEGREE,
  blocksPerBody: 1,
  words: 1,
  storedBits: 32,
};

export function maskLayoutOf(form: SharedForm, parameters: Parameters): MaskLayout {
  if (form === 'compact') return COMPACT;
  if (form === 'paired') return { ...COMPACT, blocksPerBody: 2 };
  if (form === 'squashed') {
    const { polynomials, words } = SQUASHING;
    return { ...COMPACT, polynomials, words, bodiesPerMask: 1, blocksPerBody: 2 };
  }
  const ring = packingRing(parameters);
  return { ...COMPACT, ...ring, bodiesPerMask: ring.degree, storedBits: PACKING.storedBits };
}

export function maskWords({ degree, polynomials, words }: MaskLayout): number {
  return degree * polynomials * words;
}

/** The words of the masks and of the bodies that the first `count` blocks take. */
export function wordsFor(maskLayout: MaskLayout, count: number): { masks: number; bodies: number } {
  const bodies = Math.ceil(count / maskLayout.blocksPerBody);
  return {
    masks: Math.ceil(bodies / maskLayout.bodiesPerMask) * maskWords(maskLayout),
    bodies: bodies * maskLayout.words,
  };
}

/** Zeroed arrays for `count` blocks. */
export function allocateBlocks(form: SharedForm, maskLayout: MaskLayout, count: number): SharedBlocks {
  const { masks, bodies } = wordsFor(maskLayout, count);
  return { form, maskLayout, masks: new Uint32Array(masks), bodies: new Uint32Array(bodies), first: 0 };
}

/** Which of its body's blocks this one is: 0 for the lower. */
export function placeInBody({ first, maskLayout }: SharedBlocks, index: number): number {
  return (first + index) % maskLayout.blocksPerBody;
}

/** Writes the LWE ciphertext that holds a block: the top word of each mask element, then of the body. */
export function extractSample(blocks: SharedBlocks, index: number, sample: Uint32Array): void {
  const { maskLayout, masks, bodies, first } = blocks;
  const { degree, polynomials, bodiesPerMask, words } = maskLayout;
  const body = Math.floor((first + index) / maskLayout.blocksPerBody);
  const shift = body % bodiesPerMask;
  let from = Math.floor(body / bodiesPerMask) * maskWords(maskLayout) + words - 1;
  for (let start = 0; start < polynomials * degree; start += degree) {
    for (let to = shift; to < degree; to++, from += words) sample[start + to] = masks[from];
    for (let to = 0; to < shift; to++, from += words) sample[start + to] = -masks[from];
  }
  sample[polynomials * degree] = bodies[(body + 1) * words - 1];
}

/** Turns the mask polynomial of a ring ciphertext, in place, into the LWE mask of its constant coefficient. */
export function reflect(polynomial: Uint32Array): void {
  const rest = polynomial.subarray(1).reverse();
  for (let index = 0; index < rest.length; index++) rest[index] = -rest[index];
}
