import { checkOptionKind, checkOptions } from '../support/options.ts';
import { runInSlices } from '../support/tasks.ts';
import { ClientKey } from './client-key.ts';
import { generateEvaluationKeys, generateSecrets } from './core/keys.ts';
import { chooseParameters } from './core/parameters.ts';
import { ServerKey } from './server-key.ts';
import { newIdentity } from './storage.ts';

export interface KeyOptions {
  /** Adds a multi-bit bootstrap key, with which a GPU runs narrow circuits about three times as fast. */
  readonly lowLatency?: boolean;
  /** Toy parameters for tests: far faster, and no security at all. Everything made with them says so. */
  readonly insecure?: boolean;
}

/** A new pair of keys at 128-bit security, with which a bootstrap fails with a chance below 2^-128. */
export async function generateKeys(
  options: KeyOptions = {},
): Promise<{ clientKey: ClientKey; serverKey: ServerKey }> {
  checkOptions('generateKeys', options, ['lowLatency', 'insecure']);
  const { lowLatency = false, insecure = false } = options;
  checkOptionKind('lowLatency', lowLatency, 'boolean');
  checkOptionKind('insecure', insecure, 'boolean');

  const identity = newIdentity(chooseParameters({ lowLatency, insecure }));
  const secrets = generateSecrets(identity.parameters);
  const keys = await runInSlices(generateEvaluationKeys(identity.parameters, secrets));
  return { clientKey: new ClientKey(identity, secrets), serverKey: new ServerKey(identity.keyId, keys) };
}
