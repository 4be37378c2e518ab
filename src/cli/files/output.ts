/** Writes files whole or not at all: each is made under a hidden name, flushed, and then given its own. */
import { createWriteStream, rmSync, type Stats } from 'node:fs';
import { link, open, readdir, realpath, rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { isSecretKind, PREFIX_BYTES, readPrefix } from '../../format/container.ts';
import { OutputError, systemReason } from '../errors.ts';

export type Contents = AsyncIterable<Uint8Array | string> | Iterable<Uint8Array | string>;

export interface OutputOptions {
  /** Files that the command reads, and so must not replace. */
  readonly inputs?: readonly (string | undefined)[];
  /** Only its owner may read it. */
  readonly isPrivate?: boolean;
  /** Which existing file may be replaced. By default, any but one that holds a secret. */
  readonly replace?: 'nothing' | 'anything';
}

/** This process's hidden files, by path. */
const unfinished = new Map<string, Stats>();
process.on('exit', () => {
  for (const path of unfinished.keys()) rmSync(path, { force: true });
});

const statusOf = (path: string): Promise<Stats | undefined> => stat(path).catch(() => undefined);

/** It changes when the file does, so a command that reads one twice can tell that both times it was the same. */
export const versionOf = (path: string): Promise<string> =>
  stat(path).then(({ ino, size, mtimeMs }) => `${ino} ${size} ${mtimeMs}`, String);

const isSameFile = (a: Stats | undefined, b: Stats): boolean => a?.ino === b.ino && a.dev === b.dev;

/**
 * Judged by its first bytes alone, so that a damaged key, which might yet be mended, counts too. So does a container
 * whose kind cannot be told, being damaged there or from a later release. Text that spells LOOM there has no NUL.
 */
async function mayHoldSecret(path: string): Promise<boolean> {
  const handle = await open(path);
  const { buffer, bytesRead } = await handle
    .read(Buffer.alloc(PREFIX_BYTES), 0, PREFIX_BYTES, 0)
    .finally(() => handle.close());
  const start = buffer.subarray(0, bytesRead);
  try {
    return isSecretKind(readPrefix(start, 'file').kind);
  } catch {
    return start.includes('LOOM') && start.includes(0);
  }
}

function isRunning(processId: number): boolean {
  try {
    return process.kill(processId, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ESRCH';
  }
}

/** A process that was killed outright could not remove its hidden file, so the next one to write there does. */
async function removeLeftovers(folder: string, prefix: string): Promise<void> {
  for (const name of await readdir(folder).catch(() => [])) {
    const owner = name.startsWith(prefix) ? /^(\d+)\.partial$/.exec(name.slice(prefix.length)) : null;
    const isStale = owner && (Number(owner[1]) === process.pid || !isRunning(Number(owner[1])));
    if (isStale) await rm(join(folder, name), { force: true });
  }
}

const alreadyExists = (path: string): OutputError =>
  new OutputError(`${path} already exists. Choose another name, or pass --force to replace it for good.`);

async function checkReplaceable(path: string, existing: Stats, options: OutputOptions): Promise<void> {
  if (existing.isDirectory()) throw new OutputError(`Cannot write ${path}: it is a folder.`);
  if (!existing.isFile()) return;
  for (const input of options.inputs ?? []) {
    const status = input === undefined ? undefined : await statusOf(input);
    if (isSameFile(status, existing)) {
      throw new OutputError(
        `${path} is one of this command's inputs, and would be lost. Choose another name.`,
      );
    }
  }
  if (options.replace === 'nothing') throw alreadyExists(path);
  if (options.replace !== 'anything' && (await mayHoldSecret(path))) {
    throw new OutputError(
      `${path} holds a secret key, or is too damaged or too new to tell, and would be lost. Choose another name.`,
    );
  }
}

/** Turns a failure of the system to write into a message. */
export async function explained<T>(path: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const reason = systemReason(error);
    throw reason ? new OutputError(`Cannot write ${path}: ${reason}.`) : error;
  }
}

export class Output {
  private constructor(
    readonly path: string,
    private readonly options: OutputOptions,
    /** Undefined for a device or a pipe, which is written directly. */
    private readonly staging?: { readonly hidden: string; readonly target: string },
  ) {}

  /** Finds out now, before any long work, whether the file can be written. */
  static reserve(path: string, options: OutputOptions = {}): Promise<Output> {
    return explained(path, async () => {
      const existing = await statusOf(path);
      if (existing) await checkReplaceable(path, existing, options);
      if (existing && !existing.isFile()) return new Output(path, options);

      const target = existing ? await realpath(path) : path;
      const prefix = `.${basename(target).slice(0, 60)}.`;
      const hidden = join(dirname(target), `${prefix}${process.pid}.partial`);
      // Two paths can lead to one file through a link, or on a disk that ignores case.
      const taken = await statusOf(hidden);
      if ([...unfinished.values()].some((own) => isSameFile(taken, own))) {
        throw new OutputError(
          `${path} is another output of this command too, or starts with the same 60 characters. Each needs a file of its own.`,
        );
      }
      await removeLeftovers(dirname(target), prefix);
      await (await open(hidden, 'wx', options.isPrivate ? 0o600 : 0o666)).close();
      unfinished.set(hidden, await stat(hidden));
      return new Output(path, options, { hidden, target });
    });
  }

  /** Writes the contents, still under the hidden name, and gives their length in bytes. */
  async stage(contents: Contents): Promise<number> {
    const { path, staging } = this;
    const stream = createWriteStream(staging?.hidden ?? path, { flush: staging !== undefined });
    await explained(path, () => pipeline(contents, stream));
    return stream.bytesWritten;
  }

  async commit(): Promise<void> {
    if (!this.staging) return;
    const { hidden, target } = this.staging;
    await explained(this.path, async () => {
      if (this.options.replace !== 'nothing') return rename(hidden, target);
      // Unlike renaming, linking fails if the name has been taken meanwhile. Some file systems lack it.
      await link(hidden, target).catch(async () => {
        if (await statusOf(target)) throw alreadyExists(this.path);
        await rename(hidden, target);
      });
      await rm(hidden, { force: true });
    });
    unfinished.delete(hidden);
  }

  async write(contents: Contents): Promise<void> {
    await this.stage(contents);
    await this.commit();
  }
}
