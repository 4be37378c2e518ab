/**
 * t of N (Mouchet, Bertrand and Hubaux, 2023). Each party deals Shamir shares of its own secret, and keeps the sum of
 * those dealt to it. Any t parties weight theirs so that they add up to the joint secret. Party i has the point i + 1.
 *
 * A Shamir share is not small, so two of its products with related masks would give it away, flooded or not. Each
 * pair of parties therefore has a seed, from which one adds a uniform blind and the other subtracts it. Only the sum
 * of all participants' shares then says anything.
 */
import { hashOf } from '../random/hash.ts';
import { SEED_BYTES } from '../random/seed.ts';
import { inverseMod, multiplyMod } from '../rlwe/algebra/residues.ts';
import { loadSecret, SecretSampler } from '../rlwe/core/sampling.ts';
import type { ProgramBuilder } from '../rlwe/program/builder.ts';
import type { Factor, Limbs, Term } from '../rlwe/program/polynomial.ts';
import type { ProgramRunner } from '../rlwe/program/runner.ts';
import { readSections } from '../rlwe/storage.ts';
import { bytesOf, joinWords, modulo, times, wordsOf } from '../support/arrays.ts';
import type { Committee } from './committee.ts';
import type { Member } from './holder.ts';
import { SEALING_OVERHEAD, seal, unseal } from './sealing.ts';
import { invalidShare, type RoundReader, type Share, type Shares, Total } from './shares.ts';

/** What a party holds once it has accepted the others' deals. */
export interface ThresholdShare {
  /** Coefficients, modulo every prime that a ciphertext may have. */
  readonly limbs: Limbs;
  /** By party. */
  readonly pairSeeds: readonly Uint8Array[];
}

/** A deal is half of a pair's seed, then a Shamir share. */
export function sealedBytes(committee: Committee): number {
  const { parameters } = committee.charter;
  return SEALING_OVERHEAD + SEED_BYTES + 4 * parameters.degree * parameters.primes.length;
}

const contextOf = (keyId: string, from: number, to: number): string => `${keyId} from ${from} to ${to}`;

/** The dealer's polynomial at these parties' points. */
async function evaluateAt(
  runner: ProgramRunner,
  { committee, holder, keyId }: Member,
  parties: readonly number[],
): Promise<Limbs[]> {
  const { primes } = committee.charter.parameters;
  const program = runner.write();
  const secret = loadSecret(program, holder.secret, primes);
  const sampler = new SecretSampler(program, () => holder.seedFor('shamir', keyId));
  const coefficients = times(committee.threshold - 1, () => sampler.uniform(primes));
  for (const party of parties) {
    const terms = [secret, ...coefficients].map(
      (coefficient, power): Term => [coefficient, BigInt(party + 1) ** BigInt(power)],
    );
    program.store(program.combine([terms]));
  }
  const limbs = await runner.runAlone(program);
  return parties.map((_, index) => limbs.slice(index * primes.length, (index + 1) * primes.length));
}

/** A sealed deal for each other party, in order. */
export async function deal(
  runner: ProgramRunner,
  dealer: Member,
  sealingKeys: readonly Uint8Array[],
): Promise<Uint8Array[]> {
  const { committee, holder, party, keyId } = dealer;
  const others = times(committee.parties, (other) => other).filter((other) => other !== party);
  return (await evaluateAt(runner, dealer, others)).flatMap((limbs, index) => {
    const context = contextOf(keyId, party, others[index]);
    const message = bytesOf(joinWords([wordsOf(holder.seedFor('pair', context)), ...limbs]));
    try {
      return seal(message, sealingKeys[others[index]], context, holder.seedFor('capsule', context));
    } catch (error) {
      throw invalidShare(`The first key share of party ${others[index]} has no valid sealing key.`, error);
    }
  });
}

function openDeal(
  { committee, holder, party, keyId }: Member,
  share: Share,
): [half: Uint8Array, limbs: Limbs] {
  const { degree, primes } = committee.charter.parameters;
  const start = (party < share.party ? party : party - 1) * sealedBytes(committee);
  try {
    const payload = unseal(
      share.own.subarray(start, start + sealedBytes(committee)),
      contextOf(keyId, share.party, party),
      holder.seedFor('sealing'),
    );
    return [...readSections({ kind: 'share', payload }, degree, [SEED_BYTES, { count: 1, primes }])];
  } catch (error) {
    throw invalidShare(
      `The second key share of party ${share.party} is malformed: its part for party ${party} does not open.`,
      error,
    );
  }
}

/** Opens what the others dealt to this party in the second round, and adds its own deal. */
export async function acceptDeals(
  dealer: Member,
  reader: RoundReader,
  shares: Shares,
  withRunner: <T>(work: (runner: ProgramRunner) => Promise<T>) => Promise<T>,
): Promise<ThresholdShare> {
  const { committee, holder, party, keyId } = dealer;
  const { degree, primes } = committee.charter.parameters;
  const total = new Total(degree, [{ count: 1, primes }]);
  const pairSeeds: Uint8Array[] = [];
  await reader.read(shares, (share) => {
    const own = holder.seedFor('pair', contextOf(keyId, party, share.party));
    const [theirs, limbs] = share.party === party ? [own] : openDeal(dealer, share);
    if (limbs) total.add(limbs);
    pairSeeds[share.party] = hashOf(party < share.party ? [own, theirs] : [theirs, own]);
  });
  const [ownDeal] = await withRunner((runner) => evaluateAt(runner, dealer, [party]));
  total.add(ownDeal);
  return { limbs: total.limbs, pairSeeds };
}

/** Lagrange's weight for one participant's point, at zero. */
export function weightOf(party: number, participants: readonly number[]): Factor {
  const others = participants.filter((other) => other !== party);
  return (prime) => {
    let [numerator, denominator] = [1, 1];
    for (const other of others) {
      numerator = multiplyMod(numerator, other + 1, prime);
      denominator = multiplyMod(denominator, modulo(other - party, prime), prime);
    }
    return multiplyMod(numerator, inverseMod(denominator, prime), prime);
  };
}

/** The blinds of one polynomial of a share. `seedWith` gives a pair's seed for it. */
export function blindsOf<Inputs>(
  program: ProgramBuilder<Inputs>,
  {
    party,
    participants,
    primes,
  }: { party: number; participants: readonly number[]; primes: readonly number[] },
  seedWith: (other: number, inputs: Inputs) => Uint8Array,
): Term[] {
  return participants
    .filter((other) => other !== party)
    .map((other) => [
      new SecretSampler(program, (inputs) => seedWith(other, inputs)).uniform(primes),
      party < other ? 1n : -1n,
    ]);
}
