/** What a worker does with a job. Keys and circuits are read as data, checked against their hashes, and kept. */
import type { Device } from '../device/device.ts';
import { inspect } from '../format/inspect.ts';
import {
  type AnyCircuit,
  type AnyEvaluator,
  type AnyRunOptions,
  type Inputs,
  loadScheme,
  type Scheme,
} from '../schemes/schemes.ts';
import { CipherloomError, type ErrorCode } from '../support/errors.ts';
import {
  circuitName,
  inputName,
  keyName,
  mapValues,
  outputName,
  readRows,
  type Ticket,
  type WireRow,
  writeRows,
} from './protocol.ts';
import { fromWire } from './rows.ts';
import { contentHash, type Store } from './store.ts';

const CACHED_CIRCUITS = 32;

/** These are no row's fault. */
const OF_THE_WORKER: readonly ErrorCode[] = ['DEVICE_FAILURE', 'DEVICE_UNAVAILABLE', 'ABORTED', 'CLOSED'];

interface Keyed {
  readonly scheme: Scheme;
  readonly evaluator: AnyEvaluator;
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
async function runApart(
  { scheme, evaluator }: Keyed,
  circuit: AnyCircuit,
  rows: readonly WireRow[],
  options: AnyRunOptions,
): Promise<WireRow[]> {
  try {
    const inputs = rows.map((row): Inputs => fromWire(scheme, row));
    const outputs =
      inputs.length === 1
        ? [await evaluator.run(circuit, inputs[0], options)]
        : await evaluator.runAll(circuit, inputs, options);
    return outputs.map((row) => ({ ciphertexts: mapValues(row, (ciphertext) => ciphertext.toBytes()) }));
  } catch (error) {
    if (!(error instanceof CipherloomError) || OF_THE_WORKER.includes(error.code)) throw error;
    if (rows.length <= 1)
      return rows.map(() => ({ ciphertexts: {}, failure: { code: error.code, message: error.message } }));
    const middle = Math.floor(rows.length / 2);
    const unwatched = { ...options, onProgress: undefined };
    const first = await runApart({ scheme, evaluator }, circuit, rows.slice(0, middle), unwatched);
    return first.concat(await runApart({ scheme, evaluator }, circuit, rows.slice(middle), unwatched));
  }
}

/** It does one job at a time. */
export class Processor {
  private readonly keys: Cache<Keyed>;
  private readonly circuits = new Cache<AnyCircuit>(CACHED_CIRCUITS);

  constructor(
    private readonly store: Store,
    private readonly device: Device,
    cachedKeys: number,
  ) {
    this.keys = new Cache(cachedKeys, ({ evaluator }) => evaluator.close());
  }

  async process(job: string, ticket: Ticket, watchers: AnyRunOptions): Promise<JobSummary> {
    const { store } = this;
    const { rows } = readRows(await this.fetch(inputName(job)));
    const keyed = await this.keys.get(ticket.key, async () => {
      const bytes = await this.fetch(keyName(ticket.key), ticket.key);
      const scheme = await loadScheme(inspect(bytes).scheme);
      return {
        scheme,
        evaluator: await scheme.createEvaluator(scheme.ServerKey.fromBytes(bytes), { device: this.device }),
      };
    });
    const circuit = await this.circuits.get(ticket.circuit, async () =>
      keyed.scheme.Circuit.fromBytes(await this.fetch(circuitName(ticket.circuit), ticket.circuit)),
    );

    const start = performance.now();
    const outputs = await runApart(keyed, circuit, rows, {
      ...watchers,
      ...(ticket.goal && { goal: ticket.goal }),
    });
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

  private async fetch(name: string, hash?: string): Promise<Uint8Array> {
    const { store } = this;
    const bytes = await store.get(name);
    if (!bytes) {
      throw new CipherloomError(
        'MISSING_INPUT',
        `${name} is not in the worker's store, ${store.location}. Unless it was removed meanwhile, client and worker have different stores.`,
      );
    }
    if (hash === undefined || contentHash(bytes) === hash) return bytes;
    await store.remove(name);
    throw new CipherloomError(
      'CORRUPT',
      `${name} was damaged in the store, and has been removed. Run again.`,
    );
  }
}
