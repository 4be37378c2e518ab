/** What the protocols need to know of the party that runs them. */
import type { Committee } from './committee.ts';

/** A party's secret, and its secret seeds by their use. */
export interface Holder {
  readonly secret: Uint8Array;
  seedFor(...use: (string | Uint8Array)[]): Uint8Array;
}

/** A party that has seen the first round, and so knows the joint key's id. */
export interface Member {
  readonly committee: Committee;
  readonly holder: Holder;
  readonly party: number;
  readonly keyId: string;
}
