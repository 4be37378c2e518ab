/** One call's rows, from their inputs to their outputs. Rows with the same program and kept inputs share launches. */

import type { Seat } from '../../circuit/team/crew.ts';
import { outOfMemory } from '../../device/memory.ts';
import type { DeviceBuffer, Turn } from '../../device/workspace.ts';
import { remembered } from '../../support/caches.ts';
import { checkRoomForOutputs } from '../../support/host-memory.ts';
import { runInSlices, type Task } from '../../support/tasks.ts';
import { progressOf, type Watchers } from '../../support/watchers.ts';
import { Ciphertext } from '../ciphertext.ts';
import { byOutputName, type Definition, evaluateLazily } from '../circuit/semantics/definition.ts';
import type { Compiled, Variant } from '../compile.ts';
import { isOutOfMemory, type Lasting } from '../program/lasting.ts';
import type { Limbs } from '../program/polynomial.ts';
import type { ProgramRunner } from '../program/runner.ts';
import type { Identity } from '../storage.ts';
import type { Executor } from './executor.ts';
import type { KnownCircuit, Planned } from './program-cache.ts';
import { type Described, ResidentCiphertext, residentBytes } from './residents.ts';
import type { Input } from './rows.ts';
import type { InputKind, RunData, Target } from './target.ts';

/** All that planning a call takes. It touches no device. */
export interface Request extends Watchers {
  readonly identity: Identity;
  readonly target: Target;
  readonly definition: Definition;
  readonly circuit: KnownCircuit;
  readonly resident: boolean;
  readonly rerandomizes: boolean;
}

export interface Call extends Request {
  readonly seat: Seat<Executor>;
  /** It is there if outputs are rerandomised. */
  readonly publicKey?: Lasting<unknown>;
}

interface Member {
  readonly index: number;
  readonly inputs: readonly Input[];
  readonly outputs: readonly Described[];
  buffers: readonly DeviceBuffer[];
}

interface Group {
  readonly planned: Planned;
  readonly variant: Variant;
  readonly members: Member[];
}

function kindOf(input: Input): InputKind {
  if ('vector' in input) return input.owner === undefined ? 'plain' : 'kept';
  if ('address' in input) return 'resident';
  return input.seed ? 'seeded' : 'whole';
}

const plainValuesOf = (definition: Definition, inputs: readonly Input[]): RunData['plain'] =>
  evaluateLazily(
    definition,
    inputs.map((input) => ('vector' in input ? input.vector : undefined)),
  );

function* groupRows(
  { identity, target, definition, circuit, resident, rerandomizes }: Request,
  rows: readonly Input[][],
): Task<Group[]> {
  const groups = new Map<string, Group>();
  // Working out a plain value checks what is assumed of it.
  const assumed = definition.steps.flatMap(({ operation }, index) => {
    const value = definition.inputs.length + index;
    return operation.name === 'assume' && definition.shapes[value].isPlain ? [value] : [];
  });
  for (const [index, inputs] of rows.entries()) {
    const planned = yield* circuit.plan(
      inputs.map((input) =>
        'state' in input ? { ...input.state, assumes: input.shape.assumes } : undefined,
      ),
      rerandomizes,
    );
    const kinds = inputs.map(kindOf);
    const key = `${planned.digest} ${kinds} ${inputs.map((input) => ('owner' in input ? input.owner : ''))}`;
    const { members } = remembered(groups, key, () => {
      const constantBytes = target.context.runner.lasting.budget;
      return {
        planned,
        variant: { inputs: kinds, areOutputsResident: resident, constantBytes },
        members: [],
      };
    });
    // A plain input's values are the server's own, so only its declared range may show in an output's.
    const shapes = circuit.outputShapes(
      inputs.map((input, place) => ('state' in input ? input.shape : definition.inputs[place].shape)),
    );
    // An input may bring an assumption that the circuit knew nothing of, and showing it broken takes room.
    for (const [output, shape] of shapes.entries()) {
      if (shape.assumes)
        target.scheme.checkFits(target.parameters, shape, `Output '${definition.outputs[output].name}'`);
    }
    for (const value of assumed) plainValuesOf(definition, inputs)(value);
    const outputs = planned.schedule.outputs.map(({ state }, output) => ({
      identity,
      state,
      shape: shapes[output],
    }));
    members.push({ index, inputs, outputs, buffers: [] });
    yield;
  }
  return [...groups.values()];
}

const outputBytesOf = (members: readonly Member[]): number =>
  members.flatMap(({ outputs }) => outputs).reduce((sum, output) => sum + residentBytes(output), 0);

/** Takes the memory of every resident output, or refuses with the bytes of them all. */
async function takeBuffers(runner: ProgramRunner, turn: Turn, members: readonly Member[]): Promise<void> {
  let taken = 0;
  try {
    for (const member of members) {
      const buffers: DeviceBuffer[] = [];
      for (const output of member.outputs) {
        buffers.push(await runner.makingRoom(() => turn.take(residentBytes(output))));
        taken += residentBytes(output);
      }
      member.buffers = buffers;
    }
  } catch (error) {
    if (!isOutOfMemory(error)) throw error;
    throw outOfMemory(
      runner.backend.info,
      outputBytesOf(members),
      taken + (await runner.backend.availableBytes()),
    );
  }
}

function dataOf({ definition, publicKey }: Call, { inputs, buffers }: Member): RunData {
  const plain = plainValuesOf(definition, inputs);
  return { inputs, plain, outputs: buffers.map(({ address }) => address), publicKey };
}

/** The group's program, if the device can hold it. Where it cannot hold the plaintexts too, they are encoded in every run. */
async function prepare(call: Call, { planned, variant, members }: Group): Promise<Compiled> {
  const compiled = await runInSlices(call.circuit.compile(planned, variant), call.signal);
  try {
    await call.target.context.runner.demand(compiled.program, dataOf(call, members[0]));
    return compiled;
  } catch (error) {
    if (!isOutOfMemory(error)) throw error;
    if (await call.seat.member.workspace.freeSpares()) return prepare(call, { planned, members, variant });
    if (compiled.constantBytes === 0) throw error;
    return prepare(call, { planned, members, variant: { ...variant, constantBytes: 0 } });
  }
}

function outputsOf(
  { definition, target, seat, resident }: Call,
  { starts }: Compiled,
  member: Member,
  stored: Limbs,
): unknown {
  return byOutputName(definition.outputs, (_, output) => {
    const described = member.outputs[output];
    if (resident)
      return new ResidentCiphertext(seat.member.team, seat.keep(member.buffers[output]), described);
    const count = 2 * target.parameters.levels[described.state.level].length;
    const limbs = starts[output].flatMap((start) => stored.slice(start, start + count));
    return new Ciphertext({ ...described, limbs });
  });
}

/** The refusals of `execute` that do not depend on the device, for rows that are about to be shared out. */
export async function checkRows(call: Request, rows: readonly Input[][]): Promise<void> {
  const groups = await runInSlices(groupRows(call, rows), call.signal);
  if (!call.resident) checkRoomForOutputs(outputBytesOf(groups.flatMap(({ members }) => members)));
}

/** Everything that can be refused is refused before the first launch. */
export async function execute(call: Call, rows: readonly Input[][]): Promise<unknown[]> {
  const { signal, onProgress } = call;
  const { runner } = call.target.context;
  const groups = await runInSlices(groupRows(call, rows), signal);
  const members = groups.flatMap((group) => group.members);
  if (call.resident) await takeBuffers(runner, call.seat.turn, members);
  else checkRoomForOutputs(outputBytesOf(members));
  const programs: Compiled[] = [];
  for (const group of groups) programs.push(await prepare(call, group));

  const work = groups.map(({ members }, index) => members.length * runner.stepsOf(programs[index].program));
  const total = work.reduce((sum, steps) => sum + steps, 0);
  const stored: Limbs[][] = [];
  let before = 0;
  for (const [index, { members }] of groups.entries()) {
    const watchers = {
      signal,
      onProgress: onProgress && (({ done }) => onProgress(progressOf(before + done, total))),
    } satisfies Watchers;
    stored.push(
      await runner.run(
        programs[index].program,
        members.map((member) => dataOf(call, member)),
        watchers,
      ),
    );
    before += work[index];
  }
  if (total === 0) onProgress?.(progressOf(0, 0));

  const outputs: unknown[] = [];
  for (const [index, { members }] of groups.entries()) {
    for (const [place, member] of members.entries())
      outputs[member.index] = outputsOf(call, programs[index], member, stored[index][place]);
  }
  return outputs;
}
