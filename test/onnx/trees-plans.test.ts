/** `simulate` runs one plan of a tree's circuit, and a device may choose any other. Here all of them are run in the clear. */
import { compileModel } from 'cipherloom/onnx';
import { Circuit } from 'cipherloom/tfhe';
import { expect, test } from 'vitest';
import { STRATEGIES, simulate } from '../columns/simulate.ts';
import { unpack } from '../support/container.ts';
import { SEED } from '../support/environment.ts';
import { seededRandom } from '../support/integers.ts';
import { distance, expected } from './forest-answers.ts';
import { leaf, randomInputs, randomTree, regressor, uniform } from './forests.ts';

/** From docs/model-format.md alone, as are the circuit's place and the readings. */
function encoded(input, chunks) {
  return input.flatMap((value) => {
    let key = 2 ** 31 + Math.sign(value) * new Uint32Array(Float32Array.of(Math.abs(value)).buffer)[0];
    if (chunks.length === 0) return [key];
    return chunks.flatMap((bits, index) => {
      const chunk = key % 2 ** bits;
      key = Math.floor(key / 2 ** bits);
      return Array.from({ length: 2 ** bits }, (_, other) =>
        index ? 1 + Math.sign(chunk - other) : Number(chunk >= other),
      );
    });
  });
}

test.each(['tfhe', 'columns'])('every plan on %s gives the scores of onnxruntime', async (scheme) => {
  const random = seededRandom(SEED);
  const leaves = [
    () => leaf(uniform(random), uniform(random)),
    () => random.pick([leaf(0, 0.125), leaf(0.125, 0)]),
  ];
  const trees = leaves.flatMap((makeLeaf) =>
    [1, 3, 7].map((depth) => randomTree(random, 6, depth, makeLeaf)),
  );
  const [bytes, inputs] = [regressor(6, trees, { targets: 2 }), randomInputs(random, 60, 6)];
  const compiled = await compileModel(bytes, { samples: inputs, scheme });
  const { header, payload } = unpack(compiled.toBytes());
  const { engine, parts } = JSON.parse(payload.subarray(0, header.jsonBytes));
  const circuit = Circuit.fromBytes(payload.subarray(-parts[0]));
  const { scale, readings } = engine.finish;
  const wanted = await expected(bytes, inputs);

  for (const way of scheme === 'tfhe' ? ['throughput', 'latency'] : STRATEGIES) {
    const scores = inputs.map((input) => {
      const row = { x: encoded(input, engine.chunks) };
      const { y } = scheme === 'tfhe' ? circuit.simulate(row, { goal: way }) : simulate(circuit, way, row);
      return readings.map(([index, sign, offset]) => (sign * Number(y[index])) / scale + offset);
    });
    expect(distance(scores, wanted), way).toBeLessThan(compiled.report.errorBound + 2e-6);
  }
});
