import { CipherloomError } from 'cipherloom';
import { expect } from 'vitest';

/** Encrypts each input of a circuit, except the plain ones. */
export async function encryptInputs(clientKey, subject, values) {
  const inputs = {};
  for (const [name, type] of Object.entries(subject.inputs)) {
    inputs[name] = type.kind === 'plain' ? values[name] : await clientKey.encrypt(type, values[name]);
  }
  return inputs;
}

export async function decryptOutputs(clientKey, outputs) {
  const values = {};
  for (const [name, ciphertext] of Object.entries(outputs))
    values[name] = await clientKey.decrypt(ciphertext);
  return values;
}

/** From rows in the clear to their results in the clear, by way of a device. */
export async function runEncrypted({ clientKey, evaluator }, subject, rows, options = {}) {
  const inputs = await Promise.all(rows.map((row) => encryptInputs(clientKey, subject, row)));
  const outputs = await evaluator.runAll(subject, inputs, options);
  return Promise.all(outputs.map((row) => decryptOutputs(clientKey, row)));
}

/** Asserts that `action` throws or rejects with a CipherloomError of this code, whose message matches. */
export async function expectRefusal(action, code, message) {
  const error = await Promise.resolve()
    .then(action)
    .then(
      () => 'no error',
      (thrown) => thrown,
    );
  expect(error).toBeInstanceOf(CipherloomError);
  expect({ code: error.code, message: error.message }).toEqual({
    code,
    message: expect.stringMatching(message),
  });
  return error;
}
