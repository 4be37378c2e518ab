/** What all of TFHE's stored objects have in common. */
import { type Bytes, type Container, corrupt, type Kind, readContainer } from '../format/container.ts';
import { fillRandom } from '../random/secret.ts';
import { CipherloomError } from '../support/errors.ts';
import { PARAMETER_SETS, type Parameters } from './core/parameters.ts';

export const SCHEME = 'tfhe';

/** What ties keys and ciphertexts together. It is public, and guards against mix-ups, not against forgery. */
export interface Identity {
  readonly parameters: Parameters;
  readonly keyId: string;
}

export function newIdentity(parameters: Parameters): Identity {
  const keyId = Array.from(fillRandom(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, '0')).join(
    '',
  );
  return { parameters, keyId };
}

export function checkSameKey(own: Identity, other: Identity, what: string): void {
  if (own.keyId === other.keyId && own.parameters === other.parameters) return;
  const [theirs, ours] = [other, own].map(({ keyId, parameters }) => `${keyId} (${parameters.name})`);
  throw new CipherloomError(
    'KEY_MISMATCH',
    `${what} was encrypted under key ${theirs}, but this key is ${ours}. Use keys from one call of generateKeys.`,
  );
}

export function headerOf({ parameters, keyId }: Identity): object {
  return { scheme: SCHEME, parameters: parameters.name, insecure: parameters.insecure, keyId };
}

const shown = (value: unknown): string =>
  typeof value === 'string' ? `'${value.slice(0, 40)}'` : '(unnamed)';

export function readTfheContainer(bytes: Bytes, kind: Kind): Container {
  const container = readContainer(bytes, kind);
  const { scheme } = container.header;
  if (scheme !== SCHEME) {
    throw new CipherloomError(
      'WRONG_KIND',
      `This ${kind} belongs to the scheme ${shown(scheme)}, not to TFHE.`,
    );
  }
  return container;
}

export function readIdentity({ kind, header }: Container): Identity {
  const parameters = PARAMETER_SETS.find((set) => set.name === header.parameters);
  if (!parameters) {
    throw new CipherloomError(
      'UNSUPPORTED_VERSION',
      `This ${kind} uses the parameters ${shown(header.parameters)}, which this release does not know. Upgrade Cipherloom.`,
    );
  }
  if (header.insecure !== parameters.insecure)
    throw corrupt(kind, 'it misstates whether its parameters are secure');
  const { keyId } = header;
  if (typeof keyId !== 'string' || !/^[0-9a-f]{32}$/.test(keyId))
    throw corrupt(kind, 'it has no valid key id');
  return { parameters, keyId };
}

/** The checks on users' arguments serve for stored ones too. There, what they find means damage. */
export function whileReading<T>(kind: Kind, read: () => T): T {
  try {
    return read();
  } catch (error) {
    const isOfArguments =
      error instanceof CipherloomError &&
      ['INVALID_ARGUMENT', 'TYPE_MISMATCH', 'VALUE_OUT_OF_RANGE'].includes(error.code);
    throw isOfArguments ? corrupt(kind, error.message.split('. ')[0].replace(/\.$/, '')) : error;
  }
}
