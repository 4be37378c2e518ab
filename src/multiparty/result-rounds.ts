/** The rounds on a ciphertext, as every party and whoever combines their shares must see them. */

import { toHex } from '../format/identity.ts';
import { hashOf } from '../random/hash.ts';
import { Ciphertext, type CiphertextContents, loadRlweCiphertext, rlweCount } from '../rlwe/ciphertext.ts';
import { topLevel } from '../rlwe/core/parameters.ts';
import { isShort } from '../rlwe/plan/fitting.ts';
import type { Limbs } from '../rlwe/program/polynomial.ts';
import type { ProgramRunner } from '../rlwe/program/runner.ts';
import { PublicKey, type PublicKeyContents } from '../rlwe/public-key.ts';
import { haveSameParameters, type Identity } from '../rlwe/storage.ts';
import { chunks, times } from '../support/arrays.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import type { Committee } from './committee.ts';
import type { Round, RoundSum } from './shares.ts';

export type Protocol = 'decryption' | 'switch' | 'refresh';

/** `keyId` is the joint key's, where the caller knows it. Otherwise the shares must name the ciphertext's. */
export function openResult(committee: Committee, ciphertext: unknown, keyId?: string): CiphertextContents {
  const { scheme, parameters } = committee.charter;
  const own = ciphertext instanceof Ciphertext ? ciphertext.keyId : '';
  const contents = Ciphertext.open(ciphertext, 'The ciphertext', { scheme, parameters, keyId: keyId ?? own });
  if (isShort(scheme.shortfall(parameters, contents.state, contents.shape))) {
    throw new CipherloomError(
      'TOO_DEEP',
      "This ciphertext has more noise than the committee's flooding hides.",
    );
  }
  return contents;
}

/** A recipient has the committee's ring and primes. It hides nothing from itself, so it needs no room for flooding. */
export function recipientIdentity(committee: Committee, keyId: string): Identity {
  const { scheme, parameters } = committee.charter;
  return { scheme, parameters: { ...parameters, hiddenNoiseBits: undefined }, keyId };
}

export function openRecipient(committee: Committee, recipient: unknown): PublicKeyContents {
  if (!(recipient instanceof PublicKey)) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The recipient must be a PublicKey, not ${kindOf(recipient)}.`,
    );
  }
  if (haveSameParameters(recipient.contents.identity, recipientIdentity(committee, '')))
    return recipient.contents;
  throw new CipherloomError(
    'KEY_MISMATCH',
    "The recipient's key does not have this committee's parameters. Make it with createRecipient(committee).",
  );
}

/** The limbs of the body or the mask of each RLWE ciphertext, in a vector that has no seed. */
export function halvesOf({ identity, state, limbs }: CiphertextContents, half: 'bodies' | 'masks'): Limbs {
  const polynomials = chunks(limbs, identity.parameters.levels[state.level].length);
  return polynomials.filter((_, index) => index % 2 === (half === 'bodies' ? 0 : 1)).flat();
}

/** Ciphertexts with the same masks, such as x and x + 1, ask the same question of a party's secret. */
export function digestOfMasks(contents: CiphertextContents): Uint8Array {
  const masks = contents.seed ? [contents.seed] : halvesOf(contents, 'masks');
  return hashOf([String(contents.state.level), ...masks]);
}

/** The digest that a seeded ciphertext would have with its masks written out, as they are in x + 1. */
export async function digestOfExpandedMasks(
  runner: ProgramRunner,
  contents: CiphertextContents,
): Promise<Uint8Array> {
  const { identity, shape, state } = contents;
  const program = runner.write<number>();
  const [, mask] = loadRlweCiphertext(program, identity.parameters.levels[state.level], true, (rlweIndex) => [
    contents,
    rlweIndex,
  ]);
  program.store([mask]);
  const rlweCiphertexts = times(rlweCount(identity.parameters, shape), (rlweIndex) => rlweIndex);
  const masks = await runner.runOnce(program, rlweCiphertexts);
  return hashOf([String(state.level), ...masks.flat()]);
}

export function resultRound(
  name: Protocol,
  contents: CiphertextContents,
  recipient?: PublicKeyContents,
): Round {
  const { identity, shape, state, limbs, seed } = contents;
  const { parameters, keyId } = identity;
  const polynomials = { count: rlweCount(parameters, shape), primes: parameters.levels[state.level] };
  const second = {
    ...polynomials,
    primes: parameters.levels[name === 'refresh' ? topLevel(parameters) : state.level],
  };
  const subject = { keyId, ciphertext: toHex(hashOf([String(state.level), seed ?? '', ...limbs])) };
  return {
    name,
    subject: recipient
      ? { ...subject, recipient: toHex(hashOf([recipient.key.seed, ...recipient.key.body])) }
      : subject,
    ownBytes: 0,
    polynomials: name === 'decryption' ? [polynomials] : [polynomials, second],
  };
}

/**
 * The seed of the masks of a refreshed ciphertext. Two refreshes under one mask, with independent errors, could be
 * averaged to strip those errors. So the seed depends on all that the errors do: the old masks and the participants.
 */
export function refreshSeed(
  committee: Committee,
  contents: CiphertextContents,
  { subject, polynomials }: Round,
  { participants, derivation }: Omit<RoundSum, 'sections'>,
): Uint8Array {
  if (derivation === 1) return committee.commonSeed('refresh', subject.keyId, subject.ciphertext);
  const rlweCiphertexts = String(polynomials[0].count);
  return committee.commonSeed(
    'refresh 2',
    subject.keyId,
    digestOfMasks(contents),
    rlweCiphertexts,
    participants.join(),
  );
}
