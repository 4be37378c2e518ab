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

export async function readSample(path: string, encoding?: string): Promise<Sample> {
  const status = await stat(path).catch((error) => Promise.reject(readFailure(path, error)));
  if (!status.isFile()) {
    throw new InputError(
      `Cannot read ${path}: a table is read twice, so it must be a file, not a folder or a pipe.`,
    );
  }
  let text = '';
  for await (const piece of readText(path, encoding)) {
    text += piece;
    if (text.length >= SAMPLE_LENGTH) break;
  }
  if (text.includes('\0')) {
    throw new InputError(
      `${path} is not text. Save a workbook as CSV; for UTF-16 with no byte order mark, pass --encoding utf-16le.`,
    );
  }
  return { text, isWhole: text.length < SAMPLE_LENGTH };
}

/** Refuses text that was decoded wrongly. `place` starts the message. */
export function checkDecoded(text: string, place: string): void {
  if (!text.includes('\ufffd')) return;
  throw new InputError(
    `${place}: the text is not UTF-8. Save the table as UTF-8, or pass its encoding, such as --encoding windows-1252.`,
  );
}
