/** The evaluator of `cipherloom run`: devices of this machine, or a cluster. */
import { setMaxListeners } from 'node:events';
import type { ClusterAddress } from '../cluster/options.ts';
import type { DeviceName } from '../device/device.ts';
import { describeDevices } from '../device/device-list.ts';
import { keepPlainInputs } from '../schemes/plain-inputs.ts';
import type {
  AnyCircuit,
  AnyEvaluator,
  AnyRunOptions,
  AnyServerKey,
  EncryptingKey,
  Inputs,
} from '../schemes/schemes.ts';
import { UsageError } from './errors.ts';
import type { Loaded } from './files/objects.ts';

export interface EvaluatorOptions extends Partial<ClusterAddress> {
  readonly device: DeviceName | readonly DeviceName[];
  readonly threads?: number;
}

export interface CommandEvaluator extends AnyEvaluator {
  /** Gives these plain inputs in the form that costs least when every row of every call has them. */
  keep(circuit: AnyCircuit, values: Inputs): Promise<Inputs>;
}

/** Every run gets the `fixed` options, so that no kind of work can forget one. */
function withOptions(evaluator: AnyEvaluator, fixed: AnyRunOptions): AnyEvaluator {
  const reduceAll = evaluator.reduceAll?.bind(evaluator);
  return {
    device: evaluator.device,
    run: (circuit, inputs, options) => evaluator.run(circuit, inputs, { ...options, ...fixed }),
    runAll: (circuit, rows, options) => evaluator.runAll(circuit, rows, { ...options, ...fixed }),
    reduceAll: reduceAll && ((terms, options) => reduceAll(terms, { ...options, ...fixed })),
    close: () => evaluator.close(),
  };
}

/** With it, Ctrl-C cancels the runs rather than end the process, so that their jobs are withdrawn from the cluster. */
function interruption(): AbortSignal {
  const controller = new AbortController();
  // All the reductions of a batch listen at once.
  setMaxListeners(0, controller.signal);
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => controller.abort());
  return controller.signal;
}

export async function openEvaluator(
  key: Loaded<AnyServerKey>,
  rerandomize: EncryptingKey | undefined,
  { device, threads, redis, store, queue }: EvaluatorOptions,
): Promise<CommandEvaluator> {
  if (redis === undefined) {
    if (store ?? queue) throw new UsageError('--store and --queue are for a cluster: pass --redis too.');
    const local = await key.scheme.createEvaluator(key.value, { device, threads });
    return {
      ...withOptions(local, { rerandomize }),
      device: describeDevices(local.devices),
      keep: async (circuit, values) => (await keepPlainInputs(local, circuit, values)).inputs,
    };
  }
  const { createEvaluator } = await import('../cluster/index.ts');
  const cluster = (await createEvaluator(key.value as never, { redis, store, queue })) as AnyEvaluator;
  return {
    ...withOptions(cluster, { rerandomize, signal: interruption() }),
    // Workers keep what all rows share by themselves.
    keep: async (_, values) => values,
  };
}
