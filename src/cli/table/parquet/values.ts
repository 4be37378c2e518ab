/** The text of a Parquet value, made from what the file stores so that no digit is lost on the way. */
import type { SchemaElement } from 'hyparquet';
import { formatShortest } from '../../../support/decimal.ts';
import { DAY_MS, momentText } from '../date.ts';
import type { ColumnType } from '../source.ts';

export interface ValueReader {
  readonly type: ColumnType;
  /** Whether the library must leave the value as it is stored. It would make a double of a decimal, and drop nanoseconds. */
  readonly takesRaw?: boolean;
  readonly textOf: (value: never) => string;
}

/** Past the 76 digits of Arrow's widest decimal. */
const MAX_SCALE = 400;

const NUMBER: ColumnType = { mark: '.' };
const STRING: ColumnType = { isString: true };
const NANOSECONDS = { MILLIS: 1_000_000n, MICROS: 1000n, NANOS: 1n };
const SECOND_NS = 1_000_000_000n;

/** Bytes are big-endian, in two's complement. */
function unscaled(value: number | bigint | Uint8Array): bigint {
  if (!(value instanceof Uint8Array)) return BigInt(value);
  return BigInt.asIntN(8 * value.length, BigInt(`0x0${Buffer.from(value).toString('hex')}`));
}

/** The fewest digits that give the same single-precision number: 0.1, where its double is 0.10000000149011612. */
function floatText(value: number): string {
  // Any decimal of up to six digits survives a normal number, so a search from six finds the shorter ones too.
  for (let digits = Math.abs(value) < 2 ** -126 ? 1 : 6; digits < 9; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) === value) return String(rounded);
  }
  return String(Number(value.toPrecision(9)));
}

/** Databases store their `infinity` as the largest integer, which is far past the 275,760 years of a `Date`. */
function isoText(milliseconds: number): string {
  return new Date(milliseconds).toJSON() ?? (milliseconds < 0 ? '-infinity' : 'infinity');
}

function timestampText(nanoseconds: bigint, zone: string): string {
  const fraction = ((nanoseconds % SECOND_NS) + SECOND_NS) % SECOND_NS;
  const second = isoText(Number((nanoseconds - fraction) / 1_000_000n));
  return momentText(second.replace('.000Z', `.${String(fraction).padStart(9, '0')}`), zone);
}

const timeText = (nanoseconds: bigint): string => timestampText(nanoseconds, '').slice(11) || '00:00:00';

/** A column has a logical type, the converted type of older writers, or both. Undefined if its values have no text. */
export function readerOf(element: SchemaElement): ValueReader | undefined {
  const { type, logical_type: logical, converted_type: converted } = element;
  const annotation = logical?.type ?? converted?.replace(/_(MILLIS|MICROS)$/, '');
  const unit =
    logical && 'unit' in logical ? logical.unit : converted?.endsWith('MILLIS') ? 'MILLIS' : 'MICROS';
  const inNanoseconds = (value: number | bigint): bigint => BigInt(value) * NANOSECONDS[unit];
  const raw = (type: ColumnType, textOf: ValueReader['textOf']): ValueReader => ({
    type,
    takesRaw: true,
    textOf,
  });

  if (annotation === 'DECIMAL') {
    const scale = (logical?.type === 'DECIMAL' ? logical.scale : element.scale) ?? 0;
    if (!(scale >= 0 && scale <= MAX_SCALE)) return undefined;
    return raw(NUMBER, (value) => formatShortest(unscaled(value), scale));
  }
  if (annotation === 'DATE') return raw(STRING, (days: number) => momentText(isoText(days * DAY_MS)));
  if (annotation === 'TIME') return raw(STRING, (value) => timeText(inNanoseconds(value)));
  if (annotation === 'TIMESTAMP') {
    const zone = logical?.type === 'TIMESTAMP' && logical.isAdjustedToUTC ? 'Z' : '';
    return raw(STRING, (value) => timestampText(inNanoseconds(value), zone));
  }
  if (type === 'INT96') return { type: STRING, textOf: (value) => timestampText(value, '') };
  if (annotation === 'UUID') return { type: STRING, textOf: String };
  if (type === 'BYTE_ARRAY') {
    // Some writers store text with no annotation.
    const isText = [undefined, 'STRING', 'UTF8', 'ENUM', 'JSON'].includes(annotation);
    return isText ? raw(STRING, String) : undefined;
  }
  if (type === 'FIXED_LEN_BYTE_ARRAY' && annotation !== 'FLOAT16') return undefined;
  return { type: NUMBER, textOf: type === 'FLOAT' ? floatText : String };
}
