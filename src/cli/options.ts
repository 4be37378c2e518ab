/** Options that several commands share, and the parsing of their values. */
import { Command, InvalidArgumentError, Option } from 'commander';
import { NO_DELIMITER } from './table/source.ts';

export const CLIENT_KEY = 'client.key';
export const SERVER_KEY = 'server.key';

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };
}

/** For an option that may be given many times. */
export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function newCommand(
  name: string,
  summary: string,
  examples: readonly string[],
  details = '',
): Command {
  const listed = examples.map((example) => `  cipherloom ${name} ${example}`.trimEnd()).join('\n');
  return new Command(name)
    .summary(summary)
    .description(`${summary[0].toUpperCase()}${summary.slice(1)}. ${details}`.trim())
    .addHelpText('after', `\nExample${examples.length > 1 ? 's' : ''}:\n${listed}`);
}

export function addPrintOptions(command: Command): Command {
  return command
    .option('--json', 'print results, progress and errors as JSON')
    .option('-q, --quiet', 'print no progress and no notes');
}

export const deviceOption = (): Option =>
  new Option('--device <name>', 'auto, cuda, cuda:N, cpu, native or wasm').default('auto');

/** A list has commas between its names. It parses to an array. */
export const devicesOption = (): Option =>
  new Option('--device <names>', 'auto, cuda, cuda:N, cpu, native or wasm; or several, as in cuda:0,cuda:1')
    .default('auto')
    .argParser((text): string | string[] => {
      const names = text.split(',').map((name) => name.trim());
      if (names.length === 1) return text;
      if (names.includes(''))
        throw new InvalidArgumentError('It must have a name on each side of every comma.');
      return names;
    });

export const threadsOption = (): Option =>
  new Option('--threads <count>', 'for each CPU device; one a core by default').argParser(
    wholeNumber(1, 1024),
  );

export const storeOption = (): Option =>
  new Option(
    '--store <place>',
    'a folder that all machines share, or s3://bucket/prefix; a local folder by default',
  );

export const queueOption = (): Option => new Option('--queue <name>', 'keeps clusters on one Redis apart');

export const ignoreOption = (): Option =>
  new Option('--ignore <name>', "a column that is none of the model's inputs; may be repeated")
    .argParser(collect)
    .conflicts('column');

function oneOf<Value>(values: Record<string, Value>): (text: string) => Value {
  return (text) => {
    if (Object.hasOwn(values, text)) return values[text];
    throw new InvalidArgumentError(`It must be one of: ${Object.keys(values).join(' ')}`);
  };
}

export const decimalMarkOption = (): Option =>
  new Option(
    '--decimal-mark <mark>',
    'point or comma, for numbers such as 1,234 that could be either',
  ).argParser(oneOf({ point: '.', comma: ',', '.': '.', ',': ',' }));

/** They parse to a `TableOptions`. */
export function addTableOptions(command: Command): Command {
  const delimiters = { ',': ',', ';': ';', '|': '|', tab: '\t', space: ' ', none: NO_DELIMITER };
  return command
    .option('--sheet <name>', 'the sheet of a workbook, if several have data')
    .option(
      '--skip <lines>',
      'how many lines or rows come before the header; found by default',
      wholeNumber(0, 10_000),
    )
    .option('--no-header', 'there is no header; the columns are named 1, 2, 3 and so on')
    .option(
      '--delimiter <character>',
      ', ; | tab, space, or none for one column; found by default',
      oneOf(delimiters),
    )
    .addOption(decimalMarkOption())
    .option(
      '--date-order <order>',
      'dmy, mdy or ymd, for dates such as 01/02/2024 that could be either',
      oneOf({ dmy: 'dmy', mdy: 'mdy', ymd: 'ymd' }),
    )
    .option(
      '--totals <what>',
      'skip rows that look like totals, or keep them as data; they are refused by default',
      oneOf({ skip: 'skip', keep: 'keep' }),
    )
    .option('--keep-apostrophes', "read '007 in CSV as it stands; by default it is the text 007")
    .option('--encoding <name>', 'such as windows-1252; UTF-8, or UTF-16 with a byte order mark, by default');
}
