/**
 * Kernels are compiled on the user's machine, so each gives a known answer there before its first use. `loadChecked`
 * hands out no kernel that its check did not launch, so a new variant cannot go without one.
 */
import type { Launch } from '../kernel/builder.ts';
import type { Kernel } from '../kernel/ir.ts';
import { bytesOf } from '../support/arrays.ts';
import { invariant } from '../support/errors.ts';
import type { Backend, Command } from './backend.ts';
import { Arena } from './memory.ts';
import { failedCheck, oncePerDevice } from './once.ts';

/** Outputs start full of this byte, so that what an earlier check left there cannot pass for an answer. */
const FILLER = 0xa5;

/** The device, as a check sees it. Its memory is freed when the check ends. */
export class Probe {
  readonly launched = new Set<Kernel>();
  private readonly sizes = new Map<number, number>();
  private readonly writes: Command[] = [];

  constructor(
    readonly backend: Backend,
    private readonly arena: Arena,
  ) {}

  /** The address of a copy of `data`. */
  async input(data: ArrayBufferView): Promise<number> {
    const to = await this.arena.allocate(data.byteLength);
    this.sizes.set(to, data.byteLength);
    this.writes.push({ kind: 'write', to, data: bytesOf(data).slice() });
    return to;
  }

  output(bytes: number): Promise<number> {
    return this.input(new Uint8Array(bytes).fill(FILLER));
  }

  /** Runs the launches, and then reads each of `buffers` whole. */
  run(launches: readonly Launch[], ...buffers: number[]): Promise<Uint8Array[]> {
    for (const { kernel, blocks } of launches) if (blocks > 0) this.launched.add(kernel);
    const reads = buffers.map(
      (from): Command => ({ kind: 'read', from, bytes: this.sizes.get(from) as number }),
    );
    return this.backend.submit([...this.writes.splice(0), ...launches, ...reads]);
  }
}

export interface Checked<Defined> {
  /** It must say all that the kernels' code depends on. */
  readonly key: readonly unknown[];
  /** What an error calls them. */
  readonly what: string;
  /** One kernel, or something that lists several. */
  define(): Defined;
  isRight(defined: Defined, probe: Probe): Promise<boolean>;
}

/** Records, compiles and checks kernels, once for each device. Wrong answers give DEVICE_FAILURE. */
export function loadChecked<Defined extends Kernel | { readonly kernels: readonly Kernel[] }>(
  backend: Backend,
  { key, what, define, isRight }: Checked<Defined>,
): Promise<Defined> {
  return oncePerDevice(backend, JSON.stringify(['checked', ...key]), async () => {
    const defined = define();
    const kernels = 'kernels' in defined ? defined.kernels : [defined as Kernel];
    await backend.load(kernels);
    const arena = new Arena(backend);
    const probe = new Probe(backend, arena);
    if (!(await isRight(defined, probe).finally(() => arena.freeAll()))) throw failedCheck(what, backend);
    invariant(
      kernels.every((kernel) => probe.launched.has(kernel)),
      `the check of the ${what} leaves out a kernel`,
    );
    return defined;
  });
}
