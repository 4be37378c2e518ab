import type { Bytes } from '../format/container.ts';
import { blocksIn, type Shape, shapeOf } from '../integer/circuit/types.ts';
import { MAX_DIGIT } from '../integer/digits.ts';
import { CipherloomError } from '../support/errors.ts';
import { Ciphertext } from '../tfhe/ciphertext.ts';
import { roundToUpperWords } from '../tfhe/core/lwe.ts';
import { BLOCK_WORDS, TABLE_SIZE, TFHE_RS } from '../tfhe/core/parameters.ts';
import { maskLayoutOf, wordsFor } from '../tfhe/core/shared-masks.ts';
import { FROM_TFHE_RS } from '../tfhe/storage.ts';
import { parameter, Reader } from './bincode.ts';
import { integerShape } from './ciphertexts.ts';
import { atomicPattern, blockModuli, torus } from './layouts.ts';

const MEMBER_KINDS = ['unsigned', 'signed', 'bool'];

function readMember(reader: Reader): Shape {
  reader.versions('kind of member', 1);
  const kind = MEMBER_KINDS[reader.word()];
  if (kind === undefined) {
    throw new CipherloomError(
      'TYPE_MISMATCH',
      'This TFHE-rs list holds a string, or some other member that is neither an integer nor a bool.',
    );
  }
  return kind === 'bool' ? shapeOf('bool') : integerShape(reader, kind === 'signed', reader.size());
}

/**
 * Reads a `CompactCiphertextList` that `safe_serialize` wrote, and gives its members in order. One from `build_packed`
 * has two blocks in each body, and a run spends a bootstrap on each block to part them.
 */
export function readCompactList(bytes: Bytes): Ciphertext[] {
  const reader = new Reader(bytes, 'TFHE-rs list', ['CompactCiphertextList']);
  reader.versions('CompactCiphertextList', 1, 1, 2, 0);
  const words = roundToUpperWords(reader.wideVector());
  parameter(reader, 'LWE size', BLOCK_WORDS);
  const bodyCount = reader.wrappedSize('count');
  torus(reader);
  const degree = reader.wrappedSize('degree');
  blockModuli(reader);
  reader.versions('kind of expansion', 1);
  reader.variant('public key', ['a dedicated one', "the client key's own"], 1);
  atomicPattern(reader);
  const shapes: Shape[] = [];
  // The count is not trusted: a false one runs into the end of the bytes.
  for (let left = reader.size(); left > 0; left--) shapes.push(readMember(reader));
  reader.skipLabels(1);
  reader.end();

  reader.expect(degree === MAX_DIGIT || degree === TABLE_SIZE - 1, `its blocks have degree ${degree}`);
  const form = degree === MAX_DIGIT ? 'compact' : 'paired';
  const maskLayout = maskLayoutOf(form, TFHE_RS);
  const blockCount = shapes.reduce((sum, shape) => sum + blocksIn(shape), 0);
  const expected = wordsFor(maskLayout, blockCount);
  const agrees = bodyCount === expected.bodies && words.length === expected.masks + expected.bodies;
  reader.expect(agrees, 'its length does not match its members');

  const [masks, bodies] = [words.subarray(0, expected.masks), words.subarray(expected.masks)];
  let next = 0;
  return shapes.map((shape) => {
    const first = next;
    next += blocksIn(shape);
    return new Ciphertext({
      identity: FROM_TFHE_RS,
      shape,
      blocks: { form, maskLayout, masks, bodies, first },
    });
  });
}
