/** `compileModel`: its options, and the choice of a compiler. The compilers and the reader load only when it is called. */
import { newKeyId } from '../format/identity.ts';
import { isListOf } from '../format/table.ts';
import { CipherloomError, kindOf, numberOrKind } from '../support/errors.ts';
import { isList, toCount } from '../support/integers.ts';
import { checkOptionKind } from '../support/options.ts';
import { runInSlices, throwIfAborted } from '../support/tasks.ts';
import { progressOf, readWatchers, type Watchers, watchersOfPart } from '../support/watchers.ts';
import { boundsOfSamples, type InputRange, type Margins, readRange } from './bounds.ts';
import { ModelClient } from './client.ts';
import { MAX_BATCH } from './contract.ts';
import type { Compiled, Output, Request, SchemeName } from './engine.ts';
import { checkBounds, type FlatInput, lengthOf, readInputs } from './inputs.ts';
import { Model } from './model.ts';
import type { Graph } from './read/graph.ts';
import { measureAgreement } from './report.ts';
import { shapesOf } from './shapes.ts';

export interface CompileOptions<O extends Output = Output> extends Watchers {
  /** Typical inputs, flat, in the model's own order. They set the ranges, and the report's agreement is measured on them. */
  readonly samples: readonly FlatInput[];
  /** The most inputs that are encrypted and run together. The default is 1. */
  readonly batch?: number;
  /** With `label`, the class is found under encryption, and the client gets no scores. The default is `scores`. */
  readonly output?: O;
  /** The files that hold the weights, if the model's own does not, by the names that it gives them. */
  readonly externalData?: Readonly<Record<string, Uint8Array>>;
  /** The share of its width that is added at each end of a range that comes from the samples. */
  readonly margin?: number;
  /** The range of the inputs, in place of the samples' own. It is public. */
  readonly inputRange?: InputRange;
  /** A name for each element of an input. The command line finds a table's columns by them. They are public. */
  readonly features?: readonly string[];
  /** For trees, `tfhe` or `columns`. By default it is the one that should finish a batch sooner. */
  readonly scheme?: SchemeName;
  /**
   * Networks: the largest error of a score on the samples, before any last softmax or sigmoid. The default is 0.2% of the
   * scores' size, and less for a small model. Trees: a bound on the error of a score, which is 1e-4 for a classifier by default.
   */
  readonly tolerance?: number;
  /** Networks: whether the keys can bootstrap, which makes them about 2 GiB. By default, only if the model is too deep for others. */
  readonly bootstrapping?: 'auto' | boolean;
  /** Toy parameters for tests: far faster, and no security at all. Everything made with them says so. */
  readonly insecure?: boolean;
}

const OPTIONS = [
  'samples',
  'batch',
  'output',
  'externalData',
  'margin',
  'inputRange',
  'features',
  'scheme',
  'tolerance',
  'bootstrapping',
  'insecure',
];
const MAX_MARGIN = 1000;

interface Compiler {
  readonly schemes: readonly SchemeName[];
  readonly margins: Margins;
  compile(graph: Graph, request: Request, options: CompileOptions): Promise<Compiled>;
}

const NETWORKS: Compiler = {
  schemes: ['ckks'],
  margins: { shared: 0.25, single: 1 },
  compile: async (...given) => (await import('./ckks/compile.ts')).compileNetwork(...given),
};

/** A wider range costs trees next to nothing. */
const TREES: Compiler = {
  schemes: ['tfhe', 'columns'],
  margins: { shared: 3, single: 3 },
  compile: async (...given) => (await import('./trees/compile.ts')).compileTrees(...given),
};

function checkChoices(options: CompileOptions): void {
  const {
    batch = 1,
    output = 'scores',
    margin = 0,
    tolerance = 1,
    bootstrapping = 'auto',
    insecure,
  } = options;
  if (!Number.isFinite(tolerance) || tolerance <= 0)
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The tolerance must be a number above zero, not ${numberOrKind(tolerance)}.`,
    );
  if (bootstrapping !== 'auto' && typeof bootstrapping !== 'boolean')
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      "The option 'bootstrapping' must be 'auto', true or false.",
    );
  toCount(batch, "The option 'batch'", 1, MAX_BATCH);
  checkOptionKind('insecure', insecure, 'boolean');
  if (output !== 'scores' && output !== 'label') {
    const given = typeof output === 'string' ? `'${output}'` : kindOf(output);
    throw new CipherloomError('INVALID_ARGUMENT', `The output must be 'scores' or 'label', not ${given}.`);
  }
  if (typeof margin !== 'number' || !(margin >= 0 && margin <= MAX_MARGIN))
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The option 'margin' must be a number from 0 to ${MAX_MARGIN}, not ${numberOrKind(margin)}.`,
    );
}

function readFeatures(given: unknown, length: number): string[] | undefined {
  if (given === undefined) return undefined;
  const names = given as string[];
  if (
    isListOf(given, (name) => typeof name === 'string') &&
    names.length === length &&
    new Set(names).size === length
  )
    return [...names];
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `The option 'features' must be ${length} different names, one for each element of an input.`,
  );
}

/**
 * Compiles an ONNX file's bytes. A network or a linear model runs on CKKS, and a tree ensemble on TFHE or on columns. Whatever
 * is not supported is refused, all in one message.
 */
export async function compileModel<O extends Output = 'scores'>(
  onnx: Uint8Array | ArrayBuffer,
  options: CompileOptions<O>,
): Promise<Model<NoInfer<O>>> {
  const watchers = readWatchers('compileModel', options, OPTIONS);
  checkChoices(options);
  const { batch = 1, output = 'scores', insecure = false, margin, inputRange, externalData } = options;
  throwIfAborted(watchers.signal);
  const { readModel } = await import('./read/model.ts');
  const graph = readModel(onnx instanceof ArrayBuffer ? new Uint8Array(onnx) : onnx, { externalData });
  const compiler = graph.nodes.some(({ op }) => op.startsWith('TreeEnsemble')) ? TREES : NETWORKS;
  if (options.scheme !== undefined && !compiler.schemes.includes(options.scheme))
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The scheme of this model can be only ${compiler.schemes.map((name) => `'${name}'`).join(' or ')}.`,
    );

  const first: unknown = options.samples?.[0];
  const shapes = shapesOf(graph.inputs, isList(first) ? first.length : undefined);
  const samples = readInputs(options.samples, 'Sample', shapes);
  const features = readFeatures(options.features, lengthOf(shapes));
  const margins = margin === undefined ? compiler.margins : { shared: margin, single: margin };
  const bounds =
    inputRange === undefined
      ? boundsOfSamples(samples, shapes, margins)
      : readRange(inputRange, lengthOf(shapes));
  checkBounds(samples, 'Sample', bounds);

  const asked = { output: output as Output, batch, insecure, shapes, bounds };
  const compiled = await compiler.compile(
    graph,
    { ...asked, samples, margin, ...watchersOfPart(watchers, 0, 2) },
    options,
  );
  const { scheme, server, scores, classes } = compiled;
  const agreement = await runInSlices(measureAgreement(compiled, samples), watchers.signal);
  throwIfAborted(watchers.signal);
  watchers.onProgress?.(progressOf(2, 2));
  const contract = {
    ...asked,
    scheme,
    modelId: newKeyId(),
    scores,
    classes,
    features,
    engine: server.clientData,
  };
  return new Model(new ModelClient<O>(contract, true), server, agreement);
}
