import type { Node } from '../../read/graph.ts';
import type { Operator } from '../import/call.ts';
import { ACTIVATIONS } from './activations.ts';
import { ARITHMETIC } from './arithmetic.ts';
import { CLASSICAL } from './classical.ts';
import { CONSTANTS } from './constants.ts';
import { CONTRACTIONS } from './contractions.ts';
import { CONVOLUTIONS } from './convolutions.ts';
import { INDEXING } from './indexing.ts';
import { LAYOUT } from './layout.ts';
import { NORMALISATIONS } from './normalisations.ts';
import { POOLING } from './pooling.ts';
import { REDUCTIONS } from './reductions.ts';
import { RESIZING } from './resizing.ts';

const STANDARD = [
  ...[ACTIVATIONS, ARITHMETIC, CONSTANTS, CONTRACTIONS, CONVOLUTIONS, INDEXING, LAYOUT],
  ...[NORMALISATIONS, POOLING, REDUCTIONS, RESIZING],
];

/** By domain, and then by name. */
export const OPERATORS: ReadonlyMap<string, ReadonlyMap<string, Operator>> = new Map([
  ['', new Map(STANDARD.flatMap((each) => Object.entries(each)))],
  ['ai.onnx.ml', new Map(Object.entries(CLASSICAL))],
]);

export const operatorOf = ({ domain, op }: Node): Operator | undefined => OPERATORS.get(domain)?.get(op);
