/** Lays out API Extractor's model as one page. */

/** The part of an item in an .api.json file that the page needs. */
export interface ApiItem {
  readonly kind: string;
  readonly name?: string;
  /** It has `!~` in it if the item is not exported. */
  readonly canonicalReference: string;
  readonly docComment?: string;
  readonly excerptTokens?: readonly { readonly text: string }[];
  readonly fileUrlPath?: string;
  readonly members?: readonly ApiItem[];
}

export interface EntryPoint {
  readonly specifier: string;
  readonly items: readonly ApiItem[];
}

const INTRODUCTION = `# API

Every export of every entry point. \`npm run docs\` writes this page from the comments in the source.
An entry point's supporting types cannot be imported, and each is shown once, where it is first needed.
BFV and CKKS have the same classes: the members of either's \`ClientKey\`, for one, are under \`SharedClientKey\`.`;

const isExported = ({ canonicalReference }: ApiItem): boolean => !canonicalReference.includes('!~');

/** Where BFV or CKKS has a name of its own for a type that they share, the tool numbers the shared one. */
const withSharedNames = (text: string): string => text.replace(/\b(\w+)_2\b/g, 'Shared$1');

function signatureOf({ excerptTokens = [] }: ApiItem): string {
  const text = excerptTokens.map((token) => token.text).join('');
  const bare = text.replace(/\/\*\*.*?\*\//gs, '').replace(/^(export )?(declare )?/, '');
  const line = withSharedNames(bare.replace(/\s+/g, ' ').replace(/[ ;]+$/, ''));
  return line.includes('`') ? `\`\` ${line} \`\`` : `\`${line}\``;
}

/** The tool has words of its own for constructors, and a remark for a class whose constructor is internal. */
function commentOf({ kind, docComment = '' }: ApiItem): string {
  if (kind === 'Constructor') return '';
  const [summary] = docComment.replace(/^\/\*\*|\*\/\s*$|^ \*(?!\/)/gm, '').split('@remarks');
  return summary
    .replace(/\\([{}<>@])/g, '$1')
    .replace(/\s+/g, ' ')
    .trim();
}

function linesOf(item: ApiItem, indent = ''): string[] {
  const comment = commentOf(item);
  const members = item.members?.flatMap((member) => linesOf(member, `${indent}  `)) ?? [];
  return [`${indent}- ${signatureOf(item)}${comment && `<br>${comment}`}`, ...members];
}

const GROUPS: Record<string, (item: ApiItem) => boolean> = {
  Functions: (item) => isExported(item) && item.kind === 'Function',
  Classes: (item) => isExported(item) && ['Class', 'Variable'].includes(item.kind),
  Types: (item) => isExported(item) && ['Interface', 'TypeAlias'].includes(item.kind),
  'Supporting types': (item) => !isExported(item),
};

export function manualOf(entries: readonly EntryPoint[]): string {
  const shown = new Set<string>();
  const isNew = (item: ApiItem): boolean => {
    const key = `${item.fileUrlPath} ${item.kind} ${item.name?.replace(/_\d$/, '')}`;
    return shown.size < shown.add(key).size;
  };
  const sections = entries.flatMap(({ specifier, items }) => {
    const wanted = items.filter((item) => isNew(item) || isExported(item));
    const groups = Object.entries(GROUPS).flatMap(([title, belongs]) => {
      const lines = wanted.filter(belongs).flatMap((item) => linesOf(item));
      return lines.length > 0 ? [`### ${title}`, lines.join('\n')] : [];
    });
    return [`## ${specifier}`, ...groups];
  });
  const contents = entries
    .map(({ specifier }) => `[${specifier}](#${specifier.replace('/', '')})`)
    .join(' · ');
  return `${[INTRODUCTION, contents, ...sections].join('\n\n')}\n`;
}
