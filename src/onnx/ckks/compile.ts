/** Compiles a network or a linear model for CKKS: its ranges, its precision, and then its packing. */

import type { Definition } from '../../rlwe/circuit/semantics/definition.ts';
import { definitionOf } from '../../rlwe/circuit/semantics/layers.ts';
import { storedNumberOf } from '../../rlwe/core/key-ids.ts';
import { digitsOf, type Parameters } from '../../rlwe/core/parameters.ts';
import { storedParameters } from '../../rlwe/core/stored-parameters.ts';
import type { Schedule } from '../../rlwe/plan/steps.ts';
import { sizeOf } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import { runInSlices, type Task } from '../../support/tasks.ts';
import { progressOf } from '../../support/watchers.ts';
import type { Compiled, Request } from '../engine.ts';
import { importNetwork } from '../network/import.ts';
import type { Graph } from '../read/graph.ts';
import { type ClientData, NetworkClient } from './client.ts';
import { finished, givesPlaces } from './finish.ts';
import { powerOfTwoFrom } from './groups.ts';
import { type Packed, pack } from './pack.ts';
import { noiseOf, type Precision, Trials, type Wishes, weightsIn } from './precision.ts';
import { defaultMargin, observe } from './ranges.ts';
import { rewrite } from './rewrite.ts';
import { ScaledNetwork } from './scaled.ts';
import { LEAST_MARGIN, SENTINEL_LIMIT } from './sentinels.ts';
import { NetworkServer, operationsOf, scheduleOf, workingBytes } from './server.ts';

/**
 * An output is refused if its noise is this many times what the samples showed, and is more than the least here. Flags that
 * nearly tie magnify their noise, which no sample need show.
 */
const ALARM = { times: 64, least: 2 ** -12, flags: 2 ** -4 };

/** From this degree up, a rotation's key is large and the rotation itself fills a GPU. */
const CHAINED_DEGREE = 2 ** 15;

/** A sample goes to a slot only within these, as every weight is then a step of its own to link, and every element a ciphertext. */
const BY_SLOT = { weights: 2 ** 20, elements: 2 ** 14, bytes: 2 ** 33 };

/** In products with a plaintext. A key switch also grows with its digits. */
const COSTS = { keySwitch: 15, digit: 4, bootstrap: 2000, input: 20 };

interface Arrangement {
  readonly parameters: Parameters;
  readonly packed: Packed;
  readonly lanes: number;
  readonly definition: Definition;
  readonly schedule: Schedule;
  /** Of a whole batch. */
  readonly cost: number;
}

/** As many samples share a row as the widest layer leaves room for. */
function* arrange(parameters: Parameters, packed: Packed, batch: number, error: number): Task<Arrangement> {
  const { degree, primes } = parameters;
  const { layers } = packed;
  const widest = layers.reduce((most, { width }) => Math.max(most, width), 1);
  const lanes = Math.min(degree / 2 / widest, powerOfTwoFrom(batch));
  const definition = definitionOf({
    layers,
    lanes,
    chainsGiantSteps: degree >= CHAINED_DEGREE,
    error,
  });
  const schedule = yield* scheduleOf(definition, parameters);
  const { bootstraps, multiplications, rotations, plainProducts } = operationsOf(schedule);
  const keySwitch = COSTS.keySwitch + COSTS.digit * digitsOf(parameters, primes).length;
  const work =
    plainProducts +
    keySwitch * (multiplications + rotations) +
    COSTS.bootstrap * bootstraps +
    COSTS.input * layers[0].parts;
  return { parameters, packed, lanes, definition, schedule, cost: Math.ceil(batch / lanes) * degree * work };
}

/** The cheaper of two packings: each input across the slots, or each input in a slot of its own. */
function* chooseArrangement(
  network: ScaledNetwork,
  { approximations, rings, noise }: Precision,
  batch: number,
): Task<Arrangement> {
  // A larger ring has a little more noise, so only the next one is tried, where it keeps a layer in one ciphertext or saves digits.
  const near = rings.slice(0, 2);
  const longest = network.stages.reduce((most, { shape }) => Math.max(most, sizeOf(shape)), 1);
  const alarm = Math.max(
    ALARM.times * noise,
    network.stages.at(-1)?.use === 'flags' ? ALARM.flags : ALARM.least,
  );
  let best: Arrangement | undefined;
  const consider = (each: Arrangement): void => {
    if (!best || each.cost < best.cost) best = each;
  };
  for (const ring of longest > near[0].degree / 2 ? near : [near[0]])
    consider(yield* arrange(ring, yield* pack(network, approximations, ring.degree / 2), batch, alarm));

  const weights = weightsIn(network.stages);
  const isSmall = weights <= BY_SLOT.weights && longest <= BY_SLOT.elements;
  if (isSmall && batch > 1 && (best as Arrangement).cost > near[0].degree * weights) {
    const packed = yield* pack(network, approximations, 1);
    for (const ring of near) {
      try {
        const each = yield* arrange(ring, packed, batch, alarm);
        if (workingBytes(each.schedule, ring) <= BY_SLOT.bytes) consider(each);
      } catch (error) {
        if (!(error instanceof CipherloomError && error.code === 'TOO_LARGE')) throw error;
      }
    }
  }
  return best as Arrangement;
}

/** Reports a share of the work for each time that the task pauses, of which there are `steps`. */
function* watched<T>(task: Task<T>, steps: number, report: (share: number) => void): Task<T> {
  for (let done = 1; ; done++) {
    const step = task.next();
    if (step.done) return step.value;
    report(done / steps);
    yield;
  }
}

function* compile(graph: Graph, request: Request, wishes: Wishes): Task<Compiled> {
  const { samples, batch, output } = request;
  const report = (done: number): void => request.onProgress?.(progressOf(done, 3));
  const inputs = graph.inputs.map((port, index) => ({ ...port, shape: request.shapes[index] }));
  const imported = importNetwork({ ...graph, inputs }, {}, output);
  const { stages, judged, finish, clear } = rewrite(imported, request);
  const seen = yield* watched(observe(stages, samples), samples.length, report);
  const network = new ScaledNetwork(
    stages,
    seen,
    samples.length,
    Math.max(LEAST_MARGIN, request.margin ?? defaultMargin(samples.length)),
  );
  const precision = yield* new Trials(network, judged, samples).choose(wishes);
  report(2);
  const { parameters, packed, lanes, definition, schedule } = yield* chooseArrangement(
    network,
    precision,
    batch,
  );
  report(3);

  const { parts, width, places } = packed.output;
  const { scale, offset } = network.scalings[stages.length - 1];
  const sentinelLimit = network.sentinels.size > 0 ? SENTINEL_LIMIT : undefined;
  const data: ClientData = {
    ring: storedParameters(parameters),
    keys: [...schedule.keyLevels].map(([id, level]) => [storedNumberOf(id), level]),
    lanes,
    inputWidth: packed.layers[0].width,
    output: { parts, width, places: [...places], offsets: [...offset], unit: scale[0], sentinelLimit },
    finish,
  };
  const scores = places.length / (givesPlaces(finish) && output === 'scores' ? finish.size : 1);
  const client = new NetworkClient(data, { ...request, scheme: 'ckks', scores });
  const noise = noiseOf(parameters);
  const { shape } = imported.layers[imported.output];
  return {
    scheme: 'ckks',
    server: new NetworkServer(client, definition, schedule),
    scores,
    classes: imported.classes,
    isClassifier: output === 'label' || (!givesPlaces(finish) && scores > 1 && shape.at(-1) === scores),
    clear,
    rehearse(input) {
      const result = finished(
        finish,
        network.evaluate(input, precision.approximations, noise)[stages.length - 1],
      );
      return output === 'label' ? result[0] : result;
    },
  };
}

export function compileNetwork(graph: Graph, request: Request, options: Partial<Wishes>): Promise<Compiled> {
  const { tolerance, bootstrapping = 'auto' } = options;
  return runInSlices(
    compile(graph, request, { tolerance, bootstrapping, insecure: request.insecure }),
    request.signal,
  );
}
