/** Times each step of the built-in statistics, with secure keys and random data, and checks the answer. */
import { randomInt } from 'node:crypto';
import { Readable } from 'node:stream';
import { Option } from 'commander';
import { type Device, type DeviceName, openDevice } from '../../device/device.ts';
import type { StoredColumn } from '../../format/table.ts';
import { loadScheme, SCHEME_NAMES } from '../../schemes/schemes.ts';
import type { StoredRecord } from '../../schemes/tables.ts';
import type { Source } from '../../sql/tables/source.ts';
import { chunks, times } from '../../support/arrays.ts';
import { invariant } from '../../support/errors.ts';
import { deviceOption, newCommand, threadsOption, wholeNumber } from '../options.ts';
import { type Parts, partsByColumn } from '../statistics/adapter.ts';
import { loadAdapter } from '../statistics/adapters.ts';
import { lineUp } from '../table/write.ts';
import { type PrintOptions, Terminal } from '../terminal.ts';

interface Options extends PrintOptions {
  readonly scheme?: string;
  readonly rows?: number;
  readonly device: DeviceName;
  readonly threads?: number;
}

interface Result {
  readonly scheme: string;
  readonly rows: number;
  readonly milliseconds: Record<string, number>;
}

/** Columns take minutes and gigabytes on a CPU, so they are timed only when asked for. */
const DEFAULT_SCHEMES = SCHEME_NAMES.filter((name) => name !== 'columns');

const COLUMN: StoredColumn = {
  name: 'x',
  kind: 'number',
  bits: 16,
  signed: false,
  places: 0,
  hasGaps: false,
};

/** Enough records for a second or so of work. A record of TFHE is one row, and of the others thousands. */
function defaultRecords(rowsPerRecord: number, device: Device): number {
  return (rowsPerRecord === 1 ? 64 : 4) * (device.kind === 'cuda' ? 32 : 1);
}

async function measure(name: string, device: Device, options: Options): Promise<Result> {
  const [scheme, adapter] = [await loadScheme(name), await loadAdapter(name)];
  const rows = options.rows ?? adapter.rowsPerRecord * defaultRecords(adapter.rowsPerRecord, device);
  const values = times(rows, () => BigInt(randomInt(2 ** COLUMN.bits)));
  const milliseconds: Record<string, number> = {};
  const timed = async <T>(step: string, work: () => Promise<T>): Promise<T> => {
    const start = performance.now();
    const result = await work();
    milliseconds[step] = Math.round(performance.now() - start);
    return result;
  };

  const keyOptions = adapter.circuits ? { circuits: adapter.circuits() } : {};
  const { clientKey, serverKey } = await timed('keygen', () => scheme.generateKeys(keyOptions));
  const source: Source = {
    rows,
    columns: [{ stored: COLUMN, isDate: false, isEmpty: false }],
    batches: (size) =>
      Readable.from(
        chunks(values, size).map((own) => ({ rows: own.length, cells: () => ({ values: own }) })),
      ),
  };
  const records: StoredRecord[] = [];
  const description = await timed('encrypt', async () => {
    const table = await adapter.encryptTable(clientKey, source, { name: 'bench' });
    for await (const record of table.records()) records.push(record);
    return table.description;
  });
  const evaluator = await timed('load', () => scheme.createEvaluator(serverKey, { device }));
  const results: Parts[][] = [];
  await timed('run', async () => {
    const summary = adapter.summarise({
      description,
      chosen: [0],
      statistics: ['sum'],
      conditions: [],
    });
    const progress = new Terminal(options).progress(name);
    for await (const record of summary.run(evaluator, Readable.from(records), progress))
      results.push(partsByColumn(record, 1));
  });
  await evaluator.close();
  const [{ sum = -1n, errors }] = await timed('decrypt', () =>
    adapter.totals(clientKey, [COLUMN], Readable.from(results), rows),
  );

  const miss = sum - values.reduce((total, value) => total + value);
  invariant(miss ** 2n <= (errors?.sum ?? 0n) ** 2n, `the ${name} benchmark gave a wrong sum`);
  return { scheme: name, rows, milliseconds };
}

async function bench(options: Options): Promise<void> {
  const device = await openDevice(options.device, { threads: options.threads });
  const results: Result[] = [];
  for (const name of options.scheme ? [options.scheme] : DEFAULT_SCHEMES)
    results.push(await measure(name, device, options));
  await device.close();

  const table = lineUp([
    ['scheme', 'rows', ...Object.keys(results[0].milliseconds), 'rows a second'],
    ...results.map(({ scheme, rows, milliseconds }) => [
      scheme,
      rows.toLocaleString('en-US'),
      ...Object.values(milliseconds).map((time) => `${time} ms`),
      Math.round((1000 * rows) / Math.max(1, milliseconds.run)).toLocaleString('en-US'),
    ]),
  ]);
  const heading = `The sum of a column of random 16-bit numbers, on ${device.kind} (${device.name}). Every sum was right.`;
  new Terminal(options).result({ device, results }, `${heading}\n\n${table}`);
}

export const benchCommand = newCommand(
  'bench',
  'time the built-in statistics on this machine, and check their answers',
  ['', '--scheme tfhe --device cuda:0 --rows 10000'],
  "It uses secure keys and random data, and no files. 'load' puts the key on the device; 'run' includes planning.",
)
  .addOption(new Option('--scheme <name>', 'all but columns by default').choices(SCHEME_NAMES))
  .option('--rows <count>', 'by default, about a second of work', wholeNumber(1, 1_000_000))
  .addOption(deviceOption())
  .addOption(threadsOption())
  .action(bench);
