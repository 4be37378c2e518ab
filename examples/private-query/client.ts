/** `npm start`. The client holds the table and the secret key. The server does the work, and sees neither. */
import { fork } from 'node:child_process';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CipherloomError, type DeviceName } from 'cipherloom';
import { array, Ciphertext, generateKeys } from 'cipherloom/tfhe';
import { program } from 'commander';
import { CommandError, InputError } from '#internal/cli/errors';
import { addTableOptions } from '#internal/cli/options';
import { parseArgument } from '#internal/cli/table/argument';
import type { TableOptions } from '#internal/cli/table/source';
import { type Decimal, formatDecimal, unitsOf } from '#internal/support/decimal';
import { progressPrinter, say, seconds, size } from './display.ts';
import type { Reply, Request } from './messages.ts';
import { type Answer, queryCircuit, queryInTheClear, typeFor } from './query.ts';
import { type Column, readColumn } from './table.ts';

/** This file runs from build/, and the table stays beside its source. */
const SAMPLE = fileURLToPath(new URL('../../../examples/private-query/salaries.csv', import.meta.url));

interface Question {
  readonly values: bigint[];
  readonly threshold: bigint;
  /** All are in units of 10^-places. */
  readonly places: number;
}

type Options = TableOptions & { readonly threshold?: string; readonly device: DeviceName };

function makeQuestion(column: Column, { threshold, decimalMark }: Options): Question {
  const convention = { pointMayGroup: column.pointMayGroup, decimalMark };
  const given = threshold === undefined ? undefined : parseArgument(threshold, 'The threshold', convention);
  const places = column.values.reduce((most, value) => Math.max(most, value.places), given?.places ?? 0);
  const scaled = (value: Decimal): bigint => unitsOf(value, places);
  const values = column.values.map(scaled);
  const median = values.toSorted((a, b) => Number(a - b))[(values.length - 1) >> 1];
  return { values, threshold: given ? scaled(given) : median, places };
}

function askServer(request: Request): Promise<Record<string, Uint8Array>> {
  const server = fork(new URL('./server.js', import.meta.url), { serialization: 'advanced' });
  let showProgress = progressPrinter();
  let bootstraps = 0;
  return new Promise<Record<string, Uint8Array>>((succeed, fail) => {
    server.on('error', fail);
    server.on('exit', (code, signal) =>
      fail(new InputError(`The server stopped early (${signal ?? `code ${code}`}).`)),
    );
    server.on('message', (reply: Reply) => {
      if (reply.kind === 'ready') {
        say('server', `loaded the key on ${reply.device} in ${seconds(reply.milliseconds)}`);
        showProgress = progressPrinter();
      } else if (reply.kind === 'progress') {
        bootstraps = reply.progress.total;
        showProgress(reply.progress);
      } else if (reply.kind === 'done') {
        say('server', `planned and ran ${bootstraps} bootstraps in ${seconds(reply.milliseconds)}`);
        succeed(reply.outputs);
      } else {
        fail(new CipherloomError(reply.code, reply.message));
      }
    });
    server.send(request);
  }).finally(() => server.connected && server.disconnect());
}

async function queryPrivately({ values, threshold }: Question, device: DeviceName): Promise<Answer> {
  const type = typeFor([...values, threshold]);
  const query = queryCircuit(type, values.length).toBytes();

  let start = performance.now();
  const keys = await generateKeys();
  const { clientKey } = keys;
  const serverKey = keys.serverKey.toBytes();
  say('client', `made keys in ${seconds(performance.now() - start)}`);

  start = performance.now();
  const inputs = {
    values: (await clientKey.encrypt(array(type, values.length), values)).toBytes(),
    threshold: (await clientKey.encrypt(type, threshold)).toBytes(),
  };
  say('client', `encrypted the values and the threshold as ${type} in ${seconds(performance.now() - start)}`);
  say(
    'client',
    `sent the server key (${size(serverKey)}), circuit (${size(query)}) and ciphertexts (${size(inputs.values, inputs.threshold)})`,
  );

  const outputs = await askServer({ serverKey, circuit: query, inputs, device });
  const decrypt = (name: string): Promise<bigint> => clientKey.decrypt(Ciphertext.fromBytes(outputs[name]));
  return { count: await decrypt('count'), sum: await decrypt('sum'), max: await decrypt('max') };
}

function printAnswers(decrypted: Answer, clear: Answer, places: number): void {
  const cells = ({ count, sum, max }: Answer): string[] => [
    `${count}`,
    formatDecimal(sum, places),
    count > 0n ? formatDecimal(max, places) : 'none',
  ];
  const columns = [
    ['decrypted', ...cells(decrypted)],
    ['in the clear', ...cells(clear)],
  ];
  const width = Math.max(...columns.flat().map((cell) => cell.length)) + 2;
  console.log();
  for (const [row, label] of ['', 'count', 'sum', 'max'].entries()) {
    console.log(label.padEnd(6) + columns.map((column) => column[row].padStart(width)).join(''));
  }
}

async function main(file: string | undefined, name: string | undefined, options: Options): Promise<void> {
  if (file !== undefined && name === undefined)
    throw new InputError('Name a column too: npm start -- FILE.csv COLUMN');
  // npm runs scripts in the package's folder, and says where it was called from.
  const path = file === undefined ? SAMPLE : resolve(process.env.INIT_CWD ?? '.', file);
  const column = await readColumn(path, name ?? 'salary_thousands', options);
  const question = makeQuestion(column, options);
  for (const note of column.notes) console.error(note);
  const { values, threshold, places } = question;
  console.log(
    `Count, sum and maximum of ${column.name} above ${formatDecimal(threshold, places)}${options.threshold ? '' : ', its median'}`,
  );
  console.log(`${values.length} values; ${column.missing} missing, and left out\n`);

  const decrypted = await queryPrivately(question, options.device);
  const clear = queryInTheClear(values, threshold);
  printAnswers(decrypted, clear, places);
  const agree = decrypted.count === clear.count && decrypted.sum === clear.sum && decrypted.max === clear.max;
  console.log(
    `\n${agree ? 'The answers agree' : 'THE ANSWERS DIFFER'}. In all, ${seconds(performance.now())}.`,
  );
  if (!agree) process.exitCode = 1;
}

await addTableOptions(program)
  .name('npm start --')
  .description(
    'Has a server count, sum and find the largest of the values above a threshold, without seeing any.',
  )
  .argument('[file]', 'a table in CSV, JSON, Excel or Parquet; a sample by default')
  .argument('[column]', 'the name of a column of numbers')
  .option('--threshold <number>', "the column's median by default")
  .option('--device <name>', 'auto, cuda, cuda:N, cpu, native or wasm', 'auto')
  .action(main)
  .parseAsync()
  .catch((error) => {
    if (!(error instanceof CommandError || error instanceof CipherloomError)) throw error;
    program.error(error.message);
  });
