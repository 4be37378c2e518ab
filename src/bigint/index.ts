export type { Residue } from './formula.ts';
export { type ModularField, modular } from './modular.ts';
export { type UnsignedWords, unsigned } from './unsigned.ts';
export type { Numbers, PackedVector } from './vectors.ts';
