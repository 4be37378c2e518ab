/** The text of a table's file, in pieces. */
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { InputError, readFailure, UsageError } from '../errors.ts';

function decoderFor(start: Buffer, encoding = 'utf-8'): TextDecoder {
  const byMark = { fffe: 'utf-16le', feff: 'utf-16be', efbb: 'utf-8' }[start.toString('hex', 0, 2)];
  try {
    return new TextDecoder(byMark ?? encoding);
  } catch {
    throw new UsageError(`'${encoding}' is not an encoding. Try utf-8, utf-16le or windows-1252.`);
  }
}

/** A byte order mark overrides `encoding`. Bytes that do not fit become U+FFFD, which is refused where it matters. */
export async function* readText(path: string, encoding?: string): AsyncGenerator<string> {
  let decoder: TextDecoder | undefined;
  try {
    for await (const bytes of createReadStream(path)) {
      decoder ??= decoderFor(bytes, encoding);
      yield decoder.decode(bytes, { stream: true });
    }
  } catch (error) {
    throw readFailure(path, error);
  }
  yield decoder?.decode() ?? '';
}

/** The start of a file, from which its layout is told. */
export interface Sample {
  readonly text: string;
  readonly isWhole: boolean;
}

const SAMPLE_LENGTH = 2 ** 20;
export const MAX_ROW_BYTES = 2 ** 26;

export async function readSample(path: string, encoding?: string): Promise<Sample> {
  const status = await stat(path).catch((error) => Promise.reject(readFailure(path, error)));
  if (!status.isFile()) {
    throw new InputError(
      `Cannot read ${path}: a table is read twice, so it must be a file, not a folder or a pipe.`,
    );
  }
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
      `Line ${line} holds a NUL byte, so ${path} is not text. Save a workbook as CSV; for UTF-16 with no byte order ` +
        'mark, pass --encoding utf-16le.',
    );
  }
  return { text, isWhole };
}

/**
 * Refuses text that was decoded wrongly, or that would not be stored as it is: UTF-8 has no lone surrogate, and a NUL
 * at the end would pass for padding. `place` starts the message.
 */
export function checkDecoded(text: string, place: () => string): void {
  if (text.endsWith('\0')) throw new InputError(`${place()}: the text ends in a NUL byte. Remove it.`);
  if (!/[\ufffd\p{Cs}]/u.test(text)) return;
  throw new InputError(
    `${place()}: the text is not UTF-8. Save the table as UTF-8, or pass its encoding, such as --encoding windows-1252.`,
  );
}
