/** Runs a circuit's function once, on symbolic vectors, and keeps what its outputs need. */
import { invalidCircuit, readPorts, runBody } from '../../circuit/trace.ts';
import { CipherloomError, kindOf } from '../../support/errors.ts';
import { toInteger } from '../../support/integers.ts';
import { isPrime } from '../../support/modular.ts';
import { checkOptions } from '../../support/options.ts';
import { MIN_DEGREE, type SchemeName } from '../core/parameters.ts';
import { driftOf } from '../plan/lower.ts';
import { shapeOf } from '../types.ts';
import { constantsOfFit, fitOfConstants, MAX_POLYNOMIAL_DEGREE, truncated } from './semantics/chebyshev.ts';
import type { Definition, Rules } from './semantics/definition.ts';
import { Tracer } from './tracer.ts';
import { Matrix, Value } from './value.ts';

const DEFAULT_TOLERANCE = 1e-4;

export function rulesOf(scheme: SchemeName, options: unknown): Rules {
  checkOptions('circuit', options, [scheme === 'bfv' ? 'plainModulus' : 'tolerance']);
  const { tolerance = DEFAULT_TOLERANCE, plainModulus: given } = options as Record<string, unknown>;
  if (scheme === 'ckks') {
    if (Number.isFinite(tolerance) && (tolerance as number) > 0)
      return { scheme, tolerance: tolerance as number };
    throw new CipherloomError('INVALID_ARGUMENT', 'The tolerance must be a number above zero.');
  }
  if (given === undefined) return { scheme };
  const plainModulus = toInteger(given, 'The plain modulus');
  if (plainModulus < 2n ** 31n && plainModulus % BigInt(2 * MIN_DEGREE) === 1n && isPrime(plainModulus))
    return { scheme, plainModulus };
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `The plain modulus ${plainModulus} gives no slots: it must be a prime below 2^31 that is 1 modulo twice the ring degree. ` +
      '65537 and 786433 suit most rings. Leave it out for exact results of any size.',
  );
}

/** With each approximation cut to this error. One on a plain value costs nothing, and stays whole. */
function withFitsCutTo(definition: Definition, allowed: number): Definition {
  const steps = definition.steps.map((step) => {
    const { operation, operands } = step;
    if (operation.name !== 'approximate' || definition.shapes[operands[0]].isPlain) return step;
    const constants = constantsOfFit(truncated(fitOfConstants(operation.constants), allowed));
    return { operands, operation: { ...operation, constants } };
  });
  return { ...definition, steps };
}

/** Approximations get half of the tolerance, if they can make do with it. The rest is for noise. */
function withinTolerance(definition: Definition, tolerance: number): Definition {
  const hasFits = definition.steps.some(({ operation }) => operation.name === 'approximate');
  let [cut, drift] = [definition, Infinity];
  for (
    let allowed = tolerance / 2, tries = hasFits ? 12 : 1;
    tries > 0 && !(drift <= tolerance / 2);
    tries--
  ) {
    cut = withFitsCutTo(definition, allowed);
    drift = driftOf(cut);
    allowed *= Math.max(2 ** -20, (0.45 * tolerance) / drift) || 0;
  }
  if (drift <= 0.9 * tolerance) return cut;
  const cause = hasFits
    ? `Polynomials of degree ${MAX_POLYNOMIAL_DEGREE} follow its functions no better. Narrow the ranges, smooth the functions,`
    : 'Its values are too large for doubles to be that precise. Narrow the ranges,';
  throw invalidCircuit(
    `This circuit's error may be ${drift.toPrecision(2)} with any keys, and its tolerance is ${tolerance}. ${cause} or raise the tolerance.`,
  );
}

export function trace(rules: Rules, declared: unknown, body: unknown): Definition {
  const ports = readPorts(declared, (type) => shapeOf(rules.scheme, type), 'vector(8, { range: [0, 9] })');
  const tracer = new Tracer(rules, ports);
  const values = tracer.inputs.map((wire, index) => [
    ports[index].name,
    wire.shape.columns ? new Matrix(wire) : new Value(wire),
  ]);
  const definition = tracer.finish(
    runBody(body, Object.fromEntries(values)).map(([name, output]) => {
      if (output instanceof Value) return [name, output.wire];
      throw invalidCircuit(
        `Output '${name}' must be a vector of the circuit, not ${kindOf(output)}. Give each vector a name of its own.`,
      );
    }),
  );
  return rules.tolerance === undefined ? definition : withinTolerance(definition, rules.tolerance);
}
