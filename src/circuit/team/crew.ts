/** A team during one call. It has a turn on every device, and knows which of them can still work for the call. */
import type { DeviceBuffer, Turn } from '../../device/workspace.ts';
import { CipherloomError } from '../../support/errors.ts';
import { ignore, throwIfAborted } from '../../support/tasks.ts';
import type { Watchers } from '../../support/watchers.ts';
import { blameNoDevice, isShortage } from './faults.ts';
import { copyTo, Replicas } from './replicas.ts';
import type { Kit, Member, Team } from './team.ts';

/** One piece of a call's work, on one device. */
export class Seat<K extends Kit = Kit> {
  readonly kit: K;
  private readonly kept: Replicas[] = [];

  constructor(
    readonly crew: Crew<K>,
    readonly member: Member<K>,
    readonly turn: Turn,
  ) {
    this.kit = member.kit;
  }

  /** Makes a buffer of the turn's into a resident's memory. */
  keep(buffer: DeviceBuffer): Replicas {
    const replicas = new Replicas(this.member, this.turn.keep(buffer));
    this.kept.push(replicas);
    return replicas;
  }

  /** Whether it made a resident that has gone with its device. */
  get hasLost(): boolean {
    return this.kept.length > 0 && this.member.failure !== undefined;
  }

  /** Frees what it kept, for work whose result nobody will get. */
  discard(): void {
    for (const replicas of this.kept.splice(0)) replicas.free();
  }
}

export class Crew<K extends Kit = Kit> {
  /** The call has its answer. A device that is still at work is wasting its time. */
  isOver = false;
  /** For each member: its turn, once that has come and all work that was given to it so far has ended. */
  private readonly tails = new Map<Member<K>, Promise<Turn>>();
  private readonly endTurns: (() => void)[] = [];
  private readonly seats: Seat<K>[] = [];
  /** Those with too little memory for this call. */
  private readonly shortages = new Map<Member<K>, CipherloomError>();

  /**
   * It queues for every device at once, so that whatever is freed later is freed after the call. With a lone device the
   * call is simply run in `loneTurn`, and must await each piece of its work.
   */
  constructor(
    readonly team: Team<K>,
    private readonly loneTurn?: Turn,
  ) {
    for (const member of loneTurn ? [] : team.members) {
      const ending = new Promise<unknown>((resolve) =>
        this.endTurns.push(() => resolve(this.tails.get(member))),
      );
      const coming = new Promise<Turn>((resolve) => {
        member.workspace.inTurn((turn) => {
          resolve(turn);
          return ending;
        });
      });
      this.tails.set(member, coming);
    }
  }

  async carryOut<T>(signal: AbortSignal | undefined, work: (crew: Crew<K>) => Promise<T>): Promise<T> {
    try {
      throwIfAborted(signal);
      for (const member of this.team.members) {
        if (!member.device.isOpen) member.failsBy(new CipherloomError('CLOSED', 'It has been closed.'));
      }
      return await work(this);
    } catch (error) {
      for (const seat of this.seats) seat.discard();
      throw error;
    } finally {
      this.isOver = true;
      for (const endTurn of this.endTurns) endTurn();
    }
  }

  /** Those that can work for this call, the fastest first. It throws if none can. */
  get able(): Member<K>[] {
    if (this.loneTurn) return [this.team.members[0]];
    const able = this.team.live.filter((member) => !this.shortages.has(member));
    if (able.length > 0) return able;
    const [shortage] = this.shortages.values();
    if (shortage) throw shortage;
    const { members } = this.team;
    const reasons = members.map(({ device, failure }) => `${device.id}: ${failure?.message}`);
    throw new CipherloomError(
      members.every(({ failure }) => failure?.code === 'CLOSED') ? 'CLOSED' : 'DEVICE_FAILURE',
      `All ${members.length} devices of this evaluator have failed. ${reasons.join(' ')}`,
      { cause: members[0].failure },
    );
  }

  /** Whether this error only rules out the member that met it, for good or for this call, so that others may go on. */
  excuses(member: Member<K>, error: unknown): boolean {
    if (this.team.isLone || !isShortage(error)) return member.failsBy(error);
    this.shortages.set(member, error);
    return true;
  }

  /** Runs `work` when the member is free, and has a copy of each of these residents. */
  on<T>(member: Member<K>, residents: readonly Replicas[], work: (seat: Seat<K>) => Promise<T>): Promise<T> {
    if (this.loneTurn) return work(this.seat(member, this.loneTurn));
    const tail = this.tails.get(member) as Promise<Turn>;
    const result = tail.then(async (turn) => {
      const seat = this.seat(member, turn);
      try {
        await copyTo(seat, residents);
        return await work(seat);
      } catch (error) {
        seat.discard();
        throw error;
      }
    });
    this.tails.set(
      member,
      result.then(ignore, ignore).then(() => tail),
    );
    return result;
  }

  private seat(member: Member<K>, turn: Turn): Seat<K> {
    const seat = new Seat(this, member, turn);
    this.seats.push(seat);
    return seat;
  }

  /** For work that is not shared. It goes to the fastest of those that lack the least of its residents, or else the next. */
  async onOne<T>(
    residents: readonly Replicas[],
    watchers: Watchers,
    work: (seat: Seat<K>, watchers: Watchers) => Promise<T>,
  ): Promise<T> {
    const steady = this.steady(watchers);
    const lacks = (member: Member<K>): number =>
      residents.reduce((sum, replicas) => sum + (replicas.isOn(member) ? 0 : replicas.bytes), 0);
    for (;;) {
      const [member] = this.able.sort((a, b) => lacks(a) - lacks(b));
      try {
        return await this.on(member, residents, (seat) => work(seat, steady));
      } catch (error) {
        if (!this.excuses(member, error)) throw error;
      }
    }
  }

  /** Makes a resident on one device, and copies it to every other that has room, so that it outlives the failure of any. */
  async keepOnAll(
    residents: readonly Replicas[],
    watchers: Watchers,
    make: (seat: Seat<K>, watchers: Watchers) => Promise<Replicas>,
  ): Promise<Replicas> {
    const steady = this.steady(watchers);
    for (;;) {
      const made = await this.onOne(residents, steady, make);
      const others = this.able.filter((member) => member !== made.maker);
      const copying = others.map((member) =>
        this.on(member, [made], async () => {}).catch((error) => {
          if (!isShortage(error) && !member.failsBy(error) && !made.maker.failure) throw error;
        }),
      );
      await Promise.all(copying);
      if (!made.maker.failure) return made;
      made.free();
    }
  }

  /** Watchers for work that may have to start again. Progress waits until it passes its highest. */
  steady(watchers: Watchers): Watchers {
    const { signal, onProgress } = watchers;
    if (!onProgress || this.team.isLone) return { signal, onProgress };
    let highest = -1;
    return {
      signal,
      onProgress(progress) {
        if (progress.fraction <= highest) return;
        highest = progress.fraction;
        try {
          onProgress(progress);
        } catch (error) {
          throw blameNoDevice(error);
        }
      },
    };
  }
}
