/** Runs a circuit's function once, on symbolic values, and keeps what its outputs need. */
import { listSteps, type Step } from '../../circuit/graph.ts';
import { invalidCircuit, readPorts, runBody } from '../../circuit/trace.ts';
import { CipherloomError, kindOf } from '../../support/errors.ts';
import { warnOfUnused } from './conditions.ts';
import { checkSeeds, type Definition, type NamedCall, SizeLimit } from './definition.ts';
import { symbolicInputs } from './symbolic-inputs.ts';
import { INPUT, noteUse, type Tracing, traceWithin, type Wire } from './tracer.ts';
import { checkShape, MAX_NESTING, nameOf, type Shape, shapeOf } from './types.ts';
import { Value } from './value.ts';

/** Appends the wires of one output to `wires`, and returns its shape. */
function readOutput(output: unknown, path: string, wires: Wire[], depth = 0): Shape {
  if (output instanceof Value) {
    noteUse(output.wire);
    wires.push(output.wire);
    return { scalar: output.wire.type, lengths: [], isPlain: false };
  }
  if (!Array.isArray(output)) {
    throw invalidCircuit(
      `Output ${path} must be a value or an array of values, not ${kindOf(output)}. ` +
        "Give each value a name of its own, and a constant a type, as in constant('u8', 1).",
    );
  }
  if (output.length === 0) throw invalidCircuit(`Output ${path} is an empty array, which has no type.`);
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

/** `isWritten` says that a person wrote the function, who may have tested a condition in JavaScript by mistake. */
export function trace(declared: unknown, body: unknown, isWritten = true): Definition {
  const inputs = readPorts(declared, shapeOf, "'u8'");
  const limit = new SizeLimit();
  for (const port of inputs) limit.addPort(port);

  const { nodes, values, conditionsRead } = symbolicInputs(inputs, limit);
  const tracing: Tracing = { limit, unusedConditions: new Set(), usedInputs: new Set() };
  const outputs = traceWithin(tracing, () =>
    runBody(body, values).map(([name, output]) => {
      const wires: Wire[] = [];
      const port = { name, shape: readOutput(output, `'${name}'`, wires), wires };
      limit.addPort(port);
      return port;
    }),
  );
  const unusedInputs = [...conditionsRead].filter((node) => !tracing.usedInputs.has(node));
  const unused = tracing.unusedConditions.size + unusedInputs.length;
  if (isWritten && unused > 0) warnOfUnused(unused, body);

  const { steps, numberOf } = listSteps(
    nodes,
    outputs.flatMap(({ wires }) => wires),
    (operation) => operation === INPUT,
  );
  return checkSeeds({
    inputs,
    steps: steps as Step<NamedCall>[],
    outputs: outputs.map(({ name, shape, wires }) => ({ name, shape, values: wires.map(numberOf) })),
  });
}
