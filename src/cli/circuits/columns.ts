/** Where a user's circuit meets keys for columns: the library takes many rows at once, and the user thinks of one. */
import { toBlockValues } from '../../integer/circuit/clear-values.ts';
import { shapeOf } from '../../integer/circuit/types.ts';
import type { AnyCircuit, EncryptingKey, Inputs, Storable } from '../../schemes/schemes.ts';
import { located } from '../errors.ts';

/** The library would name a bad value by its row in the record, and the user needs the line. */
export async function encryptRows(
  key: EncryptingKey,
  type: unknown,
  values: readonly unknown[],
  placeOf: (row: number) => string,
): Promise<Storable> {
  try {
    return await key.encrypt(type, values);
  } catch (error) {
    for (const [row, value] of values.entries()) {
      try {
        toBlockValues(shapeOf(type), value, 'The value');
      } catch (fault) {
        throw located(placeOf(row), fault);
      }
    }
    throw error;
  }
}

/** A plain input is the same for every row. The library would take a list of such values for the rows of each record. */
export function checkSingleValues(circuit: AnyCircuit, plainInputs: Inputs): void {
  for (const [name, value] of Object.entries(plainInputs))
    toBlockValues(shapeOf(circuit.inputs[name]), value, `Input '${name}'`);
}
