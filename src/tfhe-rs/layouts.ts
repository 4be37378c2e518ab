/** The runs of fields that several of TFHE-rs's types have in common. */
import { BASE } from '../integer/digits.ts';
import { type Fields, parameter } from './bincode.ts';

export const ATOMIC_PATTERNS = ['Standard', 'KeySwitch32'];

/** 2^64, which is written as a 128-bit zero and the size of a word. */
export function torus(fields: Fields): void {
  parameter(fields, 'custom ciphertext modulus', 0);
  fields.number('upper half of the ciphertext modulus', 0);
  fields.number('word size', 64);
}

export function blockModuli(fields: Fields): void {
  parameter(fields, 'message modulus', BASE);
  parameter(fields, 'carry modulus', BASE);
}

export function bootstrapOrder(fields: Fields): void {
  fields.versions('bootstrap order', 0);
  fields.variant('bootstrap order', ['KeyswitchBootstrap', 'BootstrapKeyswitch'], 0);
}

export function atomicPattern(fields: Fields): void {
  fields.versions('atomic pattern', 0);
  fields.variant('atomic pattern', ATOMIC_PATTERNS, 0);
  bootstrapOrder(fields);
}
