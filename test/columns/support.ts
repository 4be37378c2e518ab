import { createEvaluator, generateKeys } from 'cipherloom/columns';
import { afterAll, beforeAll } from 'vitest';
import { BEST_CPU } from '../support/environment.ts';
import { randomValue, typeInfo } from '../support/integers.ts';

/** The rows of a toy ciphertext. */
export const PART = 256;

export const rowsOf = (length, make) => Array.from({ length }, (_, row) => make(row));

export function randomColumn(type, length, random) {
  return rowsOf(length, () =>
    type === 'bool' ? random.below(2) === 1 : randomValue(typeInfo(type), random),
  );
}

/** Keys and an evaluator for the tests of one file or suite. They are toy ones, unless the options say otherwise. */
export function useKeys(deviceOf = () => undefined, options = { insecure: true }) {
  const keyed = {
    encrypt: (type, values) => keyed.clientKey.encrypt(type, values),
    decrypt: (column) => keyed.clientKey.decrypt(column),
    /** Encrypts what the circuit does not take in the clear, runs it, and decrypts every output. */
    async compute(circuit, columns, runOptions) {
      const inputs = {};
      for (const [name, type] of Object.entries(circuit.inputs))
        inputs[name] = type.kind === 'plain' ? columns[name] : await keyed.encrypt(type, columns[name]);
      return keyed.decryptAll(await keyed.evaluator.run(circuit, inputs, runOptions));
    },
    async decryptAll(outputs) {
      const values = {};
      for (const [name, column] of Object.entries(outputs)) values[name] = await keyed.decrypt(column);
      return values;
    },
  };
  beforeAll(async () => {
    const device = deviceOf() ?? process.env.CIPHERLOOM_TEST_DEVICE ?? BEST_CPU;
    Object.assign(keyed, await generateKeys({ ...options, device }));
    keyed.evaluator = await createEvaluator(keyed.serverKey, { device });
  });
  afterAll(() => Promise.all([keyed.evaluator?.close(), keyed.clientKey?.close()]));
  return keyed;
}

/** From a function on one row to the columns that it gives. A column of one goes with any length. */
export function byRows(columns, compute) {
  const length = Math.max(...Object.values(columns).map((column) => column.length));
  const results = rowsOf(length, (row) =>
    compute(
      Object.fromEntries(
        Object.entries(columns).map(([name, column]) => [name, column[row % column.length]]),
      ),
    ),
  );
  return Object.fromEntries(
    Object.keys(results[0]).map((name) => [name, results.map((result) => result[name])]),
  );
}
