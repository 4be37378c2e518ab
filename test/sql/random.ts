/** Seeded random tables: `t`, and a smaller `u` to join it with on `k`. */
import { times } from '#internal/support/arrays';
import { edgeValues, seededRandom, typeInfo } from '../support/integers.ts';

export function randomSource(seed) {
  const random = seededRandom(seed);
  const chance = (percent) => random.below(100) < percent;
  return {
    ...random,
    chance,
    between: (least, most) => least + random.below(most - least + 1),
    shuffled: (list) =>
      list
        .map((item) => [random.below(2 ** 30), item])
        .sort(([a], [b]) => a - b)
        .map(([, item]) => item),
    /** Calls one of `[weight, make]`, and draws again if that gives nothing. */
    choose(...options) {
      const makers = options.flatMap(([weight, make]) => Array(Number(weight)).fill(make));
      for (;;) {
        const made = random.pick(makers)();
        if (made) return made;
      }
    },
  };
}

const DAY = 86_400_000;
export const daysOf = (date) => Date.parse(date) / DAY;
export const dateOf = (days) => new Date(days * DAY).toISOString().slice(0, 10);

const EDGE_DATES = ['1969-12-31', '1970-01-01', '1900-02-28', '1968-02-29', '2000-02-29', '2024-01-31'];
const STEMS = ['', 'a', 'ab', 'abc', 'Ab', 'north', 'north-east', 'é', "o'c", '日本'];
// U+FF5E comes before the emoji in UTF-8, and after it in UTF-16.
export const ENDINGS = ['', '', '', 'a', 'b', 'z', ' ', '0', '%', '_', 'ß', '\uff5e', '😀'];

// Each of these gives a function that draws the cells of one column.

function integers(random, types) {
  const info = typeInfo(random.pick(types));
  const narrower = [7n, 8n, 15n, 16n, 31n, 32n, 53n, 63n].filter((bits) => bits < info.width);
  const powers = narrower.flatMap((bits) => [2n ** bits - 1n, 2n ** bits, -(2n ** bits), -(2n ** bits) - 1n]);
  const edges = [...edgeValues(info), ...powers.filter((value) => value >= info.min && value <= info.max)];
  const edgePercent = random.pick([10, 30, 50]);
  const hasNumbers = info.bits < 53 && random.chance(50);
  return () => {
    const value = random.chance(edgePercent) ? random.pick(edges) : info.wrap(random.bits(info.bits));
    return hasNumbers ? Number(value) : value;
  };
}

function decimals(random, ranges) {
  const [scale, most] = [random.between(1, 3), random.pick(ranges)];
  const least = random.pick([0, -most]);
  return () => Number(`${random.between(least, most)}e-${random.chance(15) ? scale - 1 : scale}`);
}

function dates(random, spans) {
  const [middle, span] = [daysOf(random.pick(EDGE_DATES)), random.pick(spans)];
  return () => (random.chance(10) ? random.pick(EDGE_DATES) : dateOf(middle + random.between(-span, span)));
}

function texts(random, endings) {
  const stems = times(endings + 2, () => random.pick(STEMS));
  return () => random.pick(stems) + times(endings, () => random.pick(ENDINGS)).join('');
}

function fewOf(random, draw) {
  const values = times(random.between(2, 4), draw);
  return () => random.pick(values);
}

/** A column keeps one cell that is not NULL, since its type comes from its cells. */
function cellsOf(random, length, draw) {
  const [nullPercent, kept] = [random.pick([0, 0, 15, 35]), random.below(length)];
  return times(length, (row) => (row !== kept && random.chance(nullPercent) ? null : draw()));
}

function tableOf(columns) {
  const entries = Object.entries(columns);
  return entries[0][1].map((_, row) =>
    Object.fromEntries(entries.map(([name, cells]) => [name, cells[row]])),
  );
}

/**
 * `t` has 1 to `most` rows, or 300 to 600 if `isLong`, when its wider columns mostly have over 256 values. Its `id` is
 * unique, and `z` is all NULL. Each table has keys that the other lacks.
 */
export function randomTables(random, { isLong = false, most = 12 } = {}) {
  const length = isLong
    ? random.between(300, 600)
    : Math.max(random.between(1, most), random.between(1, most));
  const column = (draw) => cellsOf(random, length, draw);
  const drawKey = random.pick([
    () => integers(random, ['u4', 'i8', 'u16', 'i40']),
    () => texts(random, 1),
    () => dates(random, [20]),
  ])();
  const keys = [...new Set(times(isLong ? 24 : 6, drawKey))];
  const t = tableOf({
    id: random.shuffled(times(length, (row) => row + 1)),
    k: column(() => (random.chance(85) ? random.pick(keys) : drawKey())),
    g: column(fewOf(random, integers(random, ['u2', 'i3', 'u8']))),
    a: column(integers(random, ['u4', 'i4', 'u8', 'i8', 'u9'])),
    b: column(integers(random, ['i9', 'u16', 'i16', 'u17', 'i24'])),
    w: column(integers(random, ['u32', 'i32', 'u33', 'i48', 'u56', 'u64', 'i64'])),
    p: column(decimals(random, isLong ? [3000, 70_000] : [300, 70_000, 10 ** 12])),
    q: column(fewOf(random, decimals(random, [12, 130]))),
    f: column(() => random.chance(50)),
    d: column(dates(random, isLong ? [2000, 40_000] : [3, 200, 40_000])),
    e: column(fewOf(random, dates(random, [3, 200]))),
    s: column(texts(random, isLong ? 3 : 1)),
    r: column(fewOf(random, texts(random, 1))),
    z: times(length, () => null),
  });
  const joined = keys.filter((_, index) => index === 0 || random.chance(80));
  if (random.chance(20)) joined.push(null);
  const other = (draw) => cellsOf(random, joined.length, draw);
  const u = tableOf({
    k: random.shuffled(joined),
    n: other(integers(random, ['u4', 'i8', 'u16'])),
    rate: other(decimals(random, [12, 300])),
    label: other(fewOf(random, texts(random, 1))),
    since: other(dates(random, [200])),
    ok: other(() => random.chance(50)),
  });
  return { t, u };
}
