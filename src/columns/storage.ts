/** What all stored objects of the columns engine have in common. docs/columns-format.md specifies them. */
import { corrupt, type Head } from '../format/container.ts';
import { checkScheme, shown } from '../format/header.ts';
import { keyMismatch, type NamedKey, readKeyId } from '../format/identity.ts';
import { CipherloomError } from '../support/errors.ts';
import { type Parameters, parametersOf, RECIPES } from './core/parameters.ts';

const SCHEME = 'columns';

/** What ties keys and columns together. It is public, and guards against mix-ups, not against forgery. */
export interface Identity {
  readonly parameters: Parameters;
  readonly keyId: string;
}

const named = ({ keyId, parameters }: Identity): NamedKey => ({ keyId, parameters: parameters.name });

/** `what` starts the sentence of an error, as in "Input 'x' was encrypted under". */
export function checkSameKey(own: Identity, other: Identity, what: string): void {
  if (own.parameters !== other.parameters || own.keyId !== other.keyId)
    throw keyMismatch(what, named(other), named(own));
}

export function headerOf({ parameters, keyId }: Identity): object {
  return { scheme: SCHEME, parameters: parameters.name, insecure: parameters.insecure, keyId };
}

/** Also refuses an object of another scheme. */
export function readIdentity(head: Head): Identity {
  checkScheme(head, SCHEME);
  const { kind, header } = head;
  const recipe = RECIPES.find(({ name }) => name === header.parameters);
  if (!recipe) {
    throw new CipherloomError(
      'UNSUPPORTED_VERSION',
      `This ${kind} uses the parameters ${shown(header.parameters)}, which this release does not know. Upgrade Cipherloom.`,
    );
  }
  const parameters = parametersOf(recipe);
  if (header.insecure !== parameters.insecure)
    throw corrupt(kind, 'it misstates whether its parameters are secure');
  return { parameters, keyId: readKeyId(kind, header.keyId) };
}
