/** All that passes between a client and its workers. docs/cluster.md specifies it. */

import type { Reduction } from '../columns/index.ts';
import { corrupt, parseJson, readContainer, writeContainer } from '../format/container.ts';
import { mapValues } from '../support/arrays.ts';
import { CipherloomError, type ErrorCode, numberOrKind } from '../support/errors.ts';
import { isRecord } from '../support/options.ts';

/**
 * Version 2 adds `rerandomize` to tickets and `shared` to rows. A worker ignores a field that it does not know but refuses
 * a version, so whatever has one of those fields is of version 2. Version 3 adds tickets for columns. All else stays of
 * version 1, for every worker to take.
 */
const VERSIONS = [1, 2, 3];
const COLUMNS_VERSION = 3;
const versionWith = (newField: unknown): number => (newField === undefined ? 1 : 2);

/** What goes through Redis. */
export interface Ticket {
  readonly version: number;
  /** The SHA-256 of each, under which the store has it. */
  readonly key: string;
  readonly circuit?: string;
  /** In the place of a circuit. Each row then has `column` and perhaps `where`, and comes back as `result`. */
  readonly reduction?: Reduction;
  /** The SHA-256 of the public key with which to re-randomise the outputs. */
  readonly rerandomize?: string;
  readonly goal?: string;
}

export interface Failure {
  readonly code: ErrorCode;
  readonly message: string;
}

/** An output of BFV or CKKS may be an array of ciphertexts. */
type Fields<T> = Readonly<Record<string, T | readonly T[]>>;

/** A row's ciphertexts as their bytes, with its plain inputs or, coming back, why it failed. */
export interface WireRow {
  readonly ciphertexts: Fields<Uint8Array>;
  readonly plain?: Readonly<Record<string, unknown>>;
  readonly failure?: Failure;
}

/** What goes through the store, in either direction. */
export interface Rows {
  readonly rows: readonly WireRow[];
  /** Going out: the plain inputs that are the same in every row, and so are in none. */
  readonly shared?: Readonly<Record<string, unknown>>;
  /** Coming back: how long the worker computed. */
  readonly milliseconds?: number;
}

export const inputName = (job: string): string => `jobs/${job}.in`;
export const outputName = (job: string): string => `jobs/${job}.out`;

export function makeTicket(fields: Omit<Ticket, 'version'>, isForColumns = false): Ticket {
  return { version: isForColumns ? COLUMNS_VERSION : versionWith(fields.rerandomize), ...fields };
}

function checkVersion(version: unknown): void {
  if (VERSIONS.includes(version as number)) return;
  throw new CipherloomError(
    'UNSUPPORTED_VERSION',
    `A job is of version ${numberOrKind(version)}, and this release knows versions up to ${VERSIONS.at(-1)}. Upgrade Cipherloom on every machine.`,
  );
}

/** These become names in the store, so nothing that could be a path gets through. */
export function checkTicket(job: string | undefined, ticket: unknown): Ticket {
  if (!isRecord(ticket)) throw corrupt('job', 'it is not an object');
  checkVersion(ticket.version);
  const isHash = (value: unknown): boolean => typeof value === 'string' && /^[0-9a-f]{64}$/.test(value);
  const hashes = [
    ticket.key,
    ...(ticket.circuit === undefined && typeof ticket.reduction === 'string' ? [] : [ticket.circuit]),
    ...(ticket.rerandomize === undefined ? [] : [ticket.rerandomize]),
  ];
  if (!hashes.every(isHash) || !/^[0-9a-f-]{1,64}$/.test(job ?? '')) {
    throw corrupt('job', 'it does not name its key, circuit and rows properly');
  }
  return ticket as unknown as Ticket;
}

/** Like `mapValues`, but an array is mapped element by element. */
export function mapFields<From, To>(
  fields: Fields<From>,
  map: (value: From) => To,
): Record<string, To | To[]> {
  return mapValues(fields, (field) =>
    Array.isArray(field) ? field.map((each) => map(each)) : map(field as From),
  );
}

export function writeRows({ rows, shared, milliseconds }: Rows): Uint8Array {
  const listed = rows.map((row) => ({
    ...row,
    ciphertexts: mapFields(row.ciphertexts, ({ length }: Uint8Array) => length),
  }));
  const text = new TextEncoder().encode(JSON.stringify({ rows: listed, shared }));
  const parts = rows.flatMap(({ ciphertexts }) => Object.values(ciphertexts).flat());
  return writeContainer('job', { version: versionWith(shared), textBytes: text.length, milliseconds }, [
    text,
    ...parts,
  ]);
}

/** A row as its JSON has it, with each ciphertext's length in place of its bytes. */
type StoredRow = Omit<WireRow, 'ciphertexts'> & { readonly ciphertexts: Record<string, unknown> };

function isStoredRow(row: unknown): row is StoredRow {
  if (!isRecord(row)) return false;
  const { ciphertexts, plain = {}, failure } = row;
  const isFailure =
    isRecord(failure) && typeof failure.code === 'string' && typeof failure.message === 'string';
  return isRecord(ciphertexts) && isRecord(plain) && (failure === undefined || isFailure);
}

export function readRows(bytes: Uint8Array): Rows {
  const { header, payload } = readContainer(bytes, 'job');
  checkVersion(header.version);
  let end = 0;
  const take = (length: unknown): Uint8Array => {
    if (
      typeof length !== 'number' ||
      !Number.isInteger(length) ||
      length < 0 ||
      end + length > payload.length
    )
      throw corrupt('job', 'a length in it is wrong');
    end += length;
    return payload.subarray(end - length, end);
  };
  const { rows, shared } = parseJson('job', take(header.textBytes));
  if (!Array.isArray(rows) || !rows.every(isStoredRow)) throw corrupt('job', 'it has no list of rows');
  if (shared !== undefined && !isRecord(shared)) throw corrupt('job', 'its shared inputs have no names');
  return {
    rows: rows.map((row) => ({ ...row, ciphertexts: mapFields(row.ciphertexts, take) })),
    shared,
    milliseconds: typeof header.milliseconds === 'number' ? header.milliseconds : undefined,
  };
}

/** BullMQ keeps only the message of a job's error, so the code travels at its start. */
export const reasonOf = ({ code, message }: Failure): string => `${code}: ${message}`;

export function errorOfReason(reason: string): CipherloomError {
  const [, code = 'DEVICE_FAILURE', message = reason] = /^([A-Z_]+): (.*)$/s.exec(reason) ?? [];
  return new CipherloomError(code as ErrorCode, `A worker could not do a job: ${message}`);
}
