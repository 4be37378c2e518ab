/**
 * Cuts launches into short submissions. A GPU that drives a display is reset if one submission holds it for about two
 * seconds. WebGPU tells nothing of a card's speed, so work is counted in instructions, from the kernel's own code.
 */
import type { Instruction, Kernel } from '../../kernel/ir.ts';

/** Instructions over all threads: about a third of a second on a slow integrated GPU, which does 10^11 a second. */
export const SUBMISSION_WORK = 2 ** 35;

/** Room for this many sets of parameters is allocated. */
export const MOST_DISPATCHES = 256;

/** A launch is not cut finer than this, which would leave most of a large card idle. */
const LEAST_BLOCKS = 256;

/** A guess at the turns of a loop whose bound is known only at run time, and which does not give its most. */
const UNKNOWN_TURNS = 16;

function threadWork(body: Instruction[]): number {
  return body.reduce((sum, instruction) => {
    if (instruction.kind === 'when') return sum + threadWork(instruction.body);
    if (instruction.kind !== 'loop') return sum + 1;
    const { to, step, mostTurns = UNKNOWN_TURNS } = instruction;
    const turns = to.kind === 'constant' ? Math.ceil(to.value / step) : mostTurns;
    return sum + turns * threadWork(instruction.body);
  }, 0);
}

/** An estimate of the instructions that one block runs. */
export function blockWork({ threads, entry }: Kernel): number {
  return threads * threadWork(entry.body);
}

/** The blocks of a launch from `first` up to `end`. */
export interface Dispatch<Launch> {
  readonly launch: Launch;
  readonly first: number;
  readonly end: number;
}

export function cutIntoSubmissions<Launch extends { blocks: number }>(
  launches: readonly Launch[],
  blockWorkOf: (launch: Launch) => number,
): Dispatch<Launch>[][] {
  const submissions: Dispatch<Launch>[][] = [];
  let work = Infinity;
  for (const launch of launches) {
    const each = blockWorkOf(launch);
    const most = Math.max(LEAST_BLOCKS, Math.floor(SUBMISSION_WORK / each));
    for (let first = 0; first < launch.blocks; first += most) {
      const end = Math.min(launch.blocks, first + most);
      const more = (end - first) * each;
      if (work + more > SUBMISSION_WORK || submissions.at(-1)?.length === MOST_DISPATCHES) {
        submissions.push([]);
        work = 0;
      }
      submissions[submissions.length - 1].push({ launch, first, end });
      work += more;
    }
  }
  return submissions;
}
