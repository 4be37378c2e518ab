/** ONNX's own cases through the compiler, so packed and approximated. The first of each operator is encrypted too. */
import { compileModel } from 'cipherloom/onnx';
import { expect, test } from 'vitest';
import { LONG_SECONDS } from '../support/environment.ts';
import { conformanceCases, HAS_CASES } from './conformance.ts';
import { errorOf, runEncrypted } from './networks.ts';

const MOST_ELEMENTS = 3072;
/** Of each operator, unless there is time for all. */
const MOST_CASES = LONG_SECONDS > 0 ? Infinity : 2;

const WANTED =
  `Gemm MatMul Conv AveragePool MaxPool GlobalAveragePool GlobalMaxPool BatchNormalization Add Sub Mul Div Pow Relu
  LeakyRelu Clip Sigmoid Tanh HardSigmoid HardSwish Erf Softmax ArgMax ReduceSum ReduceMean Concat Slice Pad Reshape Flatten
  Transpose Squeeze Unsqueeze Gather`.split(/\s+/);

/** `pow` has 60 different exponents, and the operators that PyTorch exported have inputs of uninitialised memory. */
const isSetAside = ({ name, input, expected }) =>
  /^(pow|reciprocal_example|operator_(add|pow|sqrt).*)$/.test(name) ||
  Math.max(input.length, expected.length) > MOST_ELEMENTS ||
  ![...input, ...expected].every(Number.isFinite);

test.skipIf(!HAS_CASES)(
  "ONNX's cases come out right, within the default tolerance",
  async () => {
    const [counts, wrong] = [new Map(), []];
    for (const each of [...conformanceCases('first'), ...conformanceCases('floats')]) {
      const { name, bytes, input, expected } = each;
      const op = each.ops.join();
      const count = counts.get(op) ?? 0;
      if (isSetAside(each) || count >= MOST_CASES) continue;
      // The importer's own test lists what it refuses.
      const model = await compileModel(bytes, { samples: [input], insecure: true }).catch((error) => {
        if (error.code !== 'INVALID_CIRCUIT') throw new Error(name, { cause: error });
      });
      if (!model) continue;
      counts.set(op, count + 1);
      const results = model.simulate([input]);
      if ((count === 0 && WANTED.includes(op)) || LONG_SECONDS > 0)
        results.push(...(await runEncrypted(model, [input])));
      if (!results.every((result) => errorOf(result, expected) < 2e-3)) wrong.push(name);
    }
    expect(wrong).toEqual([]);
    expect(WANTED.filter((op) => !counts.has(op))).toEqual([]);
  },
  600_000,
);
