/** The columns engine through its public calls, from host to host, with every row decrypted and checked. */
import { deepStrictEqual } from 'node:assert';
import { randomFillSync } from 'node:crypto';
import { type Column, circuit, createEvaluator, generateKeys, type Keys, plan } from 'cipherloom/columns';
import { times } from '#internal/support/arrays';
import { type Context, medianTime, type Result, type Suite } from './report.ts';
import { bootstrapRate, transfer, transferRate } from './throughput.ts';

type Rows = AsyncGenerator<Omit<Result, 'suite'>>;

const PART = 65_536;
const MILLION = 1_000_000;

const table = (value: bigint): bigint => (7n * value * value + 3n * value + (value >> 2n)) & 15n;
const lookup = circuit({ x: 'u4' }, ({ x }) => ({ y: x.lookup(table) }));
const multiply = circuit({ a: 'u32', b: 'u32' }, ({ a, b }) => ({ y: a.mul(b) }));

function randomColumn(bits: number, rows: number): bigint[] {
  return Array.from(randomFillSync(new BigUint64Array(rows)), (value) => BigInt.asUintN(bits, value));
}

/** Real keys on the benchmark's device. */
export class Jobs {
  private constructor(
    private readonly keys: Keys,
    private readonly evaluator: Awaited<ReturnType<typeof createEvaluator>>,
    private readonly repeats: number,
  ) {}

  static async open({ device, isGpu }: Pick<Context, 'device' | 'isGpu'>, smallKey = false): Promise<Jobs> {
    const keys = await generateKeys({ device, smallKey });
    return new Jobs(keys, await createEvaluator(keys.serverKey, { device }), isGpu ? 3 : 1);
  }

  private time(
    work: () => Promise<Record<string, Column>>,
    expected: Record<string, unknown[]>,
  ): Promise<number> {
    return medianTime(this.repeats, work, async (outputs) => {
      for (const [name, column] of Object.entries(outputs))
        deepStrictEqual(await this.keys.clientKey.decrypt(column), expected[name]);
    });
  }

  async lookup(rows: number): Promise<number> {
    const values = randomColumn(4, rows);
    const x = await this.keys.clientKey.encrypt('u4', values);
    return this.time(() => this.evaluator.run(lookup, { x }), { y: values.map(table) });
  }

  async transfer(rows: number): Promise<number> {
    const clear = times(3, () => randomColumn(63, rows));
    const [from, to, amount] = await Promise.all(
      clear.map((each) => this.keys.clientKey.encrypt('u64', each)),
    );
    const moved = clear[2].map((value, row) => (clear[0][row] >= value ? value : 0n));
    return this.time(() => this.evaluator.run(transfer, { from, to, amount }), {
      from: moved.map((value, row) => clear[0][row] - value),
      to: moved.map((value, row) => clear[1][row] + value),
    });
  }

  async multiply(rows: number): Promise<number> {
    const clear = times(2, () => randomColumn(32, rows));
    const [a, b] = await Promise.all(clear.map((each) => this.keys.clientKey.encrypt('u32', each)));
    const y = clear[0].map((value, row) => BigInt.asUintN(32, value * clear[1][row]));
    return this.time(() => this.evaluator.run(multiply, { a, b }), { y });
  }

  async reduce(reduction: 'sum' | 'max', rows: number): Promise<number> {
    const [values, flags] = [randomColumn(32, rows), randomColumn(1, rows).map(Boolean)];
    const { clientKey } = this.keys;
    const [column, where] = [await clientKey.encrypt('u32', values), await clientKey.encrypt('bool', flags)];
    const step = (total: bigint, value: bigint): bigint =>
      reduction === 'sum' ? total + value : value > total ? value : total;
    const result = values.filter((_, row) => flags[row]).reduce(step, 0n);
    return this.time(async () => ({ result: await this.evaluator.reduce(reduction, column, { where }) }), {
      result: [result],
    });
  }

  async close(): Promise<void> {
    await Promise.all([this.evaluator.close(), this.keys.clientKey.close()]);
  }
}

const rate = (name: string, rows: number, milliseconds: number): Omit<Result, 'suite'> => ({
  name,
  value: (1000 * rows) / milliseconds,
  unit: '/s',
  note: `${rows.toLocaleString('en-US')} rows, host to host`,
});

async function* onGpu(jobs: Jobs): Rows {
  for (const rows of [16 * PART, PART]) yield rate('4-bit look-ups', rows, await jobs.lookup(rows));
  for (const rows of [MILLION, PART]) yield rate('u64 transfer', rows, await jobs.transfer(rows));
  for (const rows of [MILLION, PART]) yield rate('u32 mul', rows, await jobs.multiply(rows));
  for (const [reduction, rows] of [
    ['sum', PART],
    ['sum', MILLION],
    ['max', PART],
  ] as const) {
    const note = `${rows.toLocaleString('en-US')} rows, host to host`;
    yield {
      name: `filtered ${reduction} of u32`,
      value: await jobs.reduce(reduction, rows),
      unit: 'ms',
      note,
    };
  }
}

async function* onCpu(jobs: Jobs, { keyed }: Context): Rows {
  const ours = rate('4-bit look-ups', PART, await jobs.lookup(PART));
  const theirs = await bootstrapRate(await keyed('default'), 4, 8);
  yield ours;
  yield {
    name: "over TFHE's look-ups",
    value: ours.value / theirs,
    unit: 'x',
    note: `${theirs.toFixed(0)} a second, in this run`,
  };
}

export const columns: Suite = async function* (context) {
  const jobs = await Jobs.open(context);
  yield* (context.isGpu ? onGpu : onCpu)(jobs, context);
  await jobs.close();
};

/** The transfer on few rows, by both engines: where they break even. */
export const shortColumns: Suite = async function* (context) {
  const jobs = await Jobs.open(context);
  for (const rows of context.isGpu ? [1, 32, 64, 128, 1024, 8192] : [16]) {
    const [ours, note] = [await jobs.transfer(rows), `${rows} rows, host to host`];
    yield { name: 'u64 transfer, columns', value: ours, unit: 'ms', note };
    if (rows > 1024) continue;
    const theirs = (1000 * rows) / (await transferRate(await context.keyed('default'), rows));
    yield { name: 'u64 transfer, TFHE', value: theirs, unit: 'ms', note };
  }
  await jobs.close();
};

/** Run it alone for its figure of memory, which is the whole process's. */
export const columnKeys: Suite = async function* (context) {
  const { device, isGpu } = context;
  for (const smallKey of [false, true]) {
    const [name, start] = [smallKey ? 'small key' : 'key', performance.now()];
    const { clientKey, serverKey } = await generateKeys({ device, smallKey, streamed: true });
    let bytes = 0;
    await serverKey.pipeTo(
      new WritableStream({
        write(piece) {
          bytes += piece.length;
        },
      }),
    );
    yield {
      name: `${name}, made and streamed`,
      value: (performance.now() - start) / 1000,
      unit: 's',
      note: 'with its checksum',
    };
    yield {
      name: `${name}, stored`,
      value: bytes / 2 ** 20,
      unit: 'MiB',
      note: `${(plan({ smallKey }).sizes.device / 2 ** 30).toFixed(1)} GiB on a device`,
    };
    await clientKey.close();
  }
  yield {
    name: 'memory for streaming them',
    value: process.resourceUsage().maxRSS / 1024,
    unit: 'MiB',
    note: 'peak of the whole process',
  };
  for (const smallKey of [false, true]) {
    const [jobs, rows] = [await Jobs.open(context, smallKey), isGpu ? 16 * PART : PART];
    yield rate(`4-bit look-ups, ${smallKey ? 'small key' : 'key'}`, rows, await jobs.lookup(rows));
    await jobs.close();
  }
};
