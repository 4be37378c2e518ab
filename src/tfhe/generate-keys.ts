import { CipherloomError } from '../support/errors.ts';
import { checkOptionKind, checkOptions } from '../support/options.ts';
import { runInSlices } from '../support/tasks.ts';
import { ClientKey } from './client-key.ts';
import { generateEvaluationKeys } from './core/keys.ts';
import { chooseParameters, EXTRAS } from './core/parameters.ts';
import { generateSecrets } from './core/secrets.ts';
import { ServerKey } from './server-key.ts';
import { newIdentity } from './storage.ts';

export interface KeyOptions {
  /** A key of 77 MB, for three secret bits a step. It has the best throughput and latency on a Hopper GPU, and works on every device. */
  readonly gpu?: boolean;
  /** Adds a multi-bit bootstrap key, with which a GPU that has fast doubles runs narrow circuits sooner. Not with `gpu`. */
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

const OPTIONS = ['gpu', 'lowLatency', ...EXTRAS, 'insecure'] as const;

/** A new pair of keys at 128-bit security, with which a bootstrap fails with a chance below 2^-128. */
export async function generateKeys(
  options: KeyOptions = {},
): Promise<{ clientKey: ClientKey; serverKey: ServerKey }> {
  checkOptions('generateKeys', options, OPTIONS);
  for (const name of OPTIONS) checkOptionKind(name, options[name], 'boolean');
  const { gpu, lowLatency, insecure } = options;
  if (gpu && lowLatency) {
    throw new CipherloomError(
      'INVALID_ARGUMENT',
      "The options 'gpu' and 'lowLatency' ask for different keys. Keep 'gpu', whose latency is the lower.",
    );
  }
  const extras = EXTRAS.filter((extra) => options[extra]);

  const identity = newIdentity(chooseParameters({ gpu, lowLatency, insecure }));
  const secrets = generateSecrets(identity.parameters, extras);
  const keys = await runInSlices(generateEvaluationKeys(identity.parameters, secrets, options.random));
  return { clientKey: new ClientKey(identity, secrets), serverKey: new ServerKey(identity.keyId, keys) };
}
