export { type ClusterOptions, createEvaluator } from './evaluator.ts';
export type { ClusterAddress, S3Credentials } from './options.ts';
export { RowsError } from './rows.ts';
export { type ClusterWorker, startWorker, type WorkerEvent, type WorkerOptions } from './serve.ts';
export type { ClusterEvaluator } from './types.ts';
