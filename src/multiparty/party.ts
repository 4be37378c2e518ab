/** One member of a committee. It holds one secret, and speaks only in shares. */
import type { DeviceOptions } from '../device/device.ts';
import type { Bytes } from '../format/container.ts';
import { toHex } from '../format/identity.ts';
import { hashOf } from '../random/hash.ts';
import { randomSeed } from '../random/seed.ts';
import type { Ciphertext } from '../rlwe/ciphertext.ts';
import { readCircuit } from '../rlwe/circuit/storage.ts';
import type { SchemeName } from '../rlwe/core/parameters.ts';
import { generateSecret } from '../rlwe/core/secret.ts';
import { freshStates, scheduleRun } from '../rlwe/plan/fitting.ts';
import type { ProgramRunner } from '../rlwe/program/runner.ts';
import type { PublicKey } from '../rlwe/public-key.ts';
import { DeviceBound } from '../rlwe/ring-context.ts';
import type { NumbersOf, Unchecked } from '../rlwe/types.ts';
import { times } from '../support/arrays.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { isList, toCount } from '../support/integers.ts';
import { checkOptionKind, checkOptions } from '../support/options.ts';
import { ignore, runInSlices } from '../support/tasks.ts';
import { Committee } from './committee.ts';
import type { Holder, Member } from './holder.ts';
import {
  firstRound,
  hasThreshold,
  makeFirstShare,
  makeSecondShare,
  secondRound,
  sumFirstShares,
} from './key-rounds.ts';
import { type PartyState, readState, writeState } from './party-state.ts';
import { type Question, recordAnswer } from './record.ts';
import {
  digestOfExpandedMasks,
  digestOfMasks,
  openRecipient,
  openResult,
  type Protocol,
  resultRound,
} from './result-rounds.ts';
import { makeResultShare } from './result-shares.ts';
import { sealingKeyOf } from './sealing.ts';
import {
  type Derivation,
  invalidShare,
  listOfParties,
  RoundReader,
  type Shares,
  writeShare,
} from './shares.ts';
import { acceptDeals, deal } from './threshold.ts';

export interface PartyOptions extends DeviceOptions {
  /**
   * Gets the party's secret state whenever that changes, and is awaited before the share that changed it is given out.
   * A party that is restored from an older state forgets whom it has answered.
   */
  readonly save?: (state: Uint8Array<ArrayBuffer>) => unknown;
}

export interface ShareOptions {
  /** Which parties will give a share for this ciphertext: at least the threshold, this one among them. By default, all. */
  readonly participants?: ArrayLike<number>;
}

export interface RefreshOptions extends ShareOptions {
  /**
   * For a round that an upgrade from release 0.1.0 interrupted. A party that answered for this ciphertext then repeats
   * that answer, unless this is set.
   */
  readonly renew?: boolean;
}

type Message = Promise<Uint8Array<ArrayBuffer>>;

const invalid = (message: string): CipherloomError => new CipherloomError('INVALID_ARGUMENT', message);

function checkPartyOptions(caller: string, options: PartyOptions): void {
  checkOptions(caller, options, ['save', 'device', 'threads']);
  checkOptionKind('save', options.save, 'function');
}

/** Asked the same thing twice, it gives the same bytes. Only `toBytes` reveals its secret. */
export class Party<S extends SchemeName = Unchecked> extends DeviceBound {
  readonly committee: Committee<S>;
  readonly index: number;
  readonly #state: PartyState;
  readonly #holder: Holder;
  readonly #save: PartyOptions['save'];
  #savedVersion = 0;
  #version: number;
  #saving: Promise<unknown> = Promise.resolve();

  /** @internal */
  constructor(state: PartyState, options: PartyOptions, isNew: boolean) {
    super(state.committee.charter.parameters, state.committee.deviceFor(options));
    this.committee = state.committee;
    this.index = state.party;
    this.#state = state;
    this.#holder = { secret: state.secret, seedFor: (...use) => hashOf([state.seed, ...use]) };
    this.#save = options.save;
    this.#version = isNew ? 1 : 0;
  }

  static fromBytes(bytes: Bytes, options: PartyOptions = {}): Party {
    checkPartyOptions('fromBytes', options);
    return new Party(readState(bytes), options, false);
  }

  /** Its secret, unprotected, and its record of what it has answered. Store it as you would a private key. */
  toBytes(): Uint8Array<ArrayBuffer> {
    return writeState(this.#state);
  }

  async firstKeyShare(): Message {
    const { committee, party } = this.#state;
    const limbs = await this.#withRunner((runner) => makeFirstShare(runner, committee, this.#holder));
    const sealingKey = hasThreshold(committee) ? [sealingKeyOf(this.#holder.seedFor('sealing'))] : [];
    const share = writeShare(committee, firstRound(committee), { party }, [...sealingKey, ...limbs]);
    if (!this.#state.firstDigest) this.#change({ firstDigest: share.slice(-32) });
    return this.#afterSaving(share);
  }

  /** Takes every party's first share, its own too. */
  async secondKeyShare(firstShares: Shares): Message {
    const { committee, party } = this.#state;
    const sums = await sumFirstShares(committee, firstShares);
    const own = this.#state.firstDigest ?? (await this.firstKeyShare()).slice(-32);
    if (toHex(sums.digests[party]) !== toHex(own))
      throw invalidShare(`The first key share of party ${party} is not the one that this party made.`);
    if ((this.#state.keyId ?? sums.keyId) !== sums.keyId) {
      throw invalidShare(
        `Party ${party} has answered other first shares already. A second answer would expose its secret: start again with new parties.`,
      );
    }
    if (!this.#state.keyId) this.#change({ keyId: sums.keyId });
    const parts = await this.#withRunner(async (runner) => [
      ...(hasThreshold(committee) ? await deal(runner, this.#member(), sums.sealingKeys) : []),
      ...(await makeSecondShare(runner, committee, this.#holder, sums)),
    ]);
    return this.#afterSaving(writeShare(committee, secondRound(committee, sums.keyId), { party }, parts));
  }

  /** With a threshold, takes every party's second share, and opens the parts that were sealed to this one. */
  async acceptKeyShares(secondShares: Shares): Promise<void> {
    const member = this.#member();
    const reader = new RoundReader(member.committee, secondRound(member.committee, member.keyId));
    if (hasThreshold(member.committee)) {
      const share = await acceptDeals(member, reader, secondShares, (work) => this.#withRunner(work));
      this.#change({ share });
    } else {
      // There is nothing to open, but reading the shares checks them.
      await reader.read(secondShares, ignore);
    }
    await this.#afterSaving(undefined);
  }

  /** Whoever gets all the participants' shares can read the vector. */
  decryptionShare(ciphertext: Ciphertext<NumbersOf<S>>, options: ShareOptions = {}): Message {
    return this.#resultShare('decryption', ciphertext, options);
  }

  /** For `combineSwitch`: only the holder of the recipient's client key will be able to read the vector. */
  switchShare(
    ciphertext: Ciphertext<NumbersOf<S>>,
    recipient: PublicKey<S>,
    options: ShareOptions = {},
  ): Message {
    return this.#resultShare('switch', ciphertext, options, recipient);
  }

  /** For `combineRefresh`: nobody learns the vector. */
  refreshShare(ciphertext: Ciphertext<NumbersOf<S>>, options: RefreshOptions = {}): Message {
    return this.#resultShare('refresh', ciphertext, options);
  }

  async #resultShare(
    protocol: Protocol,
    ciphertext: unknown,
    options: RefreshOptions,
    recipientKey?: unknown,
  ): Message {
    checkOptions(
      `${protocol}Share`,
      options,
      protocol === 'refresh' ? ['participants', 'renew'] : ['participants'],
    );
    checkOptionKind('renew', options.renew, 'boolean');
    const { renew = false } = options;
    const member = this.#member();
    const { committee, party, keyId } = member;
    const contents = openResult(committee, ciphertext, keyId);
    const recipient = protocol === 'switch' ? openRecipient(committee, recipientKey) : undefined;
    const participants = this.#readParticipants(options);
    const isEveryone = participants.length === committee.parties;
    if (!isEveryone && !this.#state.share) {
      throw new CipherloomError(
        'MISSING_KEY',
        `Party ${party} cannot stand in for absent ones until it has called acceptKeyShares.`,
      );
    }
    const stored = digestOfMasks(contents);
    const expanded = contents.seed
      ? await this.#withRunner((runner) => digestOfExpandedMasks(runner, contents))
      : stored;
    const derivation = this.#record({ stored, expanded, participants, renew });
    const round = resultRound(protocol, contents, recipient);
    const request = {
      ...member,
      round,
      contents,
      participants,
      derivation,
      masks: { stored, expanded },
      recipient: recipient?.key,
      share: isEveryone ? undefined : this.#state.share,
    };
    const limbs = await this.#withRunner((runner) => makeResultShare(runner, request));
    return this.#afterSaving(
      writeShare(
        committee,
        round,
        { party, derivation, participants: isEveryone ? undefined : participants },
        limbs,
      ),
    );
  }

  #readParticipants({ participants }: ShareOptions): number[] {
    const { parties, threshold } = this.committee;
    if (participants === undefined) return times(parties, (party) => party);
    if (!isList(participants))
      throw invalid(`The option 'participants' must be an array, not ${kindOf(participants)}.`);
    toCount(
      participants.length,
      `The number of participants, with a threshold of ${threshold},`,
      threshold,
      parties,
    );
    const list = Array.from(participants, (party) => toCount(party, 'A participant', 0, parties - 1)).sort(
      (a, b) => a - b,
    );
    if (new Set(list).size < list.length) throw invalid('A party is among the participants twice.');
    if (!list.includes(this.index))
      throw invalid(`Party ${this.index} is not among the participants, ${listOfParties(list)}.`);
    return list;
  }

  /** Without a threshold there is only one set of participants, and so nothing to record. */
  #record(question: Question): Derivation {
    if (!hasThreshold(this.committee)) return 2;
    const { derivation, isChanged } = recordAnswer(this.#state, question);
    if (isChanged) this.#change({});
    return derivation;
  }

  #member(): Member {
    const { committee, party, keyId } = this.#state;
    if (keyId !== undefined) return { committee, party, keyId, holder: this.#holder };
    throw new CipherloomError(
      'MISSING_KEY',
      `Party ${party} has no joint key yet: call secondKeyShare first, or restore a later state.`,
    );
  }

  #withRunner<T>(work: (runner: ProgramRunner) => Promise<T>): Promise<T> {
    return this.contexts.use({}, ({ runner }) => work(runner));
  }

  #change(changes: Partial<PartyState>): void {
    Object.assign(this.#state, changes);
    this.#version++;
  }

  /** Saves go one at a time, so that an older state never lands on a newer one. One that fails is tried again. */
  async #afterSaving<T>(result: T): Promise<T> {
    const saved = this.#saving.then(async () => {
      const version = this.#version;
      if (version > this.#savedVersion) await this.#save?.(this.toBytes());
      this.#savedVersion = version;
    });
    this.#saving = saved.catch(ignore);
    await saved;
    return result;
  }
}

/** A new party with a new secret. It first checks for itself that the flooding hides the committee's circuits' noise. */
export async function createParty<S extends SchemeName>(
  committee: Committee<S>,
  index: number,
  options: PartyOptions = {},
): Promise<Party<S>> {
  Committee.check(committee, 'createParty');
  checkPartyOptions('createParty', options);
  const party = toCount(index, "A party's index", 0, committee.parties - 1);
  const kept = { ...options };
  const { scheme, parameters, circuits } = committee.charter;
  for (const bytes of circuits) {
    const definition = readCircuit(scheme.name, bytes);
    await runInSlices(
      scheduleRun(scheme, parameters, definition, freshStates(scheme, parameters, definition)),
    );
  }
  return new Party(
    { committee, party, secret: generateSecret(parameters), seed: randomSeed(), answered: new Map() },
    kept,
    true,
  );
}
