/** Finds the system's C compiler, learns from it what the CPU can do, and builds kernels with it. */
import { execFile } from 'node:child_process';
import type { CpuTarget } from '../../kernel/ir.ts';
import { CipherloomError, messageOf } from '../../support/errors.ts';
import { cachedLibrary } from './cache.ts';

export interface Compiler {
  readonly command: string;
  /** Its predefined macros, which spell out both its version and this CPU's instruction sets. */
  readonly macros: string;
  readonly instructionSet: string;
  readonly target: CpuTarget;
}

const FOR_THIS_CPU = process.arch === 'arm64' ? '-mcpu=native' : '-march=native';

/** Contraction must stay off, because the kernels depend on where rounding happens. */
const FLAGS = [FOR_THIS_CPU, '-O2', '-ffp-contract=off', '-fno-math-errno', '-shared'];

const defines = (macros: string, name: string): boolean => macros.includes(`#define ${name} `);

function platformFlags(macros: string): string[] {
  if (!defines(macros, '_WIN32')) return ['-fPIC', '-lm'];
  // Clang's MSVC target rejects both of those. GCC spills AVX registers to a stack that it does not align on Windows.
  return defines(macros, '__clang__') ? [] : ['-Wa,-muse-unaligned-vector-move'];
}

/** The widest first. */
const INSTRUCTION_SETS = [
  { name: 'AVX-512', macros: ['__AVX512F__', '__FMA__'], vectorBytes: 64, fusedMulAdd: true },
  { name: 'AVX2', macros: ['__AVX2__', '__FMA__'], vectorBytes: 32, fusedMulAdd: true },
  { name: 'NEON', macros: ['__aarch64__'], vectorBytes: 16, fusedMulAdd: true },
  { name: '128-bit vectors', macros: [], vectorBytes: 16, fusedMulAdd: false },
];

function runCompiler(command: string, flags: string[], source: string): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(
      command,
      ['-xc', '-', ...flags],
      { maxBuffer: 2 ** 24 },
      (error, output, errors) => {
        if (error) reject(new Error(errors.trim().slice(0, 500) || error.message, { cause: error }));
        else resolve(output);
      },
    );
    // A compiler that stops early breaks the pipe; its exit status says why.
    child.stdin?.on('error', () => {});
    child.stdin?.end(source);
  });
}

/** To have no `cc` is ordinary. A compiler that is there, or that the user named, is expected to work. */
function compilerError(command: string, cause: unknown): CipherloomError {
  const isAbsent = !process.env.CC && ((cause as Error).cause as NodeJS.ErrnoException)?.code === 'ENOENT';
  return new CipherloomError(
    isAbsent ? 'DEVICE_UNAVAILABLE' : 'DEVICE_FAILURE',
    `The native device needs a working C compiler, and '${command}' failed: ${messageOf(cause)}. ` +
      'Install GCC or Clang, name one in the CC environment variable, or use the wasm device.',
    { cause },
  );
}

export async function findCompiler(): Promise<Compiler> {
  const command = process.env.CC || 'cc';
  const macros = await runCompiler(command, [FOR_THIS_CPU, '-dM', '-E'], '').catch((cause) => {
    throw compilerError(command, cause);
  });
  const [{ name, vectorBytes, fusedMulAdd }] = INSTRUCTION_SETS.filter((set) =>
    set.macros.every((macro) => defines(macros, macro)),
  );
  return {
    command,
    macros,
    instructionSet: name,
    target: { style: 'cpu', vectorBytes, fusedMulAdd, wideVectors: vectorBytes > 16 },
  };
}

/** Returns the path of a shared library built from `source`. */
export async function compile({ command, macros }: Compiler, source: string): Promise<string> {
  try {
    const flags = [...FLAGS, ...platformFlags(macros)];
    return await cachedLibrary(JSON.stringify([macros, flags, source]), (path) =>
      runCompiler(command, [...flags, '-o', path], source),
    );
  } catch (cause) {
    throw compilerError(command, cause);
  }
}
