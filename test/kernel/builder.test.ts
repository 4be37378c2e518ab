/** Each emitter and the interpreter, against BigInt and JavaScript's own doubles. */
import { openDevice } from 'cipherloom';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { InterpretedBackend } from '#internal/device/interpreted/backend';
import { Arena } from '#internal/device/memory';
import * as kernel from '#internal/kernel/builder';
import { ALL_DEVICES, hasDevice } from '../support/environment.ts';
import { seededRandom } from '../support/integers.ts';

const { F64, U64 } = kernel;
const GPU = { style: 'gpu', architecture: 90, maxSharedBytes: 65536 };
const CPU = { style: 'cpu', vectorBytes: 32, fusedMulAdd: true };
const PARAMETERS = { output: 'global', input: 'global' };
const signed = (value) => BigInt.asIntN(32, value);

const WORD_OPERATIONS = [
  [(a, b) => a.add(b), (a, b) => a + b],
  [(a, b) => a.sub(b), (a, b) => a - b],
  [(a, b) => a.mul(b), (a, b) => a * b],
  [(a, b) => a.mulAdd(b, -7), (a, b) => a * b - 7n],
  [(a, b) => a.divRem(b.or(1))[0], (a, b) => a / (b | 1n)],
  [(a) => a.divRem(1000)[1], (a) => a % 1000n],
  [(a, b) => a.mulHigh(b), (a, b) => (a * b) >> 32n],
  [
    (a) => a.bits(0, 19).reversed(19),
    (a) => BigInt(`0b${[...(a % 2n ** 19n).toString(2).padStart(19, '0')].reverse().join('')}`),
  ],
  [(a, b) => a.min(b), (a, b) => (a < b ? a : b)],
  [(a, b) => a.and(b).xor(a.or(0x80000001)), (a, b) => (a & b) ^ (a | 0x80000001n)],
  [(a, b) => a.shl(b.and(31)), (a, b) => a << (b & 31n)],
  [(a, b) => a.shr(b.and(31)), (a, b) => a >> (b & 31n)],
  [(a, b) => a.sar(b.and(31)), (a, b) => signed(a) >> (b & 31n)],
  [(a, b) => a.lt(b).select(a.neg(), 5), (a, b) => (a < b ? -a : 5n)],
  [(a, b) => a.eq(b).select(1, 0), (a, b) => BigInt(a === b)],
];

const DOUBLE_OPERATIONS = [
  [
    (a, b) => F64.fromSigned(a).neg().mulAdd(3, F64.fromSigned(b)).roundToWord(),
    (a, b) => signed(b) - 3n * signed(a),
  ],
  // Halves are ties, and go to the even side.
  [(a) => F64.fromSigned(a.or(1)).mul(0.5).roundToWord(), (a) => ((signed(a) >> 1n) + 1n) & ~1n],
];

/** Each half of each 64-bit operation on the numbers (a, b) and (b + 1, a), lower word first. */
const WIDE_OPERATIONS = [
  [(x, y) => x.add(y), (x, y) => x + y],
  [(x, y) => x.sub(y).sub(2 ** 40), (x, y) => x - y - 2n ** 40n],
  [(x, y) => x.mul(y), (x, y) => x * y],
  [(x, y) => x.mulHigh(y), (x, y) => (x * y) >> 64n],
  [(x, y) => x.shr(32).mulNarrow(y.and(0xffffffff)), (x, y) => (x >> 32n) * (y & 0xffffffffn)],
  [(x, y) => x.min(y), (x, y) => (x < y ? x : y)],
  [(x, y) => x.shl(5).add(y.shl(37)), (x, y) => (x << 5n) + (y << 37n)],
  [(x, y) => x.shr(9).add(y.shr(41)), (x, y) => (x >> 9n) + (y >> 41n)],
  [(x, y) => x.sar(9).add(y.sar(41)), (x, y) => (BigInt.asIntN(64, x) >> 9n) + (BigInt.asIntN(64, y) >> 41n)],
  [(x, y) => U64.join(...kernel.subtractWords([x.low(), x.high()], [y.low(), y.high()])), (x, y) => x - y],
  [
    (x, y) =>
      U64.join(
        ...kernel
          .carryChain([
            ['low', x.low(), y.low(), x.high()],
            ['high', x.low(), y.low(), y.high()],
            ['add', 0, 0],
          ])
          .slice(1),
      ),
    (x, y) => ((x & 0xffffffffn) * (y & 0xffffffffn) + (x >> 32n) + ((y >> 32n) << 32n)) >> 32n,
  ],
].flatMap(([compute, answer]) =>
  ['low', 'high'].map((half, place) => [
    (a, b) => compute(U64.join(a, b), U64.join(b.add(1), a))[half](),
    (a, b) => answer(a + (b << 32n), ((b + 1n) % 2n ** 32n) + (a << 32n)) >> BigInt(32 * place),
  ]),
);

async function launch(backend, build, input, outputBytes, blocks) {
  const defined = kernel.defineKernel(
    { name: 'subject', target: backend.target, threads: 64, parameters: PARAMETERS },
    build,
  );
  await backend.load([defined]);
  const arena = new Arena(backend);
  const values = { input: await arena.upload(input), output: await arena.allocate(outputBytes) };
  const [bytes] = await backend.submit([
    defined.launch(blocks, values),
    { kind: 'read', from: values.output, bytes: outputBytes },
  ]);
  await arena.freeAll();
  return bytes.buffer;
}

describe.each([...ALL_DEVICES, 'interpreted GPU', 'interpreted CPU'])('%s', (name) => {
  const isReal = ALL_DEVICES.includes(name);

  describe.skipIf(isReal && !hasDevice(name))('kernels', () => {
    let device;
    beforeAll(async () => {
      device = isReal
        ? await openDevice(name)
        : { backend: new InterpretedBackend(name.endsWith('GPU') ? GPU : CPU) };
    });
    afterAll(() => device.close?.());

    test('compute on words as BigInt does', async () => {
      const operations = [
        ...WORD_OPERATIONS,
        ...WIDE_OPERATIONS,
        ...(name === 'webgpu' ? [] : DOUBLE_OPERATIONS),
      ];
      const random = seededRandom(12);
      const draw = () =>
        random.pick([0n, 1n, 2n ** 31n, 2n ** 32n - 1n, random.bits(32), random.bits(32), random.bits(9)]);
      const pairs = Array.from({ length: 300 }, () => [draw(), draw()]);
      const build = ({ output, input }) =>
        kernel.shareAmongThreads(100, (index) => {
          const pair = kernel.blockIndex().mulAdd(100, index);
          const operands = input.at(pair, 8).loadWords(2);
          for (const [place, [compute]] of operations.entries()) {
            output
              .at(pair, 4 * operations.length)
              .at(place, 4)
              .store(compute(...operands));
          }
        });
      const bytes = await launch(
        device.backend,
        build,
        Uint32Array.from(pairs.flat(), Number),
        1200 * operations.length,
        3,
      );
      const expected = pairs.flatMap((pair) =>
        operations.map(([, answer]) => Number(BigInt.asUintN(32, answer(...pair)))),
      );
      expect([...new Uint32Array(bytes)]).toEqual(expected);
    });

    test('share memory across a barrier, and carry variables round loops', async () => {
      const build = ({ output, input }) => {
        const shared = kernel.allocateShared(400);
        kernel.shareAmongThreads(100, (index) => shared.at(index, 4).store(input.at(index, 4).loadWord()));
        kernel.barrier();
        kernel.shareAmongThreads(100, (index) => {
          const total = new kernel.Variable(0);
          kernel.loopOver(index.add(1), 100, 2, (later) => {
            const word = shared.at(later.add(1), 4).at(-1, 4).loadWord();
            kernel.when(word.and(3).eq(0), () => total.set(total.get().add(word)));
          });
          output.at(index, 4).store(total.get());
        });
      };
      const words = Array.from({ length: 100 }, (_, index) => (index * index * 7) % 101);
      const bytes = await launch(device.backend, build, Uint32Array.from(words), 400, 1);
      const counts = (word, place, index) => place > index && (place - index) % 2 === 1 && word % 4 === 0;
      const expected = words.map((_, index) =>
        words.reduce((sum, word, place) => sum + (counts(word, place, index) ? word : 0), 0),
      );
      expect([...new Uint32Array(bytes)]).toEqual(expected);
    });
  });
});

describe('mistakes in a kernel', () => {
  const run = (build) => launch(new InterpretedBackend(GPU), build, new Uint32Array(4), 16, 1);

  test('a value cannot leave the loop that made it', async () => {
    const build = ({ output }) => {
      let escaped;
      kernel.loop(2, (index) => {
        escaped = index.add(1);
      });
      output.store(escaped);
    };
    await expect(run(build)).rejects.toThrow(/outside the loop/);
  });

  test('the interpreter catches stray accesses and barriers', async () => {
    await expect(run(({ input }) => input.at(kernel.threadIndex(), 4).loadWord())).rejects.toThrow(
      /outside its buffer/,
    );
    await expect(run(({ input }) => input.at(1, 4).loadWords(2))).rejects.toThrow(/misaligned/);
    await expect(run(() => kernel.when(kernel.threadIndex().lt(32), () => kernel.barrier()))).rejects.toThrow(
      /for ever/,
    );
    await expect(run(() => kernel.when(kernel.threadIndex().lt(9), () => kernel.barrier()))).rejects.toThrow(
      /part of a warp/,
    );
  });
});
