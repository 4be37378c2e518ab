/** The text of a table's file, in pieces. */
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { DecodeStream } from 'encoding-sniffer';
import { ignore } from '../../support/tasks.ts';
import { InputError, readFailure, UsageError } from '../errors.ts';

/** The decoder passes over a name that it does not know. That suits `utf-8-sig` or `utf16`, which mean "see the mark". */
function checkEncodingName(encoding: string): void {
  try {
    if (!/^(utf|ucs)[-_]?(8|16|2)/i.test(encoding)) new TextDecoder(encoding);
  } catch {
    throw new UsageError(`'${encoding}' is not an encoding. Try utf-8, utf-16le or windows-1252.`);
  }
}

/**
 * Decodes as the WHATWG's standard says: by the byte order mark, or else as `encoding`, or else as UTF-8. Bytes that do
 * not fit become U+FFFD, which is refused where it matters.
 */
export async function* readText(path: string, encoding?: string): AsyncGenerator<string> {
  const decoder = new DecodeStream({ userEncoding: encoding, transportLayerEncodingLabel: 'utf-8' });
  try {
    // A failure to read reaches this loop through the decoder.
    yield* pipeline(createReadStream(path), decoder, ignore);
  } catch (error) {
    throw readFailure(path, error);
  }
}

/** The start of a file, from which its layout is told. */
export interface Sample {
  readonly text: string;
  readonly isWhole: boolean;
}

const SAMPLE_LENGTH = 2 ** 20;
export const MAX_ROW_BYTES = 2 ** 26;

/** A file's first eight bytes, a character for each. */
export async function readSignature(path: string): Promise<string> {
  const fail = (error: unknown): Promise<never> => Promise.reject(readFailure(path, error));
  const status = await stat(path).catch(fail);
  if (!status.isFile()) {
    throw new InputError(
      `Cannot read ${path}: a table is read twice, so it must be a file, not a folder or a pipe.`,
    );
  }
  return (await buffer(createReadStream(path, { end: 7 })).catch(fail)).toString('latin1');
}

export async function readSample(path: string, encoding?: string): Promise<Sample> {
  if (encoding !== undefined) checkEncodingName(encoding);
  let text = '';
  let isWhole = true;
  let hasLineEnd = false;
  for await (const piece of readText(path, encoding)) {
    text += piece;
    // A header must be seen whole. JSON may be one line, but its first characters are enough.
    hasLineEnd ||= /[\r\n{]/.test(piece);
    isWhole = text.length < (hasLineEnd ? SAMPLE_LENGTH : MAX_ROW_BYTES);
    if (!isWhole) break;
  }
  if (text.includes('\0')) {
    const line = text.slice(0, text.indexOf('\0')).split(/\r\n?|\n/).length;
    throw new InputError(
      `Line ${line} holds a NUL byte, so ${path} is not text, a workbook or Parquet. For UTF-16 with no byte ` +
        'order mark, pass --encoding utf-16le.',
    );
  }
  return { text, isWhole };
}

/** Whether it has U+FFFD, which a decoder leaves for bytes that do not fit, or a lone surrogate. */
export const isGarbled = (text: string): boolean => /[\ufffd\p{Cs}]/u.test(text);

/**
 * Refuses text that was decoded wrongly, or that would not be stored as it is: UTF-8 has no lone surrogate, and a NUL
 * at the end would pass for padding. `place` starts the message.
 */
export function checkDecoded(text: string, place: () => string): void {
  if (text.endsWith('\0')) throw new InputError(`${place()}: the text ends in a NUL byte. Remove it.`);
  if (!isGarbled(text)) return;
  throw new InputError(
    `${place()}: the text is not UTF-8. Save the table as UTF-8, or pass its encoding, such as --encoding windows-1252.`,
  );
}
