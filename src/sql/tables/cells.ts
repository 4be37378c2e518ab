/** Between the cells of a table and the integers that are encrypted. */
import { bytesToHex, hexToBytes } from '@noble/hashes/utils.js';
import type { StoredColumn } from '../../format/table.ts';
import { roundUp } from '../../support/arrays.ts';
import { bitLength } from '../../support/modular.ts';
import type { IntegerType } from '../../tfhe/index.ts';

/** The widest column of numbers. */
export const MAX_NUMBER_BITS = 256;

const DAY_MILLISECONDS = 86_400_000;

export type Width = Pick<StoredColumn, 'bits' | 'signed'>;

export function rangeOf({ bits, signed }: Width): { least: bigint; most: bigint } {
  const least = signed ? -(1n << BigInt(bits - 1)) : 0n;
  return { least, most: least + (1n << BigInt(bits)) - 1n };
}

export const typeOfWidth = ({ bits, signed }: Width): IntegerType =>
  `${signed ? 'i' : 'u'}${roundUp(bits, 2)}`;

/** The fewest bits that hold both, and zero. */
export function widthOf(least: bigint, most: bigint): Width {
  const bitsOf = (value: bigint): number => (value > 0n ? bitLength(value) : 0);
  if (least >= 0n) return { bits: Math.max(1, bitsOf(most)), signed: false };
  return { bits: 1 + Math.max(bitsOf(~least), bitsOf(most)), signed: true };
}

/** A column takes whole bytes, so as to tell little about its values, unless they are all 0 and 1. */
export function columnWidthOf(least: bigint, most: bigint, places: number): Width {
  const { bits, signed } = widthOf(least, most);
  return { bits: bits === 1 && !signed && places === 0 ? 1 : roundUp(bits, 8), signed };
}

export const bytesOfText = (text: string): Uint8Array => new TextEncoder().encode(text.normalize());

/** The first byte is the highest, so that texts of one length are in the order of their numbers. */
export const bigEndian = (bytes: Uint8Array): bigint => BigInt(`0x0${bytesToHex(bytes)}`);

/** The bytes of its UTF-8, lowest first. */
export const textToInteger = (text: string): bigint => bigEndian(bytesOfText(text).reverse());

/** With `length`, the integer has that many bytes, highest first, and zeros fill it up. */
export function integerToText(value: bigint, length?: number): string {
  const hex = value.toString(16);
  const bytes = hexToBytes(hex.padStart(Math.max(roundUp(hex.length, 2), 2 * (length ?? 0)), '0'));
  const text = new TextDecoder('utf-8', { ignoreBOM: true }).decode(length ? bytes : bytes.reverse());
  return text.replace(/\0+$/, '');
}

/** In the order of their UTF-8, which is that of their code points. */
export function compareText(first: string, second: string): number {
  let at = 0;
  while (at < first.length && first[at] === second[at]) at++;
  return (first.codePointAt(at) ?? -1) - (second.codePointAt(at) ?? -1);
}

/** Days count from 1970-01-01. */
export const dateOfDay = (day: number): Date => new Date(day * DAY_MILLISECONDS);

export const dayOfDate = (date: Date): number => date.getTime() / DAY_MILLISECONDS;

export const dayToText = (day: number): string => dateOfDay(day).toISOString().split('T')[0];

/** Undefined unless it is a real day, written as YYYY-MM-DD. */
export function textToDay(text: string): number | undefined {
  const day = /^(?!0000)\d{4}-\d\d-\d\d$/.test(text) ? dayOfDate(new Date(text)) : Number.NaN;
  return Number.isNaN(day) || dayToText(day) !== text ? undefined : day;
}
