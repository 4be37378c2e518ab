/** Each operator against ONNX's own cases, with each choice of encrypted inputs. */
import { expect, test } from 'vitest';
import { evaluate } from '#internal/onnx/network/evaluate';
import { importNetwork } from '#internal/onnx/network/import';
import { readModel } from '#internal/onnx/read/model';
import { conformanceCases, HAS_CASES } from './conformance.ts';
import { checkRules } from './rules.ts';

/** We do not round to float16, and the windows' graphs take pi as 3.1415. ONNX itself allows 1e-3 everywhere. */
const toleranceOf = (name) => (/FLOAT16|window/.test(name) ? 1e-3 : 1e-5);

test.skipIf(!HAS_CASES).each(['first', 'floats', 'second', 'none'])('with %s encrypted', async (choice) => {
  const [right, wrong, refused] = [[], [], []];
  for (const { name, bytes, input, expected } of conformanceCases(choice)) {
    let network;
    try {
      network = importNetwork(readModel(bytes));
    } catch (error) {
      expect(['INVALID_CIRCUIT', 'TOO_LARGE', 'VALUE_OUT_OF_RANGE'], `${name}: ${error}`).toContain(
        error.code,
      );
      refused.push(name);
      continue;
    }
    checkRules(network);
    const found = evaluate(network, input)[network.output];
    const isClose = (value, at) =>
      Object.is(value, found[at]) || Math.abs(value - found[at]) <= toleranceOf(name) * (1 + Math.abs(value));
    (found.length === expected.length && expected.every(isClose) ? right : wrong).push(name);
  }
  expect(wrong).toEqual([]);
  await expect(`${right.length} are right. These are refused:\n${refused.join('\n')}\n`).toMatchFileSnapshot(
    `refused/${choice}.txt`,
  );
});
