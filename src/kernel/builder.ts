/**
 * The staged kernel builder. A kernel's body is ordinary TypeScript that runs once: each operation on a
 * `U32`, `F64` or `Pointer` appends an instruction. There is no optimiser; the target's compiler is one.
 */

import { U32, type Word } from './integers.ts';
import type { Kernel, Register, Target, Type } from './ir.ts';
import { Pointer } from './pointer.ts';
import { currentKernel, type KernelDraft, record, recordRoutine } from './recorder.ts';

export * from './arrivals.ts';
export * from './chains.ts';
export * from './control.ts';
export * from './doubles.ts';
export * from './integers.ts';
export * from './pointer.ts';
export * from './product-sum.ts';
export * from './warp.ts';

/**
 * Parameters by name, in order. What a kernel reads through a `global` pointer that it never stores through must not
 * change during the launch. An `aliased` pointer is the same, except that a launch may set it equal to a pointer that
 * the kernel does store through, to work in place.
 */
export type Signature = Record<string, 'global' | 'aliased' | 'shared' | 'u32'>;
export type Received<S extends Signature> = { [Name in keyof S]: S[Name] extends 'u32' ? U32 : Pointer };
type Passed<S extends Signature> = { [Name in keyof S]: S[Name] extends 'u32' ? Word : Pointer };

/** A kernel with the numbers to run it on: its grid size, and addresses or words for its parameters. */
export interface Launch {
  readonly kind: 'launch';
  readonly kernel: Kernel;
  readonly blocks: number;
  readonly values: number[];
}

export interface DefinedKernel<S extends Signature> extends Kernel {
  launch(blocks: number, values: Record<keyof S, number>): Launch;
}

export interface KernelOptions<S extends Signature> {
  readonly name: string;
  readonly target: Target;
  /** Threads in a block on a GPU: a multiple of 32. A CPU block is always one thread. */
  readonly threads?: number;
  /** See `Kernel`. The default, 1, lets a thread have all the registers it can use. */
  readonly residentBlocks?: number;
  /** See `Kernel`. More than 1 needs architecture 90. */
  readonly clusterBlocks?: number;
  /** See `Kernel`. */
  readonly hasVectorArrays?: boolean;
  readonly parameters: S;
}

const typesOf = (signature: Signature): Type[] =>
  Object.values(signature).map((kind) => (kind === 'aliased' ? 'global' : kind));

function receive<S extends Signature>(signature: S, registers: Register[]): Received<S> {
  const entries = Object.keys(signature).map((name, index) => {
    const register = registers[index];
    return [name, register.type === 'u32' ? new U32(register) : new Pointer(register)];
  });
  return Object.fromEntries(entries);
}

export function defineKernel<const S extends Signature>(
  {
    name,
    target,
    threads = 128,
    residentBlocks = 1,
    clusterBlocks = 1,
    hasVectorArrays = false,
    parameters,
  }: KernelOptions<S>,
  build: (parameters: Received<S>) => void,
): DefinedKernel<S> {
  const draft: KernelDraft = {
    target,
    threads: target.style === 'gpu' ? threads : 1,
    routines: [],
    sharedBytes: 0,
    localBytes: 0,
  };
  const entry = recordRoutine(draft, name, typesOf(parameters), (registers) =>
    build(receive(parameters, registers)),
  );
  const names = Object.keys(parameters);
  const kernel: DefinedKernel<S> = {
    entry,
    routines: draft.routines,
    aliased: entry.parameters.filter((_, index) => parameters[names[index]] === 'aliased'),
    threads: draft.threads,
    residentBlocks,
    clusterBlocks,
    hasVectorArrays,
    sharedBytes: draft.sharedBytes,
    localBytes: draft.localBytes,
    launch: (blocks, values) => ({ kind: 'launch', kernel, blocks, values: names.map((key) => values[key]) }),
  };
  return kernel;
}

/**
 * Records a function inside a kernel, and returns a way to call it. Hot loops belong in routines: a WebAssembly
 * engine swaps in optimised code only when a function is entered. On a GPU each call is recorded in place.
 */
export function defineRoutine<const S extends Signature>(
  name: string,
  parameters: S,
  build: (parameters: Received<S>) => void,
): (values: Passed<S>) => void {
  const kernel = currentKernel();
  if (kernel.target.style === 'gpu') {
    const lift = ([key, value]: [string, Word | Pointer]) => [
      key,
      typeof value === 'number' ? U32.of(value) : value,
    ];
    return (values) => build(Object.fromEntries(Object.entries<Word | Pointer>(values).map(lift)));
  }
  const routine = recordRoutine(kernel, name, typesOf(parameters), (registers) =>
    build(receive(parameters, registers)),
  );
  kernel.routines.push(routine);
  return (values) => {
    const operands = Object.keys(parameters).map((key) => {
      const value: Word | Pointer = values[key];
      return (value instanceof Pointer ? value : U32.of(value)).operand;
    });
    record({ kind: 'call', routine, operands }, operands);
  };
}
