/**
 * Comparisons with a literal. The client finds where the literal falls among the integers that the other side can be, and
 * encrypts that place at the other side's width. So the server learns nothing of it: not its size, nor whether it can match.
 */
import { compare, type Datum, type Fraction, floorOf, fraction } from '../language/values.ts';
import type { Builder } from '../plan/builder.ts';
import type { Formula } from '../plan/formulas.ts';
import { bigEndian, bytesOfText, textToInteger, typeOfWidth, widthOf } from '../tables/cells.ts';
import { bytesIn, narrowCode, type Operand } from './operand.ts';

/** No text has this byte, so a prefix and then this is greater than all that start with the prefix. */
const BEYOND_UTF8 = 0xff;

/** The values that are less than the literal, or at most it; or else those and all that start with it. */
export type Extent = 'less' | 'atMost' | 'throughPrefix';

/** It goes up to one past the greatest integer, which stands for all that lie beyond. */
function boundFor(builder: Builder, { least, most }: Formula, bound: bigint): Formula {
  const within = bound < least ? least : bound > most ? most + 1n : bound;
  return builder.literal(typeOfWidth(widthOf(least, most + 1n)), within);
}

function scaledBy({ scale }: Operand, literal: Datum): Fraction {
  if (typeof literal === 'boolean') return fraction(BigInt(literal));
  const { numerator, denominator } = literal as Fraction;
  return fraction(numerator * scale, denominator);
}

export function isWithin(builder: Builder, operand: Operand, extent: Extent, literal: Datum): Formula {
  const coded = narrowCode(operand);
  if (coded) {
    const holds = (value: Datum): boolean =>
      compare(value, literal) < (extent === 'less' ? 0 : 1) ||
      (extent === 'throughPrefix' && (value as string).startsWith(literal as string));
    return builder.make(
      'less',
      coded.code,
      builder.literal(coded.code.type, BigInt(coded.values.filter(holds).length)),
    );
  }
  if (typeof literal !== 'string') {
    const scaled = scaledBy(operand, literal);
    const bound = floorOf(scaled) + (extent === 'less' && scaled.denominator === 1n ? 0n : 1n);
    return builder.make('less', operand.value, boundFor(builder, operand.value, bound));
  }
  const bytes = [...bytesOfText(literal), ...(extent === 'throughPrefix' ? [BEYOND_UTF8] : [])];
  const cut = new Uint8Array(bytesIn(operand.value));
  cut.set(bytes.slice(0, cut.length));
  const text = builder.withDetail('reverse', operand.value, cut.length);
  // A text that fills the width is less than a longer literal that starts with it.
  const bound = bigEndian(cut) + (extent === 'atMost' || bytes.length > cut.length ? 1n : 0n);
  return builder.make('less', text, builder.literal(text.type, bound > text.most ? text.most : bound));
}

export function isEqual(builder: Builder, operand: Operand, literal: Datum): Formula {
  const coded = narrowCode(operand);
  if (coded) {
    const place = coded.values.findIndex((value) => compare(value, literal) === 0);
    return builder.make(
      'equal',
      coded.code,
      builder.literal(coded.code.type, place < 0 ? coded.code.most : BigInt(place)),
    );
  }
  const { value } = operand;
  const { numerator, denominator } =
    typeof literal === 'string' ? fraction(textToInteger(literal)) : scaledBy(operand, literal);
  const canMatch = denominator === 1n && numerator >= value.least && numerator <= value.most;
  // The greatest integer of a text's width is no UTF-8, so it stands for all that lie beyond.
  if (typeof literal === 'string')
    return builder.make('equal', value, builder.literal(value.type, canMatch ? numerator : value.most));
  return builder.make('equal', value, boundFor(builder, value, canMatch ? numerator : value.most + 1n));
}
