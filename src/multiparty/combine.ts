/** Combining the shares of a ciphertext. Anyone may: it takes no secret. */
import type { DeviceOptions } from '../device/device.ts';
import { newKeyId } from '../format/identity.ts';
import { Ciphertext, type CiphertextContents, layoutOf } from '../rlwe/ciphertext.ts';
import { ClientKey } from '../rlwe/client-key.ts';
import { NoiseModel } from '../rlwe/core/noise.ts';
import type { SchemeName } from '../rlwe/core/parameters.ts';
import { generateSecret } from '../rlwe/core/secret.ts';
import { floodingBitsAt } from '../rlwe/flooding.ts';
import { decodeVector } from '../rlwe/messages.ts';
import { addBits, refreshedState } from '../rlwe/plan/fitting.ts';
import { plainModulusCount } from '../rlwe/plan/rules.ts';
import type { ProgramBuilder } from '../rlwe/program/builder.ts';
import type { Limbs } from '../rlwe/program/polynomial.ts';
import type { PublicKey } from '../rlwe/public-key.ts';
import type { ClearOutput, NumbersOf, Unchecked } from '../rlwe/types.ts';
import { chunks, times } from '../support/arrays.ts';
import { checkOptions } from '../support/options.ts';
import { Committee } from './committee.ts';
import { refresherFor } from './refresh.ts';
import {
  halvesOf,
  openRecipient,
  openResult,
  recipientIdentity,
  refreshSeed,
  resultRound,
} from './result-rounds.ts';
import { type Round, type RoundSum, type Shares, sumOfShares, Total } from './shares.ts';

/** Each RLWE ciphertext's body plus the shares' first polynomials; and the sum of their second ones. */
async function addToBodies(
  committee: Committee,
  contents: CiphertextContents,
  round: Round,
  shares: Shares,
): Promise<{ firsts: Limbs[]; seconds: Limbs[] } & Omit<RoundSum, 'sections'>> {
  const { sections, ...agreed } = await sumOfShares(committee, round, shares);
  const [sum, second = []] = sections;
  const { primes } = round.polynomials[0];
  const secondPrimes = round.polynomials[1]?.primes ?? primes;
  const total = new Total(committee.ringDegree, round.polynomials.slice(0, 1));
  total.add(sum);
  total.add(contents.seed ? contents.limbs : halvesOf(contents, 'bodies'));
  return {
    ...agreed,
    firsts: chunks(total.limbs, primes.length),
    seconds: chunks(second, secondPrimes.length),
  };
}

/** What `decrypt` would give. For CKKS, the flooding is part of the error, and within the tolerance. */
export async function combineDecryption<S extends SchemeName, N extends NumbersOf<S>>(
  committee: Committee<S>,
  ciphertext: Ciphertext<N>,
  shares: Shares,
): Promise<unknown extends N ? Unchecked : ClearOutput<N>> {
  Committee.check(committee, 'combineDecryption');
  const contents = openResult(committee, ciphertext);
  const { firsts } = await addToBodies(committee, contents, resultRound('decryption', contents), shares);
  const primes = contents.identity.parameters.levels[contents.state.level];
  return committee.contexts.use({}, (context) =>
    decodeVector<Limbs>(context, contents, {
      name: 'decode',
      item: (rlweIndex) => firsts[rlweIndex],
      write: (program) => program.load(primes, (limbs) => limbs),
    }),
  ) as Unchecked;
}

/** The same vector at the top level, for further runs. */
export async function combineRefresh<S extends SchemeName, N extends NumbersOf<S>>(
  committee: Committee<S>,
  ciphertext: Ciphertext<N>,
  shares: Shares,
): Promise<Ciphertext<N>> {
  Committee.check(committee, 'combineRefresh');
  const contents = openResult(committee, ciphertext);
  const { identity, shape, state } = contents;
  const { scheme, parameters } = identity;
  const round = resultRound('refresh', contents);
  const { firsts, seconds, ...agreed } = await addToBodies(committee, contents, round, shares);
  const { parts } = layoutOf(parameters, shape);
  const limbs = await committee.contexts.use({}, async (context) => {
    const stored: Limbs[] = [];
    for (let plainModulusIndex = 0; plainModulusIndex < plainModulusCount(parameters); plainModulusIndex++) {
      const write = (program: ProgramBuilder<Limbs[]>): void => {
        const [padded, encrypted] = round.polynomials.map(({ primes }, half) =>
          program.load(primes, (halves) => halves[half]),
        );
        const raised = refresherFor(parameters, state.level, plainModulusIndex).raise(program, padded);
        program.store([program.sumOf([raised, 1n], [encrypted, 1n])]);
      };
      const items = times(parts, (part) => [
        firsts[plainModulusIndex * parts + part],
        seconds[plainModulusIndex * parts + part],
      ]);
      stored.push(...(await context.run(`refresh ${state.level} ${plainModulusIndex}`, write, items)));
    }
    return stored.flat();
  });
  return new Ciphertext({
    identity,
    shape,
    limbs,
    seed: refreshSeed(committee, contents, round, agreed),
    state: refreshedState(scheme, parameters, state, shape),
  });
}

/** The same vector under the recipient's key. Neither the parties nor whoever combines can read it. */
export async function combineSwitch<S extends SchemeName, N extends NumbersOf<S>>(
  committee: Committee<S>,
  ciphertext: Ciphertext<N>,
  recipient: PublicKey<S>,
  shares: Shares,
): Promise<Ciphertext<N>> {
  Committee.check(committee, 'combineSwitch');
  const contents = openResult(committee, ciphertext);
  const target = openRecipient(committee, recipient);
  const { firsts, seconds } = await addToBodies(
    committee,
    contents,
    resultRound('switch', contents, target),
    shares,
  );
  const { identity, shape, state } = contents;
  const { scheme, parameters } = identity;
  // No key can compute on it, so BFV needs a bound only on the noise's coefficients, where CKKS needs one on slots.
  const model = new NoiseModel(parameters);
  const spread =
    scheme.name === 'bfv' ? parameters.parties / 2 : model.uniform * Math.sqrt(parameters.parties);
  const addedBits = addBits(
    floodingBitsAt(identity, state.level) + Math.log2(spread),
    Math.log2(parameters.parties * model.fresh),
  );
  const noiseBits = addBits(state.noiseBits, addedBits - scheme.unitBits(parameters, state.level));
  const limbs = firsts.flatMap((body, rlweIndex) => [...body, ...seconds[rlweIndex]]);
  return new Ciphertext({ identity: target.identity, shape, limbs, state: { ...state, noiseBits } });
}

export interface RecipientKeys<S extends SchemeName> {
  readonly clientKey: ClientKey<S>;
  readonly publicKey: PublicKey<S>;
}

/** Keys for someone outside the committee, to whom it can switch results. They give out the public key. */
export async function createRecipient<S extends SchemeName>(
  committee: Committee<S>,
  options: DeviceOptions = {},
): Promise<RecipientKeys<S>> {
  Committee.check(committee, 'createRecipient');
  checkOptions('createRecipient', options, ['device', 'threads']);
  const identity = recipientIdentity(committee, newKeyId());
  const clientKey = new ClientKey<S>(
    identity,
    generateSecret(identity.parameters),
    committee.deviceFor(options),
  );
  return { clientKey, publicKey: await clientKey.createPublicKey() };
}
