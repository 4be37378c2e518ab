import { type Bytes, type Container, corrupt, writeContainer } from '../format/container.ts';
import { whileReading } from '../format/header.ts';
import { type EncryptedType, nameOf, shapeNamed, type Unchecked } from '../integer/circuit/types.ts';
import { CipherloomError } from '../support/errors.ts';
import { readForm, readSharedBlocks, writeBlocks } from './block-storage.ts';
import { Ciphertext } from './ciphertext.ts';
import type { SharedBlocks } from './core/forms.ts';
import {
  checkListSize,
  collect,
  type Directory,
  directoryFields,
  encryptedShapeOf,
  membersOf,
  paddedBlocks,
  totalBlocks,
} from './members.ts';
import { headerOf, type Identity, readIdentity, readTfheContainer } from './storage.ts';

/** The types of a list's members, in an array or by name. */
export type ListTypes = readonly EncryptedType[] | Readonly<Record<string, EncryptedType>>;

/** A ciphertext for each of these types, arranged as they are. */
export type Ciphertexts<Types> = unknown extends Types
  ? Unchecked
  : { readonly [Key in keyof Types]: Ciphertext<Extract<Types[Key], EncryptedType>> };

function readDirectory({ kind, header: { names, types } }: Container): Directory {
  if (!Array.isArray(types) || types.length === 0) throw corrupt(kind, 'it lists no types');
  const shapes = types.map((type) => whileReading(kind, () => shapeNamed(type)));
  if (names === undefined) return { names, shapes };
  const areNames = Array.isArray(names) && names.every((name) => typeof name === 'string');
  if (!areNames || names.length !== types.length || new Set(names).size !== names.length)
    throw corrupt(kind, 'it does not give each member a name of its own');
  return { names, shapes };
}

/** As TypeScript would write the types. Members that have names may come in any order. */
function describe({ names, shapes }: Directory): string {
  if (!names) return `[${shapes.map(nameOf).join(', ')}]`;
  const members = shapes.map((shape, index) => `${JSON.stringify(names[index])}: ${nameOf(shape)}`);
  return `{ ${members.sort().join(', ')} }`;
}

function checkTypes(actual: Directory, types: unknown): void {
  const { names, items } = membersOf(types, 'fromBytes takes the types in an array or by name');
  const [given, expected] = [actual, { names, shapes: items.map(encryptedShapeOf) }].map(describe);
  if (given === expected) return;
  throw new CipherloomError(
    'TYPE_MISMATCH',
    `This list holds ${given.slice(0, 400)}, where ${expected.slice(0, 400)} was expected.`,
  );
}

/** Several values that share their masks, and so take far less room together than apart. It never changes. */
export class CiphertextList<Types = Unchecked> {
  /** Its members, in an array or by name, as they were given. Each can be used like any other ciphertext. */
  readonly ciphertexts: Ciphertexts<Types>;
  /** The same as that of the keys it belongs to. */
  readonly keyId: string;
  /** Whether it was made with toy parameters, and so hides nothing. */
  readonly insecure: boolean;
  readonly #identity: Identity;
  readonly #directory: Directory;
  readonly #blocks: SharedBlocks;

  /** @internal */
  constructor(identity: Identity, directory: Directory, blocks: SharedBlocks) {
    this.#identity = identity;
    this.#directory = directory;
    this.#blocks = blocks;
    this.keyId = identity.keyId;
    this.insecure = identity.parameters.insecure;
    let next = blocks.first;
    const members = directory.shapes.map((shape) => {
      const first = next;
      next += paddedBlocks(shape, blocks.form);
      return new Ciphertext({ identity, shape, blocks: { ...blocks, first } });
    });
    this.ciphertexts = Object.freeze(collect(directory.names, members)) as Ciphertexts<Types>;
  }

  /** With `types`, a list of any others is refused, and the result is typed accordingly. */
  static fromBytes<const Types extends ListTypes = Unchecked>(
    bytes: Bytes,
    types?: Types,
  ): CiphertextList<NoInfer<Types>> {
    const container = readTfheContainer(bytes, 'ciphertext list');
    const identity = readIdentity(container);
    const directory = readDirectory(container);
    const form = readForm(container);
    checkListSize(directory, form);
    if (types !== undefined) checkTypes(directory, types);
    const blocks = readSharedBlocks(container, identity.parameters, totalBlocks(directory, form));
    return new CiphertextList(identity, directory, blocks);
  }

  toBytes(): Uint8Array<ArrayBuffer> {
    const { header, parts } = writeBlocks(this.#blocks, totalBlocks(this.#directory, this.#blocks.form));
    const fields = { ...headerOf(this.#identity), ...directoryFields(this.#directory), ...header };
    return writeContainer('ciphertext list', fields, parts);
  }
}
