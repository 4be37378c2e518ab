/** Writes docs/costs.md from the planner's own counts. With --check it only says whether the page is current. */
import { readFile, writeFile } from 'node:fs/promises';
import {
  all,
  array,
  at,
  circuit,
  contains,
  firstIndexOf,
  indexOfTrue,
  random,
  randomBelow,
  sum,
  type UnsignedType,
  type Value,
} from 'cipherloom/tfhe';

type Integer = Value<UnsignedType>;

interface Inputs {
  readonly a: Integer;
  readonly b: Integer;
  readonly signed: Value<`i${number}`>;
  readonly flag: Value<'bool'>;
  readonly list: Integer[];
  readonly flags: Value<'bool'>[];
}

type Result = Value | object;

const WIDTHS = [8, 32, 64];
const LIST_LENGTH = 16;
const PAIRS = Array.from({ length: LIST_LENGTH }, (_, index) => [11 * index, 255 - 7 * index]);

const ROWS: Record<string, (inputs: Inputs) => Result> = {
  'a.add(b)': ({ a, b }) => a.add(b),
  'a.sub(b)': ({ a, b }) => a.sub(b),
  'a.neg()': ({ a }) => a.neg(),
  'signed.abs()': ({ signed }) => signed.abs(),
  'a.overflowingAdd(b)': ({ a, b }) => a.overflowingAdd(b),
  'a.subWithBorrow(b, flag)': ({ a, b, flag }) => a.subWithBorrow(b, flag),
  'sum(list)': ({ list }) => sum(list),
  'a.mul(b)': ({ a, b }) => a.mul(b),
  'a.mul(a)': ({ a }) => a.mul(a),
  'a.mul(100)': ({ a }) => a.mul(100),
  'a.mul(flag)': ({ a, flag }) => a.mul(flag),
  'a.overflowingMul(b)': ({ a, b }) => a.overflowingMul(b),
  'a.divRem(b)': ({ a, b }) => a.divRem(b),
  'a.divRem(10)': ({ a }) => a.divRem(10),
  'a.and(b)': ({ a, b }) => a.and(b),
  'a.not()': ({ a }) => a.not(),
  'a.shl(b)': ({ a, b }) => a.shl(b),
  'a.rotl(b)': ({ a, b }) => a.rotl(b),
  'a.shl(2)': ({ a }) => a.shl(2),
  'a.shl(3)': ({ a }) => a.shl(3),
  'a.leadingZeros()': ({ a }) => a.leadingZeros(),
  'a.countOnes()': ({ a }) => a.countOnes(),
  'a.ilog2()': ({ a }) => a.ilog2(),
  'a.reverseBits()': ({ a }) => a.reverseBits(),
  'a.slice(1, 7)': ({ a }) => a.slice(1, 7),
  'a.eq(b)': ({ a, b }) => a.eq(b),
  'a.eq(100)': ({ a }) => a.eq(100),
  'a.gt(b)': ({ a, b }) => a.gt(b),
  'a.gt(100)': ({ a }) => a.gt(100),
  'a.max(b)': ({ a, b }) => a.max(b),
  'flag.select(a, b)': ({ a, b, flag }) => flag.select(a, b),
  'flag.select(a, 0)': ({ a, flag }) => flag.select(a, 0),
  'all(flags)': ({ flags }) => all(flags),
  "signed.cast('i128')": ({ signed }) => signed.cast('i128'),
  "a.cast('u8').lookup(f)": ({ a }) => a.cast('u8').lookup((value) => value ** 3n % 251n),
  "a.match(pairs, 'u8')": ({ a }) => a.match(PAIRS, 'u8'),
  'contains(list, a)': ({ list, a }) => contains(list, a),
  'firstIndexOf(list, a)': ({ list, a }) => firstIndexOf(list, a),
  'indexOfTrue(flags)': ({ flags }) => indexOfTrue(flags),
  'at(list, a)': ({ list, a }) => at(list, a),
  'random(type, seed)': ({ a }) => random(a.type, 1),
  'randomBelow(type, seed, 100)': ({ a }) => randomBelow(a.type, 1, 100),
};

function cells(build: (inputs: Inputs) => Result, width: number): string[] {
  const type: UnsignedType = `u${width}`;
  const lists = { list: array(type, LIST_LENGTH), flags: array('bool', LIST_LENGTH) };
  const subject = circuit({ a: type, b: type, signed: `i${width}`, flag: 'bool', ...lists }, (inputs) => {
    const result = build(inputs);
    return ('type' in result ? { result } : result) as Record<string, Value>;
  });
  return (['throughput', 'latency'] as const).map((goal) => {
    const { bootstraps, depth } = subject.cost({ goal });
    return `${bootstraps} (${depth})`;
  });
}

const line = (row: string[]): string => `| ${row.join(' | ')} |\n`;
const headings = WIDTHS.flatMap((width) => [`${width} bits, throughput`, `${width} bits, latency`]);
const rows = Object.entries(ROWS).map(([name, build]) => [
  `\`${name}\``,
  ...WIDTHS.flatMap((width) => cells(build, width)),
]);

const page = `# Costs of operations

Each cell gives the bootstraps, and in brackets the depth, of a circuit that holds just that operation. Lists have
${LIST_LENGTH} entries. Inside a larger circuit an operation often costs less, since its result need not be cleaned and its
carries can wait. \`circuit.cost()\` gives the figures for any circuit; \`npm run docs\` writes this page.

${[['Operation', ...headings], ['---', ...headings.map(() => '--:')], ...rows].map(line).join('')}`;

const path = 'docs/costs.md';
if (!process.argv.includes('--check')) {
  await writeFile(path, page);
} else if ((await readFile(path, 'utf8')) !== page) {
  console.error(`${path} is out of date. Run 'npm run docs'.`);
  process.exitCode = 1;
}
