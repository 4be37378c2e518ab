/** Gives each distinct sequence of 32-bit integers a number. It holds millions, so it keeps them in flat arrays. */
import { IntList } from '../support/arrays.ts';

function hashOf(sequence: ArrayLike<number>): number {
  let hash = sequence.length;
  for (let index = 0; index < sequence.length; index++) {
    hash = Math.imul(hash ^ sequence[index], 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash;
}

export class Sequences {
  private readonly entries = new IntList();
  private readonly starts = new IntList();
  private readonly hashes = new IntList();
  /** An open-addressed table of numbers plus one, never more than half full. */
  private buckets = new Int32Array(256);

  constructor() {
    this.starts.push(0);
  }

  get count(): number {
    return this.hashes.length;
  }

  /** Numbers are handed out in order, from 0. */
  intern(sequence: ArrayLike<number>): number {
    const hash = hashOf(sequence);
    const mask = this.buckets.length - 1;
    let bucket = hash & mask;
    for (; this.buckets[bucket] !== 0; bucket = (bucket + 1) & mask) {
      const number = this.buckets[bucket] - 1;
      if (this.hashes.get(number) === hash && this.equals(number, sequence)) return number;
    }
    for (let index = 0; index < sequence.length; index++) this.entries.push(sequence[index]);
    this.starts.push(this.entries.length);
    const number = this.hashes.push(hash);
    this.buckets[bucket] = number + 1;
    if (2 * this.count > this.buckets.length) this.grow();
    return number;
  }

  lengthOf(number: number): number {
    return this.starts.get(number + 1) - this.starts.get(number);
  }

  entry(number: number, index: number): number {
    return this.entries.get(this.starts.get(number) + index);
  }

  get(number: number): number[] {
    const sequence: number[] = [];
    for (let at = this.starts.get(number); at < this.starts.get(number + 1); at++)
      sequence.push(this.entries.get(at));
    return sequence;
  }

  private equals(number: number, sequence: ArrayLike<number>): boolean {
    if (this.lengthOf(number) !== sequence.length) return false;
    for (let index = 0; index < sequence.length; index++) {
      if (this.entry(number, index) !== sequence[index]) return false;
    }
    return true;
  }

  private grow(): void {
    this.buckets = new Int32Array(2 * this.buckets.length);
    const mask = this.buckets.length - 1;
    for (let number = 0; number < this.count; number++) {
      let bucket = this.hashes.get(number) & mask;
      while (this.buckets[bucket] !== 0) bucket = (bucket + 1) & mask;
      this.buckets[bucket] = number + 1;
    }
  }
}
