import { Option } from 'commander';
import type { ClusterAddress, WorkerEvent } from '../../cluster/index.ts';
import type { DeviceName } from '../../device/device.ts';
import { describeDevices } from '../../device/device-list.ts';
import {
  devicesOption,
  newCommand,
  queueOption,
  storeOption,
  threadsOption,
  wholeNumber,
} from '../options.ts';
import { counted, type PrintOptions } from '../terminal.ts';

interface Options extends PrintOptions, ClusterAddress {
  readonly device: DeviceName | readonly DeviceName[];
  readonly threads?: number;
  readonly lease: number;
  readonly cachedKeys: number;
}

function describe(event: WorkerEvent): string {
  if (event.kind === 'problem') return `Problem: ${event.message}`;
  if (event.kind === 'started') return `Started job ${event.job}.`;
  const failed = event.failed > 0 ? `, of which ${event.failed} failed` : '';
  return `Finished ${counted(event.rows, 'row')} in ${event.milliseconds} ms${failed}.`;
}

async function work({ json, quiet, lease, ...options }: Options): Promise<void> {
  const print = (facts: object, text: string): void => console.log(json ? JSON.stringify(facts) : text);
  const { startWorker } = await import('../../cluster/index.ts');
  const worker = await startWorker({
    ...options,
    lease: 1000 * lease,
    onEvent: (event) => {
      if (!quiet || event.kind === 'problem') print(event, describe(event));
    },
  });
  // The first signal lets the job in hand finish. The second finds no handler here, and ends the process.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, worker.close);
  const { device, devices } = worker;
  const { kind, name } = describeDevices(devices);
  print({ kind: 'ready', device, devices }, `Waiting for jobs, on ${kind} (${name}).`);
  const failure = await worker.stopped;
  if (failure) throw failure;
}

export const workerCommand = newCommand(
  'worker',
  "take jobs from a cluster's queue, and run them on its devices",
  ['--redis redis://queue.internal --store /mnt/shared/cipherloom --device cuda:0'],
  "It needs 'npm install bullmq ioredis'. It gets no secret, and runs no client's code.",
)
  .addOption(new Option('--redis <url>', 'Redis or Valkey').env('CIPHERLOOM_REDIS').makeOptionMandatory())
  .addOption(storeOption())
  .addOption(queueOption())
  .addOption(devicesOption())
  .addOption(threadsOption())
  .option(
    '--lease <seconds>',
    'how long it may be silent before its job goes to another',
    wholeNumber(1, 3600),
    30,
  )
  .option('--cached-keys <count>', "how many clients' keys stay on the device", wholeNumber(1, 10_000), 4)
  .action(work);
