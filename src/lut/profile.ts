/** What an engine's bootstrap can do. A plan is made for one profile, and any engine with that profile can run it. */
import { type NoiseWeight, squaredNorm } from './noise-weight.ts';

export interface Profile {
  /** A bootstrap applies any table of this many entries: a power of two, from 16 up. */
  readonly tableSize: number;
  /** Whether it also takes twice as many, if all entries `tableSize` apart have the same sum. */
  readonly isNegacyclic: boolean;
  /** How many tables of `span` entries one bootstrap can apply to the same input. At least 1. */
  tablesPerBootstrap(span: number): number;
  /** The most values in one sum. At least 16. */
  readonly maxTerms: number;
  readonly noiseWeight: NoiseWeight;
  /** The most that a bootstrap's input may weigh. It must admit any five clean blocks, each with weight 1. */
  readonly maxNoiseWeight: number;
  /** How many base-4 digits each block of a circuit's inputs and outputs holds. */
  readonly digitsPerBlock: 1 | 2;
  /** Whether the engine can draw encrypted random bits from a public seed. */
  readonly drawsRandom: boolean;
}

/**
 * The profile for which a circuit's `cost` and `simulate` plan: two bits of message, two of carry and one of padding.
 * Short tables share a bootstrap by lying side by side in its 16 entries.
 */
export const REFERENCE_PROFILE: Profile = {
  tableSize: 16,
  isNegacyclic: true,
  tablesPerBootstrap: (span) => Math.max(1, Math.min(8, Math.floor(16 / span))),
  maxTerms: 64,
  noiseWeight: squaredNorm,
  maxNoiseWeight: 25,
  digitsPerBlock: 1,
  drawsRandom: true,
};

/** The most entries that any table can have. */
export function widestTable({ tableSize, isNegacyclic }: Profile): number {
  return isNegacyclic ? 2 * tableSize : tableSize;
}

export function canApply(profile: Profile, table: readonly number[]): boolean {
  if (table.length > widestTable(profile)) return false;
  const { tableSize } = profile;
  for (let index = tableSize + 1; index < table.length; index++) {
    if (table[index - tableSize] + table[index] !== table[0] + table[tableSize]) return false;
  }
  return true;
}
