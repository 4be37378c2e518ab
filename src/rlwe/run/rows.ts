/** Reads the rows of a run: checks each input against its port, and copies all that the caller could change. */
import { ResidentValue } from '../../circuit/resident.ts';
import { readNamedInputs } from '../../circuit/running.ts';
import type { Held } from '../../circuit/team/replicas.ts';
import type { Team } from '../../circuit/team/team.ts';
import { Ciphertext, type CiphertextContents, checkType } from '../ciphertext.ts';
import { describePort } from '../circuit/circuit.ts';
import type { Definition, Port } from '../circuit/semantics/definition.ts';
import type { Vector } from '../circuit/semantics/numbers.ts';
import type { Shape } from '../circuit/semantics/operations.ts';
import { toVector } from '../clear-values.ts';
import type { State } from '../plan/steps.ts';
import type { Identity } from '../storage.ts';
import { type ResidentCiphertext, ResidentPlain } from './residents.ts';

/** A plain input has an `owner` if it is kept. */
export type Input =
  | CiphertextContents
  | (Held & { readonly state: State; readonly shape: Shape })
  | { readonly vector: Vector; readonly owner?: number };

export class RowReader {
  /** The latest value of each plain input. Rows that pass one array share what was read from it. */
  private readonly latest = new Map<Port, { readonly value: unknown; readonly input: Input }>();

  constructor(
    private readonly identity: Identity,
    private readonly team: Team,
    private readonly definition: Definition,
  ) {}

  read(row: unknown, index?: number): Input[] {
    const reader = { describe: describePort, read: this.readInput.bind(this) };
    return readNamedInputs(this.definition.inputs, row, reader, index);
  }

  private readInput(port: Port, value: unknown, what: string): Input {
    const { shape } = port;
    if (value instanceof ResidentValue) {
      value.claim(what, this.team);
      if (value instanceof ResidentPlain) {
        checkType(value.kept.shape, shape, what);
        return value.kept;
      }
      const { described, replicas } = value as ResidentCiphertext;
      checkType(described.shape, shape, what);
      return { address: replicas.address, replicas, state: described.state, shape: described.shape };
    }
    if (!shape.isPlain) {
      const contents = Ciphertext.open(value, what, this.identity);
      checkType(contents.shape, shape, what);
      return contents;
    }
    const latest = this.latest.get(port);
    if (latest && latest.value === value) return latest.input;
    const input = { vector: toVector(this.definition.scheme, shape, value, what) };
    this.latest.set(port, { value, input });
    return input;
  }
}
