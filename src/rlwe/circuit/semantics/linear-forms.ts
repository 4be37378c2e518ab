/** Ranges of real sums in which a value comes with both signs, as s does in s + (x - s) / 4. Intervals miss that. */
import { isScalarConstant } from './cells.ts';
import type { Interval } from './numbers.ts';
import type { Call, Shape } from './operations.ts';

/** A sum of more values than this counts as one value in the sums that follow. */
const MAX_TERMS = 8;

interface Known {
  readonly shape: Shape;
  readonly call?: Call;
}

export class LinearForms<Value extends Known> {
  /** For each sum, the weight of every value in it that is no sum. */
  private readonly forms = new Map<Value, ReadonlyMap<Value, number>>();

  /** Notes a step's result. It gives a range for that if some terms cancel. */
  step(value: Value, operands: readonly Value[]): Interval | undefined {
    const weighted = value.shape.isComplex ? undefined : this.weighted(value.call as Call, operands);
    if (!weighted) return undefined;
    const form = new Map<Value, number>();
    let cancels = false;
    for (const [operand, factor] of weighted) {
      for (const [term, weight] of this.forms.get(operand) ?? [[operand, 1] as const]) {
        const before = form.get(term) ?? 0;
        cancels ||= before * factor * weight < 0;
        form.set(term, before + factor * weight);
      }
    }
    if (form.size <= MAX_TERMS) this.forms.set(value, form);
    if (!cancels) return undefined;
    const end = (pick: typeof Math.min): number =>
      [...form].reduce(
        (sum, [{ shape }, weight]) => sum + pick(...shape.range.map((each) => weight * Number(each))),
        0,
      );
    const range = [end(Math.min), end(Math.max)] as const;
    return range.every(Number.isFinite) ? range : undefined;
  }

  private weighted({ name }: Call, [a, b]: readonly Value[]): (readonly [Value, number])[] | undefined {
    if (name === 'add' || name === 'sub')
      return [
        [a, 1],
        [b, name === 'add' ? 1 : -1],
      ];
    if (name === 'neg') return [[a, -1]];
    if (name !== 'mul') return undefined;
    if (isScalarConstant(b.call)) return [[a, Number(b.call.constants[0])]];
    return isScalarConstant(a.call) ? [[b, Number(a.call.constants[0])]] : undefined;
  }
}
