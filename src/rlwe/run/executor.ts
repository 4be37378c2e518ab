/** One device's side of an evaluator: its keys and programs. Its methods must be called in that device's turn. */
import type { Kit } from '../../circuit/team/team.ts';
import type { Workspace } from '../../device/workspace.ts';
import { bootstrappingOf } from '../bootstrapping.ts';
import { deviceEncryptionKey } from '../core/encryption.ts';
import { type DeviceKey, deviceKeyOf, switchingBase } from '../core/key-switch.ts';
import type { Lasting } from '../program/lasting.ts';
import type { PublicKey } from '../public-key.ts';
import { RingContext } from '../ring-context.ts';
import type { ServerKey, SwitchKey } from '../server-key.ts';
import { probeTransforms } from './probe.ts';
import { ProgramCache } from './program-cache.ts';
import type { Target } from './target.ts';

/** Of the keys that calls bring, the latest of each kind stays on the device. */
type Latest<Key> = Key & { readonly source: object; readonly location: Lasting<unknown> };

export class Executor implements Kit {
  readonly cache: ProgramCache;
  private switchKey: Latest<DeviceKey> | undefined;
  private publicKey: Latest<object> | undefined;

  private constructor(readonly target: Target) {
    this.cache = new ProgramCache(target);
  }

  static async open(workspace: Workspace, serverKey: ServerKey, constantBytes?: number): Promise<Executor> {
    const { identity, keys: stored, bootstrapKeys } = serverKey.contents;
    const { scheme, parameters } = identity;
    const bootstrapping = bootstrappingOf(scheme, parameters);
    const context = await RingContext.open(workspace, parameters, [
      ...scheme.workingPrimes(parameters),
      ...switchingBase(parameters),
      ...(bootstrapping?.primes(parameters) ?? []),
    ]);
    const { runner } = context;
    runner.lasting.budget = constantBytes ?? Math.floor((await runner.backend.availableBytes()) / 4);
    const keys = new Map([...stored].map(([id, key]) => [id, deviceKeyOf(runner, parameters, key)]));
    const bootstraps = bootstrapping?.open(runner, parameters, bootstrapKeys);
    return new Executor({ scheme, parameters, context, keys, bootstraps });
  }

  probe(): Promise<number> {
    return probeTransforms(this.target.context.runner, this.target.parameters.primes[0]);
  }

  makingRoom<T>(_bytes: number, allocate: () => Promise<T>): Promise<T> {
    return this.target.context.runner.makingRoom(allocate);
  }

  async loadSwitchKey(source: SwitchKey): Promise<DeviceKey> {
    const { parameters, context } = this.target;
    this.switchKey = await this.replace(this.switchKey, source, () =>
      deviceKeyOf(context.runner, parameters, source.contents.key),
    );
    return this.switchKey;
  }

  async loadPublicKey(source: PublicKey): Promise<Lasting<unknown>> {
    const { parameters, context } = this.target;
    this.publicKey = await this.replace(this.publicKey, source, () => ({
      location: deviceEncryptionKey(context.runner, parameters, source.contents.key),
    }));
    return this.publicKey.location;
  }

  private async replace<Key>(
    last: Latest<Key> | undefined,
    source: object,
    make: () => Key & { readonly location: Lasting<unknown> },
  ): Promise<Latest<Key>> {
    if (last?.source === source) return last;
    if (last) await this.target.context.runner.lasting.drop(last.location.homeFor(undefined));
    return { ...make(), source };
  }
}
