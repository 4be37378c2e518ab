/** The heaps of the CPU and WebGPU devices, and addresses past 4 GiB. */
import { totalmem } from 'node:os';
import { openDevice } from 'cipherloom';
import { describe, expect, onTestFinished, test } from 'vitest';
import { blockIndex, defineKernel, threadIndex, when } from '#internal/kernel/builder';
import { expectRefusal } from '../support/encrypted.ts';
import { hasDevice } from '../support/environment.ts';
import { runModule, runProgram } from '../support/processes.ts';

const [MEGABYTE, GIGABYTE] = [2 ** 20, 2 ** 30];
const writing = (to, ...words) => ({
  kind: 'write',
  to,
  data: new Uint8Array(Uint32Array.from(words).buffer),
});
const reading = (from) => ({ kind: 'read', from, bytes: 4 });
const firstWords = (reads) => reads.map(({ buffer }) => new Uint32Array(buffer)[0]);

async function backendOf(kind) {
  const device = await openDevice(kind);
  onTestFinished(() => device.close());
  return device.backend;
}

describe.each(['cuda', 'native'])('%s', (kind) => {
  test.skipIf(!hasDevice(kind))('writes, launches and reads reach past 4 GiB', async ({ skip }) => {
    const backend = await backendOf(kind);
    skip((await backend.availableBytes()) < 5 * GIGABYTE, 'too little memory');
    const pool = await backend.allocate(4 * GIGABYTE + MEGABYTE);
    const output = await backend.allocate(256);
    const [rowBytes, far] = [2 ** 18, pool + 4 * GIGABYTE];
    const parameters = { output: 'global', pool: 'global', far: 'global', row: 'u32', rowBytes: 'u32' };
    const kernel = defineKernel(
      { name: 'reach', target: backend.target, threads: 32, parameters },
      (values) => {
        const { pool, row } = values;
        const places = [
          pool.at(row, rowBytes),
          pool.atRow(row, values.rowBytes),
          pool.at(row.mul(rowBytes / 4), 4),
        ];
        when(threadIndex().eq(0), () => {
          const words = [...places, values.far].map((place) => place.loadWord());
          values.output.store(words.reduce((sum, word) => sum.mulAdd(10, word)));
          places[1].at(1, 4).store(words[0].add(1));
        });
      },
    );
    await backend.load([kernel]);
    const reads = await backend.submit([
      writing(pool, 1, 1),
      writing(far, 7, 7),
      kernel.launch(1, { output, pool, far, row: (4 * GIGABYTE) / rowBytes, rowBytes }),
      ...[output, far + 4, pool, pool + 4].map(reading),
    ]);
    expect(firstWords(reads)).toEqual([7777, 8, 1, 1]);
  });
});

describe.skipIf(!hasDevice('native'))("native's heap", () => {
  test('takes memory only when touched, and gives it back after the commands that use it', async () => {
    const backend = await backendOf('native');
    const options = { name: 'touch', target: backend.target, parameters: { data: 'global' } };
    const kernel = defineKernel(options, ({ data }) => data.at(blockIndex(), 4096).store(blockIndex()));
    await backend.load([kernel]);
    const start = process.memoryUsage.rss();
    const grown = () => Math.round((process.memoryUsage.rss() - start) / (96 * MEGABYTE)) + 0;
    const [before, data, after] = [
      await backend.allocate(4),
      await backend.allocate(96 * MEGABYTE),
      await backend.allocate(4),
    ];
    expect(grown()).toBe(0);
    await backend.submit([writing(before, 5), writing(after, 6), kernel.launch(96 * 256, { data })]);
    expect(grown()).toBe(1);
    const last = backend.submit([reading(data + 4096 * 1000)]);
    await backend.free(data);
    expect(firstWords(await last)).toEqual([1000]);
    expect(grown()).toBe(0);
    expect(firstWords(await backend.submit([before, after].map(reading)))).toEqual([5, 6]);
  });

  test('refuses more than the machine has, a copy outside it, and work after closing', async () => {
    const backend = await backendOf('native');
    expect(await backend.availableBytes()).toBeLessThan(totalmem());
    await expectRefusal(
      () => backend.allocate(totalmem()),
      'OUT_OF_MEMORY',
      /needs [\d,]+ bytes.*Its limit is [\d,]+/,
    );
    await expectRefusal(() => backend.submit([reading(GIGABYTE)]), 'INTERNAL', /outside the heap/);
    await backend.close();
    await expectRefusal(() => backend.allocate(MEGABYTE), 'CLOSED', /has been closed/);
  });

  test("keeps within a container's limit, and counts what is allocated and not yet touched", async () => {
    const { stdout } = await runModule(`
      import { openDevice } from 'cipherloom';
      process.constrainedMemory = () => ${GIGABYTE};
      const { backend } = await openDevice('native', { threads: 1 });
      const available = [await backend.availableBytes()];
      await backend.allocate(${600 * MEGABYTE});
      available.push(await backend.availableBytes());
      console.log(JSON.stringify([...available, await backend.allocate(${600 * MEGABYTE}).catch(({ message }) => message)]));
    `);
    const [first, second, message] = JSON.parse(stdout);
    expect(first).toBeLessThan(GIGABYTE);
    expect(second).toBeLessThan(GIGABYTE - 600 * MEGABYTE);
    expect(message).toMatch(/needs 629,145,600 bytes.*Its limit is 1,073,741,824 bytes/);
  });
});

test.each(['wasm', 'webgpu'].filter(hasDevice))('%s gives the bytes needed and its limit', async (kind) => {
  const backend = await backendOf(kind);
  const message = /needs 5,368,709,120 bytes.*has [\d,]+ free.*Its limit is [\d,]{11,13} bytes/;
  await expectRefusal(() => backend.allocate(5 * GIGABYTE), 'OUT_OF_MEMORY', message);
});

test('wasm takes a smaller heap where a large shared memory is refused', async () => {
  const script = new URL('./small-memory-worker.js', import.meta.url);
  const { stdout } = await runModule(`
    import { wasmProvider } from '#internal/device/wasm/provider';
    import { tryOut } from '#internal/device/trial';
    import { startWorker } from '#internal/platform/node';
    const host = { startWorker: () => startWorker(new URL('${script}')), singleThreadReason: () => undefined };
    const backend = await wasmProvider(host).open({ threads: 2 });
    await tryOut(backend);
    console.log(Math.round((await backend.availableBytes()) / ${MEGABYTE}));
  `);
  expect(stdout).toBe('256\n');
});

test.skipIf(process.platform !== 'linux' || !hasDevice('native'))(
  'both CPU devices work under ulimit -v',
  async () => {
    const source = `
    import { openDevice } from 'cipherloom';
    import { createNtt } from 'cipherloom/ring';
    for (const name of ['native', 'wasm']) {
      const ntt = await createNtt({ size: 2, modulus: 17, device: name });
      console.log((await ntt.forward(new Uint32Array(2 ** 16).fill(3))).slice(-2).join());
      await ntt.close();
    }
    await openDevice('wasm', { threads: 64 }).catch(({ message }) => console.log(message));
  `;
    const command = 'ulimit -v 8000000 && exec "$0" --input-type=module --eval "$1"';
    expect(await runProgram('sh', ['-c', command, process.execPath, source])).toEqual({
      status: 0,
      stdout: expect.stringMatching(/^6,0\n6,0\n.*room for \d more threads, not 64.*ulimit -v.*\n$/),
      stderr: '',
    });
  },
);
