/** Checks a call of `reduce` or `reduceAll`. */
import { checkShape, elementCount, nameOf, type Shape } from '../integer/circuit/types.ts';
import { BOOL } from '../integer/scalar.ts';
import { remembered } from '../support/caches.ts';
import { CipherloomError, kindOf } from '../support/errors.ts';
import { checkOptions, isRecord } from '../support/options.ts';
import { readWatchers, type Watchers } from '../support/watchers.ts';
import { type Reduction, resultTypeOf, type Term } from './plan/totals.ts';
import { sumOf } from './plan/weights.ts';
import { commonLength, type Operand } from './run/pieces.ts';

const REDUCTIONS: readonly unknown[] = ['sum', 'count', 'min', 'max'] satisfies Reduction[];

/** The most elements that the results of one call may have in all. */
export const MAX_TOTALS = 32_768;

export interface CheckedTerm {
  readonly reduction: Reduction;
  /** The column, and then the filter if there is one. */
  readonly operands: readonly Operand[];
  /** Of the result. */
  readonly shape: Shape;
}

export interface ReductionCall {
  readonly terms: readonly CheckedTerm[];
  readonly watchers: Watchers;
  readonly rerandomize: unknown;
}

/** `what` names the value in an error. */
type Open = (value: unknown, what: string) => Operand;

/** `lead` is the start of the error's sentence, given the choices. */
function readKind(reduction: unknown, lead: (choices: string) => string): Reduction {
  if (REDUCTIONS.includes(reduction)) return reduction as Reduction;
  const given = typeof reduction === 'string' ? `'${reduction.slice(0, 40)}'` : kindOf(reduction);
  throw new CipherloomError('INVALID_ARGUMENT', `${lead("'sum', 'count', 'min' or 'max'")}, not ${given}.`);
}

function checkTotals(count: number): void {
  if (count <= MAX_TOTALS) return;
  const [given, most] = [count, MAX_TOTALS].map((each) => each.toLocaleString('en-US'));
  throw new CipherloomError(
    'TOO_LARGE',
    `This asks for ${given} totals, and one call gives at most ${most}. Split it into several.`,
  );
}

function termOf(reduction: Reduction, column: Operand, where?: Operand): CheckedTerm {
  if (where && where.shape.scalar !== BOOL) {
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `${where.what} is an encrypted ${nameOf(where.shape)}, where bool or an array of bool was expected.`,
    );
  }
  const shape = {
    scalar: resultTypeOf(reduction, column.shape.scalar),
    lengths: [...(where?.shape.lengths ?? []), ...column.shape.lengths],
    isPlain: false,
  };
  checkTotals(elementCount(shape));
  return { reduction, operands: where ? [column, where] : [column], shape: checkShape(shape) };
}

function readOptions(
  caller: string,
  options: unknown,
  others: readonly string[],
): Omit<ReductionCall, 'terms'> {
  const watchers = readWatchers(caller, options, [...others, 'rerandomize']);
  const { rerandomize } = options as { rerandomize?: unknown };
  return { watchers, rerandomize };
}

export function readReduction(
  reduction: unknown,
  column: unknown,
  options: unknown,
  open: Open,
): ReductionCall {
  const kind = readKind(reduction, (choices) => `reduce takes ${choices} first`);
  const settings = readOptions('reduce', options, ['where']);
  const { where } = options as { where?: unknown };
  const own = open(column, 'The column to reduce');
  const term = termOf(kind, own, where === undefined ? undefined : open(where, "The option 'where'"));
  commonLength(term.operands);
  return { ...settings, terms: [term] };
}

/**
 * Terms of the form { reduction, [field], where }, in the list that `subject` names. `open` is told which of the two
 * fields it has.
 */
export function readTerms(
  subject: string,
  given: unknown,
  field: string,
  open: (value: unknown, what: string, field: string) => Operand,
): CheckedTerm[] {
  const form = `{ reduction, ${field}, where }`;
  if (!Array.isArray(given))
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `${subject} must be an array of ${form}, not ${kindOf(given)}.`,
    );
  checkTotals(given.length);
  const terms = Array.from(given, (term: unknown, index) => {
    if (!isRecord(term))
      throw new CipherloomError('INVALID_ARGUMENT', `Term ${index} must be ${form}, not ${kindOf(term)}.`);
    checkOptions(`Term ${index}`, term, ['reduction', field, 'where']);
    const opened = (name: string): Operand => open(term[name], `The '${name}' of term ${index}`, name);
    const kind = readKind(term.reduction, (choices) => `The 'reduction' of term ${index} must be ${choices}`);
    return termOf(kind, opened(field), term.where === undefined ? undefined : opened('where'));
  });
  checkTotals(sumOf(terms, ({ shape }) => elementCount(shape)));
  commonLength(terms.flatMap(({ operands }) => operands));
  return terms;
}

export function readReductions(given: unknown, options: unknown, open: Open): ReductionCall {
  const settings = readOptions('reduceAll', options, []);
  const terms = readTerms("reduceAll's first argument", given, 'column', open);
  return { ...settings, terms };
}

/** The distinct operands of some terms, and the terms with those as numbers. Operands of one column have one list of parts. */
export function numbered(checked: readonly CheckedTerm[]): { operands: Operand[]; terms: Term[] } {
  const [operands, numbers] = [[] as Operand[], new Map<unknown, number>()];
  const numberOf = (operand: Operand): number =>
    remembered(numbers, 'parts' in operand ? operand.parts : operand, () => operands.push(operand) - 1);
  const terms = checked.map(({ reduction, operands: own }) => {
    const [column, where] = own.map(numberOf);
    return { reduction, column, where };
  });
  return { operands, terms };
}
