/// <reference lib="esnext.disposable" preserve="true" />
/** Where a key does its own work: a device with the ring's tables, opened when it is first needed. */

import { type Device, type DeviceOptions, resolveDevice } from '../device/device.ts';
import { Workspace } from '../device/workspace.ts';
import { BoundedMap } from '../support/caches.ts';
import { CipherloomError } from '../support/errors.ts';
import { ignore, runInSlices } from '../support/tasks.ts';
import { Machine } from './core/machine.ts';
import type { Parameters } from './core/parameters.ts';
import type { Polynomials } from './core/polynomials.ts';
import type { Program } from './core/program.ts';
import { checkKernels } from './core/self-check.ts';

/** @internal `extraPrimes` need transforms too. */
export async function openMachine(
  { backend, arena }: Workspace,
  parameters: Parameters,
  extraPrimes: readonly number[] = [],
): Promise<Machine> {
  const { degree, primes, specialPrimes, plainModuli } = parameters;
  const machine = await Machine.open(backend, arena, degree, [
    ...new Set([...primes, ...specialPrimes, ...plainModuli, ...extraPrimes]),
  ]);
  await checkKernels(machine, [primes[0], specialPrimes[0]]);
  return machine;
}

/** Keys that name the same device share it, so that many keys do not mean many threads. It closes when none is left. */
const namedDevices = new Map<string, Promise<WeakRef<Device>>>();

async function sharedDevice(options: DeviceOptions): Promise<Device> {
  if (typeof (options.device ?? 'auto') !== 'string')
    return (await resolveDevice(options, 'integers')).device;
  const name = `${options.device ?? 'auto'} ${typeof options.threads} ${String(options.threads)}`;
  for (;;) {
    const known = namedDevices.get(name);
    const device = (await known?.catch(ignore))?.deref();
    if (device?.isOpen) return device;
    if (namedDevices.get(name) !== known) continue;
    const opening = resolveDevice(options, 'integers').then((opened) => opened.device);
    const reference = opening.then((opened) => new WeakRef(opened));
    reference.catch(ignore);
    namedDevices.set(name, reference);
    return opening;
  }
}

const KEPT_PROGRAMS = 32;

/** @internal A machine, with what has been put on it or written for it. */
export class Station {
  private readonly programs = new BoundedMap<string, Program<never>>(KEPT_PROGRAMS);
  private readonly residents = new Map<string, unknown>();

  constructor(readonly machine: Machine) {}

  /** Something that stays on the device, made on first use. */
  async resident<T>(name: string, make: (machine: Machine) => Promise<T>): Promise<T> {
    if (!this.residents.has(name)) this.residents.set(name, await make(this.machine));
    return this.residents.get(name) as T;
  }

  /** `name` must say all that the program depends on. */
  async program<Inputs>(
    name: string,
    write: (program: Polynomials<Inputs>) => void,
  ): Promise<Program<Inputs>> {
    let linked = this.programs.get(name);
    if (!linked) {
      const program = this.machine.write<Inputs>();
      write(program);
      linked = await runInSlices(program.writer.link());
      this.programs.set(name, linked);
    }
    return linked as Program<Inputs>;
  }

  /** Runs a program once for each item, and gives the rows that each stored. */
  async run<Inputs>(
    name: string,
    write: (program: Polynomials<Inputs>) => void,
    items: readonly Inputs[],
  ): Promise<Uint32Array[][]> {
    return this.machine.run(await this.program(name, write), items);
  }
}

/** @internal One object's stations: one for each device that it has been asked to work on. */
export class Stations {
  /** The default device, once it has been used. */
  device: Device | undefined;
  private readonly opened = new Map<Device, Promise<{ workspace: Workspace; station: Station }>>();
  private readonly calls = new Set<Promise<unknown>>();
  private closing: Promise<void> | undefined;

  constructor(
    private readonly parameters: Parameters,
    readonly defaults: DeviceOptions,
  ) {}

  /** Calls on one device take turns. */
  async use<T>({ device, threads }: DeviceOptions, work: (station: Station) => Promise<T>): Promise<T> {
    if (this.closing)
      throw new CipherloomError('CLOSED', 'This object has been closed. Read it again with fromBytes.');
    const isDefault = device === undefined && threads === undefined;
    const call = sharedDevice(isDefault ? this.defaults : { device, threads }).then(async (chosen) => {
      if (isDefault) this.device = chosen;
      const { workspace, station } = await this.open(chosen);
      return workspace.inTurn(() => work(station));
    });
    this.calls.add(call);
    return call.finally(() => this.calls.delete(call));
  }

  private open(device: Device): Promise<{ workspace: Workspace; station: Station }> {
    let opening = this.opened.get(device);
    if (!opening) {
      opening = Workspace.open({ device }, async (workspace) => ({
        workspace,
        station: new Station(await openMachine(workspace, this.parameters)),
      }));
      this.opened.set(device, opening);
      opening.catch(() => this.opened.delete(device));
    }
    return opening;
  }

  close(): Promise<void> {
    this.closing ??= Promise.allSettled(this.calls).then(async () => {
      await Promise.allSettled(
        [...this.opened.values()].map(async (opening) => (await opening).workspace.close()),
      );
      this.opened.clear();
    });
    return this.closing;
  }
}

/** A key, a party or a committee: something that computes on a device now and then. */
export abstract class Stationed {
  /** Whether it was made with toy parameters, and so hides nothing. */
  readonly insecure: boolean;
  readonly #stations: Stations;

  /** @internal */
  constructor(parameters: Parameters, { device, threads }: DeviceOptions) {
    this.insecure = parameters.insecure;
    this.#stations = new Stations(parameters, { device, threads });
  }

  /** @internal */
  get stations(): Stations {
    return this.#stations;
  }

  /** Where it works unless a call names another device. Until its first use, it has none. */
  get device(): Device | undefined {
    return this.#stations.device;
  }

  /** Waits for the calls already made, then frees its device memory. That also happens when it is garbage collected. */
  close(): Promise<void> {
    return this.#stations.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
