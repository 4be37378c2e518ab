import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ROOT } from './environment.ts';

export const CLI = join(ROOT, 'dist/cli/main.js');

/** Runs a program, in the project's root by default, and resolves however it ends. */
export function runProgram(program, args, { cwd = ROOT, env = {}, timeout = 170_000 } = {}) {
  return new Promise((resolve) => {
    const options = { cwd, env: { ...process.env, ...env }, timeout, maxBuffer: 2 ** 26 };
    execFile(program, args, options, (error, stdout, stderr) => {
      resolve({ status: error ? (error.code ?? error.signal) : 0, stdout, stderr });
    });
  });
}

export function runNode(args, env, timeout) {
  return runProgram(process.execPath, args, { env, timeout });
}

export function runModule(source, env, timeout) {
  return runNode(['--input-type=module', '--eval', source], env, timeout);
}

/** A folder that is removed when the test ends. */
export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'cipherloom-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
