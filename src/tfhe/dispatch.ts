/** Chooses how a run uses an evaluator's devices: each takes some of the rows, or all take part in each row. */
import type { Crew } from '../circuit/team/crew.ts';
import { isFailure } from '../circuit/team/faults.ts';
import { replicasIn } from '../circuit/team/replicas.ts';
import { share } from '../circuit/team/sharing.ts';
import type { Member } from '../circuit/team/team.ts';
import { allOrNone } from '../device/device-list.ts';
import { blocksIn } from '../integer/circuit/types.ts';
import type { Goal } from '../lut/graph.ts';
import type { Plan } from '../lut/plan.ts';
import { ignore, runInSlices } from '../support/tasks.ts';
import { progressOf, type Watchers } from '../support/watchers.ts';
import { Ciphertext } from './ciphertext.ts';
import { byName, checkRoomForRun, type Executor, type RunCall } from './executor.ts';
import type { Operand } from './operands.ts';
import { ResidentCiphertext } from './resident.ts';
import { Levels, type Timer } from './run/levels.ts';
import { fasterGoal } from './run/program-cache.ts';
import { fingerprintOf } from './run/salt.ts';
import { type Participant, runSplit, timerOf } from './run/split.ts';

/** With more rows than this for each device, sharing them out leaves too little idle for splitting to win. */
const FEW_ROWS = 4;

/** Splitting has more that can disturb it, so it must promise to take at most this share of the time. */
const CLEAR_GAIN = 0.9;

/** A device with at least this share of the fastest one's speed is reckoned to take as much of a stage. */
const PEER_SPEED = 1 / 2;

/** A batch has enough rows for its average level to fill the device so many times. Larger ones leave less to correct. */
const LEAST_WAVES = 2;

const participantOf = (member: Member<Executor>): Participant => ({ member, engine: member.kit.engine });

const timeOf = ({ levelWidths }: Plan, timer: Timer, rows: number): number =>
  levelWidths.reduce((sum, width) => sum + timer(width * rows), 0);

/** The ciphertext as a resident on every device. */
export async function uploadToAll(
  crew: Crew<Executor>,
  operand: Operand,
  watchers: Watchers,
): Promise<ResidentCiphertext> {
  const { shape, blocks } = operand;
  const replicas = await crew.keepOnAll(replicasIn([blocks]), watchers, (seat, steady) =>
    seat.kit.upload(operand, steady, seat),
  );
  const { identity } = crew.team.members[0].kit;
  return new ResidentCiphertext(crew.team, replicas, {
    identity,
    shape,
    fingerprint: fingerprintOf(blocks, blocksIn(shape)),
  });
}

/** Gives each row's outputs by name. */
export async function dispatch(crew: Crew<Executor>, call: RunCall): Promise<unknown[]> {
  checkRoomForRun(call);
  if (crew.team.isLone) return crew.on(crew.able[0], [], (seat) => seat.kit.run(call, seat));
  const steady = { ...call, ...crew.steady(call) };
  const outputs: unknown[] = [];
  const countRows = (first: number, count: number): Watchers['onProgress'] =>
    steady.onProgress &&
    (({ fraction, total }) => {
      const whole = (total / count) * call.rows.length;
      const done = Math.round((whole * (first + fraction * count)) / call.rows.length);
      // The end is reported below, once resident outputs are in place.
      if (done < whole) steady.onProgress?.(progressOf(done, whole));
    });
  let bootstraps = 0;
  // After a failure the choice is made anew, for the rows that are left and the devices that are.
  while (outputs.length < call.rows.length) {
    const rest = { ...steady, rows: call.rows.slice(outputs.length) };
    const { goal, plan, splitAmong } = await choose(crew.able, rest);
    bootstraps = plan.bootstrapCount;
    const rows = splitAmong ? rest.rows.slice(0, 1) : rest.rows;
    const part = { ...rest, goal, rows, onProgress: countRows(outputs.length, rows.length) };
    const done = await (splitAmong ? splitRow(crew, splitAmong, plan, part) : shareRows(crew, plan, part));
    for (const row of done) outputs.push(row);
  }
  steady.onProgress?.(progressOf(bootstraps * outputs.length, bootstraps * outputs.length));
  return outputs;
}

interface Choice {
  readonly goal: Goal;
  readonly plan: Plan;
  readonly splitAmong?: readonly Member<Executor>[];
}

async function choose(members: readonly Member<Executor>[], call: RunCall): Promise<Choice> {
  const { circuit, signal, rows } = call;
  const timers = members.map((member) => timerOf(participantOf(member)));
  const planFor = async (timer: Timer, count: number): Promise<Choice> => {
    const goal = call.goal ?? (await runInSlices(fasterGoal(circuit, count, timer), signal));
    return { goal, plan: await runInSlices(circuit.plan(goal), signal) };
  };
  const speed = members.reduce((sum, member) => sum + member.speed.value, 0);
  const shared = await planFor(timers[0], Math.ceil((rows.length * members[0].speed.value) / speed));
  if (members.length === 1 || rows.length > FEW_ROWS * members.length) return shared;

  const levels = new Levels(timers);
  const together: Timer = (width) => levels.divide(width).milliseconds;
  const split = await planFor(together, 1);
  const widths = [...new Set(split.plan.levelWidths)];
  const splitAmong = members.filter((_, device) =>
    widths.some((width) => levels.divide(width).counts[device] > 0),
  );
  const wholeRows = timers.map(
    (timer): Timer =>
      (count) =>
        timeOf(shared.plan, timer, count),
  );
  const sharing = new Levels(wholeRows, { milliseconds: 0, millisecondsABlock: 0 }).divide(
    rows.length,
  ).milliseconds;
  const pays = splitAmong.length > 1 && rows.length * timeOf(split.plan, together, 1) < CLEAR_GAIN * sharing;
  return pays ? { ...split, splitAmong } : shared;
}

function shareRows(crew: Crew<Executor>, plan: Plan, call: RunCall): Promise<unknown[]> {
  const meanWidth = Math.max(1, plan.bootstrapCount) / Math.max(1, plan.levelWidths.length);
  return share(
    crew,
    {
      kind: plan,
      inputs: call.rows,
      total: call.rows.length * plan.bootstrapCount,
      residentsOf: (row) => replicasIn(row),
      grainOf: ({ engine }) => Math.ceil((LEAST_WAVES * engine.wave) / meanWidth),
      run: (seat, rows, watchers) => seat.kit.run({ ...call, ...watchers, rows }, seat),
    },
    call,
  );
}

/** Gives the outputs of the call's one row, or nothing if a device has dropped out. What only that one had is lost. */
async function splitRow(
  crew: Crew<Executor>,
  members: readonly Member<Executor>[],
  plan: Plan,
  call: RunCall,
): Promise<unknown[]> {
  const [first] = members;
  const peers = members.filter(({ speed }) => speed.value >= PEER_SPEED * first.speed.value).length;
  const program = await runInSlices(first.kit.programs.prepareSplit(call.circuit, plan, peers), call.signal);
  const preparing = members.map((member) =>
    crew
      .on(member, replicasIn(call.rows[0]), ({ kit }) => kit.prepareSplit(program, call))
      .then(
        () => true,
        (error) => (crew.excuses(member, error) ? false : Promise.reject(error)),
      ),
  );
  if ((await allOrNone(preparing, ignore)).includes(false)) return [];
  const words = await runSplit(members.map(participantOf), program, call).catch((error) => {
    if (!isFailure(error) || !members.some(({ failure }) => failure)) throw error;
  });
  if (!words) return [];

  const { outputs } = call.circuit.definition;
  const results: unknown[] = [];
  for (const [index, { shape }] of outputs.entries()) {
    const operand = { shape, blocks: { words: words[index] } };
    results.push(
      call.resident
        ? await uploadToAll(crew, operand, { signal: call.signal })
        : new Ciphertext({ identity: first.kit.identity, ...operand }),
    );
  }
  return [byName(call, results)];
}
