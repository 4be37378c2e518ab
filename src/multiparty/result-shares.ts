/**
 * A party's work on a ciphertext. Each share has its part of mask times secret, under something that hides it:
 *
 *   decryption   flooding
 *   switch       flooding, and an encryption under the recipient's public key
 *   refresh      a pad, which the second polynomial encrypts at the top level; for BFV, flooding as well
 *
 * Every random choice follows from a topic: a hash of the question that the share answers. So the same question gets
 * the same answer, and answers cannot be averaged.
 */
import { hashOf } from '../random/hash.ts';
import { type CiphertextContents, layoutOf, loadRlweCiphertext, maskSeedOf } from '../rlwe/ciphertext.ts';
import { encryptPublicly, loadEncryptionKey, timesSecret } from '../rlwe/core/encryption.ts';
import { type EncryptionKey, evaluationsOf, loadAt } from '../rlwe/core/keys.ts';
import { SecretSampler } from '../rlwe/core/sampling.ts';
import { floodingBitsAt } from '../rlwe/flooding.ts';
import { plainModulusCount } from '../rlwe/plan/rules.ts';
import type { ProgramBuilder } from '../rlwe/program/builder.ts';
import type { Limbs, Polynomial } from '../rlwe/program/polynomial.ts';
import type { ProgramRunner } from '../rlwe/program/runner.ts';
import { times } from '../support/arrays.ts';
import type { Member } from './holder.ts';
import { refresherFor } from './refresh.ts';
import { refreshSeed } from './result-rounds.ts';
import type { Derivation, Round } from './shares.ts';
import { blindsOf, type ThresholdShare, weightOf } from './threshold.ts';

export interface ShareRequest extends Member {
  readonly round: Round;
  readonly contents: CiphertextContents;
  readonly participants: readonly number[];
  readonly derivation: Derivation;
  /** The digests of the ciphertext's masks, as it stores them and as coefficients. */
  readonly masks: { readonly stored: Uint8Array; readonly expanded: Uint8Array };
  /** Only if some parties are absent. */
  readonly share?: ThresholdShare;
  readonly recipient?: EncryptionKey;
}

interface Topics {
  /** For the blinds, which cancel only if all participants agree on it. */
  readonly blinds: Uint8Array;
  /** For pads, errors and encryption. */
  readonly own: Uint8Array;
  /** For the flooding, where that is drawn apart from the rest. */
  readonly flooding?: Uint8Array;
  /** Of a refresh's common masks. */
  readonly maskSeed?: Uint8Array;
}

function topicsOf(request: ShareRequest): Topics {
  const { committee, contents, round, keyId, participants, derivation, masks } = request;
  const topic = (name: string, about: Uint8Array | string, recipient = ''): Uint8Array =>
    hashOf([name, keyId, about, recipient, participants.join()]);
  const isRefresh = round.name === 'refresh';
  const maskSeed = isRefresh ? refreshSeed(committee, contents, round, request) : undefined;
  const first = topic(
    round.name,
    isRefresh ? round.subject.ciphertext : masks.stored,
    round.subject.recipient,
  );
  if (derivation === 1) return { blinds: first, own: first, maskSeed };
  // Errors must change whenever the common mask does: one error under two masks gives away the secret.
  const blinds = maskSeed ? topic('refresh 2', maskSeed) : first;
  // Equal masks have equal noise, so they get one flooding in every protocol and for every recipient.
  return { blinds, own: hashOf(['own', blinds]), flooding: topic('decryption', masks.expanded), maskSeed };
}

/** Writes the program for one plain modulus. Each run of it serves one RLWE ciphertext, by its index. */
class ShareWriter {
  private readonly sampler: SecretSampler<number>;
  private readonly secret: Polynomial;

  constructor(
    private readonly program: ProgramBuilder<number>,
    private readonly request: ShareRequest,
    private readonly topics: Topics,
  ) {
    const { holder, share, party, participants, committee } = request;
    const { primes } = committee.charter.parameters;
    this.sampler = this.samplerFor(topics.own);
    if (share) {
      const weighted = program.sumOf([
        loadAt(program, share.limbs, 0, primes),
        weightOf(party, participants),
      ]);
      [this.secret] = program.inForm([weighted], 'evaluations');
    } else {
      this.secret = evaluationsOf(program, holder.secret, primes);
    }
  }

  private samplerFor(topic: Uint8Array): SecretSampler<number> {
    return new SecretSampler(this.program, (rlweIndex) =>
      this.request.holder.seedFor('result', topic, String(rlweIndex)),
    );
  }

  /** Its part of mask times secret. `use` keeps the blinds of a share's two polynomials apart. */
  private partOf(mask: Polynomial, use: string): Polynomial {
    const { program, topics } = this;
    const { share, party, participants } = this.request;
    const product = timesSecret(program, mask, this.secret);
    if (!share) return product;
    const blinds = blindsOf(program, { party, participants, primes: mask.primes }, (other, rlweIndex) =>
      hashOf([share.pairSeeds[other], topics.blinds, use, String(rlweIndex)]),
    );
    return program.sumOf([product, 1n], ...blinds);
  }

  write(plainModulusIndex: number): Polynomial[] {
    const { program, sampler, topics } = this;
    const { contents, round, recipient } = this.request;
    const { identity, state } = contents;
    const { parameters } = identity;
    const [, mask] = loadRlweCiphertext(
      program,
      parameters.levels[state.level],
      contents.seed !== undefined,
      (rlweIndex) => [contents, rlweIndex],
    );
    const part = this.partOf(mask, 'old');
    const flood = (): Polynomial =>
      (topics.flooding ? this.samplerFor(topics.flooding) : sampler).wide(
        part.primes,
        floodingBitsAt(identity, state.level),
        [[part, 1n]],
      );
    if (round.name === 'decryption') return [flood()];
    if (recipient) {
      const key = program.inForm(loadEncryptionKey(program, parameters, recipient), 'evaluations');
      return [...encryptPublicly(program, sampler, key, flood())];
    }

    const refresher = refresherFor(parameters, state.level, plainModulusIndex);
    const pad = refresher.pad(program, sampler);
    const raised = refresher.raise(program, pad);
    const [newMask] = program.masks(
      program.loadSeed((rlweIndex) => maskSeedOf(topics.maskSeed as Uint8Array, rlweIndex)),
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
export async function makeResultShare(runner: ProgramRunner, request: ShareRequest): Promise<Limbs> {
  const { round, contents } = request;
  const { parameters } = contents.identity;
  const topics = topicsOf(request);
  const { parts } = layoutOf(parameters, contents.shape);
  const stored: Limbs[] = [];
  for (let plainModulusIndex = 0; plainModulusIndex < plainModulusCount(parameters); plainModulusIndex++) {
    const program = runner.write<number>();
    program.store(new ShareWriter(program, request, topics).write(plainModulusIndex));
    const rlweCiphertexts = times(parts, (part) => plainModulusIndex * parts + part);
    stored.push(...(await runner.runOnce(program, rlweCiphertexts)));
  }
  const { length } = round.polynomials[0].primes;
  return [
    ...stored.flatMap((limbs) => limbs.slice(0, length)),
    ...stored.flatMap((limbs) => limbs.slice(length)),
  ];
}
