/**
 * A party's record of the participants that it has answered, for each ciphertext. Shares of one ciphertext for two sets
 * of participants would be two looks at the same Shamir share.
 *
 * An entry is the digest of a ciphertext's masks, then a digest of the participants and the derivation.
 */
import { toHex } from '../format/identity.ts';
import { hashOf } from '../random/hash.ts';
import { CipherloomError } from '../support/errors.ts';
import type { PartyState } from './party-state.ts';
import { type Derivation, listOfParties } from './shares.ts';

export interface Question {
  /** The digest of the masks as the ciphertext stores them, which may be as a seed. */
  readonly stored: Uint8Array;
  /** The digest of their coefficients. */
  readonly expanded: Uint8Array;
  readonly participants: readonly number[];
  /** Whether to move a ciphertext that was answered under derivation 1 on to derivation 2. */
  readonly renew: boolean;
}

function entryOf(masks: Uint8Array, participants: readonly number[], derivation: Derivation): Uint8Array {
  const terms = derivation === 1 ? [participants.join()] : [participants.join(), String(derivation)];
  return Uint8Array.of(...masks, ...hashOf(terms));
}

/** Notes a question, or refuses it. One that was answered before keeps its derivation, and so gets the same share. */
export function recordAnswer(
  { party, answered }: PartyState,
  { stored, expanded, participants, renew }: Question,
): { derivation: Derivation; isChanged: boolean } {
  const earlierDerivation = (masks: Uint8Array): Derivation | undefined => {
    const entry = answered.get(toHex(masks));
    if (!entry) return undefined;
    const found = ([1, 2] as const).find(
      (each) => toHex(entryOf(masks, participants, each)) === toHex(entry),
    );
    if (found) return found;
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `Party ${party} has given a share of this ciphertext for other participants, and refuses ${listOfParties(participants)}. ` +
        'Ask the first ones again, or compute the result again from newly encrypted inputs.',
    );
  };
  const [ofStored, ofExpanded] = [stored, expanded].map(earlierDerivation);
  const derivation = ofStored === 1 && !renew ? 1 : 2;
  if (!ofExpanded) answered.set(toHex(expanded), entryOf(expanded, participants, 2));
  answered.set(toHex(stored), entryOf(stored, participants, derivation));
  return { derivation, isChanged: !ofExpanded || ofStored !== derivation };
}
