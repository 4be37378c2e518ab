/** BFV: exact arithmetic on encrypted vectors of integers. */

import type { Ciphertext as SharedCiphertext } from '../rlwe/ciphertext.ts';
import {
  type InputTypes,
  type OutputTypes,
  Circuit as SharedCircuit,
  type SymbolicInputs,
} from '../rlwe/circuit/circuit.ts';
import { rulesOf, trace } from '../rlwe/circuit/trace.ts';
import type { Matrix as SharedMatrix, Value as SharedValue } from '../rlwe/circuit/value.ts';
import type { ClientKey as SharedClientKey } from '../rlwe/client-key.ts';
import type { Evaluator as SharedEvaluator } from '../rlwe/evaluator.ts';
import {
  generateKeysFor,
  type Keys,
  type Plan,
  planFor,
  type KeyOptions as SharedKeyOptions,
} from '../rlwe/generate-keys.ts';
import type { PlanningOptions } from '../rlwe/key-options.ts';
import type { PublicKey as SharedPublicKey } from '../rlwe/public-key.ts';
import type { ResidentCiphertext as SharedResident } from '../rlwe/run/residents.ts';
import type { ServerKey as SharedServerKey, SwitchKey as SharedSwitchKey } from '../rlwe/server-key.ts';
import {
  type CiphertextClass,
  ciphertextClass,
  circuitClass,
  clientKeyClass,
  publicKeyClass,
  type StoredClass,
  type StoredKeyClass,
  type StreamedClass,
  serverKeyClass,
  switchKeyClass,
} from '../rlwe/stored-class.ts';
import {
  type MatrixType,
  makeType,
  type PlainType,
  shapeOf,
  typeOf,
  type Unchecked,
  type VectorType,
} from '../rlwe/types.ts';
import { BFV_PLANNING } from './planning.ts';
import { BFV } from './scheme.ts';

export type { Progress } from '../circuit/running.ts';
export type { Cost } from '../rlwe/circuit/circuit.ts';
export { concat, matVec } from '../rlwe/circuit/value.ts';
export { createEvaluator, type EvaluatorOptions, type RunOptions } from '../rlwe/evaluator.ts';
export type { ExpertParameters, GeneralKeys } from '../rlwe/key-options.ts';
export type { ResidentPlain } from '../rlwe/run/residents.ts';
export type { MatrixType, PlainType, Plan, VectorType };

export type Value = SharedValue<'integer'>;
export type Matrix = SharedMatrix<'integer'>;
export type Ciphertext = SharedCiphertext<'integer'>;
export type ResidentCiphertext = SharedResident<'integer'>;
export type Evaluator = SharedEvaluator<'bfv'>;
export type KeyOptions = SharedKeyOptions<'bfv'>;
export type Circuit<Inputs = Record<string, Unchecked>, Outputs = Record<string, Unchecked>> = SharedCircuit<
  'bfv',
  Inputs,
  Outputs
>;
export type ClientKey = SharedClientKey<'bfv'>;
export type PublicKey = SharedPublicKey<'bfv'>;
export type ServerKey = SharedServerKey<'bfv'>;
export type SwitchKey = SharedSwitchKey<'bfv'>;

export const Circuit: StoredClass<Circuit> = /* @__PURE__ */ circuitClass(BFV);
export const Ciphertext: CiphertextClass<Ciphertext, 'integer'> = /* @__PURE__ */ ciphertextClass(BFV);
export const ClientKey: StoredKeyClass<ClientKey> = /* @__PURE__ */ clientKeyClass(BFV);
export const PublicKey: StoredKeyClass<PublicKey> = /* @__PURE__ */ publicKeyClass(BFV);
export const ServerKey: StreamedClass<ServerKey> = /* @__PURE__ */ serverKeyClass(BFV_PLANNING);
export const SwitchKey: StreamedClass<SwitchKey> = /* @__PURE__ */ switchKeyClass(BFV);

export interface VectorOptions {
  /** The least and the greatest value of any element. */
  readonly range: readonly [bigint | number, bigint | number];
}

/** A vector of any length. It spans as many ciphertexts as it needs. */
export function vector(length: number, options: VectorOptions): VectorType<'integer'> {
  return makeType('bfv', { kind: 'vector', length }, options);
}

/** A matrix for `matVec`. As an input it must be `plain`. */
export function matrix(rows: number, columns: number, options: VectorOptions): MatrixType<'integer'> {
  return makeType('bfv', { kind: 'matrix', rows, columns }, options);
}

/** An input that the server passes unencrypted. */
export function plain<Inner extends VectorType<'integer'> | MatrixType<'integer'>>(
  type: Inner,
): PlainType<Inner> {
  return typeOf(shapeOf('bfv', { kind: 'plain', type }));
}

export interface CircuitOptions {
  /** Makes results wrap round into [0, plainModulus). It must be a prime such as 65537. By default nothing wraps. */
  readonly plainModulus?: bigint | number;
}

/** Makes a circuit from the types of its inputs and a function, run once and now, that returns its outputs by name. */
export function circuit<
  Inputs extends InputTypes<'integer'>,
  Result extends Readonly<Record<keyof Result, Value | readonly Value[]>>,
>(
  inputs: Inputs,
  body: (inputs: SymbolicInputs<Inputs>) => Result,
  options: CircuitOptions = {},
): Circuit<Inputs, OutputTypes<Result>> {
  return new SharedCircuit(trace(rulesOf('bfv', options), inputs, body));
}

/** The parameters and sizes that `generateKeys` would choose, without making keys. */
export function plan(options: PlanningOptions<'bfv'>): Plan {
  return planFor(BFV_PLANNING, options);
}

/** Keys for the smallest secure parameters that the circuits fit. */
export function generateKeys(options: KeyOptions): Promise<Keys<'bfv'>> {
  return generateKeysFor(BFV_PLANNING, options);
}
