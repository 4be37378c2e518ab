/** Writes a schedule into a program for one machine and its keys. */
import { remembered } from '../support/caches.ts';
import { CipherloomError } from '../support/errors.ts';
import type { Task } from '../support/tasks.ts';
import { layoutOf, loadRlweCiphertext, type RlweCiphertexts } from './ciphertext.ts';
import type { Encrypted } from './core/encryption.ts';
import { type Digits, KeySwitcher, type LoadedKey } from './core/key-switch.ts';
import { type Limbs, RELINEARIZE } from './core/keys.ts';
import type { Parameters } from './core/parameters.ts';
import type { Definition } from './plan/definition.ts';
import type { RunData, Schedule, State, Writing } from './plan/planner.ts';
import { plainModulusCount } from './plan/scheme.ts';
import type { Polynomial } from './program/builder.ts';
import type { Program } from './program/program.ts';
import type { ProgramRunner } from './program/runner.ts';

export interface Compiled {
  readonly program: Program<RunData>;
  /** For each output, its state and where each of its pairs starts among the limbs that a run stores. */
  readonly outputs: readonly { readonly state: State; readonly starts: readonly number[] }[];
}

export interface Target {
  readonly runner: ProgramRunner;
  readonly parameters: Parameters;
  readonly keys: ReadonlyMap<number, LoadedKey>;
}

/** By input. A plain one has none. */
export type InputForms = readonly ({ readonly state: State; readonly isSeeded: boolean } | undefined)[];

function nameOfKey({ degree, scheme }: Parameters, galoisIndex: number): string {
  if (galoisIndex === RELINEARIZE) return 'products';
  if (galoisIndex < degree / 2) return `a rotation by ${galoisIndex}`;
  return scheme === 'ckks' ? 'conjugation' : `a swap of rows with a rotation by ${galoisIndex - degree / 2}`;
}

function checkKeys({ parameters, keys }: Target, { keyLevels }: Schedule): void {
  for (const [galoisIndex, level] of keyLevels) {
    const key = keys.get(galoisIndex);
    if (key && key.level >= level) continue;
    const fault = key ? `has that key only up to level ${key.level}, not ${level}` : 'has no such key';
    throw new CipherloomError(
      'MISSING_KEY',
      `This circuit needs a key for ${nameOfKey(parameters, galoisIndex)}, and the server key ${fault}. ` +
        "List the circuit in the option 'circuits' of generateKeys.",
    );
  }
}

export function* compile(
  target: Target,
  definition: Definition,
  schedule: Schedule,
  inputs: InputForms,
): Task<Compiled> {
  checkKeys(target, schedule);
  const { runner, parameters, keys } = target;
  const program = runner.write<RunData>();
  const switcher = new KeySwitcher(program, parameters);
  const otherForms = new Map<Encrypted, Encrypted>();
  const digits = new Map<Polynomial, Digits>();
  const finals = new Set(schedule.outputs.flatMap(({ parts }) => parts));
  const starts = schedule.outputs.map((): number[] => []);
  let storedLimbs = 0;

  for (let plainModulusIndex = 0; plainModulusIndex < plainModulusCount(parameters); plainModulusIndex++) {
    const writing: Writing = {
      program,
      switcher,
      plainModulusIndex,
      key: (galoisIndex) => keys.get(galoisIndex) as LoadedKey,
      digitsOf: (mask) => remembered(digits, mask, () => switcher.decompose(mask)),
      inForm: (encrypted, form) =>
        encrypted[0].form === form
          ? encrypted
          : remembered(otherForms, encrypted, () => program.inForm(encrypted, form)),
      input(input, part) {
        const { state, isSeeded } = inputs[input] as NonNullable<InputForms[number]>;
        const rlweIndex =
          plainModulusIndex * layoutOf(parameters, definition.inputs[input].shape).parts + part;
        return loadRlweCiphertext(program, parameters.levels[state.level], isSeeded, ({ encrypted }) => [
          encrypted[input] as RlweCiphertexts,
          rlweIndex,
        ]);
      },
    };
    const values: Encrypted[] = [];
    const startOf = new Map<number, number>();
    for (const [number, { operands, write }] of schedule.steps.entries()) {
      const value = write(
        writing,
        operands.map((operand) => values[operand]),
      );
      values.push(value);
      if (finals.has(number)) {
        program.store(value);
        startOf.set(number, storedLimbs);
        storedLimbs += 2 * value[0].limbs.length;
      }
      yield;
    }
    for (const [output, { parts }] of schedule.outputs.entries()) {
      for (const part of parts) starts[output].push(startOf.get(part) as number);
    }
  }
  const outputs = schedule.outputs.map(({ state }, output) => ({ state, starts: starts[output] }));
  return { program: yield* program.writer.link(), outputs };
}

/** One output's limbs, from all that a run stored. */
export function limbsOfOutput(
  { levels }: Parameters,
  { state, starts }: Compiled['outputs'][number],
  stored: Limbs,
): Limbs {
  return starts.flatMap((start) => stored.slice(start, start + 2 * levels[state.level].length));
}
