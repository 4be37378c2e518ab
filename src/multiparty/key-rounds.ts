/**
 * The two rounds that make a joint key (Mouchet, Troncoso-Pastoriza, Bossuat and Hubaux, 2021). The secret is the sum
 * of the parties'. With common masks, their public and Galois keys just add up. The key for the secret's square takes
 * both rounds, and an ephemeral secret u from each party:
 *
 *   first    h0 = -u a + gadget s + error      h1 = s a + error
 *   second   s H0 + (u - s) H1 + error         where H0 and H1 are the first round's sums
 *
 * The second round's sum is the key's body, and H1 is its mask.
 */

import type { DeviceOptions } from '../device/device.ts';
import { KEY_ID_BYTES, toHex } from '../format/identity.ts';
import { hashOf } from '../random/hash.ts';
import { keyIdOfStored, RELINEARIZATION, type SwitchingKeyId, storedNumberOf } from '../rlwe/core/key-ids.ts';
import {
  BodyMaker,
  evaluationsOf,
  loadAt,
  loadMask,
  publicKeyPrimes,
  type SwitchingKey,
  secretsOfKey,
  switchingKeyLayout,
  writeEncryptionKey,
  writeSwitchingKey,
} from '../rlwe/core/keys.ts';
import type { SchemeName } from '../rlwe/core/parameters.ts';
import { SecretSampler } from '../rlwe/core/sampling.ts';
import type { ProgramBuilder } from '../rlwe/program/builder.ts';
import type { Limbs, Polynomial } from '../rlwe/program/polynomial.ts';
import type { ProgramRunner } from '../rlwe/program/runner.ts';
import { PublicKey } from '../rlwe/public-key.ts';
import { ServerKey } from '../rlwe/server-key.ts';
import { checkOptions } from '../support/options.ts';
import { ignore } from '../support/tasks.ts';
import { Committee } from './committee.ts';
import type { Holder } from './holder.ts';
import { SEALING_KEY_BYTES } from './sealing.ts';
import {
  invalidShare,
  isStream,
  type PolynomialList,
  type Round,
  type RoundSum,
  type Shares,
  sumOfShares,
} from './shares.ts';
import { sealedBytes } from './threshold.ts';

/** A charter and its seeds name keys by their stored numbers. */
const SQUARE = storedNumberOf(RELINEARIZATION);

export const hasThreshold = ({ threshold, parties }: Committee): boolean => threshold < parties;

function bodiesOf({ charter }: Committee, level: number): PolynomialList {
  const { digits, primes } = switchingKeyLayout(charter.parameters, level);
  return { count: digits.length, primes };
}

const squareLevelOf = ({ charter }: Committee): number | undefined =>
  charter.keyLevels.find(([keyNumber]) => keyNumber === SQUARE)?.[1];

/** The public key; each switching key, with h0 for the square's; and last h1, if there is a key for the square. */
export function firstRound(committee: Committee): Round {
  const { parameters, keyLevels } = committee.charter;
  const levels = [...keyLevels.map(([, level]) => level), squareLevelOf(committee)].filter(
    (level) => level !== undefined,
  );
  return {
    name: 'first key',
    subject: {},
    ownBytes: hasThreshold(committee) ? SEALING_KEY_BYTES : 0,
    polynomials: [
      { count: 1, primes: publicKeyPrimes(parameters) },
      ...levels.map((level) => bodiesOf(committee, level)),
    ],
  };
}

/** Without a `keyId`, shares for any joint key pass. */
export function secondRound(committee: Committee, keyId?: string): Round {
  const level = squareLevelOf(committee);
  return {
    name: 'second key',
    subject: keyId === undefined ? {} : { keyId },
    ownBytes: hasThreshold(committee) ? (committee.parties - 1) * sealedBytes(committee) : 0,
    polynomials: level === undefined ? [] : [bodiesOf(committee, level)],
  };
}

function ephemeralSecret(
  program: ProgramBuilder<void>,
  { seedFor }: Holder,
  primes: readonly number[],
): Polynomial {
  // A party that was stored between the rounds derives it again, so the seed's label can never change.
  return program.inForm(
    [new SecretSampler(program, () => seedFor('passing secret')).ternary(primes)],
    'evaluations',
  )[0];
}

export async function makeFirstShare(
  runner: ProgramRunner,
  committee: Committee,
  holder: Holder,
): Promise<Limbs> {
  const { parameters, keyLevels } = committee.charter;
  const { secret, seedFor } = holder;
  const program = runner.write();
  writeEncryptionKey(program, parameters, {
    secret,
    seed: committee.commonSeed('public key'),
    errorSeed: () => seedFor('public key'),
  });
  for (const [keyNumber, level] of keyLevels) {
    writeSwitchingKey(program, parameters, {
      level,
      seed: committee.commonSeed(`key ${keyNumber}`),
      errorSeed: () => seedFor(`key ${keyNumber}`),
      secrets:
        keyNumber === SQUARE
          ? (_, primes) => ({
              from: evaluationsOf(program, secret, primes),
              to: ephemeralSecret(program, holder, primes),
            })
          : secretsOfKey(secret, keyIdOfStored(keyNumber)),
    });
  }
  const level = squareLevelOf(committee);
  if (level !== undefined) {
    const { count, primes } = bodiesOf(committee, level);
    const maker = new BodyMaker(
      program,
      new SecretSampler(program, () => seedFor('h1')),
      evaluationsOf(program, secret, primes),
    );
    const masks = { seed: committee.commonSeed(`key ${SQUARE}`) };
    for (let digit = 0; digit < count; digit++)
      program.store([maker.body(loadMask(program, masks, digit, primes))]);
  }
  return runner.runAlone(program);
}

export interface FirstSums {
  /** A hash of all the first shares, so that a key made from others has another id. */
  readonly keyId: string;
  /** As `firstRound` lists them. */
  readonly sections: readonly Limbs[];
  /** By party. */
  readonly digests: readonly Uint8Array[];
  readonly sealingKeys: readonly Uint8Array[];
}

export async function sumFirstShares(committee: Committee, shares: Shares): Promise<FirstSums> {
  const [digests, sealingKeys]: Uint8Array[][] = [[], []];
  const { sections } = await sumOfShares(
    committee,
    firstRound(committee),
    shares,
    ({ party, digest, own }) => {
      digests[party] = digest;
      sealingKeys[party] = own;
    },
  );
  return {
    keyId: toHex(hashOf(['joint key', committee.id, ...digests]).subarray(0, KEY_ID_BYTES)),
    sections,
    digests,
    sealingKeys,
  };
}

export async function makeSecondShare(
  runner: ProgramRunner,
  committee: Committee,
  holder: Holder,
  { sections, keyId }: FirstSums,
): Promise<Limbs> {
  const level = squareLevelOf(committee);
  if (level === undefined) return [];
  const { count, primes } = bodiesOf(committee, level);
  const sums = [
    sections[1 + committee.charter.keyLevels.findIndex(([keyNumber]) => keyNumber === SQUARE)],
    sections[sections.length - 1],
  ];
  const program = runner.write();
  const sampler = new SecretSampler(program, () => holder.seedFor('second round', keyId));
  const own = evaluationsOf(program, holder.secret, primes);
  const difference = program.sumOf([ephemeralSecret(program, holder, primes), 1n], [own, -1n]);
  for (let digit = 0; digit < count; digit++) {
    const [h0, h1] = program.inForm(
      sums.map((limbs) => loadAt(program, limbs, digit, primes)),
      'evaluations',
    );
    const products = [
      [h0, own],
      [h1, difference],
    ];
    const sum = program.sums([{ primes, form: 'evaluations', outputs: [{}], products }]);
    program.store(sampler.withErrors(sum));
  }
  return runner.runAlone(program);
}

/**
 * Adds up both rounds. The second must name the key that the first makes, but a list of its shares has to be read before
 * the call returns. So they are read at once, and the key that each names is checked afterwards.
 */
async function sumBothRounds(
  committee: Committee,
  firstShares: Shares,
  secondShares: Shares,
): Promise<FirstSums & { squareBodies: Limbs }> {
  const named = new Map<number, unknown>();
  const sumSecond = (): Promise<RoundSum> =>
    sumOfShares(committee, secondRound(committee), secondShares, (share) =>
      named.set(share.party, share.keyId),
    );
  const summing = sumFirstShares(committee, firstShares);
  // A generator may draw on the same source as the first round's, so it waits for that to end.
  const waits = isStream(secondShares) || (isStream(firstShares) && 'next' in Object(secondShares));
  const second = waits ? summing.then(sumSecond) : sumSecond();
  second.catch(ignore);
  const first = await summing;
  const [squareBodies] = (await second).sections;
  for (const [party, keyId] of named) {
    if (keyId !== first.keyId)
      throw invalidShare(`The second key share of party ${party} was made for another joint key.`);
  }
  return { ...first, squareBodies };
}

export interface JointKeys<S extends SchemeName> {
  readonly publicKey: PublicKey<S>;
  readonly serverKey: ServerKey<S>;
}

/** Anyone may do this: it takes no secret. The keys are ordinary ones, and `options` are the public key's. */
export async function combineKeys<S extends SchemeName>(
  committee: Committee<S>,
  firstShares: Shares,
  secondShares: Shares,
  options: DeviceOptions = {},
): Promise<JointKeys<S>> {
  Committee.check(committee, 'combineKeys');
  checkOptions('combineKeys', options, ['device', 'threads']);
  const { scheme, parameters, keyLevels } = committee.charter;
  const device = committee.deviceFor(options);
  const { keyId, sections, squareBodies } = await sumBothRounds(committee, firstShares, secondShares);
  const keys = keyLevels.map(([keyNumber, level], index): [SwitchingKeyId, SwitchingKey] => [
    keyIdOfStored(keyNumber),
    keyNumber === SQUARE
      ? { level, bodies: squareBodies, masks: { limbs: sections[sections.length - 1] } }
      : { level, bodies: sections[1 + index], masks: { seed: committee.commonSeed(`key ${keyNumber}`) } },
  ]);
  const identity = { scheme, parameters, keyId };
  return {
    publicKey: new PublicKey(
      identity,
      { body: sections[0], seed: committee.commonSeed('public key') },
      device,
    ),
    serverKey: new ServerKey(identity, new Map(keys)),
  };
}
