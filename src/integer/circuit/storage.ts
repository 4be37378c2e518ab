/** Integer circuits as bytes. Every step is type-checked again when it is read. */
import type { Step } from '../../circuit/graph.ts';
import { checkHeap } from '../../circuit/heap.ts';
import {
  type CircuitFormat,
  expectInCircuit,
  readCircuitJson,
  storedOperation,
  storedPorts,
  storedSteps,
  storedValue,
  writeCircuitJson,
} from '../../circuit/storage.ts';
import type { Bytes } from '../../format/container.ts';
import { OPERATIONS } from '../operations.ts';
import type { Scalar } from '../scalar.ts';
import {
  checkSeeds,
  type Definition,
  HEAP_COST,
  InputValues,
  type NamedCall,
  type Port,
  SizeLimit,
} from './definition.ts';
import { elementCount, nameOf, scalarOf, shapeNamed } from './types.ts';

/** Stored integer circuits have this label, whichever engine runs them. */
const FORMAT: CircuitFormat = { scheme: 'tfhe', remedy: 'Split it.' };

/** A 2048-bit number has 617 decimal digits. */
const CONSTANT = /^-?\d{1,617}$/;

export function writeCircuit({ inputs, steps, outputs }: Definition): Uint8Array<ArrayBuffer> {
  return writeCircuitJson(FORMAT, {
    inputs: inputs.map(({ name, shape }) => ({ name, type: nameOf(shape), plain: shape.isPlain })),
    steps: steps.map(({ operation: { name, type, constants }, operands }) => ({
      op: name,
      of: operands,
      type: type?.name,
      constants: constants.length > 0 ? constants.map(String) : undefined,
    })),
    outputs: outputs.map(({ name, shape, values }) => ({ name, type: nameOf(shape), of: values })),
  });
}

class CircuitReader {
  private readonly limit = new SizeLimit();
  private readonly ports: Port[];
  private readonly inputs: InputValues;
  /** The type of each result so far. */
  private readonly resultTypes: Scalar[] = [];

  constructor(private readonly json: Record<string, unknown>) {
    this.ports = storedPorts(json, 'inputs').map((input) => this.port(input, input.plain === true));
    this.inputs = new InputValues(this.ports);
  }

  read(): Definition {
    const { json } = this;
    const stored = storedSteps(json);
    checkHeap(stored.length * HEAP_COST.operation);
    const steps = stored.map((step) => this.step(step));
    const outputs = storedPorts(json, 'outputs').map((output) => {
      const port = this.port(output, false);
      const values = this.values(output.of);
      const agrees =
        values.length === elementCount(port.shape) &&
        values.every((value) => this.typeOf(value) === port.shape.scalar);
      expectInCircuit(agrees, "an output's values do not have its type");
      return { ...port, values };
    });
    return checkSeeds({ inputs: this.ports, steps, outputs });
  }

  private port({ name, type }: { name: string; type?: unknown }, isPlain: boolean): Port {
    const port = { name, shape: shapeNamed(type, isPlain) };
    this.limit.addPort(port);
    return port;
  }

  private typeOf(value: number): Scalar {
    const { inputs } = this;
    return value < inputs.count ? inputs.shapeAt(value).scalar : this.resultTypes[value - inputs.count];
  }

  private values(list: unknown): number[] {
    expectInCircuit(Array.isArray(list), 'a step or output does not list its values');
    for (const value of list) storedValue(value, this.inputs.count + this.resultTypes.length);
    return list;
  }

  private step({ op, of, type, constants = [] }: Record<string, unknown>): Step<NamedCall> {
    const name = storedOperation(op, OPERATIONS);
    const areNumbers =
      Array.isArray(constants) && constants.every((text) => typeof text === 'string' && CONSTANT.test(text));
    expectInCircuit(areNumbers, 'a constant is not a whole number');
    const operands = this.values(of);
    const call: NamedCall = {
      name,
      operands: operands.map((value) => this.typeOf(value)),
      type: type === undefined ? undefined : scalarOf(type),
      constants: (constants as string[]).map(BigInt),
    };
    this.resultTypes.push(...OPERATIONS[call.name].signature(call));
    this.limit.addCall(call);
    return { operation: call, operands };
  }
}

export function readCircuit(bytes: Bytes): Definition {
  return readCircuitJson(FORMAT, bytes, (json) => new CircuitReader(json).read());
}
