/**
 * Gives a routine's registers places among a WebAssembly function's locals. Engines allow 50,000 of those, and the
 * builder makes a register for every value, so in a long routine registers share places, by a linear scan.
 */
import { remembered } from '../../support/caches.ts';
import type { Instruction, Register, Routine } from '../ir.ts';

/** Up to this many registers, each has a place of its own. Past it, an engine's first compiler also becomes slow. */
const MOST_UNSHARED = 8192;

export interface Locals {
  /** By register id. Parameters keep their own. */
  readonly places: readonly number[];
  /** A register of each place after the parameters, for its type. */
  readonly declared: readonly Register[];
}

/** The registers anywhere in an instruction, apart from its body and the routine that it calls. */
function registersIn(part: unknown): Register[] {
  if (typeof part !== 'object' || part === null) return [];
  if ((part as Register).kind === 'register') return [part as Register];
  return Object.entries(part).flatMap(([key, inner]) =>
    key === 'body' || key === 'routine' ? [] : registersIn(inner),
  );
}

/** For each instruction in order, and each loop's end: the registers that it is the first to need, and the last. */
function lifetimes(routine: Routine): { born: Register[]; dead: Register[] }[] {
  const moments: { born: Register[]; dead: Register[] }[] = [];
  const births = new Map<Register, number>();
  const deaths = new Map<Register, { moment: number }>();
  /** The loops that are open, outermost first. */
  const loops: { start: number; end: { moment: number } }[] = [];
  const visit = (instruction: Instruction): void => {
    const moment = moments.push({ born: [], dead: [] }) - 1;
    const end = { moment };
    if (instruction.kind === 'loop') loops.push({ start: moment, end });
    for (const register of registersIn(instruction)) {
      const birth = remembered(births, register, () => moment);
      // A value from before a loop is needed again on its next turn, as are its counter and bound.
      deaths.set(register, loops.find(({ start }) => birth <= start)?.end ?? end);
    }
    if ('body' in instruction) instruction.body.forEach(visit);
    if (instruction.kind !== 'loop') return;
    loops.pop();
    end.moment = moments.push({ born: [], dead: [] }) - 1;
  };
  routine.body.forEach(visit);
  for (const [register, { moment }] of deaths) {
    if (register.id < routine.parameters.length) continue;
    moments[births.get(register) as number].born.push(register);
    moments[moment].dead.push(register);
  }
  return moments;
}

/** Registers share a place only if `typeOf` gives the same for them. */
export function assignLocals(routine: Routine, typeOf: (register: Register) => string): Locals {
  const { registers, parameters } = routine;
  const places = registers.map(({ id }) => id);
  if (registers.length <= MOST_UNSHARED) return { places, declared: registers.slice(parameters.length) };
  const declared: Register[] = [];
  const free = new Map<string, number[]>();
  const freeFor = (register: Register): number[] => remembered(free, typeOf(register), () => []);
  for (const { born, dead } of lifetimes(routine)) {
    for (const register of born)
      places[register.id] = freeFor(register).pop() ?? parameters.length + declared.push(register) - 1;
    for (const register of dead) freeFor(register).push(places[register.id]);
  }
  return { places, declared };
}
