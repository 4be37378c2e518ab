/** A reduction's last pass for each term, which takes its totals from among all the others and puts them in a part. */
import type { Shape } from '../../integer/circuit/types.ts';
import type { EncryptionKey } from '../../rlwe/core/keys.ts';
import { times } from '../../support/arrays.ts';
import { BoundedMap, remembered } from '../../support/caches.ts';
import { blocksPerRow, toNibbles } from '../core/nibbles.ts';
import type { Part } from '../core/parts.ts';
import type { Plan, Sum } from '../plan/plan.ts';
import type { Batch } from '../plan/stages.ts';
import type { Total } from '../plan/totals.ts';
import { sumOf } from '../plan/weights.ts';
import { type Pass, viewOf } from './piece.ts';
import { copyingPlan } from './pieces.ts';

/** A finished total: the part that has it, the place of its first block there, and the sums that its blocks were. */
interface Found {
  readonly part: Part;
  readonly start: number;
  readonly sums: readonly Sum[];
}

/** The engine keeps a plan's programs for as long as the plan, so a call that is repeated finds them. */
const plans = new BoundedMap<string, Plan>(64);

/** Each output is one block of the parts, or a constant. */
function passOf(parts: readonly Part[], outputs: readonly Sum[], rerandomizer?: EncryptionKey): Pass {
  const blocks = sumOf(parts, (part) => part.blocks);
  const name = `${blocks} ${outputs.map(({ terms, constant }) => terms[0]?.[0] ?? `=${constant}`)}`;
  return {
    plan: remembered(plans, name, () => ({ ...copyingPlan(blocks), outputs })),
    piece: { rows: 1, inputs: parts.map((part) => viewOf(part)) },
    delivery: { outputs: [outputs.length], form: 'expanded', rerandomizer },
  };
}

export class Results {
  private readonly found = new Map<Total, Found>();

  constructor(private readonly rerandomizer: EncryptionKey | undefined) {}

  /** `parts` has, for each of the batch's tracks, what each team of its last stage gave. */
  add({ totals, course }: Batch, parts: readonly Part[][]): void {
    for (const [track, { isSum, stages }] of course.tracks.entries()) {
      const own = totals.filter(({ reduction }) => (reduction === 'sum') === isSum);
      let next = 0;
      for (const [team, { plan, blocks }] of stages[stages.length - 1].teams.entries()) {
        let start = 0;
        for (const count of blocks) {
          const sums = plan.outputs.slice(start, start + count);
          this.found.set(own[next++], { part: parts[track][team], start, sums });
          start += count;
        }
      }
    }
  }

  passFor(totals: readonly Total[]): Pass {
    const firsts = new Map<Part, number>();
    let end = 0;
    const outputs = totals.flatMap((total) => {
      const { part, start, sums } = this.found.get(total) as Found;
      const first = remembered(firsts, part, () => {
        end += part.blocks;
        return end - part.blocks;
      });
      // A constant needs no key switch.
      return sums.map(
        (sum, block): Sum =>
          sum.terms.length === 0 ? sum : { terms: [[first + start + block, 1]], constant: 0 },
      );
    });
    return passOf([...firsts.keys()], outputs, this.rerandomizer);
  }

  /** For a count of all rows, which is public. */
  passForCount(shape: Shape, rows: number): Pass {
    const nibbles = toNibbles({ ...shape, lengths: [] }, [rows], () => 'The count');
    const outputs = times(blocksPerRow(shape), (block) => ({
      terms: [],
      constant: nibbles[block % nibbles.length][0],
    }));
    return passOf([], outputs, this.rerandomizer);
  }
}
