/** Replaces the instructions that a target lacks by others that mean the same. */
import type { Instruction, Kernel, Routine } from '../ir.ts';
import { type KernelDraft, record, recordNested, rerecordRoutine } from '../recorder.ts';

/** Records something in an instruction's place and returns true, or returns false to keep it. */
export type Rule = (instruction: Instruction) => boolean;

/** `makeRule` is called for each routine, since a rule may keep notes on the routine's registers. */
export function rewrite(kernel: Kernel, makeRule: () => Rule): Kernel {
  // Rules record only integer arithmetic, which is the same for every target.
  const draft = { routines: [] } as unknown as KernelDraft;
  const rewritten = new Map<Routine, Routine>();
  for (const routine of [...kernel.routines, kernel.entry]) {
    const rule = makeRule();
    const replay = (body: Instruction[]): void => {
      for (const instruction of body) {
        if ('body' in instruction)
          record({ ...instruction, body: recordNested(() => replay(instruction.body)) });
        else if (instruction.kind === 'call')
          record({ ...instruction, routine: rewritten.get(instruction.routine) as Routine });
        else if (!rule(instruction)) record(instruction);
      }
    };
    rewritten.set(
      routine,
      rerecordRoutine(draft, routine, () => replay(routine.body)),
    );
  }
  const routines = [...rewritten.values()];
  return { ...kernel, entry: routines[routines.length - 1], routines: routines.slice(0, -1) };
}
