/** Records operations, each with its range, whether a function is being traced or a circuit is being read. */
import type { Step } from '../../circuit/graph.ts';
import { invalidCircuit } from '../../circuit/trace.ts';
import { CipherloomError } from '../../support/errors.ts';
import { checkMagnitude } from '../types.ts';
import type { Definition, Output, Port, Rules } from './semantics/definition.ts';
import type { Interval } from './semantics/numbers.ts';
import { type Call, OPERATIONS, type OperationName } from './semantics/operations.ts';
import { RangeAnalysis, type Ranged } from './semantics/ranges.ts';

const MAX_STEPS = 100_000;
const MAX_CONSTANTS = 2 ** 25;

export interface Wire extends Ranged {
  readonly tracer: Tracer;
  readonly operands: readonly Wire[];
}

function checkInput({ name, shape }: Port, { plainModulus }: Rules): void {
  if (shape.isPlain) return;
  if (shape.columns !== undefined)
    throw invalidCircuit(`Input '${name}' is a matrix, which cannot be encrypted. Write plain(matrix(...)).`);
  const [low, high] = shape.range as [bigint, bigint];
  if (plainModulus !== undefined && high - low >= plainModulus) {
    throw invalidCircuit(
      `Input '${name}' can take ${high - low + 1n} values, and a plain modulus of ${plainModulus} cannot tell them apart. ` +
        'Narrow its range, and reduce its values before encrypting them.',
    );
  }
}

export class Tracer {
  readonly inputs: readonly Wire[];
  /** The function behind each fit that may yet be cut into pieces. */
  readonly fitted = new Map<Call, (x: number) => number>();
  private readonly wires: Wire[] = [];
  private readonly ranges: RangeAnalysis;
  private readonly used = { steps: 0, constants: 0 };

  constructor(
    readonly rules: Rules,
    private readonly ports: readonly Port[],
  ) {
    for (const port of ports) checkInput(port, rules);
    this.ranges = new RangeAnalysis(rules);
    this.inputs = ports.map(({ shape }) => this.wire(this.ranges.input(shape), []));
  }

  private wire(ranged: Ranged, operands: readonly Wire[]): Wire {
    // The analysis knows a value by its object, so that is kept.
    const wire = Object.assign(ranged, { tracer: this, operands });
    this.wires.push(wire);
    return wire;
  }

  record(name: OperationName, operands: readonly Wire[], details: Partial<Call> = {}): Wire {
    const call: Call = { sizes: [], constants: [], ...details, name };
    this.check(call, operands);
    const ranged = this.ranges.step(call, operands);
    const what = name === 'constant' ? 'A constant' : `The result of ${name}`;
    checkMagnitude(this.rules.scheme, ranged.shape.range, what);
    return this.wire(ranged, operands);
  }

  private check(call: Call, operands: readonly Wire[]): void {
    const { name } = call;
    const { arity, isCkksOnly, check } = OPERATIONS[name];
    this.used.constants += call.constants.length;
    if (++this.used.steps > MAX_STEPS || this.used.constants > MAX_CONSTANTS) {
      throw new CipherloomError(
        'TOO_LARGE',
        `A circuit may have ${MAX_STEPS} operations and ${MAX_CONSTANTS} numbers in its constants. Work on whole vectors, or pass plain inputs.`,
      );
    }
    this.checkOwn(operands);
    const mismatch = (message: string): CipherloomError => new CipherloomError('TYPE_MISMATCH', message);
    if (operands.length !== (arity ?? Math.max(1, operands.length)))
      throw mismatch(`${name} takes ${arity ?? 'one or more'} operands.`);
    if (name === 'assume' && this.rules.plainModulus !== undefined)
      throw invalidCircuit('assume has no use with a plainModulus, where every value wraps into one range.');
    if (isCkksOnly && this.rules.scheme === 'bfv')
      throw mismatch(`${name} is CKKS's alone: BFV has only integers.`);
    if (operands.slice(name === 'matVec' ? 1 : 0).some((wire) => wire.shape.columns !== undefined)) {
      throw mismatch(`${name} was given a matrix, which only matVec takes, as its first argument.`);
    }
    check?.(
      operands.map((wire) => wire.shape),
      call,
    );
  }

  private checkOwn(wires: readonly Wire[]): void {
    if (wires.every((wire) => wire.tracer === this)) return;
    throw invalidCircuit(
      "The circuit uses a value from another circuit's function. Declare it as an input of this one.",
    );
  }

  finish(named: readonly (readonly [name: string, output: Wire | Wire[]])[]): Definition {
    const outputs = named.flatMap(([name, output]): (Pick<Output, 'name' | 'place'> & { wire: Wire })[] =>
      Array.isArray(output) ? output.map((wire, place) => ({ name, wire, place })) : [{ name, wire: output }],
    );
    const wires = outputs.map(({ wire }) => wire);
    this.checkOwn(wires);
    // Steps keep the order in which they were made. The analysis of ranges has a limited amount of work to spend, so in
    // another order a reader might find a wider range than a stored fit was made for.
    const needed = new Set<Wire>([...this.inputs, ...wires]);
    for (const wire of this.wires.toReversed())
      if (needed.has(wire)) for (const operand of wire.operands) needed.add(operand);
    const values = this.wires.filter((wire) => needed.has(wire));
    const numbers = new Map<Wire, number>(values.map((wire, number) => [wire, number]));
    const numberOf = (wire: Wire): number => numbers.get(wire) as number;
    const { plainModulus } = this.rules;
    return {
      ...this.rules,
      inputs: this.ports,
      steps: values
        .slice(this.inputs.length)
        .map(
          ({ call, operands }): Step<Call> => ({ operation: call as Call, operands: operands.map(numberOf) }),
        ),
      shapes: values.map(({ shape }) => shape),
      outputs: outputs.map(({ wire, ...port }) => {
        if (wire.shape.isPlain)
          throw invalidCircuit(
            `Output '${port.name}' depends on no encrypted input. Compute it outside the circuit.`,
          );
        const range: Interval = plainModulus === undefined ? wire.shape.range : [0n, plainModulus - 1n];
        return { ...port, shape: { ...wire.shape, range }, value: numberOf(wire) };
      }),
    };
  }
}
