import { type Bytes, type Container, corrupt, writeContainer } from '../format/container.ts';
import { whileReading } from '../format/header.ts';
import { type EncryptedType, nameOf, shapeNamed, type Unchecked } from '../integer/circuit/types.ts';
import { CipherloomError } from '../support/errors.ts';
import { readForm, readSharedBlocks, writeBlocks } from './block-storage.ts';
import { Ciphertext } from './ciphertext.ts';
import type { SharedBlocks } from './core/shared-masks.ts';
import {
  checkListSize,
  collect,
  encryptedShapeOf,
  type ListLayout,
  layoutFields,
  membersOf,
  paddedBlocks,
  totalBlocks,
} from './list-layout.ts';
import { headerOf, type Identity, readIdentity, readTfheContainer } from './storage.ts';

/** The types of a list's members, in an array or by name. */
export type ListTypes = readonly EncryptedType[] | Readonly<Record<string, EncryptedType>>;

/** A ciphertext for each of these types, arranged as they are. */
export type Ciphertexts<Types> = unknown extends Types
  ? Unchecked
  : { readonly [Key in keyof Types]: Ciphertext<Extract<Types[Key], EncryptedType>> };

function readLayout({ kind, header: { names, types } }: Container): ListLayout {
  if (!Array.isArray(types) || types.length === 0) throw corrupt(kind, 'it lists no types');
  const shapes = types.map((type) => whileReading(kind, () => shapeNamed(type)));
  if (names === undefined) return { names, shapes };
  const areNames = Array.isArray(names) && names.every((name) => typeof name === 'string');
  if (!areNames || names.length !== types.length || new Set(names).size !== names.length)
    throw corrupt(kind, 'it does not give each member a name of its own');
  return { names, shapes };
}

/** As TypeScript would write the types. Members that have names may come in any order. */
function describe({ names, shapes }: ListLayout): string {
  if (!names) return `[${shapes.map(nameOf).join(', ')}]`;
  const members = shapes.map((shape, index) => `${JSON.stringify(names[index])}: ${nameOf(shape)}`);
  return `{ ${members.sort().join(', ')} }`;
}

function checkTypes(actual: ListLayout, types: unknown): void {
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
  readonly #layout: ListLayout;
  readonly #blocks: SharedBlocks;

  /** @internal */
  constructor(identity: Identity, layout: ListLayout, blocks: SharedBlocks) {
    this.#identity = identity;
    this.#layout = layout;
    this.#blocks = blocks;
    this.keyId = identity.keyId;
    this.insecure = identity.parameters.insecure;
    let next = blocks.first;
    const members = layout.shapes.map((shape) => {
      const first = next;
      next += paddedBlocks(shape, blocks.form);
      return new Ciphertext({ identity, shape, blocks: { ...blocks, first } });
    });
    this.ciphertexts = Object.freeze(collect(layout.names, members)) as Ciphertexts<Types>;
  }

  /** With `types`, a list of any others is refused, and the result is typed accordingly. */
  static fromBytes<const Types extends ListTypes = Unchecked>(
    bytes: Bytes,
    types?: Types,
  ): CiphertextList<NoInfer<Types>> {
    const container = readTfheContainer(bytes, 'ciphertext list');
    const identity = readIdentity(container);
    const layout = readLayout(container);
    const form = readForm(container);
    checkListSize(layout, form);
    if (types !== undefined) checkTypes(layout, types);
    const blocks = readSharedBlocks(container, identity.parameters, totalBlocks(layout, form));
    return new CiphertextList(identity, layout, blocks);
  }

  toBytes(): Uint8Array<ArrayBuffer> {
    const { header, parts } = writeBlocks(this.#blocks, totalBlocks(this.#layout, this.#blocks.form));
    const fields = { ...headerOf(this.#identity), ...layoutFields(this.#layout), ...header };
    return writeContainer('ciphertext list', fields, parts);
  }
}
