/** The devices of one evaluator: one or several. Each member has a workspace, and a kit with its scheme's keys. */
import type { Needs } from '../../device/choice.ts';
import type { Device } from '../../device/device.ts';
import { allOrNone, listedDevices, type OnDevices } from '../../device/device-list.ts';
import { Workspace } from '../../device/workspace.ts';
import { CipherloomError } from '../../support/errors.ts';
import { ignore, unlessAborted } from '../../support/tasks.ts';
import type { Watchers } from '../../support/watchers.ts';
import { Crew } from './crew.ts';
import { isFailure, noteFailure, warnOfFailure } from './faults.ts';
import { Paces } from './pace.ts';
import { Speed } from './speed.ts';

/** What a scheme keeps on one device. */
export interface Kit {
  /** Times a little typical work, and gives how much of it is done in a millisecond. */
  probe(): Promise<number>;
  /** Runs an allocation, giving up what can be made again if there is no room for it. */
  makingRoom<T>(bytes: number, allocate: () => Promise<T>): Promise<T>;
}

export class Member<K extends Kit = Kit> {
  readonly speed = new Speed();
  failure: CipherloomError | undefined;

  constructor(
    readonly team: Team<K>,
    readonly workspace: Workspace,
    readonly kit: K,
  ) {}

  get device(): Device {
    return this.workspace.device;
  }

  /** Retires it if this error is its failure, and says so. A lone device is never retired: its errors are the caller's. */
  failsBy(error: unknown): boolean {
    if (this.team.isLone || !isFailure(error)) return false;
    this.failure ??= error;
    noteFailure(this.device);
    if (this.team.live.length > 0) warnOfFailure(this.device, this.failure.message);
    return true;
  }
}

export class Team<K extends Kit = Kit> {
  /** In the order of the user's list. */
  readonly members: readonly Member<K>[];
  readonly paces = new Paces();
  private latestCall: Promise<void> = Promise.resolve();
  private closing: Promise<void> | undefined;

  private constructor(workspaces: readonly Workspace[], kits: readonly K[]) {
    this.members = workspaces.map((workspace, index) => new Member(this, workspace, kits[index]));
  }

  /** @internal Opens every device, or leaves none open. */
  static async open<K extends Kit>(
    options: OnDevices,
    equip: (workspace: Workspace) => Promise<K>,
    needs?: Needs,
  ): Promise<Team<K>> {
    const workspaces = await allOrNone(
      listedDevices(options).map((place) => Workspace.open(place, async (opened) => opened, needs)),
      (workspace) => workspace.close(),
    );
    const onEach = <T>(work: (workspace: Workspace, index: number) => Promise<T>): Promise<T[]> => {
      const working = workspaces.map((workspace, index) =>
        work(workspace, index).catch((error) => {
          if (isFailure(error)) noteFailure(workspace.device);
          throw error;
        }),
      );
      return allOrNone(working, ignore);
    };
    try {
      const team = new Team(workspaces, await onEach(equip));
      if (team.isLone) return team;
      const rates = await onEach((_, index) => team.members[index].kit.probe());
      Speed.start(
        team.members.map(({ speed, device }, index) => ({ speed, model: device.name, rate: rates[index] })),
      );
      return team;
    } catch (error) {
      await Promise.allSettled(workspaces.map((workspace) => workspace.close()));
      throw error;
    }
  }

  get isLone(): boolean {
    return this.members.length === 1;
  }

  get isClosed(): boolean {
    return this.closing !== undefined;
  }

  /** Those that have not failed, the fastest first. */
  get live(): Member<K>[] {
    return this.members.filter(({ failure }) => !failure).sort((a, b) => b.speed.value - a.speed.value);
  }

  /**
   * Calls go in the order made. The caller hears of the result, or of a cancellation, at once, while each device's turn
   * lasts until that device is quiet.
   */
  call<T>({ signal }: Watchers, work: (crew: Crew<K>) => Promise<T>): Promise<T> {
    if (this.closing) throw new CipherloomError('CLOSED', 'This evaluator has been closed. Create another.');
    if (this.isLone) {
      const [{ workspace }] = this.members;
      return unlessAborted(
        workspace.inTurn((turn) => new Crew(this, turn).carryOut(signal, work)),
        signal,
      );
    }
    const crew = new Crew(this);
    const result = this.latestCall.then(() => crew.carryOut(signal, work));
    this.latestCall = result.then(ignore, ignore);
    return unlessAborted(result, signal);
  }

  close(): Promise<void> {
    this.closing ??= Promise.all(this.members.map(({ workspace }) => workspace.close())).then(ignore);
    return this.closing;
  }
}
