/**
 * A function that no one polynomial follows, cut at its sharpest bends. With cuts c, it is the sum of each piece's
 * polynomial at x clamped to that piece, less the function's values at the cuts. A clamp is relu(x - c) - relu(x - c').
 * Where the function starts or ends vertically, as a root or an arc does, its piece is a polynomial in the square root of
 * the distance from that end.
 */
import { times } from '../../support/arrays.ts';
import { CipherloomError } from '../../support/errors.ts';
import { constantsOfFit, type Fit, fitFunction, fitOfConstants } from './semantics/chebyshev.ts';
import { byOutputName, type Definition } from './semantics/definition.ts';
import { magnitudeOf } from './semantics/numbers.ts';
import { Tracer, type Wire } from './tracer.ts';
import { Value } from './value.ts';

type Compute = (x: number) => number;

const MAX_PIECES = 6;
/** A piece is followed well enough within this share of the tolerance. */
const PIECE_SHARE = 1 / 16;
const GRID_STEPS = 4096;
/** A bend this near an end, as a share of the piece, is at that end, where no cut removes it. */
const NEAREST_CUT = 2 ** -20;

/** Looks ever closer at the largest second difference, for as long as that stays above the function's rounding. */
function sharpestBend(compute: Compute, { interval, range }: Fit): number {
  let [left, right] = interval;
  for (let steps = GRID_STEPS, looks = 0; looks < 32; steps = 8, looks++) {
    const places = times(steps + 1, (index) => Math.min(right, left + ((right - left) * index) / steps));
    const values = places.map((x) => compute(x));
    const bends = times(
      steps - 1,
      (index) => Math.abs(values[index] - 2 * values[index + 1] + values[index + 2]) || 0,
    );
    const sharpest = Math.max(...bends);
    if (sharpest <= 2 ** -44 * magnitudeOf(range)) break;
    [left, right] = [places[bends.indexOf(sharpest)], places[bends.indexOf(sharpest) + 2]];
  }
  return (left + right) / 2;
}

interface Piece {
  readonly interval: Fit['interval'];
  /** Of x, or of the square root of its distance from `rootedAt`, which is an end of the interval. */
  readonly fit: Fit;
  readonly rootedAt?: number;
}

const pieceOn = (compute: Compute, interval: Fit['interval']): Piece => ({
  interval,
  fit: fitFunction(compute, interval),
});

function rootedPiece(compute: Compute, interval: Fit['interval'], end: number): Piece {
  const [from, to] = interval;
  const placeOf = (root: number): number =>
    end === from ? Math.min(to, from + root ** 2) : Math.max(from, to - root ** 2);
  const fit = fitFunction((root) => compute(placeOf(root)), [0, Math.sqrt(to - from)]);
  return { interval, fit, rootedAt: end };
}

/** In order. Undefined if a few pieces do not do. */
function piecesOf(compute: Compute, whole: Fit, allowed: number): Piece[] | undefined {
  const isClose = ({ fit }: Piece): boolean =>
    fit.error <= Math.max(allowed, 2 ** -40 * magnitudeOf(whole.range));
  const pieces: Piece[] = [{ interval: whole.interval, fit: whole }];
  for (let place = 0; place < pieces.length; ) {
    const piece = pieces[place];
    if (isClose(piece)) {
      place++;
      continue;
    }
    const [[from, to], bend] = [piece.interval, sharpestBend(compute, piece.fit)];
    const end = piece.interval.find((each) => Math.abs(bend - each) <= NEAREST_CUT * (to - from));
    // A function that is vertical at a cut needs that cut's relu to twice the digits, which is slow to try and seldom fits.
    if (end !== undefined && !whole.interval.includes(end)) return undefined;
    const rooted = end === undefined ? undefined : rootedPiece(compute, piece.interval, end);
    if (rooted && isClose(rooted)) {
      pieces[place] = rooted;
      continue;
    }
    if (pieces.length === MAX_PIECES || (rooted && pieces.length > 1)) return undefined;
    // The other end may be vertical too, and a cut in the middle parts the two.
    const cut = rooted ? (from + to) / 2 : bend;
    pieces.splice(place, 1, pieceOn(compute, [from, cut]), pieceOn(compute, [cut, to]));
  }
  return pieces;
}

function joined(x: Value<'real'>, compute: Compute, pieces: readonly Piece[], range: Fit['range']): Wire {
  const ramps = pieces.map(({ interval: [from] }, index) => (index === 0 ? x.sub(from) : x.sub(from).relu()));
  const terms = pieces.map(({ interval, fit, rootedAt }, index) => {
    const [from] = interval;
    const ramp = ramps[index + 1] ? ramps[index].sub(ramps[index + 1]) : ramps[index];
    const clamped = ramp.add(from).apply<'real'>('settle', [], { constants: interval });
    const distance = (end: number): Value<'real'> =>
      end === from ? clamped.sub(end) : clamped.neg().add(end);
    const operand = rootedAt === undefined ? clamped : distance(rootedAt).sqrt();
    const term = operand.apply<'real'>('approximate', [], { constants: constantsOfFit(fit) });
    return index === 0 ? term : term.sub(compute(from));
  });
  return terms.reduce((sum, term) => sum.add(term)).apply('settle', [], { constants: range }).wire;
}

/** The circuit with its poor fits cut into pieces, or undefined if it has none that can be. `original` traced it. */
export function withPieces(
  definition: Definition,
  original: Tracer,
  tolerance: number,
): Definition | undefined {
  const tracer = new Tracer(original.rules, definition.inputs);
  const wires = [...tracer.inputs];
  let isChanged = false;
  try {
    for (const { operation, operands } of definition.steps) {
      const given = operands.map((operand) => wires[operand]);
      const compute = original.fitted.get(operation);
      const fit = compute && fitOfConstants(operation.constants);
      const pieces = (fit && piecesOf(compute, fit, PIECE_SHARE * tolerance)) ?? [];
      const isCut = pieces.some((piece) => piece.fit !== fit);
      isChanged ||= isCut;
      wires.push(
        fit && isCut
          ? joined(new Value(given[0]), compute, pieces, fit.range)
          : tracer.record(operation.name, given, operation),
      );
    }
  } catch (error) {
    // A cut may fall on a place where the function has no value.
    if (error instanceof CipherloomError) return undefined;
    throw error;
  }
  const outputs = byOutputName(definition.outputs, ({ value }) => wires[value]);
  return isChanged ? tracer.finish(Object.entries(outputs)) : undefined;
}
