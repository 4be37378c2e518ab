/**
 * TFHE-rs's `safe_serialize` format: bincode with little-endian integers of fixed width, in which each nested type
 * starts with a 32-bit version. It does not describe itself, so a reader has to know every field.
 */
import { type Bytes, corrupt } from '../format/container.ts';
import { bytesOf, wordsOf } from '../support/arrays.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';

const FORMAT = '0.5';
const VERSIONING = '0.1';
const NAMESPACE = 'high_level_api::';
const RELEASE = 'TFHE-rs 1.7';
const PARAMETERS = 'PARAM_MESSAGE_2_CARRY_2_KS_PBS_TUNIFORM_2M128';
const MAX_NAME_BYTES = 100;

/** Fields that must have one value. A reader checks them and a writer writes them, so one layout serves both. */
export interface Fields {
  /** The versions of types that open one inside another. */
  versions(type: string, ...versions: number[]): void;
  /** The choice that the default parameters make among `names`. */
  variant(what: string, names: readonly string[], chosen: number): void;
  /** A 64-bit number of the default parameters. */
  number(what: string, value: number): void;
}

/** A number inside a Rust newtype, which has a version like any other type. */
export function parameter(fields: Fields, what: string, value: number): void {
  fields.versions(what, 0);
  fields.number(what, value);
}

export class Reader implements Fields {
  private readonly bytes: Uint8Array;
  private readonly view: DataView;
  private offset = 0;
  /** The name of the Rust type that the bytes hold. */
  readonly type: string;

  /** `kind` is what errors call the object, and `types` are the Rust types that will do. */
  constructor(
    input: Bytes,
    readonly kind: string,
    types: readonly string[],
  ) {
    if (!(input instanceof ArrayBuffer || ArrayBuffer.isView(input))) {
      throw new CipherloomError(
        'INVALID_ARGUMENT',
        `A ${kind} is read from the Uint8Array that safe_serialize gives, not from ${kindOf(input)}.`,
      );
    }
    this.bytes = input instanceof ArrayBuffer ? new Uint8Array(input) : bytesOf(input);
    this.view = new DataView(this.bytes.buffer, this.bytes.byteOffset, this.bytes.length);
    this.expectText('serialization format', FORMAT);
    if (this.word() !== 0) throw this.otherVersion('was serialized without versioning');
    this.expectText('versioning scheme', VERSIONING);
    this.type = this.text().replace(NAMESPACE, '');
    if (!types.includes(this.type)) {
      throw new CipherloomError(
        'WRONG_KIND',
        `These bytes hold TFHE-rs's ${this.type}, where ${types.join(' or ')} was expected.`,
      );
    }
  }

  /** A view of the next bytes. */
  take(count: number): Uint8Array {
    if (count > this.bytes.length - this.offset) {
      throw new CipherloomError(
        'TRUNCATED',
        `This ${this.kind} is cut short: it has ${this.bytes.length} bytes of at least ${this.offset + count}.`,
      );
    }
    this.offset += count;
    return this.bytes.subarray(this.offset - count, this.offset);
  }

  word(): number {
    this.take(4);
    return this.view.getUint32(this.offset - 4, true);
  }

  /** A 64-bit integer. One too large for a double to hold is too large for any use here. */
  size(): number {
    return this.word() + this.word() * 2 ** 32;
  }

  wrappedSize(type: string): number {
    this.versions(type, 0);
    return this.size();
  }

  /** A copy of a vector of 64-bit integers, as (lower, upper) word pairs. */
  wideVector(): Uint32Array {
    return wordsOf(new Uint8Array(this.take(8 * this.size())));
  }

  versions(type: string, ...versions: number[]): void {
    for (const version of versions) {
      const found = this.word();
      if (found !== version)
        throw this.otherVersion(`has version ${found} of its ${type} in place of ${version}`);
    }
  }

  variant(what: string, names: readonly string[], chosen: number): void {
    const found = this.word();
    if (found !== chosen) throw this.otherParameters(what, names[found] ?? `kind ${found}`, names[chosen]);
  }

  number(what: string, value: number): void {
    const found = this.size();
    if (found !== value) throw this.otherParameters(what, found, value);
  }

  /** Passes over labels that applications may attach. */
  skipLabels(count: number): void {
    for (let label = 0; label < count; label++) this.take(this.wrappedSize('tag'));
  }

  expect(holds: boolean, fault: string): void {
    if (!holds) throw corrupt(this.kind, fault);
  }

  end(): void {
    if (this.offset === this.bytes.length) return;
    throw new CipherloomError(
      'TOO_LARGE',
      `This ${this.kind} should end after ${this.offset} bytes, but there are ${this.bytes.length}. ` +
        'Pass exactly what safe_serialize returned.',
    );
  }

  otherVersion(fact: string): CipherloomError {
    return new CipherloomError(
      'UNSUPPORTED_VERSION',
      `This ${this.kind} ${fact}, so it is not from ${RELEASE}, the only release that can be read. ` +
        'Make it with version 1.7 of tfhe or node-tfhe.',
    );
  }

  otherParameters(what: string, found: number | string, expected: number | string): CipherloomError {
    return new CipherloomError(
      'UNSUPPORTED_VERSION',
      `The ${what} of this ${this.kind} is ${found}, not ${expected}. Only the default parameters of ${RELEASE}, ` +
        `${PARAMETERS}, can be read: make the keys with TfheConfigBuilder.default().`,
    );
  }

  private text(): string {
    const length = this.size();
    const text = length <= MAX_NAME_BYTES ? String.fromCharCode(...this.take(length)) : '';
    if (/^[ -~]+$/.test(text)) return text;
    throw new CipherloomError(
      'WRONG_KIND',
      `These bytes are not a ${this.kind}: they lack its header. Pass what safe_serialize gives.`,
    );
  }

  private expectText(what: string, expected: string): void {
    const found = this.text();
    if (found !== expected)
      throw this.otherVersion(`has ${what} ${JSON.stringify(found)} in place of "${expected}"`);
  }
}

export class Writer implements Fields {
  private readonly parts: Uint8Array[] = [];

  constructor(type: string) {
    this.text(FORMAT);
    this.words(0);
    this.text(VERSIONING);
    this.text(NAMESPACE + type);
  }

  versions(_type: string, ...versions: number[]): void {
    this.words(...versions);
  }

  variant(_what: string, _names: readonly string[], chosen: number): void {
    this.words(chosen);
  }

  number(_what: string, value: number): void {
    this.words(value, 0);
  }

  /** A vector of 64-bit integers that have these upper words, and zeros below. */
  widenedVector(upperWords: Uint32Array): void {
    const wide = new Uint32Array(2 * upperWords.length);
    for (const [index, word] of upperWords.entries()) wide[2 * index + 1] = word;
    this.words(upperWords.length, 0);
    this.parts.push(bytesOf(wide));
  }

  finish(): Uint8Array<ArrayBuffer> {
    const bytes = new Uint8Array(this.parts.reduce((sum, part) => sum + part.length, 0));
    let end = 0;
    for (const part of this.parts) {
      bytes.set(part, end);
      end += part.length;
    }
    return bytes;
  }

  private words(...words: number[]): void {
    this.parts.push(bytesOf(Uint32Array.from(words)));
  }

  private text(text: string): void {
    this.words(text.length, 0);
    this.parts.push(new TextEncoder().encode(text));
  }
}
