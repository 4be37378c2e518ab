/** Reads files of containers: a key or a circuit is one, and an encrypted table is many in a row. */
import { type FileHandle, open } from 'node:fs/promises';
import { type Kind, MAX_CONTAINER_BYTES, readContainer } from '../../format/container.ts';
import { CipherloomError } from '../../support/errors.ts';
import { InputError, readFailure } from '../errors.ts';

/** The fixed start and end of a container, as docs/format.md gives them. */
const PREFIX_BYTES = 24;
const CHECKSUM_BYTES = 32;
const SIGNATURE = Buffer.from('\x89LOOM', 'latin1');
const READ_AHEAD_BYTES = 2 ** 20;

export class ContainerFile {
  private position = 0;
  private buffered: Buffer = Buffer.alloc(0);

  private constructor(
    readonly path: string,
    readonly size: number,
    private readonly handle: FileHandle,
  ) {}

  static async open(path: string): Promise<ContainerFile> {
    const handle = await open(path).catch((error) => Promise.reject(readFailure(path, error)));
    const status = await handle.stat();
    if (status.isFile()) return new ContainerFile(path, status.size, handle);
    await handle.close();
    throw new InputError(`Cannot read ${path}: it is not a file.`);
  }

  get isAtEnd(): boolean {
    return this.position === this.size;
  }

  /** Whether what comes next starts as a container does. */
  async hasSignature(): Promise<boolean> {
    return SIGNATURE.equals(await this.peek(SIGNATURE.length));
  }

  /** The bytes of the next container. Only their length has been checked. */
  async next(): Promise<Uint8Array> {
    const prefix = await this.peek(PREFIX_BYTES);
    const length =
      prefix.length < PREFIX_BYTES
        ? PREFIX_BYTES
        : PREFIX_BYTES + prefix.readUInt32LE(12) + Number(prefix.readBigUInt64LE(16)) + CHECKSUM_BYTES;
    if (prefix.length === PREFIX_BYTES && (length > MAX_CONTAINER_BYTES || !(await this.hasSignature()))) {
      throw new CipherloomError(
        'CORRUPT',
        `The file is damaged at byte ${this.position}. Get a fresh copy of it.`,
      );
    }
    if (this.position + length > this.size) {
      throw new CipherloomError(
        'TRUNCATED',
        `The file is cut short, at ${this.size} bytes. Get a fresh copy of it.`,
      );
    }
    const bytes = await this.peek(length);
    this.buffered = this.buffered.subarray(length);
    this.position += length;
    // The library copies with `slice`, which on a Buffer would not copy.
    return new Uint8Array(bytes.buffer, bytes.byteOffset, length);
  }

  close(): Promise<void> {
    return this.handle.close();
  }

  /** Shorter than `length` only at the end of the file. */
  private async peek(length: number): Promise<Buffer> {
    if (this.buffered.length < length) {
      const buffer = Buffer.alloc(Math.min(Math.max(length, READ_AHEAD_BYTES), this.size - this.position));
      let filled = 0;
      while (filled < buffer.length) {
        const { bytesRead } = await this.handle.read(
          buffer,
          filled,
          buffer.length - filled,
          this.position + filled,
        );
        if (bytesRead === 0) throw new InputError(`${this.path} changed while it was being read.`);
        filled += bytesRead;
      }
      this.buffered = buffer;
    }
    return this.buffered.subarray(0, length);
  }
}

/** The start of one of our files. */
export interface Head {
  readonly bytes: Uint8Array;
  readonly kind: Kind;
  readonly scheme: string;
}

const MADE_BY: Partial<Record<Kind, string>> = {
  circuit: "Circuits are read only as bytes, never as code: make one with 'cipherloom compile'.",
  table: "Make one with 'cipherloom encrypt'.",
  'client key': "Make one with 'cipherloom keygen'.",
  'server key': "Make one with 'cipherloom keygen'.",
};

/** Reads the first container, which must be of one of these kinds, if any are given. */
export async function readHead(file: ContainerFile, kinds: readonly Kind[]): Promise<Head> {
  const nameOf = (kind: Kind): string => (kind === 'table' ? 'an encrypted table' : `a ${kind}`);
  const wanted = kinds.map(nameOf).join(' or ') || 'a Cipherloom file';
  try {
    if (!(await file.hasSignature())) {
      throw new InputError(`${file.path} is not ${wanted}. ${MADE_BY[kinds[0]] ?? ''}`.trim());
    }
    const bytes = await file.next();
    const { kind, header } = readContainer(bytes);
    if (kinds.length > 0 && !kinds.includes(kind)) {
      throw new InputError(`${file.path} holds ${nameOf(kind)}, where ${wanted} is needed.`);
    }
    if (kind !== 'table' && !file.isAtEnd)
      throw new InputError(`${file.path} has more bytes after its ${kind}.`);
    return { bytes, kind, scheme: typeof header.scheme === 'string' ? header.scheme : 'unknown' };
  } catch (error) {
    throw readFailure(file.path, error);
  }
}

export async function readHeadOf(path: string, kinds: readonly Kind[]): Promise<Head> {
  const file = await ContainerFile.open(path);
  try {
    return await readHead(file, kinds);
  } finally {
    await file.close();
  }
}
