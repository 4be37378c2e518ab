/** What tracing has in common in every scheme: declared inputs, one run of the function, and outputs by name. */
import { CipherloomError, kindOf } from '../support/errors.ts';
import { isRecord } from '../support/options.ts';
import { warn } from '../support/warn.ts';

export function invalidCircuit(message: string): CipherloomError {
  return new CipherloomError('INVALID_CIRCUIT', message);
}

/** Checks each declared input with `shapeOf`. `example` is a type, as a user would write it. */
export function readPorts<Shape>(
  declared: unknown,
  shapeOf: (type: unknown) => Shape,
  example: string,
): { name: string; shape: Shape }[] {
  if (!isRecord(declared)) {
    throw invalidCircuit(
      `A circuit's inputs are an object of types, such as { x: ${example} }, not ${kindOf(declared)}.`,
    );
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

/** Warns of a likely mistake in a circuit's function, and quotes the start of that function so that it can be found. */
export function warnOfBody(code: string, body: unknown, message: string): void {
  const source = String(body).replace(/\s+/g, ' ');
  warn(code, `${message} The function is: ${source.length > 200 ? `${source.slice(0, 200)}...` : source}`);
}

/** The text that a symbolic value last gave in the current trace. Tracing is synchronous, so one variable serves. */
let lastLabel: string | undefined;

/** Calls a circuit's function on its symbolic inputs, and returns what it gave for each output. */
export function runBody(body: unknown, inputs: object): [name: string, output: unknown][] {
  if (typeof body !== 'function')
    throw invalidCircuit(`A circuit's second argument is its function, not ${kindOf(body)}.`);
  lastLabel = undefined;
  const returned: unknown = body(inputs);
  if (returned instanceof Promise)
    throw invalidCircuit("A circuit's function must not be async: it is traced once, at once.");
  if (!isRecord(returned) || Object.keys(returned).length === 0) {
    const given = isRecord(returned) ? 'an empty object' : kindOf(returned);
    throw invalidCircuit(
      `A circuit's function must return its outputs by name, such as { total }, not ${given}.`,
    );
  }
  if (lastLabel !== undefined) {
    warnOfBody(
      'VALUE_AS_TEXT',
      body,
      `A circuit's function turned a symbolic value into text, such as ${lastLabel}, which is not its contents. ` +
        'That is harmless in a log. As an index, a key or an order it makes the circuit wrong.',
    );
  }
  return Object.entries(returned);
}

/**
 * A stack trace in which the engine's own `sort` asked for the conversion, with only built-in functions in between.
 * V8 marks those `(<anonymous>)`, and JavaScriptCore `[native code]`.
 */
const CALLED_BY_SORT =
  /toPrimitive.*\n(?:.*(?:\(<anonymous>\)|\[native code\])\n)*.*\b(?:sort|toSorted)(?: \(<anonymous>\)|@\[native code\])/;

/**
 * The body of a symbolic value's `Symbol.toPrimitive`. Such a value has no contents yet, so an operator on it is
 * refused. A template string gets `label`. Sorting asks for text just as a template does, and only the stack tells
 * them apart; where it does not, `runBody` still warns.
 */
export function primitiveOfSymbolic(hint: string, label: string, methods: string): string {
  if (hint !== 'string')
    throw invalidCircuit(
      `Operators such as + and < do not work on encrypted values. Use ${methods} and the like.`,
    );
  if (CALLED_BY_SORT.test(new Error().stack ?? '')) {
    throw invalidCircuit(
      "JavaScript's sort cannot order encrypted values: they have no contents until the circuit runs.",
    );
  }
  lastLabel = label;
  return label;
}
