/** Where compiled kernels are kept. They are run as native code, so no other user may be able to write there. */
import { rmSync } from 'node:fs';
import { access, constants, lstat, mkdir, mkdtemp } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';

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
export async function cacheDirectory(): Promise<string> {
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
