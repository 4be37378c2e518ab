/** Between users' vectors and the programs that encrypt and decrypt them, one RLWE ciphertext at a time. */
import { times } from '../support/arrays.ts';
import { CipherloomError } from '../support/errors.ts';
import { type CiphertextContents, layoutOf } from './ciphertext.ts';
import { magnitudeOf, type Numeric, type Vector } from './circuit/semantics/numbers.ts';
import type { Shape } from './circuit/semantics/operations.ts';
import { fromVector, toVector } from './clear-values.ts';
import { freshState, isShort } from './plan/fitting.ts';
import { plainModulusCount } from './plan/rules.ts';
import type { ProgramBuilder } from './program/builder.ts';
import type { Limbs, Polynomial } from './program/polynomial.ts';
import type { RingContext } from './ring-context.ts';
import type { Identity } from './storage.ts';
import { nameOf, shapeOf } from './types.ts';

export interface Plaintext {
  readonly shape: Shape;
  readonly vector: Vector;
}

/** Checks a vector against its type, and its type against the keys. */
export function toPlaintext({ scheme, parameters }: Identity, type: unknown, values: unknown): Plaintext {
  const shape = shapeOf(scheme.name, type);
  if (shape.isPlain || shape.columns !== undefined) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      'A plain input or a matrix is not encrypted. Pass the value itself to run.',
    );
  }
  scheme.checkFits(parameters, shape, 'This vector');
  if (isShort(scheme.shortfall(parameters, freshState(scheme, parameters, shape), shape))) {
    throw new CipherloomError(
      'KEY_MISMATCH',
      `These keys have no room for a ${nameOf(shape)} and its noise. Make keys for a circuit that has it.`,
    );
  }
  return { shape, vector: toVector(scheme.name, shape, values, 'The value') };
}

/** An RLWE ciphertext's index among those of its vector, and which part of the vector it holds. */
export interface PartOfVector {
  readonly vector: Vector;
  readonly part: number;
  readonly rlweIndex: number;
}

export interface Encryption<Extra> {
  readonly name: string;
  /** What the program needs in each run besides the vector. */
  readonly extra: Extra;
  write(program: ProgramBuilder<PartOfVector & Extra>, message: Polynomial): void;
}

/** @internal */
export async function encryptVector<Extra>(
  context: RingContext,
  identity: Identity,
  { shape, vector }: Plaintext,
  { name, extra, write }: Encryption<Extra>,
): Promise<CiphertextContents> {
  const { scheme, parameters } = identity;
  const layout = layoutOf(parameters, shape);
  const state = freshState(scheme, parameters, shape);
  const magnitude =
    scheme.name === 'bfv' ? 0 : 2 ** Math.ceil(Math.log2(magnitudeOf(shape.range, shape.isComplex)));
  const limbs: Limbs[] = [];
  for (let plainModulusIndex = 0; plainModulusIndex < plainModulusCount(parameters); plainModulusIndex++) {
    const message = {
      level: state.level,
      plainModulusIndex,
      magnitude,
      isConstant: false,
      slots: (item: PartOfVector) => layoutOf(parameters, item.vector).slotsOf(item.vector, item.part),
    };
    const items = times(layout.parts, (part) => ({
      ...extra,
      vector,
      part,
      rlweIndex: plainModulusIndex * layout.parts + part,
    }));
    const key = [name, plainModulusIndex, magnitude].join();
    const stored = await context.run(
      key,
      (program) => write(program, scheme.emitter.addend(program, parameters, message)),
      items,
    );
    limbs.push(stored.flat());
  }
  return { identity, shape, state, limbs: limbs.flat() };
}

export interface Decryption<Item> {
  readonly name: string;
  item(rlweIndex: number): Item;
  /** Gives an RLWE ciphertext's phase: body + mask * secret. */
  write(program: ProgramBuilder<Item>): Polynomial;
}

/** @internal The vector, as users get it. */
export async function decodeVector<Item>(
  context: RingContext,
  contents: CiphertextContents,
  { name, item, write }: Decryption<Item>,
): Promise<unknown> {
  const { identity, shape, state } = contents;
  const { scheme, parameters } = identity;
  const decoder = scheme.createDecoder(parameters, state, shape);
  const { parts, period } = layoutOf(parameters, shape);
  const stored: Limbs[][] = [];
  for (let plainModulusIndex = 0; plainModulusIndex < plainModulusCount(parameters); plainModulusIndex++) {
    const key = [name, plainModulusIndex, state.level, decoder.key].join();
    const items = times(parts, (part) => item(plainModulusIndex * parts + part));
    stored.push(
      await context.run(key, (program) => decoder.write(program, write(program), plainModulusIndex), items),
    );
  }
  const [re, im]: Numeric[][] = [[], []];
  for (let part = 0; part < parts; part++) {
    const count = Math.min(period, shape.length - part * period);
    const slots = decoder.read(
      stored.map((plainModulusIndex) => plainModulusIndex[part]),
      period,
      count,
    );
    if (!slots && shape.assumes) {
      throw new CipherloomError(
        'ASSUMPTION_FAILED',
        'This result shows that a value was outside the range that an assume gave it. simulate tells which, if you have the inputs.',
      );
    }
    if (!slots) {
      throw new CipherloomError(
        'CORRUPT',
        'This ciphertext does not decrypt to a vector of its type, so it was altered or computed wrongly. Do not trust its source.',
      );
    }
    for (let slot = 0; slot < count; slot++) {
      re.push(slots.re[slot]);
      if (slots.im) im.push(slots.im[slot]);
    }
  }
  return fromVector({ length: shape.length, re, im }, shape);
}
