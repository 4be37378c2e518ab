/** Runs a circuit's function once, on symbolic vectors, and keeps what its outputs need. */
import { CipherloomError, kindOf } from '../../support/errors.ts';
import { toInteger } from '../../support/integers.ts';
import { isPrime } from '../../support/modular.ts';
import { checkOptions, isRecord } from '../../support/options.ts';
import { MIN_DEGREE, type SchemeName } from '../core/parameters.ts';
import { constantsOfFit, fitOfConstants, MAX_POLYNOMIAL_DEGREE, truncated } from '../plan/chebyshev.ts';
import type { Definition, Port, Rules } from '../plan/definition.ts';
import { driftOf } from '../plan/lower.ts';
import { shapeOf } from '../types.ts';
import { Tracer } from './tracer.ts';
import { Matrix, Value } from './value.ts';

const DEFAULT_TOLERANCE = 1e-4;

const invalid = (message: string): CipherloomError => new CipherloomError('INVALID_CIRCUIT', message);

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

function readPorts(scheme: SchemeName, declared: unknown): Port[] {
  if (!isRecord(declared)) {
    throw invalid(
      `A circuit's inputs are an object of types, such as { x: vector(8, { range: [0, 9] }) }, not ${kindOf(declared)}.`,
    );
  }
  return Object.entries(declared).map(([name, type]) => {
    try {
      return { name, shape: shapeOf(scheme, type) };
    } catch (error) {
      const { code, message } = error as CipherloomError;
      throw new CipherloomError(code, `Input '${name}': ${message}`);
    }
  });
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
  throw invalid(
    `This circuit's error may be ${drift.toPrecision(2)} with any keys, and its tolerance is ${tolerance}. ${cause} or raise the tolerance.`,
  );
}

export function trace(rules: Rules, declared: unknown, body: unknown): Definition {
  const ports = readPorts(rules.scheme, declared);
  if (typeof body !== 'function')
    throw invalid(`A circuit's second argument is its function, not ${kindOf(body)}.`);
  const tracer = new Tracer(rules, ports);
  const values = tracer.inputs.map((wire, index) => [
    ports[index].name,
    wire.shape.columns ? new Matrix(wire) : new Value(wire),
  ]);
  const returned: unknown = body(Object.fromEntries(values));
  if (returned instanceof Promise)
    throw invalid("A circuit's function must not be async: it is traced once, at once.");
  if (!isRecord(returned) || Object.keys(returned).length === 0) {
    const given = isRecord(returned) ? 'an empty object' : kindOf(returned);
    throw invalid(`A circuit's function must return its outputs by name, such as { total }, not ${given}.`);
  }
  const definition = tracer.finish(
    Object.entries(returned).map(([name, output]) => {
      if (output instanceof Value) return [name, output.wire];
      throw invalid(
        `Output '${name}' must be a vector of the circuit, not ${kindOf(output)}. Give each vector a name of its own.`,
      );
    }),
  );
  return rules.tolerance === undefined ? definition : withinTolerance(definition, rules.tolerance);
}
