/** Records operations, each with its range, whether a function is being traced or a circuit is being read. */
import { listSteps, type Step, type TracedValue } from '../../circuit/graph.ts';
import { invalidCircuit } from '../../circuit/trace.ts';
import { CipherloomError } from '../../support/errors.ts';
import { checkMagnitude } from '../types.ts';
import type { Definition, Output, Port, Rules } from './semantics/definition.ts';
import type { Interval } from './semantics/numbers.ts';
import { type Call, OPERATIONS, type OperationName, type Shape } from './semantics/operations.ts';
import { RangeAnalysis, type Ranged } from './semantics/ranges.ts';

const MAX_STEPS = 100_000;
const MAX_CONSTANTS = 2 ** 25;

interface Traced {
  /** An input has none. */
  readonly call?: Call;
  readonly shape: Shape;
}

export interface Wire extends TracedValue<Traced>, Ranged {
  readonly tracer: Tracer;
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
    const node = { operation: { call: ranged.call, shape: ranged.shape }, operands, resultCount: 1 };
    return { ...ranged, tracer: this, node, result: 0 };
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
    const { steps, numberOf } = listSteps(
      this.inputs.map((wire) => wire.node),
      wires,
      () => false,
    );
    const { plainModulus } = this.rules;
    return {
      ...this.rules,
      inputs: this.ports,
      steps: steps.map(
        ({ operation, operands }): Step<Call> => ({ operation: operation.call as Call, operands }),
      ),
      shapes: [...this.ports.map((port) => port.shape), ...steps.map((step) => step.operation.shape)],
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
