/** What this machine has. Tests skip what is missing, unless CIPHERLOOM_REQUIRE names it, as CI does. */
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { PROVIDERS } from '#backends';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

const required = (process.env.CIPHERLOOM_REQUIRE ?? '').split(',');

function unlessRequired(name, isPresent) {
  if (!isPresent && required.includes(name))
    throw new Error(`CIPHERLOOM_REQUIRE names ${name}, which is missing.`);
  return isPresent;
}

// Unlike `listDevices`, this opens none, which is quicker and lets a broken device fail its tests instead of skipping them.
const present = (await Promise.all(Object.values(PROVIDERS).map((provider) => provider.list()))).flat();

/** The devices that run TFHE, and all of them. */
export const DEVICES = ['cuda', 'native', 'wasm'];
export const ALL_DEVICES = [...DEVICES, 'webgpu'];

export function hasDevice(kind) {
  return unlessRequired(
    kind,
    present.some((device) => device.kind === kind),
  );
}

export function hasProgram(name, harmlessArgument = '--version') {
  return unlessRequired(name, spawnSync(name, [harmlessArgument]).status === 0);
}

export function hasFiles(name, path) {
  return unlessRequired(name, existsSync(path));
}

export function isSoftware(kind) {
  return present.some((device) => device.kind === kind && device.name.endsWith('(software)'));
}

/** For slow tests of what does not depend on the device. */
export const BEST_CPU = present.some((device) => device.kind === 'native') ? 'native' : 'wasm';

/** How long the fuzz and the soak each go on. With none, they make a short run of a fixed length. */
export const LONG_SECONDS = Number(process.env.CIPHERLOOM_TEST_SECONDS ?? 0);
export const SEED = Number(process.env.CIPHERLOOM_TEST_SEED ?? 1);
