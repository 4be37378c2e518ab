/** What a worker does with a job. Keys and circuits are read as data, checked against their hashes, and kept. */
import { createHash } from 'node:crypto';
import { hasFailed, warnOfFailure } from '../circuit/team/faults.ts';
import type { Reduction } from '../columns/index.ts';
import type { Device } from '../device/device.ts';
import { corrupt } from '../format/container.ts';
import { type KeptInputs, keepPlainInputs } from '../schemes/plain-inputs.ts';
import type {
  AnyCircuit,
  AnyRunOptions,
  AnyServerKey,
  EncryptingKey,
  Inputs,
  LocalEvaluator,
  Outputs,
  Scheme,
  Storable,
} from '../schemes/schemes.ts';
import { CipherloomError, type ErrorCode, messageOf } from '../support/errors.ts';
import { fetchObject, notInStore } from './objects.ts';
import {
  inputName,
  mapFields,
  outputName,
  readRows,
  type Ticket,
  type WireRow,
  writeRows,
} from './protocol.ts';
import { fromWire } from './rows.ts';
import type { Store } from './store.ts';

const CACHED_CIRCUITS = 32;

/** These are no row's fault. */
const OF_THE_WORKER: readonly ErrorCode[] = ['DEVICE_FAILURE', 'DEVICE_UNAVAILABLE', 'ABORTED', 'CLOSED'];

/** What is kept for one server key. A run's jobs come one after another, so the latest of each is enough. */
interface Keyed {
  readonly scheme: Scheme;
  readonly evaluator: LocalEvaluator;
  readonly publicKey: Cache<EncryptingKey>;
  readonly sharedInputs: Cache<KeptInputs>;
}

/** What is done with a job's rows. */
type Work = (rows: readonly Inputs[], options: AnyRunOptions) => Promise<Outputs[]>;

/** What all the rows of a job have in common. */
interface Call {
  readonly scheme: Scheme;
  readonly work: Work;
  readonly options: AnyRunOptions;
}

export interface JobSummary {
  readonly rows: number;
  readonly failed: number;
  readonly milliseconds: number;
}

/** Keeps the most recently used. Room is made before a new one is, since it may need that memory. */
class Cache<Value> {
  private readonly values = new Map<string, Value>();

  constructor(
    private readonly capacity: number,
    private readonly release: (value: Value) => unknown = () => {},
  ) {}

  get size(): number {
    return this.values.size;
  }

  async get(hash: string, make: () => Promise<Value>): Promise<Value> {
    let value = this.values.get(hash);
    this.values.delete(hash);
    await this.shrinkTo(this.capacity - 1);
    value ??= await make();
    this.values.set(hash, value);
    return value;
  }

  async shrinkTo(size: number): Promise<void> {
    for (const [oldest, value] of this.values) {
      if (this.values.size <= size) break;
      this.values.delete(oldest);
      await this.release(value);
    }
  }
}

/** A list that is refused is halved until each bad row stands alone. Rows are checked before any work, so this is cheap. */
async function runApart(call: Call, rows: readonly WireRow[]): Promise<WireRow[]> {
  const { scheme, work, options } = call;
  try {
    const outputs = await work(
      rows.map((row) => fromWire(scheme, row)),
      options,
    );
    return outputs.map((row) => ({
      ciphertexts: mapFields(row, (ciphertext: Storable) => ciphertext.toBytes()),
    }));
  } catch (error) {
    if (!(error instanceof CipherloomError) || OF_THE_WORKER.includes(error.code)) throw error;
    if (rows.length <= 1)
      return rows.map(() => ({ ciphertexts: {}, failure: { code: error.code, message: error.message } }));
    const middle = Math.floor(rows.length / 2);
    const unwatched = { ...call, options: { ...options, onProgress: undefined } };
    const first = await runApart(unwatched, rows.slice(0, middle));
    return first.concat(await runApart(unwatched, rows.slice(middle)));
  }
}

/** The plain inputs that a job's rows share, encoded once for all the jobs that have the same. */
async function keepShared(keyed: Keyed, name: string, circuit: AnyCircuit, plain: Inputs): Promise<Inputs> {
  const hash = createHash('sha256').update(name).update(JSON.stringify(plain)).digest('hex');
  const kept = await keyed.sharedInputs.get(hash, () =>
    keepPlainInputs(keyed.evaluator, circuit, fromWire(keyed.scheme, { ciphertexts: {}, plain })),
  );
  return kept.inputs;
}

function reductionWork({ evaluator }: Keyed, reduction: Reduction): Work {
  const reduce = evaluator.reduce?.bind(evaluator);
  if (!reduce) throw corrupt('job', 'it asks for a reduction under a key that is not for columns');
  return async (rows, { signal, onProgress, rerandomize }) => {
    const outputs: Outputs[] = [];
    for (const { column, where } of rows as Record<string, Storable>[])
      outputs.push({ result: await reduce(reduction, column, { where, signal, onProgress, rerandomize }) });
    return outputs;
  };
}

/** It does one job at a time. */
export class Processor {
  private readonly keys: Cache<Keyed>;
  private readonly circuits = new Cache<AnyCircuit>(CACHED_CIRCUITS);

  constructor(
    private readonly store: Store,
    private readonly devices: Device | readonly Device[],
    cachedKeys: number,
  ) {
    this.keys = new Cache(cachedKeys, ({ evaluator }) => evaluator.close());
  }

  async process(job: string, ticket: Ticket, watchers: AnyRunOptions): Promise<JobSummary> {
    const { store } = this;
    const input = await store.get(inputName(job));
    if (!input) throw notInStore(store, inputName(job));
    const { rows, shared: plain } = readRows(input);
    const keyed = await this.keys.get(ticket.key, () => this.openKeyMakingRoom(ticket.key));
    const work =
      ticket.circuit === undefined
        ? reductionWork(keyed, ticket.reduction as Reduction)
        : await this.circuitWork(keyed, ticket.circuit, plain);
    const options = { ...watchers, goal: ticket.goal, rerandomize: await this.publicKeyOf(keyed, ticket) };

    const start = performance.now();
    const outputs = await runApart({ scheme: keyed.scheme, work, options }, rows);
    const milliseconds = Math.round(performance.now() - start);
    await store.put(outputName(job), writeRows({ rows: outputs, milliseconds }));
    // If the client has gone on without it, nobody else will remove it.
    if (!(await store.has(inputName(job)))) await store.remove(outputName(job));
    return { rows: rows.length, failed: outputs.filter(({ failure }) => failure).length, milliseconds };
  }

  /** Frees the keys' memory on the device. */
  close(): Promise<void> {
    return this.keys.shrinkTo(0);
  }

  private async circuitWork(keyed: Keyed, hash: string, plain: Inputs | undefined): Promise<Work> {
    const { evaluator } = keyed;
    const circuit = await this.circuits.get(
      hash,
      async () => (await fetchObject(this.store, 'circuit', hash)).value,
    );
    const shared = plain ? await keepShared(keyed, hash, circuit, plain) : {};
    return async (rows, options) => {
      const inputs = rows.map((row) => ({ ...shared, ...row }));
      return inputs.length === 1
        ? [await evaluator.run(circuit, inputs[0], options)]
        : evaluator.runAll(circuit, inputs, options);
    };
  }

  /** A key for columns takes gigabytes, so the other clients' keys may have to go before the cache is full. */
  private async openKeyMakingRoom(hash: string): Promise<Keyed> {
    try {
      return await this.openKey(hash);
    } catch (error) {
      const lacksRoom = error instanceof CipherloomError && error.code === 'OUT_OF_MEMORY';
      if (!lacksRoom || this.keys.size === 0) throw error;
      await this.keys.shrinkTo(0);
      return this.openKey(hash);
    }
  }

  private async openKey(hash: string): Promise<Keyed> {
    const { scheme, value } = await fetchObject(this.store, 'server key', hash);
    return {
      scheme,
      evaluator: await this.openEvaluator(scheme, value),
      publicKey: new Cache(1),
      sharedInputs: new Cache(1, (kept) => kept.close()),
    };
  }

  /** A device that has failed is left out, for as long as another works. */
  private async openEvaluator(scheme: Scheme, key: AnyServerKey): Promise<LocalEvaluator> {
    const all = [this.devices].flat();
    const working = all.filter((device) => !hasFailed(device));
    try {
      return await scheme.createEvaluator(key, { device: working.length > 0 ? working : all });
    } catch (error) {
      const failed = working.filter(hasFailed);
      if (failed.length === 0 || failed.length === working.length) throw error;
      for (const device of failed) warnOfFailure(device, messageOf(error));
      return this.openEvaluator(scheme, key);
    }
  }

  private async publicKeyOf(keyed: Keyed, { rerandomize }: Ticket): Promise<EncryptingKey | undefined> {
    if (rerandomize === undefined) return undefined;
    return keyed.publicKey.get(
      rerandomize,
      async () => (await fetchObject(this.store, 'public key', rerandomize)).value,
    );
  }
}
