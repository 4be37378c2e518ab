/** The examples on offer. Each has a circuit of the same name in circuits/. */

export type SchemeName = 'tfhe' | 'bfv' | 'ckks';

/** A field that is not a list has one number. */
export type Values = Record<string, number[]>;

export interface Field {
  readonly name: string;
  readonly label: string;
  readonly initial: string;
  readonly range: readonly [number, number];
  /** For a list: how many numbers it may have. All of an example's lists have one length. */
  readonly maxLength?: number;
}

export interface Example {
  readonly id: string;
  readonly scheme: SchemeName;
  readonly title: string;
  readonly story: string;
  readonly fields: readonly Field[];
  /** The same computation in ordinary JavaScript, to hold the decrypted answer against. */
  inTheClear(values: Values): Record<string, number | boolean>;
}

const sum = (values: number[]): number => values.reduce((total, value) => total + value);

export const EXAMPLES: readonly Example[] = [
  {
    id: 'auction',
    scheme: 'tfhe',
    title: 'Sealed bids',
    story: 'The auctioneer finds the highest bid, and who made it, without seeing any of them.',
    fields: [{ name: 'bids', label: 'Bids', initial: '120, 87, 203, 164', range: [0, 255], maxLength: 32 }],
    inTheClear: ({ bids }) => ({ winner: bids.indexOf(Math.max(...bids)) + 1, price: Math.max(...bids) }),
  },
  {
    id: 'transfer',
    scheme: 'tfhe',
    title: 'Payment',
    story: 'The bank pays only if the balance covers it, and learns neither the sums nor whether it paid.',
    fields: [
      { name: 'balance', label: 'Balance', initial: '1200', range: [0, 65535] },
      { name: 'amount', label: 'Amount', initial: '450', range: [0, 65535] },
    ],
    inTheClear: ({ balance: [balance], amount: [amount] }) => ({
      approved: balance >= amount,
      left: balance >= amount ? balance - amount : balance,
    }),
  },
  {
    id: 'invoice',
    scheme: 'bfv',
    title: 'Invoice',
    story: 'The server totals an order exactly, and knows neither the prices nor the amounts.',
    fields: [
      { name: 'prices', label: 'Prices', initial: '499, 1250, 75', range: [0, 10_000], maxLength: 4096 },
      { name: 'amounts', label: 'Amounts', initial: '2, 1, 40', range: [0, 1000], maxLength: 4096 },
    ],
    inTheClear: ({ prices, amounts }) => ({
      items: sum(amounts),
      total: sum(prices.map((price, index) => price * amounts[index])),
    }),
  },
  {
    id: 'readings',
    scheme: 'ckks',
    title: 'Statistics',
    story: "The server finds the mean and variance of a patient's temperatures, which stay private.",
    fields: [
      {
        name: 'readings',
        label: 'Readings',
        initial: '36.6, 37.2, 38.9, 39.4, 37.8',
        range: [0, 50],
        maxLength: 4096,
      },
    ],
    inTheClear({ readings }) {
      const mean = sum(readings) / readings.length;
      return { mean, variance: sum(readings.map((reading) => (reading - mean) ** 2)) / readings.length };
    },
  },
];

/** Throws a message for the user if the text does not suit the field. */
export function parseField(
  { label, range, maxLength = 1 }: Field,
  text: string,
  scheme: SchemeName,
): number[] {
  const words = text.split(/[\s,;]+/).filter((word) => word !== '');
  if (words.length === 0 || words.length > maxLength) {
    throw new Error(`${label} needs ${maxLength === 1 ? 'one number' : `from 1 to ${maxLength} numbers`}.`);
  }
  const [pattern, kind] = scheme === 'ckks' ? [/^-?\d+(\.\d+)?$/, 'a number'] : [/^-?\d+$/, 'a whole number'];
  const wrong = words.find(
    (word) => !pattern.test(word) || Number(word) < range[0] || Number(word) > range[1],
  );
  if (wrong !== undefined)
    throw new Error(`${label}: ${wrong} is not ${kind} from ${range[0]} to ${range[1]}.`);
  return words.map(Number);
}
