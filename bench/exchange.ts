/** Times the exchange of blocks between two devices, and models one TFHE row on more cards than the machine has. */
import { deepStrictEqual } from 'node:assert';
import { randomFillSync } from 'node:crypto';
import type { Device } from 'cipherloom';
import type { Circuit, ServerKey } from 'cipherloom/tfhe';
import type { Plan } from '#internal/lut/plan';
import { chunks, times } from '#internal/support/arrays';
import { runNow, type Task } from '#internal/support/tasks';
import { Batch, type Sum } from '#internal/tfhe/core/batch';
import { Engine } from '#internal/tfhe/core/engine';
import type { EvaluationKeys } from '#internal/tfhe/core/keys';
import { BLOCK_WORDS, TABLE_SIZE } from '#internal/tfhe/core/parameters';
import { type ExchangeCost, Levels, type Timer } from '#internal/tfhe/run/levels';
import { valuesIn } from '#internal/tfhe/run/ordering';
import { Placement } from '#internal/tfhe/run/placement';
import { fasterGoal, ProgramCache } from '#internal/tfhe/run/program-cache';
import { backendOf } from './limits.ts';
import { medianTime } from './report.ts';

/** The slope is taken between one block and this many. */
const MANY_BLOCKS = 256;

export interface Card {
  readonly engine: Engine;
  readonly exchange: ExchangeCost;
}

export async function openCards(devices: readonly Device[], serverKey: ServerKey): Promise<Engine[]> {
  const { keys } = serverKey as ServerKey & { keys: EvaluationKeys };
  const engines = await Promise.all(devices.map((device) => Engine.open(backendOf(device), keys)));
  for (const engine of engines) await engine.reserve(Math.max(MANY_BLOCKS, engine.capacity + 1));
  return engines;
}

const sumOf = (slot: number): Sum => ({ terms: [slot, 1], constant: 0 });

function read(engine: Engine, count: number): Promise<Uint32Array[]> {
  const batch = new Batch(engine);
  batch.store(times(count, sumOf));
  return batch.submit();
}

function write(engine: Engine, blocks: readonly Uint32Array[]): Promise<unknown> {
  const batch = new Batch(engine);
  batch.load(blocks.map((words, slot) => ({ slot, from: { words }, index: 0 })));
  return batch.send();
}

/** By the same calls as a split run makes. Every exchange is of new random words, which must arrive. */
export async function measureExchange([from, to]: readonly Engine[]): Promise<ExchangeCost> {
  const timeOf = async (count: number): Promise<number> => {
    let blocks: Uint32Array[] = [];
    const renew = (): Promise<unknown> => {
      blocks = times(count, () => randomFillSync(new Uint32Array(BLOCK_WORDS)));
      return write(from, blocks);
    };
    await renew();
    return medianTime(
      21,
      async () => write(to, await read(from, count)),
      async () => {
        deepStrictEqual(await read(to, count), blocks);
        await renew();
      },
    );
  };
  const [one, many] = [await timeOf(1), await timeOf(MANY_BLOCKS)];
  return { milliseconds: one, millisecondsABlock: (many - one) / (MANY_BLOCKS - 1) };
}

/** So many key switches and bootstraps of a random block, from the submission to its answer. */
function launchTime(engine: Engine, count: number): Promise<number> {
  const table = randomFillSync(new Int32Array(TABLE_SIZE));
  const jobs = times(count, (salt) => ({
    input: sumOf(0),
    table,
    span: TABLE_SIZE,
    results: [1 + (salt % engine.capacity)],
    salt,
  }));
  const launch = (): Promise<unknown> => {
    const batch = new Batch(engine);
    for (const some of chunks(jobs, engine.capacity)) batch.bootstrap(some);
    return batch.send();
  };
  return medianTime(3, launch, async () => {});
}

/**
 * The evaluator's own schedule, division and placement for so many cards like this one. A stage takes the measured time of
 * its widest launch, and the measured exchange for every block that reaches a card or leaves for the host, one after another.
 */
export async function modelRow(
  { engine, exchange }: Card,
  circuit: Circuit,
  cards: number,
): Promise<Record<'milliseconds' | 'blocks' | 'stages' | 'splitStages', number>> {
  const scale = (await launchTime(engine, engine.capacity)) / engine.milliseconds(engine.capacity);
  const timer: Timer = (count) => scale * engine.milliseconds(count);
  const levels = new Levels(times(cards, () => timer));
  const goal = runNow(fasterGoal(circuit, 1, (width) => levels.divide(width).milliseconds));
  const plan = runNow((circuit as Circuit & { plan(goal: string): Task<Plan> }).plan(goal));
  const program = runNow(new ProgramCache(engine).prepareSplit(circuit, plan, cards));
  const placement = new Placement(program, cards, () => false);
  const { bootstraps } = program.schedule;
  const costOf = (blocks: number): number =>
    blocks > 0 ? exchange.milliseconds + blocks * exchange.millisecondsABlock : 0;
  const model = {
    milliseconds: costOf(plan.outputs.count),
    blocks: 0,
    stages: bootstraps.count,
    splitStages: 0,
  };
  for (let stage = 0; stage < bootstraps.count; stage++) {
    const { counts, isSplit } = levels.divide(bootstraps.get(stage).length);
    const lists = placement.assign(bootstraps.get(stage), counts);
    const { moves } = placement.supply(
      lists.map((list) => list.flatMap((index) => valuesIn(plan.encrypted.terms, index))),
    );
    for (const [card, list] of lists.entries()) placement.ran(card, list);
    const blocks = [...moves.values()].reduce((sum, { to }) => sum + to.length, 0);
    model.milliseconds += costOf(blocks) + (await launchTime(engine, Math.max(...counts)));
    model.blocks += blocks;
    model.splitStages += Number(isSplit);
  }
  return model;
}
