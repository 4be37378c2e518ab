/** Encryption and decryption of polynomials, with the key kept on the device. Schemes bring the encoding. */

import { without } from '../algebra/residues.ts';
import type { ProgramBuilder } from '../program/builder.ts';
import { type Lasting, lastingKey } from '../program/lasting.ts';
import { locatedAt, type Polynomial, select, type Term } from '../program/polynomial.ts';
import type { ProgramRunner } from '../program/runner.ts';
import { type EncryptionKey, loadAt, loadMask, publicKeyPrimes } from './keys.ts';
import type { Parameters } from './parameters.ts';
import { loadSecret, type SecretSampler } from './sampling.ts';

/** A body and a mask, and after a product a third polynomial that goes with the secret's square. */
export type Encrypted = readonly Polynomial[];

/** Minus the secret, modulo every prime that a ciphertext may have. It goes to the device when it is first used. */
export function deviceSecret(runner: ProgramRunner, { primes }: Parameters, secret: Uint8Array): Polynomial {
  const location = lastingKey(primes.length * runner.limbBytes, (address) => {
    const program = runner.write();
    program.storeAt(
      () => address,
      [
        loadSecret(
          program,
          secret.map((value) => 2 - value),
          primes,
        ),
      ],
      'evaluations',
    );
    return runner.runAlone(program);
  });
  return locatedAt(location, 0, primes);
}

export function loadEncryptionKey<Inputs>(
  program: ProgramBuilder<Inputs>,
  parameters: Parameters,
  key: EncryptionKey,
): Encrypted {
  const primes = publicKeyPrimes(parameters);
  return [loadAt(program, key.body, 0, primes), loadMask(program, key, 0, primes)];
}

/** A public key's place on a device. It goes there when it is first used. */
export function deviceEncryptionKey(
  runner: ProgramRunner,
  parameters: Parameters,
  key: EncryptionKey,
): Lasting<unknown> {
  return lastingKey(2 * key.body.length * runner.limbBytes, (address) => {
    const program = runner.write();
    program.storeAt(() => address, loadEncryptionKey(program, parameters, key), 'evaluations');
    return runner.runAlone(program);
  });
}

export const encryptionKeyAt = (location: Lasting, parameters: Parameters): Encrypted =>
  [0, 1].map((half) => locatedAt(location, half, publicKeyPrimes(parameters)));

/**
 * Encrypts zero with one prime more than is wanted, the key's last. Dividing by it leaves little but the noise of rounding.
 * Where the key has all of `primes`, its others are left out. `addends` are added to the body.
 */
export function encryptZero<Inputs>(
  program: ProgramBuilder<Inputs>,
  sampler: SecretSampler<Inputs>,
  key: Encrypted,
  wanted: readonly number[],
  addends: readonly Term[] = [],
): Encrypted {
  const all = key[0].primes;
  const primes = without(wanted, all).length === 0 ? [...wanted, all[all.length - 1]] : all;
  const [ephemeral] = program.inForm([sampler.ternary(primes)], 'evaluations');
  const zero = program.sums([
    { primes, form: 'evaluations', outputs: [{}, {}], products: [[ephemeral, ...key]] },
  ]);
  return program.rescale(sampler.withErrors(zero), wanted, { addends: [addends] });
}

export function encryptPublicly<Inputs>(
  program: ProgramBuilder<Inputs>,
  sampler: SecretSampler<Inputs>,
  key: Encrypted,
  message: Polynomial,
): Encrypted {
  return encryptZero(program, sampler, key, message.primes, [[message, 1n]]);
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
