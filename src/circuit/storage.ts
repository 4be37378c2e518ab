/** Circuits as bytes, in any scheme: JSON in a container. They are data and never code. */
import { type Bytes, corrupt, parseJson, writeContainer } from '../format/container.ts';
import { readSchemeContainer, shown, whileReading } from '../format/header.ts';
import { CipherloomError } from '../support/errors.ts';
import { isRecord } from '../support/options.ts';
import { checkHeap } from './heap.ts';

type Json = Record<string, unknown>;

/** Parsing takes several times the text's size in memory, so the text has a limit of its own. */
const MAX_TEXT_BYTES = 2 ** 28;

export interface CircuitFormat {
  /** The header's `scheme`. */
  readonly scheme: string;
  /** What to do about a circuit that is too large to store, as a sentence. */
  readonly remedy: string;
}

function checkTextSize(bytes: number, { remedy }: CircuitFormat): void {
  if (bytes <= MAX_TEXT_BYTES) return;
  throw new CipherloomError('TOO_LARGE', `This circuit takes over ${MAX_TEXT_BYTES} bytes. ${remedy}`);
}

/** The least that parsing takes: 56 bytes for each object or array, and 8 for each further member. */
function parsedBytes(text: Uint8Array): number {
  const costs = new Uint8Array(256);
  costs['{'.charCodeAt(0)] = costs['['.charCodeAt(0)] = 56;
  costs[','.charCodeAt(0)] = 8;
  let bytes = text.length;
  for (let index = 0; index < text.length; index++) bytes += costs[text[index]];
  return bytes;
}

export function writeCircuitJson(format: CircuitFormat, json: Json): Uint8Array<ArrayBuffer> {
  let text: Uint8Array | undefined;
  try {
    text = new TextEncoder().encode(JSON.stringify(json));
  } finally {
    // Text that is too long for a string is too long for the limit too.
    checkTextSize(text?.length ?? Infinity, format);
  }
  return writeContainer('circuit', { scheme: format.scheme }, [text]);
}

/** `read` may use the checks that tracing does: what they refuse is reported as damage. */
export function readCircuitJson<T>(format: CircuitFormat, bytes: Bytes, read: (json: Json) => T): T {
  const { payload } = readSchemeContainer(bytes, 'circuit', format.scheme);
  checkTextSize(payload.length, format);
  checkHeap(parsedBytes(payload));
  const json = parseJson('circuit', payload);
  return whileReading('circuit', () => read(json));
}

export function expectInCircuit(holds: boolean, fault: string): asserts holds {
  if (!holds) throw corrupt('circuit', fault);
}

/** The stored inputs or outputs. A circuit has at least one output. */
export function storedPorts(json: Json, side: 'inputs' | 'outputs'): (Json & { name: string })[] {
  const list = json[side];
  const areNamed =
    Array.isArray(list) && list.every((item) => isRecord(item) && typeof item.name === 'string');
  expectInCircuit(
    areNamed && new Set(list.map((item) => item.name)).size === list.length,
    `its ${side} do not each have a name of their own`,
  );
  expectInCircuit(side === 'inputs' || list.length > 0, 'it has no outputs');
  return list;
}

export function storedSteps({ steps }: Json): Json[] {
  expectInCircuit(Array.isArray(steps) && steps.every(isRecord), 'its steps are not a list of objects');
  return steps;
}

/** The name of a stored step's operation, which must be one of `operations`. */
export function storedOperation<Name extends string>(
  op: unknown,
  operations: Readonly<Record<Name, unknown>>,
): Name {
  expectInCircuit(typeof op === 'string', 'a step has no operation');
  if (Object.hasOwn(operations, op)) return op as Name;
  throw new CipherloomError(
    'UNSUPPORTED_VERSION',
    `This circuit uses the operation ${shown(op)}, which this release does not know. Upgrade Cipherloom.`,
  );
}

/** The number of a value that a step or an output uses, where `count` values have been made so far. */
export function storedValue(value: unknown, count: number): number {
  const isKnown = typeof value === 'number' && Number.isInteger(value) && value >= 0 && value < count;
  expectInCircuit(isKnown, 'it uses a value before making it');
  return value;
}
