/** From the parser's expressions to ours. */
import type { A_Const, A_Expr, CaseExpr, ColumnRef, Node, TypeCast } from 'libpg-query';
import { parsePlainDecimal } from '../../support/decimal.ts';
import { isSameName } from '../names.ts';
import { bindCall, coalesced, rounded } from './calls.ts';
import { intervalIn, lastNameOf, moved } from './dates.ts';
import type { Expression } from './expressions.ts';
import { kindOfNode, positionOf } from './text.ts';
import { ARITHMETIC, COMPARISONS, type Typing } from './typing.ts';
import { fraction, fractionOfDecimal } from './values.ts';

/** Of operators within one another. Each WHEN of a CASE counts as one. */
const MAX_DEPTH = 300;

const UNSUPPORTED: Record<string, [what: string, remedy?: string]> = {
  SubLink: ['a subquery', 'Run it first, and write its answer as a literal.'],
  ParamRef: ['a parameter', 'Write its value: literals are encrypted.'],
  A_ArrayExpr: ['ARRAY'],
  A_Indirection: ['a subscript'],
  RowExpr: ['a row of several values'],
  CollateClause: ['COLLATE', 'Text is compared by its bytes.'],
  AEXPR_OP_ANY: ['ANY', 'Use IN.'],
  AEXPR_OP_ALL: ['ALL', 'Use NOT IN.'],
  AEXPR_ILIKE: ['ILIKE', 'Text is compared by its bytes, so name each spelling.'],
  AEXPR_SIMILAR: ['SIMILAR TO'],
  AEXPR_BETWEEN_SYM: ['BETWEEN SYMMETRIC'],
  AEXPR_NOT_BETWEEN_SYM: ['BETWEEN SYMMETRIC'],
};

/** Given the column of a name, if there is one, it may give an item of the select list in its place. */
export type Aliases = (name: string, column: Expression | undefined, at: number) => Expression | undefined;

const itemsOf = (node: Node | undefined): Node[] => (node && 'List' in node && node.List.items) || [];

export class Binder {
  private depth = 0;

  constructor(
    private readonly typing: Typing,
    private aliases?: Aliases,
  ) {}

  bind(node: Node | undefined): Expression {
    const bound = this.depth++ > MAX_DEPTH ? undefined : this.dispatch(node as Node);
    this.depth--;
    if (bound && bound.depth <= MAX_DEPTH) return bound;
    return this.typing.text.fail(
      'TOO_LARGE',
      positionOf(node),
      `an expression may be nested ${MAX_DEPTH} deep, and each WHEN of a CASE counts as one.`,
    );
  }

  condition(node: Node | undefined, what: string): Expression {
    const bound = this.bind(node);
    return bound.type === 'boolean' ? bound : this.typing.condition(bound, what, positionOf(node));
  }

  private dispatch(node: Node): Expression {
    const { typing } = this;
    const { text, expressions } = typing;
    if ('A_Const' in node) return this.constant(node.A_Const);
    if ('ColumnRef' in node) return this.column(node.ColumnRef);
    if ('A_Expr' in node) return this.operator(node.A_Expr);
    if ('CaseExpr' in node) return this.cases(node.CaseExpr);
    if ('TypeCast' in node) return this.cast(node.TypeCast);
    if ('FuncCall' in node)
      return bindCall(typing, node.FuncCall, (inner, isInAggregate) => this.within(inner, isInAggregate));
    if ('CoalesceExpr' in node) {
      const { args = [], location = 0 } = node.CoalesceExpr;
      return coalesced(
        typing,
        args.map((each) => this.bind(each)),
        'COALESCE',
        location,
      );
    }
    if ('BoolExpr' in node) {
      const word = String(node.BoolExpr.boolop).replace('_EXPR', '');
      const operands = (node.BoolExpr.args ?? []).map((each) => this.condition(each, word));
      return expressions.apply(word.toLowerCase() as 'and', 'boolean', operands);
    }
    if ('NullTest' in node) {
      const test = expressions.test('isNull', this.bind(node.NullTest.arg));
      return node.NullTest.nulltesttype === 'IS_NULL' ? test : typing.not(test);
    }
    if ('BooleanTest' in node) {
      const kind = String(node.BooleanTest.booltesttype);
      const value = this.condition(node.BooleanTest.arg, kind.replaceAll('_', ' '));
      const test = expressions.test(
        kind.endsWith('UNKNOWN') ? 'isNull' : 'isTrue',
        kind.endsWith('FALSE') ? typing.not(value) : value,
      );
      return kind.includes('NOT') ? typing.not(test) : test;
    }
    const at = positionOf(node);
    const word = text.nameAt(text.indexAt(at));
    // The parser takes a column named `user` for a function.
    const column = 'SQLValueFunction' in node ? typing.scope.find(word, at) : undefined;
    return column ?? text.refuse(at, ...(UNSUPPORTED[kindOfNode(node)] ?? [word.toUpperCase()]));
  }

  /** Within an aggregate, a column comes before an alias of the same name. */
  private within(node: Node | undefined, isInAggregate = false): Expression {
    const { aliases } = this;
    if (isInAggregate) this.aliases = (name, column, at) => column ?? aliases?.(name, column, at);
    const bound = this.bind(node);
    this.aliases = aliases;
    return bound;
  }

  private constant({ isnull, ival, fval, boolval, sval, location: at = 0 }: A_Const): Expression {
    const { text, expressions } = this.typing;
    if (isnull) return expressions.fixed(null);
    if (ival) return expressions.literal(fraction(BigInt(ival.ival ?? 0)), 'integer', at);
    if (boolval) return expressions.literal(boolval.boolval ?? false, 'boolean', at);
    if (sval) return expressions.literal((sval.sval ?? '').normalize(), 'text', at);
    if (!fval) return text.refuse(at, 'a string of bits');
    const digits = String(fval.fval).replaceAll('_', '');
    const value = digits.length <= 1000 ? parsePlainDecimal(digits) : undefined;
    if (!value)
      return text.fail(
        'VALUE_OUT_OF_RANGE',
        at,
        'a number must be in decimal, with up to 1,000 digits and an exponent of up to 400.',
      );
    return expressions.literal(fractionOfDecimal(value), /^-?\d+$/.test(digits) ? 'integer' : 'decimal', at);
  }

  private column({ fields = [], location: at = 0 }: ColumnRef): Expression {
    const { text, scope } = this.typing;
    if (fields.length > 2) text.refuse(at, 'a name with a schema');
    if (fields.some((field) => 'A_Star' in field)) text.refuse(at, "'*' within an expression");
    const index = text.indexAt(at);
    const table = fields.length === 2 ? scope.tableNamed(text.nameAt(index), at) : undefined;
    const name = text.nameAt(index + 2 * (fields.length - 1));
    const column = scope.find(name, at, table);
    // A column that is only spelt like the name gives way to an alias that has it.
    const rival = column && isSameName(scope.nameOf(column) as string, name) ? column : undefined;
    const item = table === undefined ? this.aliases?.(name, rival, at) : undefined;
    return item ?? column ?? scope.unknown(name, at, table);
  }

  private operator(node: A_Expr): Expression {
    const { typing } = this;
    const { text, expressions } = typing;
    const { kind = 'AEXPR_OP', lexpr, rexpr, location: at = 0 } = node;
    if (UNSUPPORTED[kind]) text.refuse(at, ...UNSUPPORTED[kind]);
    const symbol = lastNameOf(node.name);
    if (kind === 'AEXPR_OP') return this.infix(symbol === '==' ? '=' : symbol, lexpr, rexpr, at);
    const left = this.bind(lexpr);
    const against = (own: string, other: Node | undefined): Expression =>
      typing.compare(own, left, this.bind(other), at);
    let test: Expression;
    if (kind === 'AEXPR_NULLIF')
      return typing.choose([against('=', rexpr)], [expressions.fixed(null), left], 'NULLIF', at);
    if (kind === 'AEXPR_LIKE') test = this.like(left, rexpr, at);
    else if (kind === 'AEXPR_IN')
      test = expressions.apply(
        'or',
        'boolean',
        itemsOf(rexpr).map((item) => against('=', item)),
      );
    else if (kind.endsWith('BETWEEN'))
      test = expressions.test('and', against('>=', itemsOf(rexpr)[0]), against('<=', itemsOf(rexpr)[1]));
    else {
      const right = this.bind(rexpr);
      const areNull = expressions.test(
        'and',
        expressions.test('isNull', left),
        expressions.test('isNull', right),
      );
      test = expressions.test(
        'or',
        expressions.test('isTrue', typing.compare('=', left, right, at)),
        areNull,
      );
    }
    return kind === 'AEXPR_DISTINCT' || ['<>', '!~~', 'NOT BETWEEN'].includes(symbol)
      ? typing.not(test)
      : test;
  }

  private infix(symbol: string, left: Node | undefined, right: Node | undefined, at: number): Expression {
    const { typing } = this;
    if (COMPARISONS.includes(symbol) && left)
      return typing.compare(symbol, this.bind(left), this.bind(right), at);
    const isSum = symbol === '+' || symbol === '-';
    if (!Object.hasOwn(ARITHMETIC, symbol) || (!left && !isSum)) {
      const remedy = symbol.includes('`')
        ? 'Names go in double quotes.'
        : /.[+-]$/.test(symbol)
          ? 'Put a space before the sign.'
          : '';
      return typing.text.refuse(at, `the operator ${symbol}`, remedy);
    }
    const [before, after] = [intervalIn(left), intervalIn(right)];
    if (left && after && isSum) return moved(typing, this.bind(left), after, symbol === '+' ? 1 : -1, at);
    if (before && symbol === '+') return moved(typing, this.bind(right), before, 1, at);
    if (left) return typing.arithmetic(symbol, this.bind(left), this.bind(right), at);
    return typing.arithmetic(
      symbol,
      typing.expressions.fixed(0n),
      typing.number(this.bind(right), `'${symbol}'`, at),
      at,
    );
  }

  private like(value: Expression, node: Node | undefined, at: number): Expression {
    const { typing } = this;
    const { text, expressions } = typing;
    const call =
      node && 'FuncCall' in node && lastNameOf(node.FuncCall.funcname) === 'like_escape'
        ? node.FuncCall
        : undefined;
    const [pattern, escaper] = (call?.args ?? [node]).map((each) => {
      const bound = this.bind(each);
      if (bound.op === 'constant' && (bound.type === 'text' || bound.type === 'null'))
        return bound.value as string | null;
      return text.refuse(positionOf(each), 'LIKE with a pattern that is not text in quotes');
    });
    if (value.type !== 'text' && value.type !== 'null') typing.mismatch(at, 'LIKE', 'text', value);
    if (pattern === null || escaper === null) return expressions.fixed(null);
    let [prefix, isOpen, isEscaped] = ['', false, false];
    for (const character of pattern) {
      const isSpecial = !isEscaped && (character === '%' || character === escaper);
      if ((isOpen && character !== '%') || (!isEscaped && character === '_'))
        text.refuse(
          at,
          'LIKE with _, or with % before the end,',
          "It tests prefixes, as in LIKE 'Mc%'. For a real underscore, write LIKE 'a!_%' ESCAPE '!'.",
        );
      if (!isSpecial) prefix += character;
      isEscaped = isSpecial && character === escaper;
      isOpen ||= isSpecial && !isEscaped;
    }
    if (isEscaped || [...(escaper ?? '')].length > 1)
      text.fail('INVALID_QUERY', at, 'an ESCAPE is one character, and cannot end its pattern.');
    return expressions.apply(
      isOpen ? 'startsWith' : 'equal',
      'boolean',
      [value, expressions.literal(prefix, 'text', at)],
      at,
    );
  }

  private cases({ arg, args = [], defresult, location: at = 0 }: CaseExpr): Expression {
    const { typing } = this;
    const subject = arg && this.bind(arg);
    const cases = args.flatMap((each) => ('CaseWhen' in each ? [each.CaseWhen] : []));
    const conditions = cases.map(({ expr, location = 0 }) =>
      subject ? typing.compare('=', subject, this.bind(expr), location) : this.condition(expr, 'WHEN'),
    );
    const results = cases.map(({ result }) => this.bind(result));
    return typing.choose(
      conditions,
      [...results, defresult ? this.bind(defresult) : typing.expressions.fixed(null)],
      'CASE',
      at,
    );
  }

  /** Numbers are exact whatever their type, so a cast changes only how one is returned, unless it rounds to fewer places. */
  private cast(cast: TypeCast): Expression {
    const { typing } = this;
    const { text, expressions } = typing;
    const [name, at] = [lastNameOf(cast.typeName?.names), positionOf(cast)];
    if (name === 'interval') text.refuse(at, 'an INTERVAL that is not added to a date');
    const value = typing.coerced(this.bind(cast.arg), name === 'date' ? 'date' : 'text', at);
    const isPlain = !cast.typeName?.typmods && !cast.typeName?.arrayBounds;
    if (isPlain && (value.type === 'null' || (name === 'date' && value.type === 'date'))) return value;
    if (isPlain && /^(int[248]?|hugeint)$/.test(name) && ['integer', 'boolean'].includes(value.type))
      return typing.number(value, 'CAST', at);
    if (isPlain && /^(float[48]|double|numeric)$/.test(name))
      return expressions.apply(
        'multiply',
        'decimal',
        [typing.number(value, 'CAST', at), expressions.fixed(1n)],
        at,
      );
    const [digits, places] = (cast.typeName?.typmods ?? []).map((node) =>
      'A_Const' in node ? (node.A_Const.ival?.ival ?? 0) : -1,
    );
    if (name === 'numeric' && digits > 0 && !cast.typeName?.arrayBounds) {
      const number = typing.number(value, 'CAST', at);
      const exact = rounded(typing, number, expressions.fixed(BigInt(places ?? 0)), at);
      return expressions.apply('multiply', 'decimal', [exact, expressions.fixed(1n)], at);
    }
    const written =
      cast.typeName?.location === undefined || cast.typeName.location < 0
        ? name
        : text.nameAt(text.indexAt(cast.typeName.location));
    return text.refuse(
      at,
      `CAST to ${written.toUpperCase()}`,
      'Numbers need no cast, ROUND rounds them, and a date is written in quotes.',
    );
  }
}
