/** What a workbook's sheets share: their list, their text, their number formats and the day from which dates count. */
import { posix } from 'node:path';
import { InputError } from '../../errors.ts';
import { formatOf, type NumberFormat } from './numbers.ts';
import { type Attributes, Parts, type XmlHandler } from './parts.ts';

export interface Sheet {
  readonly name: string;
  readonly part: string;
  readonly isHidden: boolean;
}

export interface Book {
  readonly parts: Parts;
  readonly sheets: readonly Sheet[];
  readonly strings: readonly string[];
  /** By the index of a cell's style. */
  readonly formats: readonly NumberFormat[];
  readonly countsFrom1904: boolean;
  /** Programs that write formulas without working them out ask the spreadsheet to do so. */
  readonly asksToRecalculate: boolean;
}

interface Relationship {
  readonly id?: string;
  readonly type: string;
  readonly part: string;
}

/** The limit of a part that is held in memory, which is any but a sheet. */
const MAX_HELD_BYTES = 2 ** 29;

export const isTrue = (value: string | undefined): boolean => value === '1' || value === 'true';

/** Gathers a string's runs of text, and leaves out its phonetic guides. */
export class RichText implements XmlHandler {
  private value = '';
  private isInText = false;
  private isInGuide = false;

  open(name: string): void {
    if (name === 'rPh') this.isInGuide = true;
    this.isInText = name === 't' && !this.isInGuide;
  }

  text(text: string): void {
    if (this.isInText) this.value += text;
  }

  close(name: string): void {
    if (name === 'rPh') this.isInGuide = false;
    this.isInText = false;
  }

  take(): string {
    const { value } = this;
    this.value = '';
    return cellText(value);
  }
}

/** `_x000D_` stands for a character that XML cannot hold. Spaces at the ends go, as they do from an unquoted cell of CSV. */
export function cellText(xml: string): string {
  const character = (_: string, code: string): string => String.fromCharCode(Number.parseInt(code, 16));
  return xml
    .replace(/\r\n?/g, '\n')
    .replace(/_x([\da-fA-F]{4})_/g, character)
    .trim();
}

async function readHeld(parts: Parts, name: string | undefined, handler: XmlHandler): Promise<void> {
  if (name === undefined) return;
  if ((parts.entry(name)?.uncompressedSize ?? 0) > MAX_HELD_BYTES) {
    throw new InputError(
      `The distinct texts or the styles of ${parts.path} take more than the limit of ${MAX_HELD_BYTES / 2 ** 20} MB. Save the sheet as CSV.`,
    );
  }
  await parts.read(name, handler);
}

async function relationshipsOf(parts: Parts, owner: string): Promise<Relationship[]> {
  const folder = posix.dirname(owner);
  const found: Relationship[] = [];
  await readHeld(parts, posix.join(folder, '_rels', `${posix.basename(owner)}.rels`), {
    open(name, { Id, Type = '', Target = '' }) {
      const part = posix.resolve('/', folder, Target).slice(1);
      if (name === 'Relationship') found.push({ id: Id, type: posix.basename(Type), part });
    },
  });
  return found;
}

const partOf = (relationships: readonly Relationship[], type: string): string | undefined =>
  relationships.find((relationship) => relationship.type === type)?.part;

async function readStrings(parts: Parts, part: string | undefined): Promise<string[]> {
  const strings: string[] = [];
  const rich = new RichText();
  await readHeld(parts, part, {
    open: (name) => rich.open(name),
    text: (text) => rich.text(text),
    close: (name) => (name === 'si' ? strings.push(rich.take()) : rich.close(name)),
  });
  return strings;
}

async function readFormats(parts: Parts, part: string | undefined): Promise<NumberFormat[]> {
  const codes = new Map<number, string | undefined>();
  const ids: number[] = [];
  // Other lists hold elements of the same names, for named styles and conditional formats.
  let list: string | undefined;
  await readHeld(parts, part, {
    open(name, { numFmtId = '0', formatCode }) {
      if (name === 'numFmts' || name === 'cellXfs') list = name;
      if (name === 'numFmt' && list === 'numFmts') codes.set(Number(numFmtId), formatCode);
      if (name === 'xf' && list === 'cellXfs') ids.push(Number(numFmtId));
    },
    close(name) {
      if (name === list) list = undefined;
    },
  });
  return ids.map((id) => formatOf(id, codes.get(id)));
}

function otherArchive(parts: Parts, main: string | undefined): InputError {
  const has = (name: string): boolean => parts.entry(name) !== undefined;
  const what =
    (has('content.xml') && 'an OpenDocument file') ||
    ((has('Index/Document.iwa') || has('Index.zip')) && "a file of Apple's Numbers") ||
    (main?.endsWith('.bin') && "in Excel's binary format");
  return new InputError(
    what
      ? `${parts.path} is ${what}. Save or export it as .xlsx or CSV.`
      : `${parts.path} is a zip archive, but no workbook. If it holds a table, unpack it.`,
  );
}

export async function openBook(path: string): Promise<Book> {
  const parts = await Parts.open(path);
  const main = parts.entry('_rels/.rels') && partOf(await relationshipsOf(parts, ''), 'officeDocument');
  if (!main?.endsWith('.xml')) throw otherArchive(parts, main);

  const listed: Attributes[] = [];
  const settings = new Map<string, Attributes>();
  await readHeld(parts, main, {
    open(name, attributes) {
      if (name === 'sheet') listed.push(attributes);
      // An extension near the end has a `workbookPr` of its own.
      else if (!settings.has(name)) settings.set(name, attributes);
    },
  });
  if (!settings.has('workbook')) throw otherArchive(parts, main);
  const related = await relationshipsOf(parts, main);
  const byId = new Map(related.map((relationship) => [relationship.id, relationship]));
  const sheets = listed.flatMap(({ name = '', state = 'visible', ...others }) => {
    const id = Object.entries(others).find(([key]) => key.endsWith(':id'))?.[1];
    // Charts and macros have sheets too, and the latter may have no part.
    if (id === '') return [];
    const relationship = byId.get(id);
    if (!relationship) throw parts.damaged();
    const sheet = { name: cellText(name), part: relationship.part, isHidden: state !== 'visible' };
    return relationship.type === 'worksheet' ? [sheet] : [];
  });
  return {
    parts,
    sheets,
    strings: await readStrings(parts, partOf(related, 'sharedStrings')),
    formats: await readFormats(parts, partOf(related, 'styles')),
    countsFrom1904: isTrue(settings.get('workbookPr')?.date1904),
    asksToRecalculate: isTrue(settings.get('calcPr')?.fullCalcOnLoad),
  };
}
