/** `npm run bench`. Every suite uses secure parameters, real keys and random data, and checks what it computes. */

import { writeFile } from 'node:fs/promises';
import { CipherloomError, type DeviceName, openDevice } from 'cipherloom';
import { createEvaluator, generateKeys } from 'cipherloom/tfhe';
import { Argument, Option, program } from 'commander';
import { bigint, scanning } from './bigint.ts';
import { bootstrapping, training } from './bootstrapping.ts';
import { calls } from './calls.ts';
import { cluster } from './cluster.ts';
import { columnKeys, columns, shortColumns } from './columns.ts';
import { compression, draws, gates, publicKeys, squashing } from './deployment.ts';
import { devices } from './devices.ts';
import { extraNoise } from './extra-noise.ts';
import { kernels, noise } from './kernels.ts';
import { keys } from './keys.ts';
import { latency } from './latency.ts';
import { backendOf, openWithoutDoubles } from './limits.ts';
import { memory } from './memory.ts';
import { models, resnet } from './models.ts';
import { committees, shares } from './multiparty.ts';
import { ntt } from './ntt.ts';
import { peers } from './peers.ts';
import { planning } from './planning.ts';
import {
  type Context,
  formatRow,
  KEY_SETS,
  type Keyed,
  type KeySet,
  type Result,
  type Suite,
} from './report.ts';
import { sql } from './sql.ts';
import { threads } from './threads.ts';
import { throughput } from './throughput.ts';
import { encryption, keySwitching, vectors } from './vectors.ts';

const TFHE_SUITES = {
  memory,
  keys,
  throughput,
  latency,
  threads,
  kernels,
  noise,
  planning,
  devices,
  cluster,
};
const DEPLOYMENT_SUITES = {
  'public-key': publicKeys,
  compression,
  random: draws,
  squashing,
  gates,
  'extra-noise': extraNoise,
};
const COLUMN_SUITES = { columns, 'short-columns': shortColumns, 'column-keys': columnKeys, sql };
const BOOTSTRAPPING_SUITES = { bootstrapping, training, models, resnet };
const VECTOR_SUITES = { calls, vectors, 'key-switching': keySwitching, encryption, shares, committees };
const INTEGER_SUITES = { ...VECTOR_SUITES, ntt, bigint, scanning, peers };
const SUITES: Record<string, Suite> = {
  ...TFHE_SUITES,
  ...DEPLOYMENT_SUITES,
  ...COLUMN_SUITES,
  ...BOOTSTRAPPING_SUITES,
  ...INTEGER_SUITES,
};

async function main(
  names: string[],
  options: {
    device: DeviceName;
    threads?: number;
    json?: boolean;
    chart?: string;
    table?: string;
    models?: string;
    keys?: KeySet[];
    doubles: boolean;
  },
): Promise<void> {
  const device = options.doubles
    ? await openDevice(options.device, { threads: options.threads })
    : await openWithoutDoubles(options.device);
  const { target } = backendOf(device);
  // Other devices ignore the multi-bit key.
  const usesMultiBit = target.style === 'gpu' && target.fastDoubles;
  const made = new Map<KeySet, Keyed>();
  const context: Context = {
    device,
    table: options.table,
    models: options.models,
    isGpu: device.kind === 'cuda' || (device.kind === 'webgpu' && !device.name.endsWith('(software)')),
    keySets: options.keys ?? (usesMultiBit ? ['gpu', 'low-latency', 'default'] : ['gpu', 'default']),
    async keyed(set) {
      if (!made.has(set)) {
        const { clientKey, serverKey } = await generateKeys(KEY_SETS[set]);
        made.set(set, { clientKey, evaluator: await createEvaluator(serverKey, { device }) });
      }
      return made.get(set) as Keyed;
    },
  };

  // With --json the table goes to standard error, where it shows progress.
  const print = options.json ? console.error : console.log;
  print(`${device.id}: ${device.name}; Node ${process.version}\n`);
  const results: Result[] = [];
  for (const suite of names.length > 0
    ? names
    : Object.keys(
        device.kind === 'webgpu' ? { throughput, latency, kernels, noise, ...INTEGER_SUITES } : SUITES,
      )) {
    for await (const row of SUITES[suite](context)) {
      results.push({ suite, ...row });
      print(formatRow({ suite, ...row }));
    }
  }
  if (options.json) console.log(JSON.stringify({ device, node: process.version, results }, null, 2));
  await device.close();
  if (options.chart === undefined) return;
  const { drawChart } = await import('./chart.ts');
  await writeFile(options.chart, drawChart(device.name, results));
}

await program
  .name('npm run bench --')
  .description('Times Cipherloom on this machine, and checks every result.')
  .addArgument(new Argument('[suites...]', 'which to run; all by default').choices(Object.keys(SUITES)))
  .option('--device <name>', 'auto, cuda, cuda:N, webgpu, cpu, native or wasm', 'auto')
  .option('--threads <count>', 'for a CPU device', Number)
  .addOption(new Option('--keys <sets...>', "which of TFHE's keys to try").choices(Object.keys(KEY_SETS)))
  .option('--no-doubles', 'on cuda, run the kernels of a card whose doubles are slow')
  .option('--table <file>', 'a CSV file for the suite training, with a label of 0 or 1 in its last column')
  .option(
    '--models <folder>',
    'the models and images of the suites models and resnet, as docs/benchmarks.md lists them',
  )
  .option('--json', 'print the results as JSON')
  .option('--chart <file>', "draw the results against other libraries' figures for an H100, as SVG")
  .action(main)
  .parseAsync()
  .catch((error) => {
    if (!(error instanceof CipherloomError)) throw error;
    program.error(error.message);
  });
