/** All that a party must remember, and that as bytes. */
import { type Bytes, corrupt, readContainer, writeContainer } from '../format/container.ts';
import { whileReading } from '../format/header.ts';
import { readKeyId, toHex } from '../format/identity.ts';
import { SEED_BYTES } from '../random/seed.ts';
import { isValidSecret } from '../rlwe/core/secret.ts';
import { readSections } from '../rlwe/storage.ts';
import { times } from '../support/arrays.ts';
import { toCount } from '../support/integers.ts';
import { Committee } from './committee.ts';
import type { ThresholdShare } from './threshold.ts';

const DIGEST_BYTES = 32;

export interface PartyState {
  readonly committee: Committee;
  readonly party: number;
  readonly secret: Uint8Array;
  /** Every other random choice of the party follows from this. */
  readonly seed: Uint8Array;
  /** Of its first share, once that has been made. */
  firstDigest?: Uint8Array;
  /** Of the joint key, once it has seen the first round. */
  keyId?: string;
  share?: ThresholdShare;
  /** The entries of its record, by the digest of a ciphertext's masks. record.ts gives their layout. */
  readonly answered: Map<string, Uint8Array>;
}

export function writeState({
  committee,
  party,
  secret,
  seed,
  firstDigest,
  keyId,
  share,
  answered,
}: PartyState): Uint8Array<ArrayBuffer> {
  const charter = committee.toBytes();
  const { scheme, insecure } = committee;
  const sizes = {
    committeeBytes: charter.length,
    hasFirst: firstDigest !== undefined,
    hasShare: share !== undefined,
    answered: answered.size,
  };
  const optional = [
    ...(firstDigest ? [firstDigest] : []),
    ...(share ? [...share.pairSeeds, ...share.limbs] : []),
  ];
  return writeContainer('party', { party, scheme, insecure, keyId, ...sizes }, [
    charter,
    secret,
    seed,
    ...optional,
    ...answered.values(),
  ]);
}

const cut = (bytes: Uint8Array, size: number): Uint8Array[] =>
  times(bytes.length / size, (index) => bytes.slice(index * size, (index + 1) * size));

export function readState(bytes: Bytes): PartyState {
  const container = readContainer(bytes, 'party');
  const { header, payload } = container;
  return whileReading('party', () => {
    const committeeBytes = toCount(header.committeeBytes, "its committee's size", 1, payload.length);
    const committee = Committee.fromBytes(payload.subarray(0, committeeBytes));
    const { parameters } = committee.charter;
    const shares = header.hasShare === true ? 1 : 0;
    const [, secret, seed, firstDigest, pairSeeds, limbs, answered] = readSections(
      container,
      parameters.degree,
      [
        committeeBytes,
        parameters.degree,
        SEED_BYTES,
        header.hasFirst === true ? DIGEST_BYTES : 0,
        shares * committee.parties * SEED_BYTES,
        { count: shares, primes: parameters.primes },
        2 * DIGEST_BYTES * toCount(header.answered, 'the size of its record', 0, 2 ** 31),
      ],
    );
    if (!isValidSecret(secret, parameters)) throw corrupt('party', 'its secret is not one of its parameters');
    return {
      committee,
      secret,
      seed,
      party: toCount(header.party, 'its number', 0, committee.parties - 1),
      firstDigest: firstDigest.length > 0 ? firstDigest : undefined,
      keyId: header.keyId === undefined ? undefined : readKeyId('party', header.keyId),
      share: shares > 0 ? { limbs, pairSeeds: cut(pairSeeds, SEED_BYTES) } : undefined,
      answered: new Map(
        cut(answered, 2 * DIGEST_BYTES).map((entry) => [toHex(entry.subarray(0, DIGEST_BYTES)), entry]),
      ),
    };
  });
}
