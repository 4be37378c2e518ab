export type { ByteSource } from '../format/stream.ts';
export type { Progress, Watchers } from '../support/watchers.ts';
export type { Explanation } from './explain.ts';
export {
  decryptResult,
  EncryptedQuery,
  EncryptedResult,
  encryptQuery,
  type QueryEvaluator,
  type ResultOptions,
  type ResultRow,
  runQuery,
} from './query.ts';
export { simulateQuery } from './simulate.ts';
export {
  appendRows,
  EncryptedTable,
  encryptTable,
  Schema,
  type SchemaColumn,
  type TableOptions,
} from './table.ts';
export type { Cell, ReadOptions, Rows } from './tables/objects.ts';
