import { Option } from 'commander';
import { type Description, STATISTICS } from '../../format/table.ts';
import { type StoredRecord, tableBytes } from '../../schemes/tables.ts';
import { shown } from '../../support/names.ts';
import { checkSingleValues } from '../circuits/columns.ts';
import {
  asFields,
  checkValuesFile,
  plainFilesIn,
  readPlainInputs,
  runOnRecords,
} from '../circuits/outputs.ts';
import { UsageError } from '../errors.ts';
import { type CommandEvaluator, type EvaluatorOptions, openEvaluator } from '../evaluator.ts';
import { type KeyFile, loadCircuit, loadPublicKey, loadServerKey } from '../files/objects.ts';
import { Output } from '../files/output.ts';
import {
  collect,
  devicesOption,
  newCommand,
  queueOption,
  SERVER_KEY,
  storeOption,
  threadsOption,
} from '../options.ts';
import { loadAdapter } from '../statistics/adapters.ts';
import { AMOUNTS_ADVICE, DEFAULT_STATISTICS, makeQuery, type QueryOptions } from '../statistics/query.ts';
import { TableFile } from '../stored/table-file.ts';
import { counted, formatDuration, type PrintOptions, Terminal } from '../terminal.ts';

interface Options extends PrintOptions, QueryOptions, EvaluatorOptions {
  readonly key: string;
  readonly output: string;
  readonly circuit?: string;
  readonly model?: string;
  readonly query?: string;
  readonly plain?: string[];
  readonly rerandomize?: string;
}

/** Work that has been checked, and needs only an evaluator. */
interface Work {
  readonly description: Description;
  /** The columns that have no statistics, although the user did not choose among them. */
  readonly leftOut: readonly string[];
  run(evaluator: CommandEvaluator, onProgress: (fraction: number) => void): AsyncIterable<StoredRecord>;
}

async function statisticsWork([file]: readonly TableFile[], key: KeyFile, options: Options): Promise<Work> {
  if (options.plain) throw new UsageError('--plain is for the inputs of a --circuit.');
  const adapter = await loadAdapter(key.schemeName, key.value.insecure);
  const query = await makeQuery(adapter, file, key, options);
  const { fields, records, run } = adapter.summarise(query);
  const columns = query.chosen.map((index) => file.description.columns[index]);
  const texts = file.description.columns.filter(({ kind }) => kind === 'text');
  return {
    leftOut: options.column ? [] : texts.map(({ name }) => name),
    description: {
      ...file.description,
      content: 'statistics',
      sql: undefined,
      fields,
      records,
      columns,
      statistics: query.statistics,
    },
    run: (evaluator, onProgress) => run(evaluator, file.records(), onProgress),
  };
}

async function circuitWork([file]: readonly TableFile[], key: KeyFile, options: Options): Promise<Work> {
  const circuit = await loadCircuit(options.circuit as string, key.schemeName);
  checkValuesFile(circuit, file);
  const plainInputs = await readPlainInputs(circuit, options.plain ?? []);
  if (key.schemeName === 'columns') checkSingleValues(circuit.value, plainInputs);
  return {
    leftOut: [],
    description: { ...file.description, fields: Object.keys(asFields(circuit.value.outputs)) },
    async *run(evaluator, onProgress) {
      const kept = await evaluator.keep(circuit.value, plainInputs);
      yield* runOnRecords(evaluator, circuit, file, kept, onProgress);
    },
  };
}

async function queryWork(files: readonly TableFile[], key: KeyFile, options: Options): Promise<Work> {
  const query = (await TableFile.open(options.query as string)).expectContent('query').expectKey(key);
  const { prepareQuery } = await import('../../sql/internal.ts');
  const { description, run } = await prepareQuery(
    query,
    files.map((file) => file.expectContent('columns')),
  );
  return {
    leftOut: [],
    description,
    run: (evaluator, onProgress) => run(evaluator, { onProgress: ({ fraction }) => onProgress(fraction) }),
  };
}

async function run(paths: string[], options: Options): Promise<void> {
  const terminal = new Terminal(options);
  if (paths.length > 1 && options.query === undefined)
    throw new UsageError('Only a --query that joins them takes more than one table.');
  if (options.model !== undefined)
    return (await import('../models/use.ts')).runModel(paths[0], options.model, options);
  const files: TableFile[] = [];
  for (const path of new Set(paths)) files.push(await TableFile.open(path));
  const publicKey = options.rerandomize === undefined ? undefined : await loadPublicKey(options.rerandomize);
  if (publicKey) files[0].expectKey(publicKey);
  const key = await loadServerKey(options.key);
  const prepare =
    options.query !== undefined ? queryWork : options.circuit === undefined ? statisticsWork : circuitWork;
  const work = await prepare(
    files.map((file) => file.expectKey(key)),
    key,
    options,
  );
  const output = await Output.reserve(options.output, {
    inputs: [
      ...paths,
      options.key,
      options.query,
      options.circuit,
      options.filter,
      options.rerandomize,
      ...plainFilesIn(options.plain ?? []),
    ],
  });
  for (const file of files) await file.verify();

  const evaluator = await openEvaluator(key, publicKey?.value, options);
  const start = performance.now();
  try {
    await output.write(tableBytes(work.description, work.run(evaluator, terminal.progress('Computing'))));
  } finally {
    await evaluator.close();
  }
  const milliseconds = Math.round(performance.now() - start);
  const { rows } = work.description;
  const { kind, name } = evaluator.device;
  const { leftOut } = work;
  const lines = [
    `Computed on ${counted(rows, 'row')} in ${formatDuration(milliseconds)}, on ${kind} (${name}). Wrote ${options.output}.`,
  ];
  // This is part of the result, so that --quiet does not hide it.
  if (leftOut.length > 0) {
    const names = shown(leftOut.join(', '), 400);
    lines.push(`Left out ${counted(leftOut.length, 'column')} of text: ${names}.`, AMOUNTS_ADVICE);
  }
  terminal.result(
    { output: options.output, rows, leftOut, device: { kind, name }, milliseconds },
    lines.join('\n'),
  );
}

const FOR_STATISTICS = ['stats', 'column', 'filter', 'mask'];
const FOR_CIRCUITS = ['circuit', 'plain', 'rerandomize'];

export const runCommand = newCommand(
  'run',
  'compute on an encrypted table, with no secret',
  [
    'staff.enc --query query.enc -o answer.enc',
    'staff.enc --stats all --filter senior.enc -o answer.enc',
    'people.enc --circuit adult.circuit -o answer.enc',
    'flowers.enc --model iris.model -o answer.enc',
  ],
  'It runs a query, the built-in statistics, or a compiled circuit or model.',
)
  .argument('<tables...>', 'an encrypted table, or the two that a query joins')
  .requiredOption('-o, --output <file>', 'where the encrypted result goes')
  .option('--key <file>', 'the server key', SERVER_KEY)
  .addOption(
    new Option('--query <file>', "run this SQL, from 'cipherloom query'").conflicts([
      ...FOR_STATISTICS,
      ...FOR_CIRCUITS,
    ]),
  )
  .option('--stats <names>', `all, or some of ${STATISTICS.join(',')}; ${DEFAULT_STATISTICS} by default`)
  .option('--column <name>', 'a column to summarise; may be repeated; all with numbers by default', collect)
  .option('--filter <file>', "count only the rows that meet these conditions, from 'cipherloom filter'")
  .option('--mask <column>', 'count only the rows where this column is 1 or yes')
  .addOption(
    new Option('--circuit <file>', "run this circuit, from 'cipherloom compile'").conflicts(FOR_STATISTICS),
  )
  .addOption(
    new Option('--model <file>', "run this model, from 'cipherloom compile'").conflicts([
      'query',
      ...FOR_STATISTICS,
      ...FOR_CIRCUITS,
    ]),
  )
  .option('--plain <name=value>', "a circuit's plain input, as JSON or @FILE; may be repeated", collect)
  .option(
    '--rerandomize <file>',
    "the client's public key: hides the plain inputs from others who see the result",
  )
  .addOption(devicesOption())
  .addOption(threadsOption())
  .addOption(new Option('--redis <url>', "have a cluster's workers compute").conflicts(['device', 'threads']))
  .addOption(storeOption())
  .addOption(queueOption())
  .action(run);
