/** What all of TFHE's stored objects have in common. */
import { corrupt, type Head } from '../format/container.ts';
import { checkScheme, shown } from '../format/header.ts';
import { KEY_ID_BYTES, keyMismatch, type NamedKey, newKeyId, readKeyId, toHex } from '../format/identity.ts';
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
  return { parameters, keyId: newKeyId() };
}

const named = ({ keyId, parameters }: Identity): NamedKey => ({ keyId, parameters: parameters.name });

/** `what` starts the sentence of an error, as in "Input 'x' was encrypted under". */
export function checkSameKey(own: Identity, other: Identity, what: string): void {
  const isUnnamed = other.parameters === TFHE_RS && other.keyId === FROM_TFHE_RS.keyId;
  if (own.parameters === other.parameters && (own.keyId === other.keyId || isUnnamed)) return;
  throw keyMismatch(what, named(other), named(own));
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

/** Also refuses an object of another scheme. */
export function readIdentity(head: Head): Identity {
  checkScheme(head, SCHEME);
  const { kind, header } = head;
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
export function readExtras({ kind, header: { extras = [] } }: Head, { parameters }: Identity): Extra[] {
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
