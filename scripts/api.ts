/**
 * Writes the reports of the public API in api/, and its manual, docs/api.md, from the built declarations. With --check
 * it writes nothing, and fails if any of them is out of date.
 */
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { CompilerState, Extractor, ExtractorConfig, ExtractorLogLevel } from '@microsoft/api-extractor';
import { type ApiItem, type EntryPoint, manualOf } from './api-manual.ts';

const SCRATCH = 'build/api';

interface Extracted extends EntryPoint {
  readonly name: string;
  readonly report: string;
}

const exported: Record<string, { types?: string }> = JSON.parse(readFileSync('package.json', 'utf8')).exports;
const ENTRIES = Object.entries(exported).flatMap(([path, { types }]) => {
  const specifier = `cipherloom${path.slice(1)}`;
  return types ? [{ specifier, name: basename(specifier), declarations: resolve(types) }] : [];
});
type Entry = (typeof ENTRIES)[number];

/** These take and give the objects of other entry points, whose reports have them. */
const BORROWERS = ['cluster', 'onnx', 'sql', 'tfhe-rs'];

function configFor({ name, declarations }: Entry): ExtractorConfig {
  const silent = { default: { logLevel: ExtractorLogLevel.None } };
  // A type that is not exported is still part of the API, if an exported one is made of it.
  const includeForgottenExports = !BORROWERS.includes(name);
  const compilerOptions = {
    module: 'nodenext',
    target: 'es2023',
    strict: true,
    types: [],
    skipLibCheck: true,
  };
  return ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: resolve(),
      mainEntryPointFilePath: declarations,
      newlineKind: 'lf',
      compiler: { skipLibCheck: true, overrideTsconfig: { compilerOptions, files: [declarations] } },
      apiReport: {
        enabled: true,
        reportFileName: name,
        reportFolder: SCRATCH,
        reportTempFolder: `${SCRATCH}/temp`,
        includeForgottenExports,
      },
      docModel: { enabled: true, apiJsonFilePath: `${SCRATCH}/${name}.json`, includeForgottenExports },
      messages: { extractorMessageReporting: silent, tsdocMessageReporting: silent },
    },
  });
}

function extract(entry: Entry, compilerState: CompilerState): Extracted {
  const { name, specifier } = entry;
  const { errorCount } = Extractor.invoke(configFor(entry), {
    compilerState,
    localBuild: true,
    messageCallback(message) {
      message.handled = message.logLevel !== ExtractorLogLevel.Error;
    },
  });
  if (errorCount > 0) throw new Error(`The declarations of ${specifier} cannot be read.`);
  const model: ApiItem = JSON.parse(readFileSync(`${SCRATCH}/${name}.json`, 'utf8'));
  // Only signatures stay, so that a change of a report is a change of the API.
  const lines = readFileSync(`${SCRATCH}/${name}.api.md`, 'utf8').split('\n');
  return {
    name,
    specifier,
    items: model.members?.[0].members ?? [],
    report: lines
      .filter((line) => !/^\s*(\/\/|$)/.test(line))
      .map((line) => `${line}\n`)
      .join(''),
  };
}

mkdirSync(SCRATCH, { recursive: true });
const additionalEntryPoints = ENTRIES.map(({ declarations }) => declarations);
const compiled = CompilerState.create(configFor(ENTRIES[0]), { additionalEntryPoints });
const entries = ENTRIES.map((entry) => extract(entry, compiled));
const files = new Map(entries.map(({ name, report }) => [`api/${name}.md`, report]));
files.set('docs/api.md', manualOf(entries));

for (const [path, text] of files) {
  if (!process.argv.includes('--check')) {
    writeFileSync(path, text);
  } else if (!existsSync(path) || readFileSync(path, 'utf8') !== text) {
    console.error(`${path} is out of date. If the change is meant, run npm run docs.`);
    process.exitCode = 1;
  }
}
