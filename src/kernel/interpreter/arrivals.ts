/**
 * The interpreter's arrival barriers and asynchronous transfers, for one block. A transfer spoils its destination when it
 * starts, and lands only when a thread waits for it. So both reading too early and overwriting too early give NaNs.
 */
import { invariant } from '../../support/errors.ts';
import type { CheckedMemory } from './memory.ts';

interface Arrival {
  readonly count: number;
  phase: number;
  /** Of the current phase. */
  arrived: number;
  announcedBytes: number;
  transfers: { readonly to: number; readonly data: Uint8Array }[];
}

/** Transfers are aligned to this many bytes. */
const CELL = 16;

export class Arrivals {
  private readonly barriers = new Map<number, Arrival>();
  /** When each cell of shared memory last had an ordinary store. The clock counts fences. */
  private readonly storeTimes: Int32Array;
  private clock = 1;
  private hasEnded = false;

  constructor(
    private readonly shared: CheckedMemory,
    sharedBytes: number,
  ) {
    this.storeTimes = new Int32Array(Math.ceil(sharedBytes / CELL));
  }

  init(address: number, count: number): void {
    invariant(address % 8 === 0 && count > 0, 'an arrival barrier is misaligned, or counts no thread');
    this.shared.bytes(address, 8).fill(0xff);
    this.barriers.set(address, { count, phase: 0, arrived: 0, announcedBytes: 0, transfers: [] });
  }

  private at(address: number): Arrival {
    const arrival = this.barriers.get(address);
    invariant(arrival !== undefined, 'an arrival barrier was used before it was set up');
    return arrival;
  }

  arrive(address: number, bytes: number): void {
    const arrival = this.at(address);
    invariant(
      arrival.arrived < arrival.count,
      'a thread arrived for a phase before the last one was awaited',
    );
    arrival.arrived++;
    arrival.announcedBytes += bytes;
    if (arrival.announcedBytes === 0) this.advance(arrival);
  }

  noteStore(address: number): void {
    this.storeTimes[Math.floor(address / CELL)] = this.clock;
  }

  /** Returns the time, for the warp to show when it starts a bulk copy. */
  fence(): number {
    return this.clock++;
  }

  requireFence(to: number, bytes: number, lastFence: number): void {
    const isOrdered = this.storeTimes
      .subarray(to / CELL, (to + bytes) / CELL)
      .every((time) => time <= lastFence);
    invariant(isOrdered, 'a bulk copy overwrites ordinary stores with no fence between');
  }

  transfer(address: number, to: number, data: Uint8Array): void {
    invariant(!this.hasEnded, 'a value was sent to a block that has ended');
    invariant(to % CELL === 0 && data.length % CELL === 0, 'a kernel made a misaligned transfer');
    this.shared.bytes(to, data.length).fill(0xff);
    this.at(address).transfers.push({ to, data });
  }

  /** Ends the phase if it can. */
  private advance(arrival: Arrival): void {
    if (arrival.arrived < arrival.count) return;
    const bytes = arrival.transfers.reduce((sum, { data }) => sum + data.length, 0);
    invariant(bytes <= arrival.announcedBytes, 'a phase got more bytes than were announced');
    if (bytes < arrival.announcedBytes) return;
    for (const { to, data } of arrival.transfers) this.shared.bytes(to, data.length).set(data);
    Object.assign(arrival, { phase: arrival.phase + 1, arrived: 0, announcedBytes: 0, transfers: [] });
  }

  hasPassed(address: number, parity: number): boolean {
    const arrival = this.at(address);
    if (arrival.phase % 2 === parity) this.advance(arrival);
    return arrival.phase % 2 !== parity;
  }

  end(): void {
    this.hasEnded = true;
    const isQuiet = [...this.barriers.values()].every(({ transfers }) => transfers.length === 0);
    invariant(isQuiet, 'a block ended with a transfer in flight');
  }
}
