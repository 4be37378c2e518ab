/** Reads circuits in Bristol Fashion, the text format in which Boolean circuits are commonly exchanged. */
import { times } from '../../support/arrays.ts';
import { CipherloomError, kindOf } from '../../support/errors.ts';
import { Circuit } from './circuit.ts';
import { constant } from './functions.ts';
import { trace } from './trace.ts';
import { type ArrayType, array } from './types.ts';
import type { Value } from './value.ts';

type Bit = Value<'bool'>;
type Bits = ArrayType<'bool'>;

/** Inputs `in0`, `in1`, ... and outputs `out0`, ..., each an array of `bool`, lowest bit first. */
export type BristolCircuit = Circuit<Record<`in${number}`, Bits>, Record<`out${number}`, Bits>>;

/** Tracing takes about 650 bytes of heap a gate, so this many stay within what Node allows by default. */
const MAX_WIRES = 2_000_000;

interface Line {
  /** Counted from 1. */
  readonly number: number;
  readonly fields: string[];
}

function fault({ number }: Line, problem: string): CipherloomError {
  return new CipherloomError('INVALID_CIRCUIT', `Line ${number} of this Bristol Fashion circuit ${problem}.`);
}

/** The lines that are not blank, one at a time, since the text may be large. */
function* linesOf(text: string): Generator<Line, undefined> {
  for (let start = 0, number = 1; start < text.length; number++) {
    const found = text.indexOf('\n', start);
    const end = found < 0 ? text.length : found;
    const content = text.slice(start, end).trim();
    if (content !== '') yield { number, fields: content.split(/\s+/) };
    start = end + 1;
  }
}

function numbersIn(line: Line, fields = line.fields): number[] {
  return fields.map((field) => {
    if (!/^\d{1,15}$/.test(field))
      throw fault(line, `has '${field.slice(0, 40)}' where a whole number belongs`);
    return Number(field);
  });
}

/** A line of the header that gives a count of values, and then the bits in each. */
function readWidths(line: Line, what: string, wireCount: number): number[] {
  const [count, ...widths] = numbersIn(line);
  if (widths.length !== count || widths.includes(0))
    throw fault(line, `must give the number of ${what}, and then the bits in each, from 1 up`);
  if (total(widths) > wireCount)
    throw fault(line, `gives the ${what} more bits than there are wires, ${wireCount}`);
  return widths;
}

const total = (widths: readonly number[]): number => widths.reduce((sum, width) => sum + width, 0);

/** How many inputs each gate has for one output. Only MAND may have several outputs. */
const ARITIES = new Map(Object.entries({ XOR: 2, AND: 2, MAND: 2, INV: 1, NOT: 1, EQW: 1, EQ: 1 }));

class Wires {
  private readonly values = new Map<number, Bit>();

  constructor(
    private readonly count: number,
    inputs: readonly Bit[],
  ) {
    for (const [wire, bit] of inputs.entries()) this.values.set(wire, bit);
  }

  read(line: Line, wire: number): Bit {
    const bit = this.values.get(wire);
    if (bit) return bit;
    throw fault(line, `needs wire ${wire}, which no input or earlier gate sets`);
  }

  addGate(line: Line): void {
    const name = line.fields[line.fields.length - 1];
    const arity = ARITIES.get(name);
    if (arity === undefined)
      throw fault(
        line,
        `has the gate '${name.slice(0, 40)}'. The gates are ${[...ARITIES.keys()].join(', ')}`,
      );
    const [inputCount, outputCount, ...wires] = numbersIn(line, line.fields.slice(0, -1));
    const hasCounts =
      inputCount === arity * outputCount && (name === 'MAND' ? outputCount > 0 : outputCount === 1);
    if (!hasCounts || wires.length !== inputCount + outputCount)
      throw fault(line, `has the wrong number of wires for ${name}`);

    const results = times(outputCount, (index) =>
      this.result(line, name, wires[index], wires[outputCount + index]),
    );
    for (const [index, wire] of wires.slice(inputCount).entries()) {
      if (wire >= this.count) throw fault(line, `sets wire ${wire}, but there are only ${this.count}`);
      if (this.values.has(wire)) throw fault(line, `sets wire ${wire}, which is set already`);
      this.values.set(wire, results[index]);
    }
  }

  private result(line: Line, name: string, first: number, second: number): Bit {
    if (name === 'EQ') {
      if (first > 1) throw fault(line, `gives EQ the constant ${first}, which must be 0 or 1`);
      return constant('bool', first === 1);
    }
    const bit = this.read(line, first);
    if (name === 'EQW') return bit;
    if (name === 'INV' || name === 'NOT') return bit.not();
    return name === 'XOR' ? bit.xor(this.read(line, second)) : bit.and(this.read(line, second));
  }
}

export function fromBristol(text: string): BristolCircuit {
  if (typeof text !== 'string') {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `fromBristol takes the text of a circuit as a string, not ${kindOf(text)}.`,
    );
  }
  const lines = linesOf(text);
  const [sizes, inputLine, outputLine] = times(3, () => {
    const line = lines.next().value;
    if (line) return line;
    throw new CipherloomError(
      'INVALID_CIRCUIT',
      'This Bristol Fashion circuit ends within its three lines of header.',
    );
  });
  if (sizes.fields.length !== 2) throw fault(sizes, 'must give the number of gates and the number of wires');
  const [gateCount, wireCount] = numbersIn(sizes);
  if (wireCount > MAX_WIRES) {
    throw new CipherloomError(
      'TOO_LARGE',
      `This circuit has ${wireCount} wires; the limit is ${MAX_WIRES.toLocaleString('en-US')}. Split it.`,
    );
  }
  const inputWidths = readWidths(inputLine, 'inputs', wireCount);
  const outputWidths = readWidths(outputLine, 'outputs', wireCount);

  const types = Object.fromEntries(inputWidths.map((width, index) => [`in${index}`, array('bool', width)]));
  const body = (inputs: Record<string, Bit[]>): Record<string, Bit[]> => {
    const wires = new Wires(wireCount, Object.values(inputs).flat());
    let gates = 0;
    for (const line of lines) {
      wires.addGate(line);
      gates++;
    }
    if (gates !== gateCount) throw fault(sizes, `promises ${gateCount} gates, but ${gates} follow`);
    // The outputs are the last wires.
    let next = wireCount - total(outputWidths);
    const outputs = outputWidths.map((width) => times(width, () => wires.read(outputLine, next++)));
    return Object.fromEntries(outputs.map((bits, index) => [`out${index}`, bits]));
  };
  return new Circuit(trace(types, body, false));
}
