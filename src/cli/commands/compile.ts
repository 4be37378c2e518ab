import { access } from 'node:fs/promises';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { inspect } from '../../format/inspect.ts';
import type { AnyCircuit } from '../../schemes/schemes.ts';
import { messageOf } from '../../support/errors.ts';
import { InputError, readFailure } from '../errors.ts';
import { Output } from '../files/output.ts';
import { newCommand } from '../options.ts';
import { formatBytes, type PrintOptions, Terminal } from '../terminal.ts';

interface Options extends PrintOptions {
  readonly output: string;
  readonly export?: string;
}

/** Judged by its shape, since the module may have imported another copy of the package than this one. */
function isCircuit(value: unknown): value is AnyCircuit {
  const { toBytes, simulate } = (value ?? {}) as Record<string, unknown>;
  return typeof toBytes === 'function' && typeof simulate === 'function';
}

async function importModule(path: string): Promise<Record<string, unknown>> {
  await access(path).catch((error) => Promise.reject(readFailure(path, error)));
  try {
    return await import(pathToFileURL(resolve(path)).href);
  } catch (error) {
    const isTypeScript = (error as NodeJS.ErrnoException)?.code === 'ERR_UNKNOWN_FILE_EXTENSION';
    const remedy = isTypeScript ? '. This version of Node needs JavaScript: compile the module first.' : '';
    throw new InputError(`${path} did not load: ${messageOf(error)}${remedy}`);
  }
}

async function compile(path: string, options: Options): Promise<void> {
  const exported = await importModule(path);
  const names = Object.keys(exported).filter((name) => isCircuit(exported[name]));
  const name = options.export ?? (names.length === 1 ? names[0] : 'default');
  if (!names.includes(name)) {
    const remedy =
      names.length > 0 ? `Pass --export with one of: ${names.join(', ')}.` : 'Export what circuit() returns.';
    throw new InputError(`${path} exports no circuit as '${name}'. ${remedy}`);
  }
  const circuit = exported[name] as AnyCircuit;
  const bytes = circuit.toBytes();
  await (await Output.reserve(options.output, { inputs: [path] })).write([bytes]);

  const { scheme } = inspect(bytes);
  const [inputs, outputs] = [Object.keys(circuit.inputs), Object.keys(circuit.outputs)];
  new Terminal(options).result(
    { output: options.output, scheme, bytes: bytes.length, inputs, outputs },
    `Wrote ${options.output} (${formatBytes(bytes.length)}): a ${scheme} circuit from ${inputs.join(', ')} to ${outputs.join(', ')}.`,
  );
}

export const compileCommand = newCommand(
  'compile',
  'turn a JavaScript module that exports a circuit into bytes',
  ['adult.mjs -o adult.circuit'],
  'This runs the module, so use it on code that you trust. The bytes hold no code.',
)
  .argument('<module>', 'a module that exports the result of circuit()')
  .requiredOption('-o, --output <file>', 'where the circuit goes')
  .option('--export <name>', 'which export, if there are several and none is the default')
  .action(compile);
