/** From an ONNX graph with trees to a circuit, on the engine that should finish a batch sooner. */
import { plan } from '../../columns/index.ts';
import { remembered } from '../../support/caches.ts';
import { runInSlices, throwIfAborted } from '../../support/tasks.ts';
import { progressOf } from '../../support/watchers.ts';
import type { Compiled, Request, SchemeName } from '../engine.ts';
import type { Graph } from '../read/graph.ts';
import { type Built, buildCircuit, type Design, type Ending } from './circuit.ts';
import type { ClientData, Reading } from './client.ts';
import { ALL_KEYS, type Condition, conditionOf } from './conditions.ts';
import { keyOf } from './encoding.ts';
import { type Ensemble, type Feature, plus, type Sum, scoresOf, type Test } from './ensemble.ts';
import { extentOf, rangesOf, type Totals, toFixedPoint, totalsOf } from './fixed-point.ts';
import { importEnsemble } from './import.ts';
import { TreeServer } from './server.ts';

/** The defaults: of a classifier's scores; and of a regressor's, as a share of the width of all that it could give. */
const TOLERANCE = { absolute: 1e-4, relative: 1e-5 };

/** A unit of work on columns takes as long as about this many of TFHE's bootstraps, on a CPU or a GPU; so does its larger key. */
const TFHE_BOOTSTRAPS = { perWork: 500, perKey: 5000 };

interface Returned {
  readonly sums: readonly Sum[];
  readonly ending: Ending;
  readonly readings: readonly Reading[];
  /** The most by which a reading differs from the sum that it stands for, beside the totals' own error. */
  readonly slack: number;
}

/** Weights such as 1/3 add up to 1 only as nearly as float32 has them. */
const ROUNDING = 1e-6;

function returnedOf({ sums, link }: Ensemble, isLabel: boolean): Returned {
  const own = sums.map((_, index): Reading => [index, 1, 0]);
  const plain = { sums, readings: own, slack: 0 };
  if (sums.length === 2 && (isLabel || link === 'softmax')) {
    const readings: Reading[] = [[0, 0, 0], own[0]];
    return { ...plain, sums: [plus(sums[1], sums[0], -1)], ending: isLabel ? 'sign' : 'totals', readings };
  }
  if (isLabel) return { ...plain, ending: 'argmax' };
  if (link === 'softmaxZero') return { ...plain, ending: 'centredButZeros' };
  if (link === 'softmax' && sums.length > 1)
    return { ...plain, ending: 'centred', readings: [[0, 0, 0], ...own.slice(0, -1)] };
  const both = sums.length === 2 ? plus(sums[0], sums[1]) : undefined;
  const offset =
    both?.terms.size === 0
      ? ([0, 1] as const).find((each) => Math.abs(both.constant - each) < ROUNDING)
      : undefined;
  if (!both || offset === undefined) return { ...plain, ending: 'totals' };
  return {
    sums: [sums[1]],
    ending: 'totals',
    readings: [[0, -1, offset], own[0]],
    slack: Math.abs(both.constant - offset),
  };
}

/** The error that a total may have, and the bound on a score's error that follows from a total's. */
function errorsOf(
  { link, isClassifier }: Ensemble,
  totals: Totals,
  asked: number | undefined,
): [tolerance: number, bound?: (error: number) => number] {
  const [absolute, relative] = [asked ?? TOLERANCE.absolute, TOLERANCE.relative];
  const [lows, highs] = rangesOf(totals);
  // The logistic function's slope is at most 1/4. A softmax p moves by at most 2p(1 - p) times the most that an argument does.
  if (link === 'logistic') return [4 * absolute, (error) => error / 4];
  if (link === 'softmax') return [2 * absolute, (error) => error / 2];
  const largest = Math.exp(extentOf(highs)[1]);
  if (link === 'exp')
    return [asked ? Math.log1p(asked / largest) : relative, (error) => largest * Math.expm1(error)];
  if (link !== 'none') return [asked ?? relative];
  const widths = lows.map((low, index) => highs[index] - low || Math.abs(low)).filter(Boolean);
  const share = widths.length > 0 ? relative * extentOf(widths)[0] : 0;
  return [isClassifier || asked ? absolute : share, (error) => error];
}

async function cheapest(design: Design, { batch, signal }: Request): Promise<[SchemeName, Built]> {
  const onTfhe = buildCircuit(design, 'tfhe');
  const bootstraps = batch * (await runInSlices(onTfhe.circuit.plan('throughput'), signal)).bootstrapCount;
  const { perWork, perKey } = TFHE_BOOTSTRAPS;
  if (batch === 1 || bootstraps <= perKey) return ['tfhe', onTfhe];
  const onColumns = buildCircuit(design, 'columns');
  const { work } = plan({ circuits: [onColumns.circuit], rows: batch });
  return perKey + perWork * work < bootstraps ? ['columns', onColumns] : ['tfhe', onTfhe];
}

export async function compileTrees(
  graph: Graph,
  request: Request,
  { scheme: chosen, tolerance: asked }: { readonly scheme?: SchemeName; readonly tolerance?: number },
): Promise<Compiled> {
  const { output, shapes, bounds, signal, onProgress } = request;
  const ensemble = importEnsemble(graph, shapes, output);
  const { link, norm, classes, isClassifier } = ensemble;
  const { sums, ending, readings, slack } = returnedOf(ensemble, output === 'label');
  const exact = totalsOf(sums);
  const [tolerance, boundOf] = errorsOf(ensemble, exact, asked);
  const totals = toFixedPoint(exact, tolerance - slack, link === 'softmaxZero');
  throwIfAborted(signal);
  onProgress?.(progressOf(1, 3));

  const conditions = new Map<Feature, Map<string, Condition>>();
  const design: Design = {
    totals,
    ending,
    features: bounds.low.length,
    conditionOf(test: Test) {
      const { input } = test.feature;
      return remembered(
        remembered(conditions, test.feature, () => new Map()),
        `${test.mode} ${test.values}`,
        () => conditionOf(test, norm ? ALL_KEYS : [keyOf(bounds.low[input]), keyOf(bounds.high[input])]),
      );
    },
  };
  const [scheme, { circuit, chunks, comparisons }] = chosen
    ? [chosen, buildCircuit(design, chosen)]
    : await cheapest(design, request);
  onProgress?.(progressOf(2, 3));
  await runInSlices(circuit.plan('throughput'), signal);

  const [{ shape }] = circuit.definition.outputs;
  const clientData: ClientData = {
    norm,
    chunks,
    totals: shape.lengths[0],
    bits: shape.scalar.bits,
    ...(output === 'scores' && { finish: { scale: totals.scale, link, readings } }),
  };
  const bound = boundOf?.(totals.error + slack);
  const facts = {
    trees: totals.shares.size,
    comparisons,
    errorBound: Number.isFinite(bound) ? bound : undefined,
  };
  const scores = ensemble.sums.length;
  const server = new TreeServer(clientData, { ...request, scheme, scores }, circuit, facts);
  return { scheme, server, scores, classes, isClassifier, clear: (input) => scoresOf(ensemble, input) };
}
