/** The parts of a workbook, which are XML files in a zip archive (ECMA-376), read as streams. */
import { crc32 } from 'node:zlib';
import { Parser } from 'htmlparser2';
import { type Entry, openPromise, type ZipFile } from 'yauzl';
import { CommandError, InputError } from '../../errors.ts';

export type Attributes = Readonly<Record<string, string | undefined>>;

/** Names of elements come without their prefix, such as `x:`. */
export interface XmlHandler {
  open(name: string, attributes: Attributes): void;
  text?(text: string): void;
  close?(name: string): void;
}

/** Excel's longest cell has 32,767 characters, and its deepest elements lie about twenty deep. */
const MAX_ELEMENT_BYTES = 2 ** 22;
const MAX_DEPTH = 256;

const localName = (name: string): string => name.slice(name.indexOf(':') + 1);

export class Parts {
  private constructor(
    readonly path: string,
    /** By name in lower case, since the case of a part's name means nothing. */
    private readonly entries: ReadonlyMap<string, Entry>,
  ) {}

  static async open(path: string): Promise<Parts> {
    const entries = new Map<string, Entry>();
    const parts = new Parts(path, entries);
    try {
      const zip = await openPromise(path);
      for await (const entry of zip.eachEntry()) entries.set(entry.fileName.toLowerCase(), entry);
    } catch {
      throw parts.damaged();
    }
    return parts;
  }

  /** The libraries' own messages may quote a cell, so none is passed on. */
  damaged(): InputError {
    return new InputError(`${this.path} is a damaged or incomplete workbook. Save or copy it again.`);
  }

  entry(name: string): Entry | undefined {
    return this.entries.get(name.toLowerCase());
  }

  /** Yields after each piece of the part, so that the caller can take what its handler has gathered. */
  async *stream(name: string, handler: XmlHandler): AsyncGenerator<void> {
    const entry = this.entry(name);
    if (!entry) throw this.damaged();
    let depth = 0;
    let unclosedBytes = 0;
    const parser = new Parser(
      {
        onopentag: (tag, attributes) => {
          if (++depth > MAX_DEPTH) throw this.damaged();
          handler.open(localName(tag), attributes);
        },
        ontext: (text) => handler.text?.(text),
        onclosetag: (tag) => {
          depth--;
          unclosedBytes = 0;
          handler.close?.(localName(tag));
        },
      },
      { xmlMode: true },
    );
    let zip: ZipFile | undefined;
    try {
      zip = await openPromise(this.path, { lazyEntries: true, autoClose: false });
      const decoder = new TextDecoder('utf-8', { fatal: true });
      let checksum = 0;
      for await (const bytes of await zip.openReadStreamPromise(entry)) {
        checksum = crc32(bytes, checksum);
        unclosedBytes += bytes.length;
        if (unclosedBytes > MAX_ELEMENT_BYTES) throw this.damaged();
        parser.write(decoder.decode(bytes, { stream: true }));
        yield;
      }
      if (checksum !== entry.crc32 || depth !== 0) throw this.damaged();
    } catch (error) {
      throw error instanceof CommandError ? error : this.damaged();
    } finally {
      zip?.close();
    }
  }

  async read(name: string, handler: XmlHandler): Promise<void> {
    for await (const _ of this.stream(name, handler));
  }
}
