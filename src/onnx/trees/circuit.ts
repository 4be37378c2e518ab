/** An ensemble as an integer circuit: comparisons, each tree's leaf, their totals, and what is returned of those. */
import { Circuit } from '../../integer/circuit/circuit.ts';
import { constant, sum } from '../../integer/circuit/functions.ts';
import { trace } from '../../integer/circuit/trace.ts';
import { record } from '../../integer/circuit/tracer.ts';
import { type SignedType, scalarOf, type UnsignedType } from '../../integer/circuit/types.ts';
import { Value } from '../../integer/circuit/value.ts';
import { constantsOfTree, type Tree as Decision } from '../../integer/tree.ts';
import { remembered } from '../../support/caches.ts';
import type { SchemeName } from '../engine.ts';
import { inputTypeOf } from './client.ts';
import { Comparisons, type Flag } from './comparisons.ts';
import type { Condition } from './conditions.ts';
import { type Chunks, chunksFor } from './encoding.ts';
import { isLeaf, type Test, type Tree } from './ensemble.ts';
import { extentOf, type Group, rangesOf, type Share, type Totals } from './fixed-point.ts';

type Total = Value<SignedType>;

/** What is returned: the totals; all but the first, less the first; those that are not zero, less the largest; or a class. */
export type Ending = 'totals' | 'centred' | 'centredButZeros' | 'sign' | 'argmax';

export interface Design {
  readonly totals: Totals;
  readonly ending: Ending;
  readonly features: number;
  conditionOf(test: Test): Condition;
}

export interface Built {
  readonly circuit: Circuit;
  readonly chunks: Chunks;
  readonly comparisons: number;
}

/** The even number of bits of a signed type for these values. Its least value is none of them. */
function bitsFor(values: readonly number[]): number {
  const largest = Math.max(1, ...extentOf(values).map(Math.abs));
  return 2 * Math.ceil((largest.toString(2).length + 1) / 2);
}

/** Only what is compared or returned must fit: on the way, sums may wrap round. */
function typeOf({ totals, ending }: Design): SignedType {
  const [lows, highs] = rangesOf(totals);
  const [least, most] = extentOf([...lows, ...highs]);
  const compared = [...totals.shares.values()]
    .flat()
    .flatMap(({ group, values }) => (group.aggregate === 'sum' ? [] : extentOf(values.values())));
  const ends =
    ending === 'centred'
      ? lows.slice(1).flatMap((low, index) => [low - highs[0], highs[index + 1] - lows[0]])
      : [least, most, ...(ending === 'centredButZeros' ? [most - least] : [])];
  return `i${bitsFor([...ends, ...compared])}`;
}

/** Two sides of equal values need no test. */
function splitOf(flag: () => number, sides: readonly [Decision, Decision]): Decision {
  const [a, b] = sides;
  return 'values' in a && 'values' in b && a.values.join() === b.values.join() ? a : { flag: flag(), sides };
}

class Builder {
  private readonly type: SignedType;
  private readonly constants: number[];
  private readonly groups = new Map<Group, Total[]>();

  constructor(
    private readonly design: Design,
    private readonly comparisons: Comparisons,
  ) {
    this.type = typeOf(design);
    this.constants = [...design.totals.constants];
  }

  private wrapped(value: number): bigint {
    return BigInt.asIntN(scalarOf(this.type).bits, BigInt(value));
  }

  private addTree(tree: Tree, shares: readonly Share[]): void {
    // Each tree's least value goes to its total's constant, so that its leaves have few digits.
    const floors = shares.map(({ group, values }) =>
      group.aggregate === 'sum' ? extentOf(values.values())[0] : 0,
    );
    const flags = new Map<Flag, number>();
    const decisionOf = (node: Tree): Decision => {
      if (isLeaf(node))
        return {
          values: shares.map(({ values }, index) =>
            this.wrapped((values.get(node) as number) - floors[index]),
          ),
        };
      const condition = this.design.conditionOf(node);
      const unchanged = decisionOf(node.sides[Number(condition.atFirst)]);
      if (condition.edges.length === 0) return unchanged;
      const flag = (): number => remembered(flags, this.comparisons.hasChanged(condition), () => flags.size);
      return splitOf(flag, [unchanged, decisionOf(node.sides[Number(!condition.atFirst)])]);
    };
    const constants = constantsOfTree(decisionOf(tree), shares.length);
    const operands = [...flags.keys()].map(({ wire }) => wire);
    for (const [index, wire] of record('decide', operands, {
      type: scalarOf(this.type),
      constants,
    }).entries()) {
      const { group } = shares[index];
      this.constants[group.total] += floors[index];
      remembered(this.groups, group, () => []).push(new Value(wire));
    }
  }

  private totals(): Total[] {
    for (const [tree, shares] of this.design.totals.shares) this.addTree(tree, shares);
    const terms = this.constants.map((value) => [constant(this.type, this.wrapped(value))]);
    for (const [{ total, aggregate }, values] of this.groups)
      terms[total].push(aggregate === 'sum' ? sum(values) : inPairs(values, (a, b) => a[aggregate](b)));
    return terms.map((each) => sum(each));
  }

  outputs(): Total[] {
    const { ending } = this.design;
    const totals = this.totals();
    if (ending === 'totals') return totals;
    if (ending === 'centred') return totals.slice(1).map((total) => total.sub(totals[0]));
    if (ending === 'sign') return [totals[0].gt(0).cast('i2')];
    if (ending === 'argmax') return [argmax(totals)];
    const leftOut = constant(this.type, scalarOf(this.type).min);
    const areZero = totals.map((total) => total.eq(0));
    const taken = totals.map((total, index) => areZero[index].select(leftOut, total));
    const largest = inPairs(taken, (a, b) => a.max(b));
    return totals.map((total, index) => areZero[index].select(leftOut, total.sub(largest)));
  }
}

/** Joins neighbours, round after round, which takes few levels. */
function inPairs<T>(items: readonly T[], join: (earlier: T, later: T) => T): T {
  if (items.length === 1) return items[0];
  const half = items.length >> 1;
  return join(inPairs(items.slice(0, half), join), inPairs(items.slice(half), join));
}

/** The place of the first that is largest. */
function argmax(totals: readonly Total[]): Total {
  const type: SignedType = `i${bitsFor([totals.length - 1])}`;
  const entries = totals.map((total, index) => ({ total, index: constant(type, index) }));
  return inPairs(entries, (earlier, later) => {
    const wins = later.total.gt(earlier.total);
    return { total: wins.select(later.total, earlier.total), index: wins.select(later.index, earlier.index) };
  }).index;
}

export function buildCircuit(design: Design, scheme: SchemeName): Built {
  const chunks = chunksFor(scheme, design.features);
  let count = 0;
  const body = ({ x }: { x: Value<UnsignedType>[] }): { y: Total[] } => {
    const comparisons = new Comparisons(x, scheme, chunks);
    const y = new Builder(design, comparisons).outputs();
    count = comparisons.count;
    return { y };
  };
  const circuit = new Circuit(trace({ x: inputTypeOf({ chunks }, design.features) }, body, false));
  return { circuit, chunks, comparisons: count };
}
