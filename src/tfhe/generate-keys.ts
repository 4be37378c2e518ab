import { checkOptionKind, checkOptions } from '../support/options.ts';
import { runInSlices } from '../support/tasks.ts';
import { ClientKey } from './client-key.ts';
import { generateEvaluationKeys } from './core/keys.ts';
import { chooseParameters, EXTRAS } from './core/parameters.ts';
import { generateSecrets } from './core/secrets.ts';
import { ServerKey } from './server-key.ts';
import { newIdentity } from './storage.ts';

export interface KeyOptions {
  /** Adds a multi-bit bootstrap key, with which a GPU runs narrow circuits two to three times as fast. */
  readonly lowLatency?: boolean;
  /** Adds the keys for `evaluator.compress`, and for computing on what it gives: 40 MB. */
  readonly compression?: boolean;
  /** Adds the key for `random` and `randomBelow`: 30 MB. */
  readonly random?: boolean;
  /** Adds the key for `evaluator.squash`: 271 MB. */
  readonly squashing?: boolean;
  /** Toy parameters for tests: far faster, and no security at all. Everything made with them says so. */
  readonly insecure?: boolean;
}

const OPTIONS = ['lowLatency', ...EXTRAS, 'insecure'] as const;

/** A new pair of keys at 128-bit security, with which a bootstrap fails with a chance below 2^-128. */
export async function generateKeys(
  options: KeyOptions = {},
): Promise<{ clientKey: ClientKey; serverKey: ServerKey }> {
  checkOptions('generateKeys', options, OPTIONS);
  for (const name of OPTIONS) checkOptionKind(name, options[name], 'boolean');
  const { lowLatency = false, insecure = false } = options;
  const extras = EXTRAS.filter((extra) => options[extra]);

  const identity = newIdentity(chooseParameters({ lowLatency, insecure }));
  const secrets = generateSecrets(identity.parameters, extras);
  const keys = await runInSlices(generateEvaluationKeys(identity.parameters, secrets, options.random));
  return { clientKey: new ClientKey(identity, secrets), serverKey: new ServerKey(identity.keyId, keys) };
}
