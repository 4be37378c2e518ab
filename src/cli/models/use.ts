/** What `encrypt`, `run` and `decrypt` do with --model. A table goes through a batch at a time, so it may have any length. */
import { batchPieces } from '../../onnx/batches.ts';
import type { ModelClient } from '../../onnx/client.ts';
import { firstOutside } from '../../onnx/inputs.ts';
import { type ServerKey, toClientKey } from '../../onnx/keys.ts';
import { times } from '../../support/arrays.ts';
import { batchesOf } from '../../support/batches.ts';
import { toShown } from '../circuits/values.ts';
import { InputError, located } from '../errors.ts';
import { type EvaluatorOptions, openEvaluator } from '../evaluator.ts';
import { type KeyFile, loadClientKey, loadServerKey } from '../files/objects.ts';
import { Output, versionOf } from '../files/output.ts';
import { changedWhileRead } from '../statistics/cells.ts';
import type { ClearTable, Shown } from '../table/write.ts';
import { counted, formatDuration, type PrintOptions, Terminal } from '../terminal.ts';
import { type FeatureOptions, openFeatures, placeOf, wrongColumns } from './features.ts';
import { batchesIn, loadClient, loadModel, verifyBatches } from './files.ts';

interface Options extends PrintOptions {
  readonly key: string;
  readonly output: string;
}

export async function encryptForModel(
  path: string,
  model: string,
  options: Options & FeatureOptions,
): Promise<void> {
  const terminal = new Terminal(options);
  const [client, key] = [await loadClient(model), await loadClientKey(options.key)];
  try {
    toClientKey('encrypt', key.value, client.scheme);
  } catch (error) {
    throw located(options.key, error);
  }
  const output = await Output.reserve(options.output, { inputs: [path, options.key, model] });
  const version = await versionOf(path);
  const { names, rows, skipped, notes, inputs } = await openFeatures(path, options, client.features);
  for (const note of notes) terminal.note(note);
  if (key.value.insecure) terminal.note(`${options.key} is a toy key: it hides nothing.`);
  if (names.length !== client.inputLength)
    throw wrongColumns(names, `${model} takes ${counted(client.inputLength, 'number')}.`);
  // The library would name only a place in a batch, and only once it had come to it.
  const { bounds } = client.contract;
  for await (const { place, values } of inputs()) {
    const at = firstOutside(values, bounds);
    if (at >= 0)
      throw new InputError(
        `${placeOf(place, names[at])}: the value is outside the model's range, ${bounds.low[at]} to ${bounds.high[at]}. Mend it, or compile the model with a wider --margin or --input-range.`,
      );
  }

  async function* pieces(): AsyncGenerator<Uint8Array> {
    const progress = terminal.progress('Encrypting');
    let first = 0;
    for await (const some of batchesOf(inputs(), client.batch)) {
      const batch = await client.encryptBatch(
        key.value,
        some.map(({ values }) => values),
      );
      yield* batchPieces('model input', { ...batch, rows, first });
      first += batch.count;
      progress(first / rows);
    }
    if (first !== rows || (await versionOf(path)) !== version) throw changedWhileRead();
  }
  await output.write(pieces());
  terminal.result(
    { output: options.output, scheme: client.scheme, rows, inputs: names, skipped },
    [
      `Encrypted ${counted(rows, 'row')} into ${options.output}.`,
      ...(skipped > 0 ? [`Left out ${counted(skipped, 'row')} with a missing value.`] : []),
    ].join('\n'),
  );
}

export async function runModel(
  path: string,
  modelPath: string,
  options: Options & EvaluatorOptions,
): Promise<void> {
  const terminal = new Terminal(options);
  const [model, key] = [await loadModel(modelPath), await loadServerKey(options.key)];
  const owners = { client: model.client, key };
  const rows = await verifyBatches(path, 'model input', owners);
  const output = await Output.reserve(options.output, { inputs: [path, options.key, modelPath] });
  const { device, threads, redis, store, queue } = options;
  const cluster =
    (redis ?? store ?? queue) === undefined ? undefined : await openEvaluator(key, undefined, options);
  try {
    const server = await (cluster
      ? model.load(cluster)
      : model.load(key.value as ServerKey, { device, threads }));
    const [start, progress] = [performance.now(), terminal.progress('Computing')];
    async function* pieces(): AsyncGenerator<Uint8Array> {
      for await (const batch of batchesIn(path, 'model input', owners)) {
        const result = await server.runBatch(batch, {
          onProgress: ({ fraction }) => progress((batch.first + fraction * batch.count) / rows),
        });
        yield* batchPieces('model output', result);
      }
    }
    await output.write(pieces()).finally(() => server.close());
    const milliseconds = Math.round(performance.now() - start);
    const { kind, name } = server.device;
    terminal.result(
      { output: options.output, rows, device: { kind, name }, milliseconds },
      `Computed on ${counted(rows, 'row')} in ${formatDuration(milliseconds)}, on ${kind} (${name}). Wrote ${options.output}.`,
    );
  } finally {
    await cluster?.close();
  }
}

/** A classifier's scores are named by its classes, unless two of those are alike. */
function namesOf({ output, classes, contract: { scores } }: ModelClient): string[] {
  if (output === 'label') return ['label'];
  const names = classes?.map((label) => (typeof label === 'string' ? label : `score_${label}`));
  if (names && new Set(names).size === scores) return names;
  return scores === 1 ? ['score'] : times(scores, (index) => `score_${index}`);
}

/** A score that is not finite is no number in JSON, and is shown as missing. */
const shownScore = (score: number): Shown => (Number.isFinite(score) ? toShown(score) : undefined);

export async function openPredictions(
  path: string,
  model: string,
  key: KeyFile,
): Promise<(onProgress: (fraction: number) => void) => ClearTable> {
  const client = await loadClient(model);
  const total = await verifyBatches(path, 'model output', { client, key });
  async function* rows(onProgress: (fraction: number) => void): AsyncGenerator<Shown[]> {
    for await (const batch of batchesIn(path, 'model output', { client, key })) {
      onProgress(batch.first / total);
      const predictions = await client
        .decryptBatch(key.value, batch)
        .catch((error) => Promise.reject(located(path, error)));
      for (const each of predictions)
        yield typeof each === 'string'
          ? [each]
          : typeof each === 'number'
            ? [toShown(each)]
            : Array.from(each, shownScore);
    }
  }
  const hasText = client.output === 'label' && client.classes?.some((label) => typeof label === 'string');
  return (onProgress) => ({ names: namesOf(client), rows: rows(onProgress), hasText });
}
