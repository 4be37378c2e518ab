/**
 * A party's work on a ciphertext. Each share has its part of mask times secret, under something that hides it:
 *
 *   decryption   flooding
 *   switch       flooding, and an encryption under the recipient's public key
 *   refresh      a pad, which the second polynomial encrypts at the top level; for BFV, flooding as well
 */
import { hashOf } from '../random/hash.ts';
import { type CiphertextContents, layoutOf, loadPair, seedOfPair } from '../rlwe/ciphertext.ts';
import { encryptPublicly, loadEncryptionKey, timesSecret } from '../rlwe/core/encryption.ts';
import { type EncryptionKey, evaluationsOf, loadAt, type Rows } from '../rlwe/core/keys.ts';
import type { Machine } from '../rlwe/core/machine.ts';
import type { Polynomial, Polynomials } from '../rlwe/core/polynomials.ts';
import { SecretSampler } from '../rlwe/core/sampling.ts';
import { floodingBitsAt } from '../rlwe/flooding.ts';
import { copiesOf } from '../rlwe/plan/scheme.ts';
import { times } from '../support/arrays.ts';
import { runInSlices } from '../support/tasks.ts';
import { refresherFor } from './refresh.ts';
import { digestOfMasks, refreshSeed } from './result-rounds.ts';
import type { Round } from './shares.ts';
import { blindsOf, type Dealer, type ThresholdShare, weightOf } from './threshold.ts';

export interface ShareRequest extends Dealer {
  readonly round: Round;
  readonly contents: CiphertextContents;
  readonly participants: readonly number[];
  /** Only if some parties are absent. */
  readonly share?: ThresholdShare;
  readonly recipient?: EncryptionKey;
}

/** Writes the program for one copy. Each run of it serves one pair, by its number. */
class ShareWriter {
  private readonly sampler: SecretSampler<number>;
  private readonly secret: Polynomial;

  /** All its randomness follows from `topic`, so that the same question gets the same answer. */
  constructor(
    private readonly program: Polynomials<number>,
    private readonly request: ShareRequest,
    private readonly topic: Uint8Array,
  ) {
    const { holder, share, party, participants, committee } = request;
    const { primes } = committee.charter.parameters;
    this.sampler = new SecretSampler(program, (pair) => holder.seedFor('result', topic, String(pair)));
    if (share) {
      const weighted = program.sumOf([loadAt(program, share.rows, 0, primes), weightOf(party, participants)]);
      [this.secret] = program.inForm([weighted], 'evaluations');
    } else {
      this.secret = evaluationsOf(program, holder.secret, primes);
    }
  }

  /** Its part of mask times secret. `use` keeps the blinds of a share's two polynomials apart. */
  private partOf(mask: Polynomial, use: string): Polynomial {
    const { program, topic } = this;
    const { share, party, participants } = this.request;
    const product = timesSecret(program, mask, this.secret);
    if (!share) return product;
    const blinds = blindsOf(program, { party, participants, primes: mask.primes }, (other, pair) =>
      hashOf([share.pairSeeds[other], topic, use, String(pair)]),
    );
    return program.sumOf([product, 1n], ...blinds);
  }

  write(copy: number): Polynomial[] {
    const { program, sampler } = this;
    const { committee, contents, round, recipient } = this.request;
    const { identity, state } = contents;
    const { parameters } = identity;
    const [, mask] = loadPair(
      program,
      parameters.levels[state.level],
      contents.seed !== undefined,
      (pair) => [contents, pair],
    );
    const part = this.partOf(mask, 'old');
    const flood = (): Polynomial =>
      sampler.wide(part.primes, floodingBitsAt(identity, state.level), [[part, 1n]]);
    if (round.name === 'decryption') return [flood()];
    if (recipient) {
      const key = program.inForm(loadEncryptionKey(program, parameters, recipient), 'evaluations');
      return [...encryptPublicly(program, sampler, key, flood())];
    }

    const refresher = refresherFor(parameters, state.level, copy);
    const pad = refresher.pad(program, sampler);
    const raised = refresher.raise(program, pad);
    const seed = refreshSeed(committee, round);
    const [newMask] = program.masks(
      program.loadSeed((pair) => seedOfPair(seed, pair)),
      [0],
      raised.primes,
    );
    // CKKS's pad covers the noise too. BFV's covers only the message.
    const padded = program.sumOf([parameters.scheme === 'bfv' ? flood() : part, 1n], [pad, -1n]);
    const encrypted = program.sumOf([raised, 1n], [this.partOf(newMask, 'new'), -1n]);
    return [padded, encrypted].flatMap((half) => sampler.withErrors([half]));
  }
}

/** All the first polynomials, and then all the second ones. */
export async function makeResultShare(machine: Machine, request: ShareRequest): Promise<Rows> {
  const { round, contents, participants, keyId } = request;
  const { parameters } = contents.identity;
  // A refresh has new masks for each ciphertext. Otherwise, equal masks get equal shares.
  const about = round.name === 'refresh' ? round.subject.ciphertext : digestOfMasks(contents);
  const topic = hashOf([round.name, keyId, about, round.subject.recipient ?? '', participants.join()]);
  const { parts } = layoutOf(parameters, contents.shape);
  const stored: Rows[] = [];
  for (let copy = 0; copy < copiesOf(parameters); copy++) {
    const program = machine.write<number>();
    program.store(new ShareWriter(program, request, topic).write(copy));
    const pairs = times(parts, (part) => copy * parts + part);
    stored.push(...(await machine.run(await runInSlices(program.writer.link()), pairs)));
  }
  const { length } = round.polynomials[0].primes;
  return [
    ...stored.flatMap((rows) => rows.slice(0, length)),
    ...stored.flatMap((rows) => rows.slice(length)),
  ];
}
