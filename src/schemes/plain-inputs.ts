import { CipherloomError } from '../support/errors.ts';
import type { AnyCircuit, Inputs, LocalEvaluator } from './schemes.ts';

/** Plain inputs that have been encoded once, for all the rows of many calls. */
export interface KeptInputs {
  readonly inputs: Inputs;
  close(): void;
}

/** A value that is refused stays as it is, so that the run refuses it too, and names the input. */
export async function keepPlainInputs(
  evaluator: LocalEvaluator,
  circuit: AnyCircuit,
  values: Inputs,
): Promise<KeptInputs> {
  const residents = new Map<string, { close(): void }>();
  for (const [name, value] of Object.entries(values)) {
    try {
      residents.set(name, await evaluator.upload(circuit.inputs[name], value));
    } catch (error) {
      if (!(error instanceof CipherloomError)) throw error;
    }
  }
  return {
    inputs: { ...values, ...Object.fromEntries(residents) },
    close() {
      for (const resident of residents.values()) resident.close();
    },
  };
}
