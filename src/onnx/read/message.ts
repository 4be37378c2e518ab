/** A protobuf message, read field by field when asked. Whatever is malformed in it is refused as a damaged file. */
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { CipherloomError } from '../../support/errors.ts';

export function damaged(cause: string): CipherloomError {
  return new CipherloomError('CORRUPT', `The ONNX file is damaged: ${cause}. Export or copy it again.`);
}

/** How each of protobuf's numbers is framed and read. Integers beyond 2^53 are rounded. */
const SCALARS = {
  int: { wire: WireType.Varint, read: (reader: BinaryReader): number => Number(reader.int64()) },
  uint: { wire: WireType.Varint, read: (reader: BinaryReader): number => Number(reader.uint64()) },
  float: { wire: WireType.Bit32, read: (reader: BinaryReader): number => reader.float() },
  double: { wire: WireType.Bit64, read: (reader: BinaryReader): number => reader.double() },
};
export type Scalar = keyof typeof SCALARS;

const TEXT = new TextDecoder('utf-8', { ignoreBOM: true });

export class Message {
  readonly #bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.#bytes = bytes;
  }

  /** `read` must take the whole of each value of this field. */
  #each(field: number, read: (reader: BinaryReader, wire: WireType) => void): void {
    const reader = new BinaryReader(this.#bytes);
    try {
      while (reader.pos < reader.len) {
        const [number, wire] = reader.tag();
        if (number === field) read(reader, wire);
        else reader.skip(wire, number);
      }
    } catch (error) {
      throw error instanceof CipherloomError ? error : damaged('a field is malformed');
    }
  }

  #eachDelimited(field: number, read: (reader: BinaryReader) => void): void {
    this.#each(field, (reader, wire) => {
      if (wire !== WireType.LengthDelimited) throw damaged('a field has the wrong type');
      read(reader);
    });
  }

  /** A list of numbers may be packed into one value, or have a value for each. */
  #eachNumber(field: number, scalar: Scalar, use: (value: number) => void): void {
    const { wire: own, read } = SCALARS[scalar];
    this.#each(field, (reader, wire) => {
      if (wire === own) return use(read(reader));
      if (wire !== WireType.LengthDelimited) throw damaged('a field has the wrong type');
      for (const packed = new BinaryReader(reader.bytes()); packed.pos < packed.len; ) use(read(packed));
    });
  }

  count(field: number): number {
    let count = 0;
    this.#each(field, (reader, wire) => {
      reader.skip(wire, field);
      count++;
    });
    return count;
  }

  countNumbers(field: number, scalar: Scalar): number {
    let count = 0;
    this.#eachNumber(field, scalar, () => count++);
    return count;
  }

  numbers(field: number, scalar: Scalar): Float64Array {
    const values = new Float64Array(this.countNumbers(field, scalar));
    let at = 0;
    this.#eachNumber(field, scalar, (value) => {
      values[at++] = value;
    });
    return values;
  }

  /** Of a single field that comes several times, the last counts. */
  number(field: number, scalar: Scalar = 'int'): number | undefined {
    let last: number | undefined;
    this.#eachNumber(field, scalar, (value) => {
      last = value;
    });
    return last;
  }

  bytes(field: number): Uint8Array | undefined {
    let last: Uint8Array | undefined;
    this.#eachDelimited(field, (reader) => {
      last = reader.bytes();
    });
    return last;
  }

  string(field: number): string {
    const bytes = this.bytes(field);
    return bytes ? TEXT.decode(bytes) : '';
  }

  strings(field: number): string[] {
    const strings: string[] = [];
    this.#eachDelimited(field, (reader) => strings.push(TEXT.decode(reader.bytes())));
    return strings;
  }

  message(field: number): Message | undefined {
    const bytes = this.bytes(field);
    return bytes && new Message(bytes);
  }

  messages(field: number): Message[] {
    const messages: Message[] = [];
    this.#eachDelimited(field, (reader) => messages.push(new Message(reader.bytes())));
    return messages;
  }
}
