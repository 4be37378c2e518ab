/** The range of a model's inputs, from its samples or from the caller. */
import { sizeOf, times } from '../support/arrays.ts';
import { CipherloomError } from '../support/errors.ts';
import { isList } from '../support/integers.ts';
import { type Bounds, FLOAT32_MAX, type Signature } from './engine.ts';

export type Range = readonly [low: number, high: number];

/** One range for all the elements of an input, or one for each. */
export type InputRange = Range | readonly Range[];

/** The default margins. Pixels fill their range in a few samples, where a table's features have long tails. */
export interface Margins {
  readonly shared: number;
  readonly single: number;
}

/** Elements share a range if there are this many, and the median one that varies has this share of its width. */
const ALIKE = { count: 16, share: 1 / 8 };

const finite = (value: number): number => Math.min(FLOAT32_MAX, Math.max(-FLOAT32_MAX, value));

export function readRange(given: unknown, length: number): Bounds {
  const isRange = (range: unknown): range is Range =>
    isList(range) &&
    range.length === 2 &&
    typeof range[0] === 'number' &&
    typeof range[1] === 'number' &&
    range[0] <= range[1];
  const ranges = isRange(given) ? times(length, () => given) : given;
  if (!Array.isArray(ranges) || ranges.length !== length || !Array.from(ranges).every(isRange))
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The option 'inputRange' must be [low, high], or one such pair for each of the ${length} elements of an input.`,
    );
  const [low, high] = [0, 1].map((end) => Float64Array.from(ranges, (range) => finite(range[end])));
  return { low, high };
}

function rangeOf(elements: readonly number[], { low, high }: Bounds): Range {
  return elements.reduce<Range>(
    ([least, most], element) => [Math.min(least, low[element]), Math.max(most, high[element])],
    [Infinity, -Infinity],
  );
}

function areAlike(elements: readonly number[], seen: Bounds): boolean {
  if (elements.length < ALIKE.count) return false;
  const [low, high] = rangeOf(elements, seen);
  const widths = Float64Array.from(elements, (element) => seen.high[element] - seen.low[element])
    .filter((width) => width > 0)
    .sort();
  return widths.length === 0 || widths[widths.length >> 1] >= ALIKE.share * (high - low);
}

/** The elements of a tensor that share a range: all, or those of a channel, which is the shortest axis, or none. */
function groupsOf(shape: readonly number[], first: number, seen: Bounds): number[][] {
  const elements = times(sizeOf(shape), (index) => first + index);
  if (areAlike(elements, seen)) return [elements];
  const axes = shape.filter((size) => size > 1);
  if (axes.length < 2) return elements.map((element) => [element]);
  const channels = Math.min(...axes);
  const stride = sizeOf(axes.slice(axes.indexOf(channels) + 1));
  const groups = times(channels, (): number[] => []);
  for (const element of elements) groups[Math.floor((element - first) / stride) % channels].push(element);
  return groups;
}

/** The range is public, so its ends are rounded outwards, to two digits of its width: they are then no sample's values. */
function widened([low, high]: Range, margin: number): Range {
  const width = high - low || Math.max(1, Math.abs(low));
  const step = 10 ** (Math.floor(Math.log10(width)) - 1);
  const short = (steps: number): number => Number((steps * step).toPrecision(15));
  return [
    finite(Math.min(low, short(Math.floor((low - margin * width) / step)))),
    finite(Math.max(high, short(Math.ceil((high + margin * width) / step)))),
  ];
}

export function boundsOfSamples(
  samples: readonly Float64Array[],
  shapes: Signature['shapes'],
  margins: Margins,
): Bounds {
  const seen = { low: samples[0].slice(), high: samples[0].slice() };
  for (const sample of samples) {
    for (let element = 0; element < sample.length; element++) {
      seen.low[element] = Math.min(seen.low[element], sample[element]);
      seen.high[element] = Math.max(seen.high[element], sample[element]);
    }
  }
  const bounds = { low: seen.low.slice(), high: seen.high.slice() };
  let first = 0;
  for (const shape of shapes) {
    for (const group of groupsOf(shape, first, seen)) {
      const range = widened(rangeOf(group, seen), group.length > 1 ? margins.shared : margins.single);
      for (const element of group) [bounds.low[element], bounds.high[element]] = range;
    }
    first += sizeOf(shape);
  }
  return bounds;
}
