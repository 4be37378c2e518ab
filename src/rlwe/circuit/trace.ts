/** Runs a circuit's function once, on symbolic vectors, and keeps what its outputs need. */
import { invalidCircuit, readPorts, runBody } from '../../circuit/trace.ts';
import { CipherloomError, kindOf } from '../../support/errors.ts';
import { toInteger } from '../../support/integers.ts';
import { isPrime } from '../../support/modular.ts';
import { checkOptions } from '../../support/options.ts';
import { MIN_DEGREE, type SchemeName } from '../core/parameters.ts';
import { shapeOf } from '../types.ts';
import { withinTolerance } from './allowances.ts';
import { withPieces } from './piecewise.ts';
import type { Definition, Rules } from './semantics/definition.ts';
import { Tracer } from './tracer.ts';
import { Matrix, Value } from './value.ts';

const DEFAULT_TOLERANCE = 1e-4;

export function rulesOf(scheme: SchemeName, options: unknown): Rules {
  checkOptions('circuit', options, scheme === 'bfv' ? ['plainModulus'] : ['tolerance', 'functionTolerance']);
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

/** The tolerance that a circuit's polynomials are made for. It shapes only those, so it is not stored. */
function toleranceOfFunctions({ tolerance }: Rules, given: unknown): number | undefined {
  if (given === undefined) return tolerance;
  if (typeof given === 'number' && given > 0 && given <= (tolerance as number)) return given;
  throw new CipherloomError(
    'INVALID_ARGUMENT',
    `The option 'functionTolerance' must be a number above zero, and at most the tolerance, ${tolerance}.`,
  );
}

export function trace(
  rules: Rules,
  declared: unknown,
  body: unknown,
  functionTolerance?: unknown,
): Definition {
  const tolerance = toleranceOfFunctions(rules, functionTolerance);
  const ports = readPorts(declared, (type) => shapeOf(rules.scheme, type), 'vector(8, { range: [0, 9] })');
  const tracer = new Tracer(rules, ports);
  const values = tracer.inputs.map((wire, index) => [
    ports[index].name,
    wire.shape.columns ? new Matrix(wire) : new Value(wire),
  ]);
  const definition = tracer.finish(
    runBody(body, Object.fromEntries(values)).map(([name, output]) => {
      if (output instanceof Value) return [name, output.wire];
      const isArray =
        Array.isArray(output) &&
        output.length > 0 &&
        Array.from(output).every((each) => each instanceof Value);
      if (isArray) return [name, output.map(({ wire }) => wire)];
      const given = Array.isArray(output) ? 'an array that is empty or holds something else' : kindOf(output);
      throw invalidCircuit(
        `Output '${name}' must be a vector of the circuit, or an array of them, not ${given}.`,
      );
    }),
  );
  if (tolerance === undefined) return definition;
  const whole = withinTolerance(definition, tolerance);
  if (!(whole instanceof Error)) return whole;
  const pieces = tracer.fitted.size > 0 ? withPieces(definition, tracer, tolerance) : undefined;
  const cut = pieces && withinTolerance(pieces, tolerance);
  if (!cut || cut instanceof Error) throw whole;
  return cut;
}
