/// <reference lib="esnext.disposable" preserve="true" />
/** A model with one client's key, ready to run. */
import { describeDevices } from '../device/device-list.ts';
import type { AnyEvaluator, LocalEvaluator } from '../schemes/schemes.ts';
import { CipherloomError } from '../support/errors.ts';
import { throwIfAborted } from '../support/tasks.ts';
import { readWatchers, type Watchers, watchersOfPart } from '../support/watchers.ts';
import type { Batch } from './batches.ts';
import { type Contract, checkBatch } from './contract.ts';
import { Encrypted, type EncryptedInput, EncryptedOutput } from './encrypted.ts';
import type { ServerHalf } from './engine.ts';

/** Runs a model on one client's inputs. It keeps the key on its device between runs. */
export class ModelServer {
  /** Its `kind` is that of a device, or `cluster`. For several devices, its `name` has all of theirs. */
  readonly device: { readonly kind: string; readonly name: string };
  readonly #contract: Contract;
  readonly #half: ServerHalf;
  readonly #evaluator: AnyEvaluator;
  readonly #keyId: string | undefined;
  readonly #runs = new Set<Promise<unknown>>();
  #closing: Promise<void> | undefined;

  /** @internal With `keyId`, the evaluator was made for this server from that key, and is closed with it. */
  constructor(contract: Contract, half: ServerHalf, evaluator: AnyEvaluator, keyId?: string) {
    const { devices } = evaluator as Partial<LocalEvaluator>;
    this.device = devices ? describeDevices(devices) : evaluator.device;
    this.#contract = contract;
    this.#half = half;
    this.#evaluator = evaluator;
    this.#keyId = keyId;
  }

  /** The first run prepares the model for the device, so later ones are quicker. */
  async run(input: EncryptedInput, options: Watchers = {}): Promise<EncryptedOutput> {
    const watchers = readWatchers('run', options);
    const batches = Encrypted.open('run', input, 'model input');
    if (this.#closing)
      throw new CipherloomError('CLOSED', 'This server has been closed. Load the model again.');
    const running = this.#runAll(batches, watchers);
    this.#runs.add(running);
    return running.finally(() => this.#runs.delete(running));
  }

  async #runAll(batches: readonly Batch[], watchers: Watchers): Promise<EncryptedOutput> {
    const outputs: Batch[] = [];
    for (const [index, batch] of batches.entries())
      outputs.push(await this.runBatch(batch, watchersOfPart(watchers, index, batches.length)));
    return new EncryptedOutput(outputs);
  }

  /** @internal */
  async runBatch(batch: Batch, watchers: Watchers = {}): Promise<Batch> {
    checkBatch(this.#contract, 'model input', batch, this.#keyId);
    throwIfAborted(watchers.signal);
    const ciphertexts = await this.#half.run(this.#evaluator, batch.ciphertexts, batch.count, watchers);
    return { ...batch, ciphertexts };
  }

  /** Waits for the runs already started, then frees the device. An evaluator that was passed to `load` stays open. */
  close(): Promise<void> {
    this.#closing ??= Promise.allSettled(this.#runs).then(() =>
      this.#keyId === undefined ? undefined : this.#evaluator.close(),
    );
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
