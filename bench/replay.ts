/** Times what a public call does on the device, without its transfers and its work on the host. */
import type { Backend } from '#internal/device/backend';
import type { Launch } from '#internal/kernel/builder';
import { times } from '#internal/support/arrays';
import { steadyTime } from './report.ts';

/** What the last recorded call gave back, which its launches still use. */
const frees: (() => Promise<void>)[] = [];

/**
 * The launches that `call` makes, without those that copy its inputs and outputs. They can be made again for as long as no
 * other call takes their memory. A first call also loads keys and checks kernels, so it should not be that one.
 */
export async function recordLaunches<T>(
  backend: Backend,
  call: () => Promise<T>,
): Promise<{ launches: Launch[]; result: T }> {
  await Promise.allSettled(frees.splice(0).map((free) => free()));
  const launches: Launch[] = [];
  const { submit, exchange, free } = backend;
  backend.free = async (address) => void frees.push(() => free.call(backend, address));
  backend.exchange = undefined;
  backend.submit = (commands) => {
    launches.push(...commands.filter((command) => command.kind === 'launch'));
    return submit.call(backend, commands);
  };
  try {
    const result = await call();
    return { launches: launches.filter(({ kernel }) => !kernel.entry.name.endsWith('portLimbs')), result };
  } finally {
    Object.assign(backend, { submit, exchange, free });
  }
}

/**
 * Microseconds for the launches, queued one after another as a circuit queues them. They overwrite their inputs, so
 * only the recorded call's result means anything; no kernel's time depends on its data.
 */
export async function replayTime(backend: Backend, launches: readonly Launch[]): Promise<number> {
  const isGpu = backend.target.style === 'gpu';
  const [batches, repeats] = isGpu ? [8, Math.ceil(128 / launches.length)] : [1, 1];
  const commands = times(repeats, () => launches).flat();
  const { milliseconds } = await steadyTime(() =>
    Promise.all(times(batches, () => backend.submit(commands))),
  );
  return (1000 * milliseconds) / batches / repeats;
}
