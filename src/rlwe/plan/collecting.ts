/**
 * Collects the like terms of a CKKS sum. Bounds add by absolute weight, so s + (x - s) / 4 would magnify the error of s by
 * 5 / 4, where 3 s / 4 + x / 4 shrinks it.
 */
import { boundsOf, DOUBLE_ERROR, type SlotGraph, type Slots } from './slot-graph.ts';

/** How many sums back a term is looked for. */
const MAX_EXPANSIONS = 8;

const orderOf = ({ node }: Slots): number => node.operation.order as number;

/** A sum's terms. One that was given drift of its own has none, since they would not account for that. */
function termsOf({ node: { operation, operands } }: Slots): [Slots, number][] | undefined {
  if (operation.kind !== 'combine') return undefined;
  const terms = operands.map((slots, index): [Slots, number] => [slots, Number(operation.weights[index])]);
  const drift = terms.reduce((sum, [slots, weight]) => sum + Math.abs(weight) * boundsOf(slots).drift, 0);
  return operation.drift <= drift ? terms : undefined;
}

/** The sum of these, if a value lies on two ways to it with opposite signs. The latest sum is opened first. */
export function withTermsCollected(graph: SlotGraph, addends: readonly Slots[]): Slots | undefined {
  const weights = new Map<Slots, number>();
  // Of all the terms so far, whose weights are rounded to doubles.
  let size = 0;
  let cancels = false;
  const add = (slots: Slots, weight: number): void => {
    const before = weights.get(slots) ?? 0;
    cancels ||= before * weight < 0;
    size += Math.abs(weight) * boundsOf(slots).magnitude;
    weights.set(slots, before + weight);
  };
  for (const slots of addends) add(slots, 1);
  for (let opened = 0; opened < MAX_EXPANSIONS && !cancels; opened++) {
    const [latest] = [...weights.keys()].filter(termsOf).sort((a, b) => orderOf(b) - orderOf(a));
    if (!latest) return undefined;
    const factor = weights.get(latest) as number;
    weights.delete(latest);
    for (const [slots, weight] of termsOf(latest) ?? []) add(slots, factor * weight);
  }
  if (!cancels || ![...weights.values()].every(Number.isFinite)) return undefined;
  return graph.settle(graph.combine([...weights]), [], DOUBLE_ERROR * size);
}
