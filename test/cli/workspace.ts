/** A folder in which to use the command as a user would. */
import {
  chmodSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect } from 'vitest';
import { ROOT } from '../support/environment.ts';
import { CLI, runProgram } from '../support/processes.ts';

export class Workspace {
  folder = mkdtempSync(join(tmpdir(), 'cipherloom-test-'));

  /** The package is installed in it, and it is removed when the file's or the suite's tests end. */
  constructor() {
    mkdirSync(this.path('node_modules/.bin'), { recursive: true });
    symlinkSync(ROOT, this.path('node_modules/cipherloom'));
    symlinkSync(CLI, this.path('node_modules/.bin/cipherloom'));
    chmodSync(CLI, 0o755);
    afterAll(() => rmSync(this.folder, { recursive: true, force: true }));
  }

  path(name) {
    return join(this.folder, name);
  }

  save(name, contents) {
    writeFileSync(this.path(name), contents);
  }

  read(name, encoding) {
    return readFileSync(this.path(name), encoding);
  }

  files() {
    return readdirSync(this.folder).sort();
  }

  /** Runs lines of bash, and resolves however they end. */
  attempt(script, env = {}) {
    const PATH = `${this.path('node_modules/.bin')}:${process.env.PATH}`;
    return runProgram('bash', ['-e', '-o', 'pipefail', '-c', script], {
      cwd: this.folder,
      env: { PATH, ...env },
    });
  }

  /** The standard output of lines that must succeed. They may print notes and progress, but no warning of Node's. */
  async run(script, env) {
    const { status, stdout, stderr } = await this.attempt(script, env);
    expect(status, stderr).toBe(0);
    expect(stderr).not.toMatch(/^\(node:\d+\)/m);
    return stdout;
  }

  async json(script) {
    return JSON.parse(await this.run(script));
  }

  /** Checks that a command fails with this status and one line that matches, and leaves no file behind. */
  async refuses(script, status, message) {
    const before = this.files();
    const result = await this.attempt(script);
    expect(result.stderr).toMatch(message);
    expect(result).toMatchObject({ status, stdout: '' });
    expect(result.stderr.trimEnd().split('\n')).toHaveLength(1);
    expect(this.files()).toEqual(before);
  }
}

/** The fenced blocks of a page of the manual, in order. A block may name a file after its language. */
export function blocksOf(page) {
  const found = readFileSync(join(ROOT, 'docs', page), 'utf8').matchAll(
    /^```(\w+) ?(\S*)\n([\s\S]*?)^```$/gm,
  );
  return [...found].map(([, language, name, code]) => ({ language, name, code }));
}

/** Saves a page's named blocks as files, and runs its `console` blocks, whose other lines are what they must print. */
export async function followPage(workspace, page, env) {
  let commands = 0;
  for (const { language, name, code } of blocksOf(page)) {
    if (name) workspace.save(name, code);
    if (language !== 'console') continue;
    for (const step of code.split(/^\$ /m).slice(1)) {
      const [command, ...printed] = step.split('\n');
      const stdout = await workspace.run(command, env);
      if (printed.join('') !== '') expect(stdout).toBe(printed.join('\n'));
      commands++;
    }
  }
  expect(commands).toBeGreaterThan(0);
}
