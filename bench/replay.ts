/** Times what a public call does on the device, without its transfers and its work on the host. */
import type { Backend } from '#internal/device/backend';
import type { Launch } from '#internal/kernel/builder';
import { times } from '#internal/support/arrays';
import { steadyTime } from './report.ts';

/** The launches that `call` makes. They can be made again for as long as no other call takes their memory. */
export async function recordLaunches<T>(
  backend: Backend,
  call: () => Promise<T>,
): Promise<{ launches: Launch[]; result: T }> {
  const launches: Launch[] = [];
  const { submit } = backend;
  backend.submit = (commands) => {
    launches.push(...commands.filter((command) => command.kind === 'launch'));
    return submit.call(backend, commands);
  };
  try {
    return { launches, result: await call() };
  } finally {
    backend.submit = submit;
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
