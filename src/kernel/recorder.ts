/** The builder's state: the kernel being recorded, and the place where the next instruction goes. */
import { invariant } from '../support/errors.ts';
import type { Constant, Instruction, Operand, Operation, Register, Routine, Target, Type } from './ir.ts';

export interface KernelDraft {
  readonly target: Target;
  readonly threads: number;
  readonly routines: Routine[];
  sharedBytes: number;
  localBytes: number;
}

interface Scope {
  readonly kernel: KernelDraft;
  readonly routine: Routine;
  readonly body: Instruction[];
  open: boolean;
}

let active: Scope | undefined;
const homes = new WeakMap<Register, Scope>();
const inherited = new WeakMap<Routine, number>();

function currentScope(): Scope {
  invariant(active !== undefined, 'a kernel instruction was recorded outside defineKernel');
  return active;
}

function within(scope: Scope, build: () => void): void {
  const outer = active;
  active = scope;
  try {
    build();
  } finally {
    scope.open = false;
    active = outer;
  }
}

export function currentKernel(): KernelDraft {
  return currentScope().kernel;
}

export function constant(type: Type, value: number, lanes = 1): Constant {
  return { kind: 'constant', type, lanes, value };
}

export function newRegister(type: Type, lanes = 1): Register {
  const scope = currentScope();
  const register: Register = { kind: 'register', type, lanes, id: scope.routine.registers.length };
  scope.routine.registers.push(register);
  homes.set(register, scope);
  return register;
}

/** Appends an instruction. `reads` are checked, since a value that outlives its loop would hold garbage. */
export function record(instruction: Instruction, reads: readonly Operand[] = []): void {
  const scope = currentScope();
  for (const operand of reads) {
    if (operand.kind === 'constant') continue;
    const home = homes.get(operand);
    // A routine that is being rewritten had its own registers checked when it was first recorded.
    if (operand.id < (inherited.get(scope.routine) ?? 0)) continue;
    invariant(
      home?.open === true && home.routine === scope.routine,
      `${scope.routine.name} uses a value outside the loop, branch or routine that made it`,
    );
  }
  scope.body.push(instruction);
}

/** Records an operation whose result has as many lanes as its operands. */
export function compute(operation: Operation, type: Type, ...operands: Operand[]): Register {
  const lanes = operands[0]?.lanes ?? 1;
  invariant(
    operands.every((operand) => operand.lanes === lanes),
    `${operation} mixes scalars and vectors`,
  );
  const result = newRegister(type, lanes);
  record({ kind: 'compute', operation, result, operands }, operands);
  return result;
}

export function shuffle(a: Operand, b: Operand, picks: number[]): Register {
  const result = newRegister(a.type, a.lanes);
  record({ kind: 'shuffle', result, operands: [a, b], picks }, [a, b]);
  return result;
}

/** Records the body of a loop or branch. */
export function recordNested(build: () => void): Instruction[] {
  const body: Instruction[] = [];
  within({ ...currentScope(), body }, build);
  return body;
}

export function recordRoutine(
  kernel: KernelDraft,
  name: string,
  types: readonly Type[],
  build: (parameters: Register[]) => void,
): Routine {
  const routine: Routine = { name, parameters: [], registers: [], body: [] };
  within({ kernel, routine, body: routine.body, open: true }, () => {
    routine.parameters.push(...types.map((type) => newRegister(type)));
    build(routine.parameters);
  });
  return routine;
}

/** Records a new body for a routine, which keeps its registers and may add to them. */
export function rerecordRoutine(kernel: KernelDraft, old: Routine, build: () => void): Routine {
  const routine: Routine = { ...old, registers: [...old.registers], body: [] };
  inherited.set(routine, old.registers.length);
  within({ kernel, routine, body: routine.body, open: true }, build);
  return routine;
}

/** Gives a register that already exists a new value. */
export function assign(result: Register, value: Operand): void {
  record({ kind: 'compute', operation: 'copy', result, operands: [value] }, [result, value]);
}
