/** Encryption and decryption of polynomials, with the key kept on the device. Schemes bring the encoding. */

import { type Polynomial, type ProgramBuilder, select } from '../program/builder.ts';
import type { ProgramRunner } from '../program/runner.ts';
import { type EncryptionKey, loadAt, loadMask, publicKeyPrimes } from './keys.ts';
import type { Parameters } from './parameters.ts';
import { loadSecret, type SecretSampler } from './sampling.ts';

/** A body and a mask, and after a product a third polynomial that goes with the secret's square. */
export type Encrypted = readonly Polynomial[];

/** Minus the secret, modulo every prime that a ciphertext may have. */
export async function keepNegatedSecret(
  runner: ProgramRunner,
  { primes }: Parameters,
  secret: Uint8Array,
): Promise<Polynomial> {
  const program = runner.write();
  const negated = loadSecret(
    program,
    secret.map((value) => 2 - value),
    primes,
  );
  const [kept] = program.keep([negated], await runner.allocateLimbs(primes.length));
  await runner.runOnce(program);
  return kept;
}

export function loadEncryptionKey<Inputs>(
  program: ProgramBuilder<Inputs>,
  parameters: Parameters,
  key: EncryptionKey,
): Encrypted {
  const primes = publicKeyPrimes(parameters);
  return [loadAt(program, key.body, 0, primes), loadMask(program, key, 0, primes)];
}

export async function keepEncryptionKey(
  runner: ProgramRunner,
  parameters: Parameters,
  key: EncryptionKey,
): Promise<Encrypted> {
  const program = runner.write();
  const kept = program.keep(
    loadEncryptionKey(program, parameters, key),
    await runner.allocateLimbs(2 * key.body.length),
  );
  await runner.runOnce(program);
  return kept;
}

/** Encrypts zero with one prime more than the message has. Dividing by it leaves little but the noise of rounding. */
export function encryptPublicly<Inputs>(
  program: ProgramBuilder<Inputs>,
  sampler: SecretSampler<Inputs>,
  key: Encrypted,
  message: Polynomial,
): Encrypted {
  const [{ primes }] = key;
  const [passing] = program.inForm([sampler.ternary(primes)], 'evaluations');
  const zero = program.sums([
    { primes, form: 'evaluations', outputs: [{}, {}], products: [[passing, ...key]] },
  ]);
  return program.rescale(sampler.withErrors(zero), message.primes, { addends: [[[message, 1n]]] });
}

/** The coefficients of a mask times a secret, or a share of one, that is given as evaluations. */
export function timesSecret<Inputs>(
  program: ProgramBuilder<Inputs>,
  mask: Polynomial,
  secret: Polynomial,
): Polynomial {
  const products = [[...program.inForm([mask], 'evaluations'), select(secret, mask.primes)]];
  return program.inForm(
    program.sums([{ primes: mask.primes, form: 'evaluations', outputs: [{}], products }]),
    'coefficients',
  )[0];
}

/** The message and its noise. */
export function phaseOf<Inputs>(
  program: ProgramBuilder<Inputs>,
  [body, mask]: Encrypted,
  negatedSecret: Polynomial,
): Polynomial {
  return program.sumOf([body, 1n], [timesSecret(program, mask, negatedSecret), -1n]);
}
