/** For programs that must see what a stream holds, and of which scheme, before they can choose its decoder. */
import { checkHeaderSize, cutShort, type Kind, PREFIX_BYTES, parseJson, readPrefix } from './container.ts';
import type { ByteReader } from './stream.ts';

const PIECE_BYTES = 2 ** 20;
const VERSION_OFFSET = 8;

/** What a container says of itself. Its checksum, which comes last, has not been checked. */
export interface Peeked {
  readonly kind: Kind;
  readonly formatVersion: number;
  readonly byteLength: number;
  readonly header: Record<string, unknown>;
  /** All its bytes from the first, and none that follow it. They can be read once, and each piece overwrites the last. */
  readonly pieces: AsyncIterable<Uint8Array>;
}

/** Reads the reader's next container as far as its payload. */
export async function peekContainer(reader: ByteReader): Promise<Peeked> {
  const start = reader.position;
  const prefix = await reader.fill(new Uint8Array(PREFIX_BYTES));
  const { kind, headerBytes, total } = readPrefix(prefix, reader.wanted);
  checkHeaderSize(kind, headerBytes);
  const json = await reader.fill(new Uint8Array(headerBytes));
  if (json.length < headerBytes) throw cutShort(kind, reader.position - start, total);
  const byteLength = Number(total);

  async function* pieces(): AsyncGenerator<Uint8Array> {
    yield* [prefix, json];
    const room = new Uint8Array(Math.min(PIECE_BYTES, byteLength));
    const end = start + byteLength;
    while (reader.position < end && !(await reader.isAtEnd()))
      yield await reader.fill(room.subarray(0, end - reader.position));
  }
  const formatVersion = new DataView(prefix.buffer).getUint16(VERSION_OFFSET, true);
  return { kind, formatVersion, byteLength, header: parseJson(kind, json), pieces: pieces() };
}
