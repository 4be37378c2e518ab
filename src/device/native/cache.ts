/** Where compiled kernels are kept. They are run as native code, so no other user may be able to write there. */
import { createHash } from 'node:crypto';
import { rmSync } from 'node:fs';
import { access, constants, lstat, mkdir, mkdtemp, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { ignore } from '../../support/tasks.ts';

const LIBRARY_NAME = /^[0-9a-f]{64}\.so$/;

async function isPrivate(directory: string): Promise<boolean> {
  const status = await lstat(directory);
  const isOurs =
    process.getuid === undefined || (status.uid === process.getuid() && (status.mode & 0o077) === 0);
  return status.isDirectory() && isOurs;
}

let fallback: Promise<string> | undefined;

async function temporaryDirectory(): Promise<string> {
  const directory = await mkdtemp(join(tmpdir(), 'cipherloom-'));
  process.once('exit', () => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** The user's cache, or, where that is read-only or not private, a folder that lasts as long as the process. */
async function cacheDirectory(): Promise<string> {
  try {
    const directory = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'cipherloom');
    await mkdir(directory, { recursive: true, mode: 0o700 });
    await access(directory, constants.W_OK);
    if (await isPrivate(directory)) return directory;
  } catch {
    // The temporary folder serves as well; only the next start is slower.
  }
  fallback ??= temporaryDirectory();
  return fallback;
}

const sha256 = (...parts: (string | Uint8Array)[]): string =>
  parts.reduce((hash, part) => hash.update(part), createHash('sha256')).digest('hex');

const libraryName = (key: string, contents: Uint8Array): string => `${sha256(key, contents)}.so`;

/** Undefined if either file is missing or damaged. */
async function findLibrary(directory: string, key: string): Promise<string | undefined> {
  try {
    const name = await readFile(join(directory, key), 'utf8');
    const path = join(directory, name);
    return LIBRARY_NAME.test(name) && libraryName(key, await readFile(path)) === name ? path : undefined;
  } catch {
    return undefined;
  }
}

/**
 * Returns the path of the library for `recipe`, which must say all that it depends on. `build` writes one to a path.
 * A damaged library would crash the process, so each is named by the hash of its bytes and checked before every load.
 * A small file, named by the hash of the recipe, holds that name.
 */
export async function cachedLibrary(
  recipe: string,
  build: (path: string) => Promise<unknown>,
): Promise<string> {
  const directory = await cacheDirectory();
  const key = sha256(recipe);
  const found = await findLibrary(directory, key);
  if (found) return found;
  // Files are made in a folder of their own and then renamed, which is atomic, so no process sees half of one.
  const scratch = await mkdtemp(join(directory, 'partial-'));
  try {
    const [library, pointer] = [join(scratch, 'library.so'), join(scratch, 'name')];
    await build(library);
    const contents = await readFile(library);
    const name = libraryName(key, contents);
    const path = join(directory, name);
    // Windows cannot replace a library that is loaded, as one that another process has just built may be.
    const isThere = await readFile(path).then((bytes) => bytes.equals(contents), ignore);
    if (!isThere) await rename(library, path);
    await writeFile(pointer, name);
    await rename(pointer, join(directory, key));
    return path;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
