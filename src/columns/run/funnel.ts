/** One of a reduction's later rounds, while it runs. */
import { chunks, times } from '../../support/arrays.ts';
import { FINE_LIMBS } from '../core/parameters.ts';
import type { Part } from '../core/parts.ts';
import type { Stage } from '../plan/stages.ts';
import type { Pass, View } from './piece.ts';

type FinePart = Extract<Part, { form: 'fine' }>;

/** Runs passes, which take so many bootstraps' time. */
export type RunPasses = (passes: readonly Pass[], cost: number) => Promise<Part[][]>;

/** Adds a part to a running sum of the same layout. That is exact, so the errors just add. */
function addInto(sum: FinePart, part: FinePart, primes: readonly number[]): void {
  for (const [index, limbs] of sum.ciphertexts.entries()) {
    for (const [number, limb] of limbs.entries()) {
      const [other, prime] = [part.ciphertexts[index][number], primes[number % FINE_LIMBS]];
      for (let place = 0; place < limb.length; place++) {
        const less = (limb[place] + other[place] - prime) | 0;
        limb[place] = less + ((less >> 31) & prime);
      }
    }
  }
}

/** Takes subtotals as they come, and runs a stage on each group as soon as it is complete. So few wait at any time. */
export class Funnel {
  /** The group that is filling: its members, or for sums just their sum. Each is as many parts as it had teams. */
  private readonly waiting: Part[][] = [];
  private seen = 0;

  constructor(
    private readonly stage: Stage,
    private readonly isSum: boolean,
    private readonly isLast: boolean,
    private readonly primes: readonly number[],
  ) {}

  /** It empties `members`, so that the caller does not keep them alive. */
  async pour(members: Part[][], run: RunPasses): Promise<Part[][]> {
    const { parts, teams, work } = this.stage;
    const groups = this.fill(members);
    const lone = !this.isSum && groups.length > 0 && groups[groups.length - 1].length < parts;
    const skipping = lone ? (groups.pop() as Part[][]) : [];
    const passes = groups.flatMap((group) => this.passesOf(group));
    const results = passes.length > 0 ? await run(passes, groups.length * work.cost) : [];
    return [...chunks(results.flat(), teams.length), ...skipping];
  }

  private fill(members: Part[][]): Part[][][] {
    const groups: Part[][][] = [];
    for (const member of members.splice(0)) {
      const [sum] = this.isSum ? this.waiting : [];
      if (!sum) this.waiting.push(member);
      else
        for (const [team, part] of member.entries())
          addInto(sum[team] as FinePart, part as FinePart, this.primes);
      if (++this.seen % this.stage.parts === 0 || this.seen === this.stage.inputs)
        groups.push(this.waiting.splice(0));
    }
    return groups;
  }

  private passesOf(group: readonly Part[][]): Pass[] {
    const { windows, rows, teams } = this.stage;
    const inputs = group.flatMap((member): View[] =>
      this.isSum
        ? member.map((part) => ({ part, window: 0, windows, addsWindows: true }))
        : times(windows, (window) => member.map((part) => ({ part, window, windows }))).flat(),
    );
    return teams.map(({ plan }) => ({
      plan,
      piece: { rows, inputs },
      delivery: { outputs: [plan.outputs.length], form: this.isLast ? 'expanded' : 'fine' },
    }));
  }
}
