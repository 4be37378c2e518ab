/**
 * Hopper's asynchronous transfers, and the barriers that tell when they have landed. All need architecture 90.
 *
 * An arrival barrier (PTX's mbarrier) is eight bytes of shared memory that go through phases 0, 1, 2, ... A phase ends
 * when the set number of threads have arrived, and all the bytes that they announced have landed. A wait names only its
 * phase's parity, so no thread may fall two phases behind.
 */
import type { F64 } from './doubles.ts';
import { type Bool, U32, type Word } from './integers.ts';
import { Pointer } from './pointer.ts';
import { compute, record } from './recorder.ts';

export const ARRIVAL_BYTES = 8;

/** One thread does this. A barrier must follow before any use, and `fenceCopies` too before a bulk copy's. */
export function initArrival(arrival: Pointer, count: Word = 1): void {
  const { operand } = U32.of(count);
  record({ kind: 'initArrival', arrival, count: operand }, [arrival.base, operand]);
}

/** Each thread arrives for itself, which orders its own earlier accesses before the end of the phase. */
export function arrive(arrival: Pointer): void {
  record({ kind: 'arrive', arrival }, [arrival.base]);
}

/** Where `leader` holds: announces that the phase includes `bytes` of transfers, and arrives. */
export function expectBytes(leader: Bool, arrival: Pointer, bytes: number): void {
  record({ kind: 'expectBytes', leader: leader.operand, arrival, bytes }, [leader.operand, arrival.base]);
}

/** The whole warp waits for the end of a phase. What was stored before arriving, or has landed, can then be read. */
export function awaitPhase(arrival: Pointer, phase: Word): void {
  const parity = U32.of(typeof phase === 'number' ? phase & 1 : phase.and(1)).operand;
  record({ kind: 'awaitPhase', arrival, parity }, [arrival.base, parity]);
}

/** Where `leader` holds: arrives, and starts a copy from global to shared memory. All is in multiples of 16 bytes. */
export function copyBulk(leader: Bool, to: Pointer, from: Pointer, bytes: number, arrival: Pointer): void {
  expectBytes(leader, arrival, bytes);
  const reads = [leader.operand, to.base, from.base, arrival.base];
  record({ kind: 'copyBulk', leader: leader.operand, to, from, bytes, arrival }, reads);
}

/** Must come between ordinary stores to shared memory and a bulk copy over them. */
export function fenceCopies(): void {
  record({ kind: 'fenceCopies' });
}

/** The same place in the shared memory of the cluster's block number `rank`. Only `send` takes such an address. */
export function inBlock(rank: U32, place: Pointer): Pointer {
  return new Pointer(compute('remote', 'remote', place.operand, rank.operand));
}

/** Stores two doubles in a block of the cluster. Their 16 bytes count towards a barrier in that block. */
export function send(to: Pointer, [first, second]: [F64, F64], arrival: Pointer): void {
  const values = [first.operand, second.operand];
  record({ kind: 'send', to, values, arrival }, [to.base, arrival.base, ...values]);
}

/** Waits for every thread of the cluster. A block must not end while others may still send to it. */
export function clusterBarrier(): void {
  record({ kind: 'clusterBarrier' });
}
