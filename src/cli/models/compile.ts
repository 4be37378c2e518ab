/** `cipherloom compile` of an ONNX file. */
import { readFile, realpath } from 'node:fs/promises';
import { dirname, isAbsolute, relative, resolve, sep } from 'node:path';
import { type CompileOptions, compileModel } from '../../onnx/compile.ts';
import { lengthOf } from '../../onnx/inputs.ts';
import type { Graph } from '../../onnx/read/graph.ts';
import { MissingWeights, readModel } from '../../onnx/read/model.ts';
import type { Report } from '../../onnx/report.ts';
import { shapesOf } from '../../onnx/shapes.ts';
import { normalised, shown } from '../../support/names.ts';
import { InputError, located, readFailure, UsageError } from '../errors.ts';
import { Output } from '../files/output.ts';
import { openTable } from '../table/open.ts';
import { counted, formatBytes, type PrintOptions, Terminal } from '../terminal.ts';
import { type FeatureOptions, openFeatures, wrongColumns } from './features.ts';

export interface ModelOptions
  extends PrintOptions,
    FeatureOptions,
    Pick<
      CompileOptions,
      'batch' | 'margin' | 'inputRange' | 'scheme' | 'tolerance' | 'bootstrapping' | 'insecure'
    > {
  readonly output: string;
  readonly client?: string;
  readonly samples?: string;
  readonly label?: boolean;
}

/** Samples are held as doubles, so this is 1 GiB. */
const MAX_SAMPLE_CELLS = 2 ** 27;

const read = (path: string): Promise<Uint8Array> =>
  readFile(path).catch((error) =>
    Promise.reject(
      error?.code === 'ERR_FS_FILE_TOO_LARGE'
        ? new InputError(`${path} is larger than 2 GiB.`)
        : readFailure(path, error),
    ),
  );

/** The model names the file, so neither its name nor a link may lead out of the model's folder. */
async function weightsPath(model: string, name: string): Promise<string> {
  const folder = await realpath(dirname(model));
  const isWithin = (path: string): boolean => {
    const way = relative(folder, path);
    return !isAbsolute(way) && way.split(sep)[0] !== '..';
  };
  const title = `${model} has its weights in '${shown(name, 200)}'`;
  const named = resolve(folder, name);
  const real = isWithin(named)
    ? await realpath(named).catch(() =>
        Promise.reject(new InputError(`${title}, which is not beside it. Copy that file too.`)),
      )
    : named;
  if (isWithin(real)) return real;
  throw new InputError(`${title}, which is outside its folder, and so is not read.`);
}

interface Source {
  readonly bytes: Uint8Array;
  readonly externalData: Record<string, Uint8Array>;
  readonly paths: readonly string[];
  readonly inputs: Graph['inputs'];
}

async function readSource(path: string): Promise<Source> {
  const bytes = await read(path);
  const inputsWith = (externalData: Source['externalData']): Graph['inputs'] =>
    readModel(bytes, { externalData }).inputs;
  try {
    try {
      return { bytes, externalData: {}, paths: [path], inputs: inputsWith({}) };
    } catch (error) {
      if (!(error instanceof MissingWeights)) throw error;
      const [paths, entries] = [[path], [] as [string, Uint8Array][]];
      for (const name of error.files) {
        paths.push(await weightsPath(path, name));
        entries.push([name, await read(paths[paths.length - 1])]);
      }
      const externalData = Object.fromEntries(entries);
      return { bytes, externalData, paths, inputs: inputsWith(externalData) };
    }
  } catch (error) {
    throw located(path, error);
  }
}

/** A model that was exported from a data frame has an input for each column, whose names then settle the columns and their order. */
async function namedColumns(
  path: string,
  inputs: Graph['inputs'],
  options: FeatureOptions,
): Promise<string[] | undefined> {
  if (inputs.length === 1) return undefined;
  const header = new Set((await openTable(path, options)).names.map(normalised));
  const names = inputs.map(({ name }) => name);
  return names.every((name) => header.has(normalised(name))) ? names : undefined;
}

function reportLines(report: Report): string[] {
  const { scheme, output, batch, method, sizes, operations, errorBound, assumptions, agreement } = report;
  const counts = Object.entries(operations).map(
    ([name, count]) => `${name} ${count.toLocaleString('en-US')}`,
  );
  const measured = [
    agreement.labels !== undefined &&
      `the same label on ${Math.round(agreement.labels * agreement.samples)} of ${agreement.samples}`,
    agreement.maxError !== undefined && `scores off by up to ${agreement.maxError.toExponential(1)}`,
  ];
  return [
    `On ${scheme}, for ${counted(batch, 'input')} at a time, it gives ${output === 'label' ? 'a label' : 'scores'}. ${method}`,
    `Sizes: server key ${formatBytes(sizes.serverKey)}; a batch's input ${formatBytes(sizes.input)}, and its output ${formatBytes(sizes.output)}.`,
    `A batch's operations: ${counts.join(', ')}.`,
    ...(errorBound === undefined
      ? []
      : [
          `A score${output === 'label' ? ' behind a label' : ''} is off by at most ${errorBound.toExponential(1)}.`,
        ]),
    `Against the clear model: ${measured.filter(Boolean).join('; ')}. ${agreement.basis}`,
    ...assumptions.map((each) => `Assumed: ${each}`),
  ];
}

export async function compileOnnx(path: string, options: ModelOptions): Promise<void> {
  const terminal = new Terminal(options);
  if (options.samples === undefined)
    throw new UsageError('A model needs --samples: a table of typical inputs, which set its ranges.');
  const { bytes, externalData, paths, inputs } = await readSource(path);
  const {
    names,
    rows,
    skipped,
    notes,
    inputs: readRows,
  } = await openFeatures(options.samples, options, await namedColumns(options.samples, inputs, options));
  for (const note of notes) terminal.note(note);
  if (skipped > 0) terminal.note(`Left out ${counted(skipped, 'row')} with a missing value.`);
  const length = lengthOf(shapesOf(inputs, names.length));
  if (length !== names.length) throw wrongColumns(names, `${path} takes ${counted(length, 'number')}.`);
  if (rows * length > MAX_SAMPLE_CELLS)
    throw new InputError(
      `The samples may have ${MAX_SAMPLE_CELLS.toLocaleString('en-US')} cells. Use fewer rows: some hundreds will do.`,
    );
  const samples: Float64Array[] = [];
  for await (const { values } of readRows()) samples.push(values);

  const targets = [options.output, options.client ?? `${options.output}.client`];
  const outputs: Output[] = [];
  for (const target of targets)
    outputs.push(await Output.reserve(target, { inputs: [...paths, options.samples] }));
  const { batch, margin, inputRange, scheme, tolerance, bootstrapping, insecure } = options;
  const progress = terminal.progress('Compiling');
  const model = await compileModel(bytes, {
    ...{
      samples,
      features: names,
      externalData,
      batch,
      margin,
      inputRange,
      scheme,
      tolerance,
      bootstrapping,
      insecure,
    },
    output: options.label ? 'label' : 'scores',
    onProgress: ({ fraction }) => progress(fraction),
  }).catch((error) => Promise.reject(located(path, error)));
  const sizes = [await outputs[0].stage([model.toBytes()]), await outputs[1].stage([model.client.toBytes()])];
  const { report } = model;
  for (const output of outputs) await output.commit();

  if (insecure) terminal.note('This model takes toy keys, which hide nothing.');
  terminal.result(
    { output: targets[0], client: targets[1], modelId: model.client.modelId, features: names, report },
    [
      `It takes ${counted(length, 'column')}: ${shown(names.join(', '), 200)}.`,
      ...reportLines(report),
      `Wrote ${targets[0]} (${formatBytes(sizes[0])}), for the server: it holds the weights.`,
      `Wrote ${targets[1]} (${formatBytes(sizes[1])}), for its users.`,
    ].join('\n'),
  );
}
