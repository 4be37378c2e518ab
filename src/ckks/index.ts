/** CKKS: approximate arithmetic on encrypted vectors of real or complex numbers. */

import type { Ciphertext as SharedCiphertext } from '../rlwe/ciphertext.ts';
import {
  type BootstrapCounter,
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
import { CKKS_PLANNING } from './planning.ts';
import { CKKS } from './scheme.ts';

export type { Progress } from '../circuit/running.ts';
export type { Cost } from '../rlwe/circuit/circuit.ts';
export type { GapOptions } from '../rlwe/circuit/composites.ts';
export { type ApproximateOptions, concat, matVec } from '../rlwe/circuit/value.ts';
export type { DecryptOptions } from '../rlwe/client-key.ts';
export { createEvaluator, type EvaluatorOptions, type RunOptions } from '../rlwe/evaluator.ts';
export type { ExpertParameters, GeneralKeys } from '../rlwe/key-options.ts';
export type { ResidentPlain } from '../rlwe/run/residents.ts';
export type { Complex } from '../rlwe/types.ts';
export type { MatrixType, PlainType, Plan, VectorType };

type Numbers = 'real' | 'complex';

export type Value<N extends Numbers = 'real'> = SharedValue<N>;
export type Matrix<N extends Numbers = 'real'> = SharedMatrix<N>;
export type Ciphertext<N extends Numbers = Unchecked> = SharedCiphertext<N>;
export type ResidentCiphertext<N extends Numbers = Unchecked> = SharedResident<N>;
export type Evaluator = SharedEvaluator<'ckks'>;
export type KeyOptions = SharedKeyOptions<'ckks'>;
export type Circuit<Inputs = Record<string, Unchecked>, Outputs = Record<string, Unchecked>> = SharedCircuit<
  'ckks',
  Inputs,
  Outputs
>;
export type ClientKey = SharedClientKey<'ckks'>;
export type PublicKey = SharedPublicKey<'ckks'>;
export type ServerKey = SharedServerKey<'ckks'>;
export type SwitchKey = SharedSwitchKey<'ckks'>;

const countBootstraps: BootstrapCounter = (subject) => plan({ circuits: [subject] }).bootstraps;

export const Circuit: StoredClass<Circuit> = /* @__PURE__ */ circuitClass(CKKS, countBootstraps);
export const Ciphertext: CiphertextClass<Ciphertext, Numbers> = /* @__PURE__ */ ciphertextClass(CKKS);
export const ClientKey: StoredKeyClass<ClientKey> = /* @__PURE__ */ clientKeyClass(CKKS);
export const PublicKey: StoredKeyClass<PublicKey> = /* @__PURE__ */ publicKeyClass(CKKS);
export const ServerKey: StreamedClass<ServerKey> = /* @__PURE__ */ serverKeyClass(CKKS_PLANNING);
export const SwitchKey: StreamedClass<SwitchKey> = /* @__PURE__ */ switchKeyClass(CKKS);

export interface VectorOptions<IsComplex extends boolean = boolean> {
  /** The least and the greatest value of any element, or of either part of a complex one. */
  readonly range: readonly [number, number];
  readonly complex?: IsComplex;
}

type Chosen<IsComplex> = IsComplex extends true ? 'complex' : 'real';

/** A vector of any length. It spans as many ciphertexts as it needs. */
export function vector<IsComplex extends boolean = false>(
  length: number,
  options: VectorOptions<IsComplex>,
): VectorType<Chosen<IsComplex>> {
  return makeType('ckks', { kind: 'vector', length }, options);
}

/** A matrix for `matVec`. As an input it must be `plain`. */
export function matrix<IsComplex extends boolean = false>(
  rows: number,
  columns: number,
  options: VectorOptions<IsComplex>,
): MatrixType<Chosen<IsComplex>> {
  return makeType('ckks', { kind: 'matrix', rows, columns }, options);
}

/** An input that the server passes unencrypted. */
export function plain<Inner extends VectorType<Numbers> | MatrixType<Numbers>>(
  type: Inner,
): PlainType<Inner> {
  return typeOf(shapeOf('ckks', { kind: 'plain', type }));
}

export interface CircuitOptions {
  /** The largest absolute error of any output. The default is 1e-4. */
  readonly tolerance?: number;
  /**
   * Functions are made as if the tolerance were this. By default they take up to half of it in one run, which leaves too
   * little for outputs that are fed back.
   */
  readonly functionTolerance?: number;
}

/** Makes a circuit from the types of its inputs and a function, run once and now, that returns its outputs by name. */
export function circuit<
  Inputs extends InputTypes<Numbers>,
  Result extends Readonly<Record<keyof Result, Value<Numbers> | readonly Value<Numbers>[]>>,
>(
  inputs: Inputs,
  body: (inputs: SymbolicInputs<Inputs>) => Result,
  options: CircuitOptions = {},
): Circuit<Inputs, OutputTypes<Result>> {
  return new SharedCircuit(
    trace(rulesOf('ckks', options), inputs, body, options.functionTolerance),
    countBootstraps,
  );
}

/** The parameters and sizes that `generateKeys` would choose, without making keys. */
export function plan(options: PlanningOptions<'ckks'>): Plan {
  return planFor(CKKS_PLANNING, options);
}

/** Keys for the smallest secure parameters that the circuits fit. */
export function generateKeys(options: KeyOptions): Promise<Keys<'ckks'>> {
  return generateKeysFor(CKKS_PLANNING, options);
}
