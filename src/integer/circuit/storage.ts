/** Circuits as bytes. They are data and never code, and every step is type-checked again when it is read. */
import type { Step } from '../../circuit/graph.ts';
import { type Bytes, corrupt, parseJson, writeContainer } from '../../format/container.ts';
import { readSchemeContainer, whileReading } from '../../format/header.ts';
import { CipherloomError } from '../../support/errors.ts';
import { isRecord } from '../../support/options.ts';
import { OPERATIONS, type OperationName } from '../operations.ts';
import type { Scalar } from '../scalar.ts';
import { checkSeeds, type Definition, type NamedCall, type Port, SizeLimit } from './definition.ts';
import { elementCount, nameOf, scalarOf, shapeNamed } from './types.ts';

/** The label of integer circuits in stored bytes, whichever engine runs them. */
const SCHEME = 'tfhe';

/** Parsing takes several times the text's size in memory, so the text has a limit of its own. */
const MAX_TEXT_BYTES = 2 ** 28;

/** A 2048-bit number has 617 decimal digits. */
const CONSTANT = /^-?\d{1,617}$/;

function checkTextSize(text: Uint8Array): Uint8Array {
  if (text.length <= MAX_TEXT_BYTES) return text;
  throw new CipherloomError(
    'TOO_LARGE',
    `This circuit takes ${text.length} bytes; the limit is ${MAX_TEXT_BYTES}. Split it.`,
  );
}

export function writeCircuit({ inputs, steps, outputs }: Definition): Uint8Array<ArrayBuffer> {
  const json = {
    inputs: inputs.map(({ name, shape }) => ({ name, type: nameOf(shape), plain: shape.isPlain })),
    steps: steps.map(({ operation: { name, type, constants }, operands }) => ({
      op: name,
      of: operands,
      type: type?.name,
      constants: constants.length > 0 ? constants.map(String) : undefined,
    })),
    outputs: outputs.map(({ name, shape, values }) => ({ name, type: nameOf(shape), of: values })),
  };
  return writeContainer('circuit', { scheme: SCHEME }, [
    checkTextSize(new TextEncoder().encode(JSON.stringify(json))),
  ]);
}

function expect(holds: boolean, fault: string): asserts holds {
  if (!holds) throw corrupt('circuit', fault);
}

function recordsIn(list: unknown, what: string): Record<string, unknown>[] {
  expect(Array.isArray(list) && list.every(isRecord), `its ${what} are not a list of objects`);
  return list;
}

class CircuitReader {
  private readonly limit = new SizeLimit();
  /** The type of each value so far. */
  private readonly types: Scalar[] = [];

  read(json: Record<string, unknown>): Definition {
    const inputs = recordsIn(json.inputs, 'inputs').map((input) => {
      const port = this.port(input, input.plain === true);
      for (let count = elementCount(port.shape); count > 0; count--) this.types.push(port.shape.scalar);
      return port;
    });
    const steps = recordsIn(json.steps, 'steps').map((step) => this.step(step));
    const outputs = recordsIn(json.outputs, 'outputs').map((output) => {
      const port = this.port(output, false);
      const values = this.values(output.of);
      const agrees =
        values.length === elementCount(port.shape) &&
        values.every((value) => this.types[value] === port.shape.scalar);
      expect(agrees, "an output's values do not have its type");
      return { ...port, values };
    });
    expect(outputs.length > 0, 'it has no outputs');
    for (const ports of [inputs, outputs]) {
      expect(new Set(ports.map((port) => port.name)).size === ports.length, 'two of its names are the same');
    }
    return checkSeeds({ inputs, steps, outputs });
  }

  private port({ name, type }: Record<string, unknown>, isPlain: boolean): Port {
    expect(typeof name === 'string', 'an input or output has no name');
    const port = { name, shape: shapeNamed(type, isPlain) };
    this.limit.addPort(port);
    return port;
  }

  private values(list: unknown): number[] {
    const isKnown = (value: unknown): boolean =>
      Number.isInteger(value) && this.types[value as number] !== undefined;
    expect(Array.isArray(list) && list.every(isKnown), 'it uses a value before making it');
    return list;
  }

  private step({ op, of, type, constants = [] }: Record<string, unknown>): Step<NamedCall> {
    expect(typeof op === 'string', 'a step has no operation');
    if (!Object.hasOwn(OPERATIONS, op)) {
      throw new CipherloomError(
        'UNSUPPORTED_VERSION',
        `This circuit uses the operation '${op.slice(0, 40)}', which this release does not know. Upgrade Cipherloom.`,
      );
    }
    const areNumbers =
      Array.isArray(constants) && constants.every((text) => typeof text === 'string' && CONSTANT.test(text));
    expect(areNumbers, 'a constant is not a whole number');
    const operands = this.values(of);
    const call: NamedCall = {
      name: op as OperationName,
      operands: operands.map((value) => this.types[value]),
      type: type === undefined ? undefined : scalarOf(type),
      constants: (constants as string[]).map(BigInt),
    };
    this.types.push(...OPERATIONS[call.name].signature(call));
    this.limit.addCall(call);
    return { operation: call, operands };
  }
}

export function readCircuit(bytes: Bytes): Definition {
  const json = parseJson('circuit', checkTextSize(readSchemeContainer(bytes, 'circuit', SCHEME).payload));
  return whileReading('circuit', () => new CircuitReader().read(json));
}
