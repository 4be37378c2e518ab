/** Arithmetic on unsigned numbers of one width, many at once. */
import type { DeviceOptions } from '../device/device.ts';
import { loadChecked } from '../device/known-answer.ts';
import { Workspace } from '../device/workspace.ts';
import { toCount } from '../support/integers.ts';
import { checkOptions } from '../support/options.ts';
import { MAX_BITS } from './formula.ts';
import { gridFor, lanesOf } from './kernels/numbers.ts';
import { resultWords, type UnsignedOperation, unsignedKernel } from './kernels/unsigned.ts';
import { bestScanning, multiplierFor } from './scanning.ts';
import { checkUnsigned } from './self-check.ts';
import { type Numbers, type Result, VectorUser } from './vectors.ts';

export class UnsignedWords extends VectorUser {
  readonly bits: number;

  /** @internal */
  constructor(workspace: Workspace, bits: number) {
    super(workspace, {
      words: Math.ceil(bits / 32),
      range: { bound: 1n << BigInt(bits), name: `2^${bits}` },
    });
    this.bits = bits;
  }

  /** Wraps round at 2^bits. */
  add<A extends Numbers, B extends Numbers>(a: A, b: B): Promise<Result<[A, B]>> {
    return this.#run('add', a, b);
  }

  /** Wraps round at 2^bits. */
  sub<A extends Numbers, B extends Numbers>(a: A, b: B): Promise<Result<[A, B]>> {
    return this.#run('sub', a, b);
  }

  /** The whole product, of twice the width. */
  mul<A extends Numbers, B extends Numbers>(a: A, b: B): Promise<Result<[A, B]>> {
    return this.#run('mul', a, b);
  }

  /** -1 where a is less, 0 where they are equal, and 1 where a is greater. The answers always come to the host. */
  async compare(a: Numbers, b: Numbers): Promise<number[]> {
    const words = await this.#run<bigint[]>('compare', a, b);
    return words.map((word) => Number(word) | 0);
  }

  async #run<T>(operation: UnsignedOperation, a: unknown, b: unknown): Promise<T> {
    const { backend } = this.workspace;
    const { target } = backend;
    const { words } = this.format;
    const { bits } = this;
    const result = await this.compute(
      operation,
      this.operands(a, b),
      { words: resultWords(operation, words), isForHost: operation === 'compare' },
      async ({ output, inputs, count }) => {
        const kernel = await loadChecked(backend, {
          key: ['unsigned', operation, bits],
          what: `unsigned '${operation}'`,
          define: () =>
            unsignedKernel(
              target,
              multiplierFor(target, words, bestScanning(target, words)),
              operation,
              bits,
            ),
          isRight: (defined, probe) => checkUnsigned(defined, probe, operation, bits),
        });
        const grid = gridFor(target, backend.units, count, lanesOf(target));
        await backend.submit([kernel.launch(grid.blocks, { ...grid, output, a: inputs[0], b: inputs[1] })]);
      },
    );
    return result as T;
  }
}

/** Arithmetic on numbers below 2^bits, for any width from 32 to 8192. */
export async function unsigned(bits: number, options: DeviceOptions = {}): Promise<UnsignedWords> {
  checkOptions('unsigned', options, ['device', 'threads']);
  toCount(bits, 'The width in bits', 32, MAX_BITS);
  return Workspace.open(options, async (workspace) => new UnsignedWords(workspace, bits));
}
