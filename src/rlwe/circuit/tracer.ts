/** Records operations and works out each one's range, whether a function is being traced or a circuit is being read. */
import { listSteps, type Step, type TracedValue } from '../../circuit/graph.ts';
import { invalidCircuit } from '../../circuit/trace.ts';
import { CipherloomError } from '../../support/errors.ts';
import { checkMagnitude } from '../types.ts';
import type { Definition, Port, Rules } from './semantics/definition.ts';
import { INTERVALS, type Interval, rangeOf, type Vector, Vectors } from './semantics/numbers.ts';
import { type Call, OPERATIONS, type OperationName, type Shape } from './semantics/operations.ts';

const MAX_STEPS = 100_000;
const MAX_CONSTANTS = 2 ** 25;

/** Ranges are kept for each element, which makes sums of weighted values tight, until a circuit has this many. */
const MAX_INTERVALS = 2 ** 21;
/** Or until this many have been read, since a short circuit can use one long constant many times. */
const MAX_INTERVALS_READ = 2 ** 22;

interface Traced {
  /** An input has none. */
  readonly call?: Call;
  readonly shape: Shape;
}

export interface Wire extends TracedValue<Traced> {
  readonly tracer: Tracer;
  readonly shape: Shape;
  readonly bounds: Vector<Interval>;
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

/** Every element has the shape's range. */
function evenBounds({ length, range, isComplex }: Shape): Vector<Interval> {
  return { length, re: [range], im: isComplex ? [range] : undefined };
}

export class Tracer {
  readonly inputs: readonly Wire[];
  private readonly vectors = new Vectors(INTERVALS);
  private readonly used = { steps: 0, constants: 0, intervals: 0, intervalsRead: 0 };

  constructor(
    readonly rules: Rules,
    private readonly ports: readonly Port[],
  ) {
    for (const port of ports) checkInput(port, rules);
    this.inputs = ports.map(({ shape }) => this.wire({ shape }, []));
  }

  private wire(operation: Traced, operands: readonly Wire[], bounds = evenBounds(operation.shape)): Wire {
    const node = { operation, operands, resultCount: 1 };
    return { tracer: this, shape: operation.shape, bounds, node, result: 0 };
  }

  record(name: OperationName, operands: readonly Wire[], details: Partial<Call> = {}): Wire {
    const call: Call = { sizes: [], constants: [], ...details, name };
    this.check(call, operands);
    const { scheme, plainModulus } = this.rules;
    const bounds =
      plainModulus === undefined
        ? this.exactBounds(call, operands)
        : this.wrappedBounds(call, operands, plainModulus);
    const shape = {
      length: bounds.length,
      columns: name === 'constant' ? call.sizes[0] : undefined,
      isPlain: operands.every((wire) => wire.shape.isPlain),
      isComplex: bounds.im !== undefined,
      range: rangeOf(bounds),
    };
    checkMagnitude(scheme, shape.range, name === 'constant' ? 'A constant' : `The result of ${name}`);
    this.used.intervals += bounds.re.length;
    const isKept = this.used.intervals <= MAX_INTERVALS || bounds.re.length === 1;
    return this.wire({ call, shape }, operands, isKept ? bounds : undefined);
  }

  private exactBounds(call: Call, operands: readonly Wire[]): Vector<Interval> {
    const { bound, evaluate } = OPERATIONS[call.name];
    const isSpent = this.used.intervalsRead > MAX_INTERVALS_READ;
    const given = operands.map((wire) => (isSpent ? evenBounds(wire.shape) : wire.bounds));
    const bounds = (bound ?? evaluate)(this.vectors, given, call);
    // A slice reads only what it keeps.
    for (const { re } of call.name === 'slice' ? [bounds] : given) this.used.intervalsRead += re.length;
    return bounds;
  }

  /** Only the length is worked out, from ranges of zero, which cannot grow. */
  private wrappedBounds(call: Call, operands: readonly Wire[], modulus: bigint): Vector<Interval> {
    const zeros = operands.map(({ shape }) => ({ length: shape.length, re: [INTERVALS.of(0n)] }));
    const { length } = OPERATIONS[call.name].evaluate(this.vectors, zeros, call);
    return { length, re: [[0n, modulus - 1n]] };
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
    if (operands.length !== arity) throw mismatch(`${name} takes ${arity} operands.`);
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

  finish(outputs: readonly (readonly [name: string, wire: Wire])[]): Definition {
    const wires = outputs.map(([, wire]) => wire);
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
      outputs: outputs.map(([name, wire]) => {
        if (wire.shape.isPlain)
          throw invalidCircuit(
            `Output '${name}' depends on no encrypted input. Compute it outside the circuit.`,
          );
        const range: Interval = plainModulus === undefined ? wire.shape.range : [0n, plainModulus - 1n];
        return { name, shape: { ...wire.shape, range }, value: numberOf(wire) };
      }),
    };
  }
}
