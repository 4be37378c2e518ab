/** Trained ONNX models, on encrypted inputs. */
export type { ByteSource } from '../format/stream.ts';
export type { Progress, Watchers } from '../support/watchers.ts';
export type { InputRange, Range } from './bounds.ts';
export { type KeyOptions, ModelClient, type Prediction } from './client.ts';
export { type CompileOptions, compileModel } from './compile.ts';
export type { Label } from './contract.ts';
export { EncryptedInput, EncryptedOutput } from './encrypted.ts';
export type { Output } from './engine.ts';
export type { FlatInput } from './inputs.ts';
export { ClientKey, ServerKey } from './keys.ts';
export { type LoadOptions, Model, type ModelEvaluator } from './model.ts';
export type { Agreement, Report } from './report.ts';
export { ModelServer } from './server.ts';
