/** The server half of a tree ensemble: one integer circuit, which holds the thresholds and the leaves. */
import { plan } from '../../columns/index.ts';
import { corrupt } from '../../format/container.ts';
import { checkFields } from '../../format/model.ts';
import { isCount } from '../../format/table.ts';
import { Circuit } from '../../integer/circuit/circuit.ts';
import { fromBlockValues, toBlockValues } from '../../integer/circuit/clear-values.ts';
import { blocksIn } from '../../integer/circuit/types.ts';
import { simulatePlan } from '../../lut/simulate.ts';
import type { AnyEvaluator } from '../../schemes/schemes.ts';
import { isRecord } from '../../support/options.ts';
import { runNow } from '../../support/tasks.ts';
import type { Watchers } from '../../support/watchers.ts';
import { sizesOf } from '../../tfhe/sizes.ts';
import type { Ciphertext, EngineReport, Results, ServerHalf, Signature, StoredHalf } from '../engine.ts';
import {
  type ClientData,
  checkCount,
  decode,
  encode,
  inputTypeOf,
  isSameType,
  outputTypeOf,
} from './client.ts';

/** What the report says that the circuit does not show. */
export interface Facts {
  readonly trees: number;
  readonly comparisons: number;
  readonly errorBound?: number;
}

export class TreeServer implements ServerHalf {
  constructor(
    readonly clientData: ClientData,
    private readonly signature: Signature,
    private readonly circuit: Circuit,
    private readonly facts: Facts,
  ) {}

  /** The client half has checked `contract.engine`. */
  static read({ data, parts }: StoredHalf, contract: Signature & { readonly engine: unknown }): TreeServer {
    const facts = (isRecord(data) ? data : {}) as unknown as Facts;
    checkFields('model', {
      server:
        isCount(facts.trees, 0) &&
        isCount(facts.comparisons, 0) &&
        (facts.errorBound === undefined || Number.isFinite(facts.errorBound)),
      parts: parts.length === 1,
    });
    const [clientData, circuit] = [contract.engine as ClientData, Circuit.fromBytes(parts[0])];
    const { inputs, outputs } = circuit;
    const isOwn =
      `${Object.keys(inputs)} ${Object.keys(outputs)}` === 'x y' &&
      inputs.x.kind !== 'plain' &&
      isSameType(inputs.x, inputTypeOf(clientData, contract.bounds.low.length)) &&
      isSameType(outputs.y, outputTypeOf(clientData));
    if (!isOwn) throw corrupt('model', 'its circuit does not go with its client');
    return new TreeServer(clientData, contract, circuit, facts);
  }

  store(): StoredHalf {
    return { data: this.facts, parts: [this.circuit.toBytes()] };
  }

  report(): EngineReport {
    const { circuit, signature } = this;
    const { scheme, batch, insecure } = signature;
    const { trees, comparisons, errorBound } = this.facts;
    const { link } = this.clientData.finish ?? {};
    const common = {
      method: `${trees} ${trees === 1 ? 'tree' : 'trees'}, with exact comparisons of float32 and leaves in fixed point.`,
      ...(errorBound !== undefined && { errorBound }),
      assumptions: link === 'softmaxZero' ? ['A total that is zero in fixed point is taken for zero.'] : [],
    };
    if (scheme === 'columns') {
      const { bootstraps, lookups, sizes } = plan({ circuits: [circuit], rows: batch, insecure });
      const [{ inputs, outputs }] = sizes.circuits;
      return {
        ...common,
        sizes: { serverKey: sizes.serverKey, input: inputs.x, output: outputs.y },
        operations: { comparisons: batch * comparisons, bootstraps, lookups },
      };
    }
    const { serverKey, newBlock, computedBlock } = sizesOf(insecure);
    const { inputs, outputs } = circuit.definition;
    const { bootstraps, depth } = circuit.cost();
    return {
      ...common,
      sizes: {
        serverKey,
        input: batch * newBlock * blocksIn(inputs[0].shape),
        output: batch * computedBlock * blocksIn(outputs[0].shape),
      },
      operations: { comparisons: batch * comparisons, bootstraps: batch * bootstraps, depth },
    };
  }

  simulate(inputs: readonly Float64Array[]): Results {
    const { circuit, clientData } = this;
    const planned = runNow(circuit.plan('throughput'));
    const [[x], [y]] = [circuit.definition.inputs, circuit.definition.outputs];
    const rows = inputs.map((input) => {
      const encoded = encode(clientData, input);
      // Orders are blocks already, and far too many to check one by one as `circuit.simulate` would.
      const blocks = encoded instanceof Uint8Array ? encoded : toBlockValues(x.shape, encoded, 'The input');
      return fromBlockValues(y.shape, simulatePlan(planned, blocks)) as bigint[];
    });
    return decode(clientData, this.signature.scores, rows);
  }

  async run(
    evaluator: AnyEvaluator,
    inputs: readonly Ciphertext[],
    count: number,
    watchers: Watchers,
  ): Promise<Ciphertext[]> {
    checkCount('model input', this.signature, inputs, count);
    const rows = inputs.map((x) => ({ x }));
    return (await evaluator.runAll(this.circuit, rows, watchers)).map(({ y }) => y as Ciphertext);
  }
}
