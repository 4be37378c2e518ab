/**
 * A function that no one polynomial follows, cut at its sharpest bends. With cuts c, it is the sum of each piece's
 * polynomial at x clamped to that piece, less the function's values at the cuts. A clamp is relu(x - c) - relu(x - c').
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
/** A bend this near an end, as a share of the piece, is a step or a pole there, which no cut removes. */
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

/** In order. Undefined if a few pieces do not do. */
function piecesOf(compute: Compute, whole: Fit, allowed: number): Fit[] | undefined {
  const pieces = [whole];
  for (let place = 0; place < pieces.length; ) {
    const piece = pieces[place];
    if (piece.error <= Math.max(allowed, 2 ** -40 * magnitudeOf(whole.range))) {
      place++;
      continue;
    }
    const [[from, to], cut] = [piece.interval, sharpestBend(compute, piece)];
    if (pieces.length === MAX_PIECES || Math.min(cut - from, to - cut) <= NEAREST_CUT * (to - from))
      return undefined;
    pieces.splice(place, 1, fitFunction(compute, [from, cut]), fitFunction(compute, [cut, to]));
  }
  return pieces;
}

function joined(x: Value<'real'>, compute: Compute, pieces: readonly Fit[], range: Fit['range']): Wire {
  const ramps = pieces.map(({ interval: [from] }, index) => (index === 0 ? x.sub(from) : x.sub(from).relu()));
  const terms = pieces.map((fit, index) => {
    const [from] = fit.interval;
    const clamped = (ramps[index + 1] ? ramps[index].sub(ramps[index + 1]) : ramps[index]).add(from);
    const term = clamped
      .apply('settle', [], { constants: fit.interval })
      .apply<'real'>('approximate', [], { constants: constantsOfFit(fit) });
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
      isChanged ||= pieces.length > 1;
      wires.push(
        fit && pieces.length > 1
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
