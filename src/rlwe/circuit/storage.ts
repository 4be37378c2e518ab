/** Circuits as bytes. They are data and never code, and every step is checked again when it is read. */
import { type Bytes, corrupt, parseJson, writeContainer } from '../../format/container.ts';
import { readSchemeContainer, shown, whileReading } from '../../format/header.ts';
import { CipherloomError } from '../../support/errors.ts';
import { isRecord } from '../../support/options.ts';
import type { SchemeName } from '../core/parameters.ts';
import type { Definition } from '../plan/definition.ts';
import { OPERATIONS, type OperationName } from '../plan/operations.ts';
import { readNumbers, readShape, storedNumbers, storedShape } from '../storage.ts';
import { rulesOf } from './trace.ts';
import { Tracer, type Wire } from './tracer.ts';

/** Parsing takes several times the text's size in memory, so the text has a limit of its own. */
const MAX_TEXT_BYTES = 2 ** 28;

function checkTextSize(bytes: number): void {
  if (bytes <= MAX_TEXT_BYTES) return;
  throw new CipherloomError(
    'TOO_LARGE',
    `This circuit takes over ${MAX_TEXT_BYTES} bytes. Pass its large constants as plain inputs.`,
  );
}

export function writeCircuit({
  scheme,
  tolerance,
  plainModulus,
  inputs,
  steps,
  outputs,
}: Definition): Uint8Array<ArrayBuffer> {
  const unlessEmpty = <T>(list: readonly T[]): readonly T[] | undefined =>
    list.length > 0 ? list : undefined;
  const json = {
    options: { tolerance, plainModulus: plainModulus && Number(plainModulus) },
    inputs: inputs.map(({ name, shape }) => ({ name, type: storedShape(shape) })),
    steps: steps.map(({ operation: { name, sizes, constants, imaginary }, operands }) => {
      return {
        op: name,
        of: operands,
        sizes: unlessEmpty(sizes),
        constants: unlessEmpty(storedNumbers(constants)),
        imaginary,
      };
    }),
    outputs: outputs.map(({ name, value }) => ({ name, of: value })),
  };
  let text: Uint8Array | undefined;
  try {
    text = new TextEncoder().encode(JSON.stringify(json));
  } finally {
    // Text that is too long for a string is too long for the limit too.
    checkTextSize(text?.length ?? Infinity);
  }
  return writeContainer('circuit', { scheme }, [text]);
}

function expect(holds: boolean, fault: string): asserts holds {
  if (!holds) throw corrupt('circuit', fault);
}

function namedIn(list: unknown, what: string): (Record<string, unknown> & { name: string })[] {
  const areNamed =
    Array.isArray(list) && list.every((item) => isRecord(item) && typeof item.name === 'string');
  expect(
    areNamed && new Set(list.map((item) => item.name)).size === list.length,
    `its ${what} do not each have a name of their own`,
  );
  return list;
}

function read(scheme: SchemeName, json: Record<string, unknown>): Definition {
  const ports = namedIn(json.inputs, 'inputs').map(({ name, type }) => ({
    name,
    shape: readShape(scheme, type),
  }));
  const tracer = new Tracer(rulesOf(scheme, json.options), ports);
  const wires = [...tracer.inputs];
  const wireAt = (value: unknown): Wire => {
    expect(
      Number.isInteger(value) && wires[value as number] !== undefined,
      'it uses a value before making it',
    );
    return wires[value as number];
  };
  expect(Array.isArray(json.steps) && json.steps.every(isRecord), 'its steps are not a list of objects');
  for (const { op, of, sizes = [], constants = [], imaginary } of json.steps) {
    if (typeof op !== 'string' || !Object.hasOwn(OPERATIONS, op)) {
      throw new CipherloomError(
        'UNSUPPORTED_VERSION',
        `This circuit uses the operation ${shown(op)}, which this release does not know. Upgrade Cipherloom.`,
      );
    }
    expect(
      Array.isArray(of) && Array.isArray(sizes) && sizes.every(Number.isSafeInteger),
      'a step is malformed',
    );
    expect(imaginary === undefined || scheme === 'ckks', 'it has a complex constant');
    const details = {
      sizes,
      constants: readNumbers(scheme, constants),
      imaginary: imaginary === undefined ? undefined : (readNumbers(scheme, imaginary) as number[]),
    };
    wires.push(tracer.record(op as OperationName, of.map(wireAt), details));
  }
  const outputs = namedIn(json.outputs, 'outputs');
  expect(outputs.length > 0, 'it has no outputs');
  return tracer.finish(outputs.map(({ name, of }) => [name, wireAt(of)]));
}

export function readCircuit(scheme: SchemeName, bytes: Bytes): Definition {
  const { payload } = readSchemeContainer(bytes, 'circuit', scheme);
  checkTextSize(payload.length);
  const json = parseJson('circuit', payload);
  return whileReading('circuit', () => read(scheme, json));
}
