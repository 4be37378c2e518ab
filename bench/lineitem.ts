/** TPC-H's table LINEITEM, by clause 4.2.3 of its specification. The distributions are dbgen's; the rows are not. */

export type Lineitem = {
  readonly l_orderkey: number;
  readonly l_partkey: number;
  readonly l_suppkey: number;
  readonly l_linenumber: number;
  readonly l_quantity: number;
  readonly l_extendedprice: number;
  readonly l_discount: number;
  readonly l_tax: number;
  readonly l_returnflag: string;
  readonly l_linestatus: string;
  readonly l_shipdate: string;
  readonly l_commitdate: string;
  readonly l_receiptdate: string;
  readonly l_shipinstruct: string;
  readonly l_shipmode: string;
  readonly l_comment: string;
};

/** At scale factor 1, where the table has about six million rows. */
const [PARTS, SUPPLIERS] = [200_000, 10_000];

const DAY = 86_400_000;
const START = Date.parse('1992-01-01');
/** Days are counted from STARTDATE. */
const dayOf = (date: string): number => (Date.parse(date) - START) / DAY;
const [CURRENT_DAY, END_DAY] = [dayOf('1995-06-17'), dayOf('1998-12-31')];
const DATES = Array.from({ length: END_DAY + 1 }, (_, day) =>
  new Date(START + day * DAY).toISOString().slice(0, 10),
);

const INSTRUCTIONS = ['DELIVER IN PERSON', 'COLLECT COD', 'NONE', 'TAKE BACK RETURN'];
const MODES = ['REG AIR', 'AIR', 'RAIL', 'SHIP', 'TRUCK', 'MAIL', 'FOB'];
const WORDS =
  'the a late early small heavy parcels crates orders wait arrive leave beside after slowly'.split(' ');

/** Whole numbers between two bounds, both included: a Weyl sequence through MurmurHash3's finaliser. */
function uniform(seed: number): (least: number, most: number) => number {
  let state = seed;
  return (least, most) => {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return least + Math.floor((((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32) * (most - least + 1));
  };
}

/** P_RETAILPRICE, in cents. */
const retailCents = (part: number): number => 90_000 + (Math.floor(part / 10) % 20_001) + 100 * (part % 1000);

/** Which supplier is the part's first, second, third or fourth, for `index` from 0 to 3. */
const supplierOf = (part: number, index: number): number =>
  ((part + index * (SUPPLIERS / 4 + Math.floor((part - 1) / SUPPLIERS))) % SUPPLIERS) + 1;

/** The first `count` rows at scale factor 1, made as they are read. One seed always gives the same rows. */
export async function* lineitems(count: number, seed: number): AsyncGenerator<Lineitem> {
  const between = uniform(seed);
  const pick = (list: readonly string[]): string => list[between(0, list.length - 1)];
  const comment = (length: number): string => {
    let text = pick(WORDS);
    while (text.length < length) text += ` ${pick(WORDS)}`;
    return text.slice(0, length);
  };
  for (let order = 1, made = 0; made < count; order++) {
    const orderDay = between(0, END_DAY - 151);
    const lines = Math.min(between(1, 7), count - made);
    for (let line = 1; line <= lines; line++, made++) {
      const [part, quantity] = [between(1, PARTS), between(1, 50)];
      const shipDay = orderDay + between(1, 121);
      const receiptDay = shipDay + between(1, 30);
      yield {
        // Only the first 8 of every 32 keys are used.
        l_orderkey: 32 * Math.floor(order / 8) + (order % 8),
        l_partkey: part,
        l_suppkey: supplierOf(part, between(0, 3)),
        l_linenumber: line,
        l_quantity: quantity,
        l_extendedprice: (quantity * retailCents(part)) / 100,
        l_discount: between(0, 10) / 100,
        l_tax: between(0, 8) / 100,
        l_returnflag: receiptDay <= CURRENT_DAY ? pick(['R', 'A']) : 'N',
        l_linestatus: shipDay > CURRENT_DAY ? 'O' : 'F',
        l_shipdate: DATES[shipDay],
        l_commitdate: DATES[orderDay + between(30, 90)],
        l_receiptdate: DATES[receiptDay],
        l_shipinstruct: pick(INSTRUCTIONS),
        l_shipmode: pick(MODES),
        l_comment: comment(between(10, 43)),
      };
    }
  }
}
