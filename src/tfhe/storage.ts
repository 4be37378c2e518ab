/** What all of TFHE's stored objects have in common. */
import { type Bytes, type Container, corrupt, type Kind } from '../format/container.ts';
import { KEY_ID_BYTES, readKeyId, readSchemeContainer, shown, toHex } from '../format/header.ts';
import { fillRandom } from '../random/secret.ts';
import { CipherloomError } from '../support/errors.ts';
import { EXTRAS, type Extra, PARAMETER_SETS, type Parameters, TFHE_RS } from './core/parameters.ts';

const SCHEME = 'tfhe';

/** What ties keys and ciphertexts together. It is public, and guards against mix-ups, not against forgery. */
export interface Identity {
  readonly parameters: Parameters;
  readonly keyId: string;
}

/** TFHE-rs's ciphertexts do not say whose they are, so they get this id, which any key of TFHE-rs's accepts. */
export const FROM_TFHE_RS: Identity = { parameters: TFHE_RS, keyId: '00'.repeat(KEY_ID_BYTES) };

/** Its id is the start of these bytes. */
export function identityOf(parameters: Parameters, bytes: Uint8Array): Identity {
  return { parameters, keyId: toHex(bytes.subarray(0, KEY_ID_BYTES)) };
}

export function newIdentity(parameters: Parameters): Identity {
  return identityOf(parameters, fillRandom(new Uint8Array(KEY_ID_BYTES)));
}

export function checkSameKey(own: Identity, other: Identity, what: string): void {
  const isUnnamed = other.parameters === TFHE_RS && other.keyId === FROM_TFHE_RS.keyId;
  if (own.parameters === other.parameters && (own.keyId === other.keyId || isUnnamed)) return;
  const [theirs, ours] = [other, own].map(({ keyId, parameters }) => `${keyId} (${parameters.name})`);
  throw new CipherloomError(
    'KEY_MISMATCH',
    `${what} was encrypted under key ${theirs}, but this key is ${ours}. Use keys from one call of generateKeys.`,
  );
}

/** `what` is the work that was asked for, as the subject of a sentence. */
export function missingKey({ parameters }: Identity, extra: Extra, what: string): CipherloomError {
  const remedy = parameters === TFHE_RS ? 'Keys read from TFHE-rs lack it; use keys made' : 'Make the keys';
  return new CipherloomError(
    'MISSING_KEY',
    `${what} needs the ${extra} key, which these keys do not include. ${remedy} with generateKeys({ ${extra}: true }).`,
  );
}

export function headerOf({ parameters, keyId }: Identity, extras: readonly Extra[] = []): object {
  const header = { scheme: SCHEME, parameters: parameters.name, insecure: parameters.insecure, keyId };
  return extras.length === 0 ? header : { ...header, extras };
}

export function readTfheContainer(bytes: Bytes, kind: Kind): Container {
  return readSchemeContainer(bytes, kind, SCHEME);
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
  return { parameters, keyId: readKeyId(kind, header.keyId) };
}

/** The optional parts of a client or server key, in their stored order. */
export function readExtras({ kind, header: { extras = [] } }: Container, { parameters }: Identity): Extra[] {
  if (!Array.isArray(extras)) throw corrupt(kind, 'its extras are not a list');
  const stranger = extras.findIndex((extra) => !EXTRAS.includes(extra));
  if (stranger >= 0) {
    throw new CipherloomError(
      'UNSUPPORTED_VERSION',
      `This ${kind} includes the key ${shown(extras[stranger])}, which this release does not know. Upgrade Cipherloom.`,
    );
  }
  const possible = EXTRAS.filter(
    (extra) => extras.includes(extra) && (parameters !== TFHE_RS || extra === 'random'),
  );
  if (possible.join() !== extras.join())
    throw corrupt(kind, 'its extras are out of order, or do not suit it');
  return possible;
}
