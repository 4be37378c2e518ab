export type { ByteSource } from '../format/stream.ts';
export { type BristolCircuit, fromBristol } from '../integer/circuit/bristol.ts';
export { Circuit, type Cost, circuit, type PlanOptions } from '../integer/circuit/circuit.ts';
export {
  all,
  any,
  at,
  constant,
  contains,
  firstIndexOf,
  indexOf,
  indexOfTrue,
  random,
  randomBelow,
  sum,
} from '../integer/circuit/functions.ts';
export {
  type ArrayType,
  array,
  type EncryptedType,
  type IntegerType,
  type PlainType,
  plain,
  type ScalarType,
  type SignedType,
  type UnsignedType,
} from '../integer/circuit/types.ts';
export type { Operand, Value } from '../integer/circuit/value.ts';
export type { Goal } from '../lut/graph.ts';
export type { Progress, Watchers } from '../support/watchers.ts';
export type { CiphertextForm } from './block-storage.ts';
export { Ciphertext } from './ciphertext.ts';
export { CiphertextList, type ListTypes } from './ciphertext-list.ts';
export { ClientKey } from './client-key.ts';
export { createEvaluator, type Evaluator } from './evaluator.ts';
export { generateKeys, type KeyOptions } from './generate-keys.ts';
export { PublicKey } from './public-key.ts';
export type { ResidentCiphertext, ResidentPlain } from './resident.ts';
export type { RunOptions } from './run-types.ts';
export { ServerKey } from './server-key.ts';
