/** Writes workbooks from their XML, so that a test can hold what no one writer gives. */
import { crc32, deflateRawSync } from 'node:zlib';

function words(...fields) {
  return Buffer.from(Uint16Array.from(fields.flat()).buffer);
}
const long = (value) => [value & 0xffff, value >>> 16];

export function zip(files) {
  const [bodies, directory] = [[], []];
  let offset = 0;
  for (const [path, contents] of Object.entries(files)) {
    const [name, data] = [Buffer.from(path), Buffer.from(contents)];
    const packed = deflateRawSync(data);
    const common = [
      20,
      0,
      8,
      0,
      33,
      ...long(crc32(data)),
      ...long(packed.length),
      ...long(data.length),
      name.length,
      0,
    ];
    bodies.push(Buffer.concat([words(long(0x04034b50), common), name, packed]));
    directory.push(Buffer.concat([words(long(0x02014b50), 20, common, 0, 0, 0, 0, 0, long(offset)), name]));
    offset += bodies.at(-1).length;
  }
  const [listing, count] = [Buffer.concat(directory), directory.length];
  const end = words(long(0x06054b50), 0, 0, count, count, long(listing.length), long(offset), 0);
  return Buffer.concat([...bodies, listing, end]);
}

/** A cell is text, a number, a boolean, null, `{ value, format }` with a format's code or number, or `{ xml }`. */
export function workbook(sheets, { settings = '', hidden = [], strings = '' } = {}) {
  const formats = [0];
  const cellXml = (cell) => {
    if (cell === null) return '<c/>';
    if (typeof cell === 'string') return `<c t="inlineStr"><is><t>${cell}</t></is></c>`;
    if (typeof cell === 'boolean') return `<c t="b"><v>${Number(cell)}</v></c>`;
    if (typeof cell === 'number') return `<c><v>${cell}</v></c>`;
    return cell.xml ?? `<c s="${formats.push(cell.format) - 1}"><v>${cell.value}</v></c>`;
  };
  const rowXml = (row) => (typeof row === 'string' ? row : `<row>${row.map(cellXml).join('')}</row>`);
  const entries = Object.entries(Array.isArray(sheets) ? { Sheet1: sheets } : sheets);
  const each = (items, write) => items.map(write).join('');
  const link = (id, type, target) =>
    `<Relationship Id="${id}" Type="relationships/${type}" Target="${target}"/>`;
  const files = Object.fromEntries(
    entries.map(([, rows], index) => [
      `xl/${index}.xml`,
      `<worksheet><sheetData>${each(rows, rowXml)}</sheetData></worksheet>`,
    ]),
  );
  const listed = each(
    entries,
    ([name], index) =>
      `<sheet name="${name}" state="${hidden.includes(name) ? 'hidden' : 'visible'}" r:id="s${index}"/>`,
  );
  const links = each(entries, (_, index) => link(`s${index}`, 'worksheet', `/xl/${index}.xml`));
  const codes = each(formats, (code, index) =>
    typeof code === 'string' ? `<numFmt numFmtId="${164 + index}" formatCode='${code}'/>` : '',
  );
  const styles = each(
    formats,
    (code, index) => `<xf numFmtId="${typeof code === 'string' ? 164 + index : code}"/>`,
  );
  return zip({
    '_rels/.rels': `<Relationships>${link('w', 'officeDocument', 'xl/workbook.xml')}</Relationships>`,
    'xl/workbook.xml': `<x:workbook>${settings}<x:sheets>${listed}</x:sheets></x:workbook>`,
    'xl/_rels/workbook.xml.rels': `<Relationships>${links}${link('f', 'styles', 'styles.xml')}${link('t', 'sharedStrings', 'strings.xml')}</Relationships>`,
    'xl/styles.xml': `<styleSheet><numFmts>${codes}</numFmts><cellXfs>${styles}</cellXfs></styleSheet>`,
    'xl/strings.xml': `<sst>${strings}</sst>`,
    ...files,
  });
}
