/** Inputs that take a network beyond what its samples showed. Each gets the right answer or is refused, never a wrong one. */
import { compileModel, ModelClient } from 'cipherloom/onnx';
import { describe, expect, test } from 'vitest';
import { node, model as onnx, tensor } from './build.ts';
import { errorOf, inputsOf, perceptron, referenceScores, runEncrypted, withServer } from './networks.ts';

const FUNCTIONS = {
  Relu: (x) => Math.max(x, 0),
  Tanh: Math.tanh,
  Exp: Math.exp,
  Reciprocal: (x) => 1 / x,
  Log: Math.log,
  Sqrt: Math.sqrt,
};

/** One value all through is the hardest case: it lies in one coefficient, which can wrap round into range. */
const chain = (depth, link) =>
  onnx({
    inputs: { x0: [1, 1] },
    weights: { half: tensor([], [0.5]) },
    nodes: Array.from({ length: depth }, (_, index) => link(`x${index}`, `x${index + 1}`)).flat(),
    outputs: [`x${depth}`],
  });
/** Each link is (1 - f(x)) / 2. */
const through = (op, depth) =>
  chain(depth, (x, y) => [
    node(op, x, `${x}f`),
    node('Mul', [`${x}f`, 'half'], `${x}h`),
    node('Sub', ['half', `${x}h`], y),
  ]);
const clear =
  (op, depth = 1) =>
  (x) =>
    Array.from({ length: depth }).reduce((value) => (1 - FUNCTIONS[op](value)) / 2, x);

/** The samples are in [-1, 1], which a margin of 1/2 takes to [-2, 2]. */
const OPTIONS = {
  samples: [[-1], [1]],
  inputRange: [-100, 100],
  margin: 0.5,
  tolerance: 1e-3,
  insecure: true,
};

const geometric = (first, last, count) =>
  Array.from({ length: count }, (_, index) => first * (last / first) ** (index / count));

/** For each input 'right', 'refused', or what went wrong. */
async function verdictsOf(ask, inputs, isRight) {
  const verdicts = [];
  for (const x of inputs) {
    try {
      const [[score]] = await ask([[x]]);
      verdicts.push(isRight(x, score) ? 'right' : `${score} at ${x}`);
    } catch ({ code, message }) {
      verdicts.push(
        code === 'ASSUMPTION_FAILED' && /input 0.*larger 'margin'/.test(message) ? 'refused' : message,
      );
    }
  }
  return verdicts;
}

async function expectEdge(model, expected, inside, outside) {
  const isRight = (x, score) => Math.abs(score - expected(x)) < 2e-3;
  const verdicts = [...inside.map(() => 'right'), ...outside.map(() => 'refused')];
  const inputs = [...inside, ...outside];
  expect(await verdictsOf((batch) => model.simulate(batch), inputs, isRight)).toEqual(verdicts);
  expect(await withServer(model, (ask) => verdictsOf(ask, inputs, isRight))).toEqual(verdicts);
}

describe("a function's operand", () => {
  const JUST_OUTSIDE = geometric(0.001, 1, 10).flatMap((excess) => [2 + excess, -2 - excess]);

  test.each([
    ['Relu', 1, false],
    ['Relu', 1, true],
    ['Relu', 3, true],
    ['Tanh', 1, false],
    ['Tanh', 6, true],
    ['Exp', 1, false],
  ])(
    'is refused from its first step outside: %s, %i deep, bootstrapping %s',
    async (op, depth, bootstrapping) => {
      const model = await compileModel(through(op, depth), { ...OPTIONS, bootstrapping });
      expect(model.report.operations.bootstraps > 0).toBe(depth > 1);
      await expectEdge(
        model,
        clear(op, depth),
        [1.99, -1.99],
        [...JUST_OUTSIDE, 2.05, -2.05, 2.3, -3, 8, 40, -64, 99],
      );
      expect(() => model.simulate([[0], [3]])).toThrow(/blew up: on input 1/);
    },
  );

  test.each(['Reciprocal', 'Log', 'Sqrt'])('is refused between zero and the interval of %s', async (op) => {
    // The interval is from 1/4 to 40.
    const model = await compileModel(through(op, 1), {
      ...OPTIONS,
      samples: [[1], [10]],
      inputRange: [0, 100],
    });
    await expectEdge(model, clear(op), [0.3, 39], [0.24, 0.2, 0.1, 0.01, 40.01, 41, 45]);
  });

  test.each([-1, 1])('is watched on the side %i alone, where the other is proven', async (side) => {
    const inputRange = side > 0 ? [-1, 100] : [-100, 1];
    const model = await compileModel(through('Tanh', 1), { ...OPTIONS, inputRange });
    const [inside, outside] = [
      [-1, 1.99],
      [2.001, 2.05, 3],
    ].map((list) => list.map((x) => side * x));
    await expectEdge(model, clear('Tanh'), inside, outside);
  });

  test.each(['Relu', 'Tanh'])('of %s takes its own samples with no margin, and little more', async (op) => {
    const model = await compileModel(through(op, 1), { ...OPTIONS, margin: 0 });
    await expectEdge(model, clear(op), [1, -1], [1.04, -1.04, 1.2]);
  });

  test('costs no more output where it is proven to stay inside', async () => {
    const [proven, assumed] = await Promise.all(
      [1, 100].map((end) => compileModel(through('Tanh', 1), { ...OPTIONS, inputRange: [-end, end] })),
    );
    expect(assumed.report.sizes.output).toBeGreaterThanOrEqual(2 * proven.report.sizes.output);
  });

  test.each([4, 100])('is traced to its input in a batch of %i, by a client from bytes', async (batch) => {
    const model = await compileModel(through('Tanh', 1), { ...OPTIONS, batch });
    const inputs = [[0], [1], [2.01], [-1]];
    expect(() => model.simulate(inputs)).toThrow(/blew up: on input 2,/);
    const client = ModelClient.fromBytes(model.client.toBytes());
    const { clientKey, serverKey } = await client.generateKeys({ insecure: true });
    const server = await model.load(serverKey);
    const output = await server.run(await client.encrypt(clientKey, inputs));
    await expect(client.decrypt(clientKey, output)).rejects.toThrow(/blew up: on input 2,/);
    await Promise.all([server.close(), clientKey.close()]);
  });

  test.each(['Relu', 'Tanh', 'Sigmoid'])(
    'of %s spoils no answer on inputs three times the samples',
    async (op) => {
      const bytes = perceptron([8, 32, 32, 4], op);
      const model = await compileModel(bytes, {
        samples: inputsOf(100, 8),
        inputRange: [-3, 3],
        insecure: true,
      });
      const inputs = inputsOf(300, 8, 7).map((input) => Array.from(input, (value) => Math.fround(3 * value)));
      const expected = await referenceScores(bytes, inputs);
      const errors = inputs.flatMap((input, index) => {
        try {
          return errorOf(model.simulate([input])[0], expected[index]);
        } catch (error) {
          expect(error.code).toBe('ASSUMPTION_FAILED');
          return [];
        }
      });
      expect(errors.length).toBeGreaterThan(100);
      expect(errors.length).toBeLessThan(290);
      expect(Math.max(...errors)).toBeLessThan(0.03);
    },
  );

  test('spoils no answer behind bootstraps either', async () => {
    const bytes = perceptron([4, 6, 6, 6, 1], 'Relu');
    const options = { samples: inputsOf(100, 4), inputRange: [-4, 4], bootstrapping: true, insecure: true };
    const model = await compileModel(bytes, { ...options, tolerance: 0.005 });
    expect(model.report.operations.bootstraps).toBeGreaterThan(1);
    const inputs = inputsOf(24, 4, 7).map((input) => Array.from(input, (value) => Math.fround(4 * value)));
    const expected = await referenceScores(bytes, inputs);
    const isRight = (index, score) => Math.abs(score - expected[index][0]) < 0.02;
    const verdicts = await withServer(model, (ask) =>
      verdictsOf(([[index]]) => ask([inputs[index]]), inputs.keys(), isRight),
    );
    expect(new Set(verdicts)).toEqual(new Set(['right', 'refused']));
  });
});

describe('sums and products', () => {
  test('are right outside their ranges', async () => {
    const bytes = perceptron([3, 4, 2], 'Mul');
    const model = await compileModel(bytes, {
      samples: inputsOf(40, 3),
      inputRange: [-8, 8],
      insecure: true,
    });
    const inputs = [[7, -6, 8]];
    const [[scores], [expected]] = [await runEncrypted(model, inputs), await referenceScores(bytes, inputs)];
    expect(errorOf(scores, expected)).toBeLessThan(1e-3);
  });

  test.each([1, 3, 5])('never wrap round into range, after %i squarings', async (depth) => {
    const squares = chain(depth, (x, y) => node('Mul', [x, x], y));
    const model = await compileModel(squares, { ...OPTIONS, tolerance: 1e-5 });
    const isRight = (x, score) => Math.abs(score / x ** (2 ** depth) - 1) < 0.01;
    const inputs = geometric(1, 100 ** (1 / depth), 80);
    const verdicts = await withServer(model, (ask) => verdictsOf(ask, inputs, isRight));
    expect(verdicts[0]).toBe('right');
    expect(verdicts.filter((verdict) => !['right', 'refused'].includes(verdict))).toEqual([]);
  });
});
