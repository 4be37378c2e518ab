/** Circuits on vectors as bytes. Every step is checked again when it is read. */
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
import { type Bytes, peekHeader } from '../../format/container.ts';
import { readSchemeContainer } from '../../format/header.ts';
import type { SchemeName } from '../core/parameters.ts';
import { readNumbers, readShape, storedNumbers, storedShape } from '../storage.ts';
import { byOutputName, type Definition } from './semantics/definition.ts';
import { definitionOf } from './semantics/layers.ts';
import { OPERATIONS } from './semantics/operations.ts';
import { readLayers, writeLayers } from './stored-layers.ts';
import { rulesOf } from './trace.ts';
import { Tracer, type Wire } from './tracer.ts';

const formatOf = (scheme: SchemeName): CircuitFormat => ({
  scheme,
  remedy: 'Pass its large constants as plain inputs.',
});

export function writeCircuit({
  scheme,
  tolerance,
  plainModulus,
  inputs,
  steps,
  outputs,
  layered,
}: Definition): Uint8Array<ArrayBuffer> {
  if (layered) return writeLayers(layered);
  const unlessEmpty = <T>(list: readonly T[]): readonly T[] | undefined =>
    list.length > 0 ? list : undefined;
  const values = byOutputName(outputs, ({ value }) => value);
  return writeCircuitJson(formatOf(scheme), {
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
    outputs: outputs.filter(({ place }) => !place).map(({ name }) => ({ name, of: values[name] })),
  });
}

function read(scheme: SchemeName, json: Record<string, unknown>): Definition {
  const ports = storedPorts(json, 'inputs').map(({ name, type }) => ({
    name,
    shape: readShape(scheme, type),
  }));
  const tracer = new Tracer(rulesOf(scheme, json.options), ports);
  const wires = [...tracer.inputs];
  const wireAt = (value: unknown): Wire => wires[storedValue(value, wires.length)];
  for (const { op, of, sizes = [], constants = [], imaginary } of storedSteps(json)) {
    const name = storedOperation(op, OPERATIONS);
    expectInCircuit(
      Array.isArray(of) && Array.isArray(sizes) && sizes.every(Number.isSafeInteger),
      'a step is malformed',
    );
    expectInCircuit(imaginary === undefined || scheme === 'ckks', 'it has a complex constant');
    const details = {
      sizes,
      constants: readNumbers(scheme, constants),
      imaginary: imaginary === undefined ? undefined : (readNumbers(scheme, imaginary) as number[]),
    };
    wires.push(tracer.record(name, of.map(wireAt), details));
  }
  return tracer.finish(
    storedPorts(json, 'outputs').map(({ name, of }) => [
      name,
      Array.isArray(of) && of.length > 0 ? of.map(wireAt) : wireAt(of),
    ]),
  );
}

export function readCircuit(scheme: SchemeName, bytes: Bytes): Definition {
  if (scheme === 'ckks' && peekHeader(bytes, 'circuit').layersBytes !== undefined)
    return definitionOf(readLayers(readSchemeContainer(bytes, 'circuit', scheme)));
  return readCircuitJson(formatOf(scheme), bytes, (json) => read(scheme, json));
}
