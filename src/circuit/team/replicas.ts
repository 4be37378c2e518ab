/**
 * A resident's memory, on one device of a team or on several. Its bytes mean the same on every device and never change,
 * so it is copied as it is, through the host, when another device first needs it.
 */
import { type DeviceBuffer, PIECE_BYTES, Resident } from '../../device/workspace.ts';
import { CipherloomError } from '../../support/errors.ts';
import type { Seat } from './crew.ts';
import { blameNoDevice } from './faults.ts';
import type { Member } from './team.ts';

/** It frees its buffer when the collector finds that nothing refers to it. */
class Copy extends Resident {
  readonly address: number;

  constructor({ workspace }: Member, buffer: DeviceBuffer) {
    super(workspace, buffer);
    this.address = buffer.address;
  }
}

export class Replicas {
  /** On the device that made it. */
  readonly address: number;
  readonly bytes: number;
  private readonly copies = new Map<Member, Copy>();
  private isFreed = false;

  constructor(
    readonly maker: Member,
    buffer: DeviceBuffer,
  ) {
    ({ address: this.address, bytes: this.bytes } = buffer);
    this.add(maker, buffer);
  }

  add(member: Member, buffer: DeviceBuffer): void {
    const copy = new Copy(member, buffer);
    this.copies.set(member, copy);
    // A call that was made before `free` may copy it afterwards.
    if (this.isFreed) copy.free();
  }

  isOn(member: Member): boolean {
    return this.copies.has(member);
  }

  addressOn(member: Member): number {
    return (this.copies.get(member) as Copy).address;
  }

  /** A device that has it and still works. `what` names it in the error if there is none. */
  holder(what = 'A value of this call'): Member {
    for (const member of this.copies.keys()) if (!member.failure) return member;
    const ids = [...this.copies.keys()].map(({ device }) => device.id).join(' and ');
    const message = `${what} is a resident value that was only on ${ids}, which failed. Compute or upload it again.`;
    throw blameNoDevice(new CipherloomError('DEVICE_FAILURE', message, { cause: this.maker.failure }));
  }

  /** Memory is freed in turn with the calls, so those already made can still use it. */
  free(): void {
    this.isFreed = true;
    for (const copy of this.copies.values()) copy.free();
  }
}

/** Something in a resident's memory. Its address is that on the device which made the resident. */
export interface Held {
  readonly address: number;
  readonly replicas: Replicas;
}

const isHeld = (value: object): value is Held => 'replicas' in value;

export const replicasIn = (values: readonly object[]): Replicas[] =>
  values.filter(isHeld).map(({ replicas }) => replicas);

/** The same value, with its address on this member if it has one. */
export function locate<Value extends object>(value: Value, member: Member): Value {
  if (!isHeld(value) || value.replicas.maker === member) return value;
  const { address, replicas } = value;
  return { ...value, address: replicas.addressOn(member) + address - replicas.address };
}

/** So that many small residents go in one round trip. */
const MAX_SPANS = 4096;

interface Span {
  readonly replicas: Replicas;
  readonly offset: number;
  readonly bytes: number;
  readonly to: number;
}

async function read({ crew }: Seat, { replicas, offset, bytes }: Span): Promise<Uint8Array> {
  for (;;) {
    const holder = replicas.holder();
    // Once the call is over, the holder may free the memory.
    if (crew.isOver) throw new CipherloomError('ABORTED', 'The call is over.');
    try {
      const from = replicas.addressOn(holder) + offset;
      return (await holder.workspace.backend.submit([{ kind: 'read', from, bytes }]))[0];
    } catch (error) {
      if (crew.isOver || !holder.failsBy(error)) throw blameNoDevice(error);
    }
  }
}

/** Gives the seat's device a copy of each that it lacks. */
export async function copyTo(seat: Seat, residents: readonly Replicas[]): Promise<void> {
  const { member, kit, turn } = seat;
  const buffers = new Map<Replicas, DeviceBuffer>();
  let [spans, waiting]: [Span[], number] = [[], 0];
  const flush = async (): Promise<void> => {
    const pieces = await Promise.all(spans.map((span) => read(seat, span)));
    await member.workspace.backend.submit(
      spans.map(({ to }, index) => ({ kind: 'write', to, data: pieces[index] })),
    );
    [spans, waiting] = [[], 0];
  };
  for (const replicas of residents) {
    if (replicas.isOn(member) || buffers.has(replicas)) continue;
    const buffer = await kit.makingRoom(replicas.bytes, () => turn.take(replicas.bytes));
    buffers.set(replicas, buffer);
    for (let offset = 0; offset < replicas.bytes; offset += PIECE_BYTES) {
      const bytes = Math.min(PIECE_BYTES, replicas.bytes - offset);
      spans.push({ replicas, offset, bytes, to: buffer.address + offset });
      waiting += bytes;
      if (waiting >= PIECE_BYTES || spans.length === MAX_SPANS) await flush();
    }
  }
  if (spans.length > 0) await flush();
  for (const [replicas, buffer] of buffers) replicas.add(member, turn.keep(buffer));
}
