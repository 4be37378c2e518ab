import { stat } from 'node:fs/promises';
import { describeContainer, inspect } from '../../format/inspect.ts';
import type { TableColumn } from '../../sql/tables/layout.ts';
import { shown } from '../../support/names.ts';
import { checkFirst, readTableHead } from '../files/containers.ts';
import { loadCircuit } from '../files/objects.ts';
import { newCommand } from '../options.ts';
import { TableFile } from '../stored/table-file.ts';
import { counted, formatBytes, type PrintOptions, Terminal } from '../terminal.ts';

type Facts = Record<string, unknown>;

/** Such as `u8[4]`, `plain u16` or `vector(569) from 0 to 30`. */
function typeName(type: unknown): string {
  if (typeof type === 'string') return type;
  if (Array.isArray(type)) return `[${type.map(typeName).join(', ')}]`;
  const { kind, element, length, rows, columns, range, type: inner } = type as Facts;
  if (kind === 'array') return `${typeName(element)}[${length}]`;
  if (kind === 'plain') return `plain ${typeName(inner)}`;
  const size = kind === 'matrix' ? `${rows}, ${columns}` : length;
  return `${kind}(${size}) from ${(range as unknown[]).join(' to ')}`;
}

const typeNames = (types: Facts): Facts =>
  Object.fromEntries(Object.entries(types).map(([name, type]) => [name, typeName(type)]));

function columnText({
  kind,
  bits,
  signed,
  places,
  hasGaps,
  pointMayGroup,
  dayBits,
  codeBits,
}: TableColumn): string {
  const traits = [kind, counted(bits, 'bit'), signed && 'signed', places > 0 && counted(places, 'decimal')];
  const extras = [dayBits && `dates of ${dayBits} bits`, codeBits && `fewer than ${2 ** codeBits} values`];
  return [...traits, ...extras, hasGaps && 'some missing', pointMayGroup && '1.000 may be a thousand']
    .filter(Boolean)
    .join(', ');
}

async function factsOf(path: string): Promise<Facts> {
  const facts = describeContainer(await checkFirst(path));
  if (facts.kind === 'circuit') {
    const { inputs, outputs } = (await loadCircuit(path)).value;
    return { ...facts, inputs: typeNames(inputs), outputs: typeNames(outputs) };
  }
  if (facts.kind.startsWith('model'))
    return { ...facts, ...(await (await import('../models/inspect.ts')).factsOfModel(path, facts.kind)) };
  if (facts.kind !== 'table') return { ...facts };
  const file = await TableFile.open(path);
  await file.verify();
  const general = { ...inspect(await readTableHead(path)), byteLength: (await stat(path)).size };
  return file.description.sql ? { ...general, ...(await factsOfSql(file)) } : general;
}

async function factsOfSql({ description }: TableFile): Promise<Facts> {
  const { explain, factsOfQuery, layoutOf } = await import('../../sql/internal.ts');
  if (description.content === 'query') {
    const { plan, cost } = factsOfQuery(description);
    return { columns: undefined, ...explain(plan, cost) };
  }
  if (description.content !== 'columns') return { columns: undefined, values: description.fields };
  const { facts, columns } = layoutOf(description);
  return {
    name: facts?.name,
    columns: columns.map(({ dayBits, codeBits }, place) => ({
      ...description.columns[place],
      dayBits,
      codeBits,
    })),
  };
}

function linesOf({ byteLength, columns, ...facts }: Facts): string[] {
  const named = (columns as TableColumn[] | undefined)?.map((column) => [column.name, columnText(column)]);
  const all = {
    size: formatBytes(byteLength as number),
    ...facts,
    ...(named && { columns: Object.fromEntries(named) }),
  };
  return Object.entries(all).flatMap(([name, value]: [string, unknown]) => {
    if (name.endsWith('Learns')) return [`  ${name}:`, ...(value as string[]).map((line) => `    ${line}`)];
    if (typeof value !== 'object' || Array.isArray(value)) return [`  ${name}: ${[value].flat().join(', ')}`];
    return [`  ${name}:`, ...Object.entries(value as Facts).map(([each, text]) => `    ${each}: ${text}`)];
  });
}

async function inspectFiles(paths: string[], options: PrintOptions): Promise<void> {
  const all: Facts[] = [];
  for (const path of paths) all.push(await factsOf(path));
  const lines = all.flatMap((facts, index) => [paths[index], ...linesOf(facts)]);
  new Terminal(options).result(
    all.map((facts, index) => ({ path: paths[index], ...facts })),
    lines.map((line) => shown(line, 400)).join('\n'),
  );
}

export const inspectCommand = newCommand(
  'inspect',
  'check files, and show all that they tell someone with no secret key',
  ['server.key staff.enc'],
)
  .argument('<files...>', 'keys, circuits, models, ciphertexts, encrypted tables or queries')
  .action(inspectFiles);
