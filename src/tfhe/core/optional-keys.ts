/** The optional keys of one engine. Each goes to the device when it is first needed, and stays there. */
import { invariant } from '../../support/errors.ts';
import { checkKernels } from './bootstrap-check.ts';
import { Packer } from './compression/packer.ts';
import type { Engine } from './engine.ts';
import type { EvaluationKeys, OptionalKeyName } from './keys.ts';
import type { SeededKey } from './masks.ts';
import { CLASSIC } from './parameters.ts';
import { Squasher } from './squashing/squasher.ts';

/** Calls must take turns, as an engine's runs do. */
export class OptionalKeys {
  private readonly key: SeededKey;
  /** What has yet to go to the device. */
  private readonly waiting: EvaluationKeys['optionalBodies'];
  private openPacker: Packer | undefined;
  private openSquasher: Squasher | undefined;

  constructor(
    private readonly engine: Engine,
    { parameters, seed, optionalBodies }: EvaluationKeys,
  ) {
    this.key = { parameters, seed };
    this.waiting = { ...optionalBodies };
  }

  async packer(): Promise<Packer> {
    const { engine, key } = this;
    this.openPacker ??= await this.upload('packing', (bodies) => Packer.open(engine, key, bodies));
    return this.openPacker;
  }

  async squasher(): Promise<Squasher> {
    const { engine, key } = this;
    this.openSquasher ??= await this.upload('squashing', (bodies) => Squasher.open(engine, key, bodies));
    return this.openSquasher;
  }

  /** After this, a batch can load compressed or drawn blocks. */
  async prepareRotations(name: 'decompression' | 'random'): Promise<void> {
    if (this.engine.optionalRotations.has(name)) return;
    // These keys are classic. An engine whose own key is not has yet to check those kernels.
    const { backend, rotations } = this.engine;
    if (!rotations.some(({ rotator }) => rotator.keyKind === 'classic')) await checkKernels(backend, CLASSIC);
    await this.upload(name, (bodies) => this.engine.addRotations({ ...this.key, name, bodies }));
  }

  private async upload<T>(part: OptionalKeyName, send: (bodies: Uint32Array) => Promise<T>): Promise<T> {
    const bodies = this.waiting[part];
    invariant(bodies !== undefined, 'a key was used that the server key lacks');
    const result = await send(bodies);
    delete this.waiting[part];
    return result;
  }
}
