/** Runs a circuit's function once, on symbolic values, and keeps what its outputs need. */
import { listSteps, type Step } from '../../circuit/graph.ts';
import { times } from '../../support/arrays.ts';
import { CipherloomError, kindOf } from '../../support/errors.ts';
import { isRecord } from '../../support/options.ts';
import { nest } from './clear-values.ts';
import { checkSeeds, type Definition, type NamedCall, type Port, SizeLimit } from './definition.ts';
import { INPUT, inputWire, traceWithin, type Wire } from './tracer.ts';
import { checkShape, elementCount, MAX_NESTING, nameOf, type Shape, shapeOf } from './types.ts';
import { Value } from './value.ts';

const invalid = (message: string): CipherloomError => new CipherloomError('INVALID_CIRCUIT', message);

function readInputs(declared: unknown): Port[] {
  if (!isRecord(declared)) {
    throw invalid(`A circuit's inputs are an object of types, such as { x: 'u8' }, not ${kindOf(declared)}.`);
  }
  return Object.entries(declared).map(([name, type]) => {
    try {
      return { name, shape: shapeOf(type) };
    } catch (error) {
      const { code, message } = error as CipherloomError;
      throw new CipherloomError(code, `Input '${name}': ${message}`);
    }
  });
}

/** Appends the wires of one output to `wires`, and returns its shape. */
function readOutput(output: unknown, path: string, wires: Wire[], depth = 0): Shape {
  if (output instanceof Value) {
    wires.push(output.wire);
    return { scalar: output.wire.type, lengths: [], isPlain: false };
  }
  if (!Array.isArray(output)) {
    throw invalid(
      `Output ${path} must be a value or an array of values, not ${kindOf(output)}. ` +
        "Give each value a name of its own, and a constant a type, as in constant('u8', 1).",
    );
  }
  if (output.length === 0) throw invalid(`Output ${path} is an empty array, which has no type.`);
  if (depth === MAX_NESTING)
    throw new CipherloomError('TOO_LARGE', `Output ${path} is nested more than ${MAX_NESTING} deep.`);
  const shapes = Array.from(output, (element, index) =>
    readOutput(element, `${path}[${index}]`, wires, depth + 1),
  );
  const name = nameOf(shapes[0]);
  const odd = shapes.findIndex((shape) => nameOf(shape) !== name);
  if (odd >= 0) {
    throw new CipherloomError(
      'TYPE_MISMATCH',
      `Output ${path} mixes types: element 0 is ${name} and element ${odd} is ${nameOf(shapes[odd])}.`,
    );
  }
  return checkShape({ ...shapes[0], lengths: [output.length, ...shapes[0].lengths] });
}

export function trace(declared: unknown, body: unknown): Definition {
  const inputs = readInputs(declared);
  if (typeof body !== 'function')
    throw invalid(`A circuit's second argument is its function, not ${kindOf(body)}.`);
  const limit = new SizeLimit();
  for (const port of inputs) limit.addPort(port);

  const inputWires = inputs.map(({ shape }) => times(elementCount(shape), () => inputWire(shape.scalar)));
  const values = inputs.map(({ name, shape }, index) => [
    name,
    nest(
      shape,
      inputWires[index].map((wire) => new Value(wire)),
    ),
  ]);
  const returned: unknown = traceWithin(limit, () => body(Object.fromEntries(values)));
  if (returned instanceof Promise)
    throw invalid("A circuit's function must not be async: it is traced once, at once.");
  if (!isRecord(returned) || Object.keys(returned).length === 0) {
    const given = isRecord(returned) ? 'an empty object' : kindOf(returned);
    throw invalid(`A circuit's function must return its outputs by name, such as { total }, not ${given}.`);
  }

  const outputs = Object.entries(returned).map(([name, output]) => {
    const wires: Wire[] = [];
    const port = { name, shape: readOutput(output, `'${name}'`, wires), wires };
    limit.addPort(port);
    return port;
  });
  const { steps, numberOf } = listSteps(
    inputWires.flat().map((wire) => wire.node),
    outputs.flatMap(({ wires }) => wires),
    (operation) => operation === INPUT,
  );
  return checkSeeds({
    inputs,
    steps: steps as Step<NamedCall>[],
    outputs: outputs.map(({ name, shape, wires }) => ({ name, shape, values: wires.map(numberOf) })),
  });
}
