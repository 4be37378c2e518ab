/** The device's side of an evaluator: its keys and memory, and the work of each call once that has its turn. */

import type { DeviceBuffer, Turn, Workspace } from '../device/workspace.ts';
import type { Circuit } from '../integer/circuit/circuit.ts';
import { drawsRandom } from '../integer/circuit/definition.ts';
import { blocksIn } from '../integer/circuit/types.ts';
import type { Goal } from '../lut/graph.ts';
import { times } from '../support/arrays.ts';
import { checkRoomForOutputs } from '../support/host-memory.ts';
import { runInSlices } from '../support/tasks.ts';
import type { Watchers } from '../support/watchers.ts';
import { Ciphertext } from './ciphertext.ts';
import { checkRoomForKey, Engine } from './core/engine.ts';
import { SLOT_BYTES } from './core/kernels/layout.ts';
import type { ExpandedBlocks } from './core/lwe.ts';
import { OptionalKeys } from './core/optional-keys.ts';
import { BLOCK_WORDS } from './core/parameters.ts';
import { expandBlocks, type Source, uploadBlocks } from './core/pieces.ts';
import { checkKernels, checkOptionalKernels } from './core/self-check.ts';
import type { SharedBlocks } from './core/shared-masks.ts';
import type { Operand } from './operands.ts';
import { ResidentCiphertext } from './resident.ts';
import { ProgramCache } from './run/program-cache.ts';
import { leastSlots, type Program, type RunRequest, runRows } from './run/runner.ts';
import { fingerprintOf, mixWord } from './run/salt.ts';
import type { ServerKey } from './server-key.ts';
import type { Identity } from './storage.ts';

export interface RunCall extends Omit<RunRequest, 'addresses'> {
  readonly circuit: Circuit;
  readonly goal?: Goal;
  readonly resident?: boolean;
}

export class Executor {
  readonly identity: Identity;
  private readonly optionalKeys: OptionalKeys;
  private readonly programs: ProgramCache;

  private constructor(
    readonly workspace: Workspace,
    private readonly engine: Engine,
    serverKey: ServerKey,
  ) {
    this.identity = serverKey.identity;
    this.optionalKeys = new OptionalKeys(engine, serverKey.keys);
    this.programs = new ProgramCache(engine);
  }

  static async open(workspace: Workspace, serverKey: ServerKey): Promise<Executor> {
    await checkRoomForKey(workspace.backend, serverKey.keys);
    await checkKernels(workspace.backend, serverKey.keys.parameters);
    return new Executor(
      workspace,
      await Engine.open(workspace.backend, serverKey.keys, workspace),
      serverKey,
    );
  }

  /** Must come before any work that loads compressed blocks. */
  prepareDecompression(): Promise<void> {
    return this.optionalKeys.prepareRotations('decompression');
  }

  /** Gives each row's outputs by name. */
  async run(call: RunCall, turn: Turn): Promise<unknown[]> {
    const { circuit, rows, goal, signal } = call;
    const { definition } = circuit;
    const blocks = rows.length * definition.outputs.reduce((sum, { shape }) => sum + blocksIn(shape), 0);
    if (!call.resident) checkRoomForOutputs(4 * BLOCK_WORDS * blocks);
    if (drawsRandom(definition)) await this.optionalKeys.prepareRotations('random');
    const program = await runInSlices(this.programs.prepare(circuit, rows.length, goal), signal);
    const outputs = call.resident
      ? await this.runToDevice(program, call, turn)
      : await this.runToHost(program, call);
    return outputs.map((row) =>
      Object.fromEntries(definition.outputs.map(({ name }, index) => [name, row[index]])),
    );
  }

  private async runToHost(program: Program, call: RunCall): Promise<Ciphertext[][]> {
    const { identity } = this;
    const { outputs } = call.circuit.definition;
    return (await runRows(this.engine, program, call)).map((row) =>
      row.map((words, index) => new Ciphertext({ identity, shape: outputs[index].shape, blocks: { words } })),
    );
  }

  private async runToDevice(program: Program, call: RunCall, turn: Turn): Promise<ResidentCiphertext[][]> {
    const { engine, identity, workspace } = this;
    const { outputs } = call.circuit.definition;
    const sizes = call.rows.flatMap(() => outputs.map(({ shape }) => blocksIn(shape)));
    const buffers = await this.takeSlots(turn, sizes, leastSlots(engine, program, call));
    const byRow = times(call.rows.length, (row) =>
      buffers.slice(row * outputs.length, (row + 1) * outputs.length),
    );
    await runRows(engine, program, {
      ...call,
      addresses: byRow.map((row) => row.map(({ address }) => address)),
    });
    return byRow.map((row, index) => {
      // The host never sees these blocks, so what made them stands in for their bodies.
      const salt = program.layout.saltOf(call.rows[index]);
      return row.map((buffer, output) => {
        const contents = { identity, shape: outputs[output].shape, fingerprint: mixWord(salt, output + 1) };
        return new ResidentCiphertext(workspace, turn.keep(buffer), contents);
      });
    });
  }

  async upload({ shape, blocks }: Operand, watchers: Watchers, turn: Turn): Promise<ResidentCiphertext> {
    const { engine, identity, workspace } = this;
    const count = blocksIn(shape);
    const [buffer] = await this.takeSlots(turn, [count], Math.min(count, engine.capacity));
    await uploadBlocks(
      engine,
      times(count, (index) => ({ from: blocks, index })),
      buffer.address,
      watchers,
    );
    const fingerprint = fingerprintOf(blocks, count);
    return new ResidentCiphertext(workspace, turn.keep(buffer), { identity, shape, fingerprint });
  }

  /** A buffer for each of these numbers of blocks. Refuses first unless they all fit beside a pool of `poolSlots`. */
  private async takeSlots(turn: Turn, sizes: readonly number[], poolSlots: number): Promise<DeviceBuffer[]> {
    await this.engine.makeRoom(sizes.reduce((sum, size) => sum + size, 0) * SLOT_BYTES, poolSlots);
    // All must have settled before the turn can end, or it would not get back those that came late.
    const results = await Promise.allSettled(sizes.map((size) => turn.take(size * SLOT_BYTES)));
    return results.map((result) => {
      if (result.status === 'rejected') throw result.reason;
      return result.value;
    });
  }

  expand(sources: readonly Source[], watchers: Watchers): Promise<ExpandedBlocks> {
    return expandBlocks(this.engine, sources, watchers);
  }

  async compress(sources: readonly Source[], watchers: Watchers): Promise<SharedBlocks> {
    await checkOptionalKernels(this.engine.backend, this.identity.parameters, 'compression');
    return (await this.optionalKeys.packer()).compress(sources, watchers);
  }

  async squash(sources: readonly Source[], watchers: Watchers): Promise<SharedBlocks> {
    await checkOptionalKernels(this.engine.backend, this.identity.parameters, 'squashing');
    return (await this.optionalKeys.squasher()).squash(sources, watchers);
  }
}
