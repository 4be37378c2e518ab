/** A caller's rows as they travel. Nothing leaves the client but ciphertexts and the circuit's plain inputs. */
import { CipherloomError, kindOf } from '../support/errors.ts';
import { isList } from '../support/integers.ts';
import { isRecord } from '../support/options.ts';
import { mapValues, type WireRow } from './protocol.ts';
import { type AnyCircuit, type Inputs, isPlain, type Scheme, type Storable } from './schemes.ts';

/** Past the deepest arrays that a circuit can have. */
const MAX_NESTING = 10;

/** JSON has no exact integers, so one travels as a string. No plain input is a string itself. */
function plainToJson(value: unknown, name: string, depth = 0): unknown {
  if (typeof value === 'bigint') return String(value);
  if (typeof value === 'boolean' || Number.isFinite(value)) return value;
  const inner = (item: unknown): unknown => plainToJson(item, name, depth + 1);
  if (depth < MAX_NESTING && isList(value)) return Array.from(value, inner);
  if (depth < MAX_NESTING && isRecord(value)) return mapValues(value, inner);
  const given = typeof value === 'number' ? 'one that is not finite' : kindOf(value);
  throw new CipherloomError(
    'TYPE_MISMATCH',
    `The plain input '${name}' must be made of numbers or booleans, not ${given}.`,
  );
}

function plainFromJson(value: unknown): unknown {
  if (typeof value === 'string') return BigInt(value);
  if (Array.isArray(value)) return value.map(plainFromJson);
  return isRecord(value) ? mapValues(value, plainFromJson) : value;
}

/** The rest is for the worker's own evaluator to check. */
export function toWire(scheme: Scheme, circuit: AnyCircuit, row: unknown): WireRow {
  if (!isRecord(row)) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      `The inputs must be an object with each by name, not ${kindOf(row)}.`,
    );
  }
  const ciphertexts: [string, Uint8Array][] = [];
  const plain: [string, unknown][] = [];
  for (const [name, value] of Object.entries(row)) {
    if (!Object.hasOwn(circuit.inputs, name)) {
      throw new CipherloomError(
        'INVALID_ARGUMENT',
        `The inputs include '${name}', which the circuit does not take. It takes: ${Object.keys(circuit.inputs).join(', ')}.`,
      );
    }
    if (value === undefined) continue;
    if (isPlain(circuit.inputs[name])) plain.push([name, plainToJson(value, name)]);
    else if (value instanceof scheme.Ciphertext) ciphertexts.push([name, (value as Storable).toBytes()]);
    else
      throw new CipherloomError(
        'TYPE_MISMATCH',
        `Input '${name}' must be a Ciphertext, not ${kindOf(value)}.`,
      );
  }
  return { ciphertexts: Object.fromEntries(ciphertexts), plain: Object.fromEntries(plain) };
}

export function fromWire(scheme: Scheme, { ciphertexts, plain = {} }: WireRow): Inputs {
  return {
    ...mapValues(plain, plainFromJson),
    ...mapValues(ciphertexts, (bytes) => scheme.Ciphertext.fromBytes(bytes)),
  };
}

/** How some rows failed, with the outputs of all the others. Its code is that of the first failure. */
export class RowsError<Outputs = unknown> extends CipherloomError {
  /** One for each row, in order, as `Promise.allSettled` would give them. */
  declare readonly outcomes: readonly PromiseSettledResult<Outputs>[];

  /** @internal */
  constructor(outcomes: readonly PromiseSettledResult<Outputs>[]) {
    const row = outcomes.findIndex(({ status }) => status === 'rejected');
    const cause: CipherloomError = (outcomes[row] as PromiseRejectedResult).reason;
    const failed = outcomes.filter(({ status }) => status === 'rejected').length;
    super(cause.code, `${failed} of ${outcomes.length} rows failed. Row ${row}: ${cause.message}`, { cause });
    // Not enumerable, so that logging the error does not print every row.
    Object.defineProperty(this, 'outcomes', { value: outcomes });
  }
}
