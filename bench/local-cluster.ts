/** A real Redis on loopback and real worker processes, for the cluster's benchmark and its tests. */
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';

/** This file runs from build/. */
const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** A port that was open a moment ago, and has been closed again. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** A child process, and the lines that it has printed. */
export class Child {
  readonly lines: string[] = [];
  readonly process: ChildProcess;
  /** Its exit code, or the signal or error that ended it. */
  readonly exited: Promise<unknown>;
  private onLine = (): void => {};

  constructor(program: string, args: readonly string[], env: NodeJS.ProcessEnv = {}) {
    this.process = spawn(program, args, {
      env: { ...process.env, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.exited = once(this.process, 'close').then(([code, signal]) => code ?? signal, String);
    for (const input of [this.process.stdout, this.process.stderr] as Readable[]) {
      createInterface({ input }).on('line', (line) => {
        this.lines.push(line);
        this.onLine();
      });
    }
  }

  /** Resolves once `count` lines have matched. */
  printed(pattern: RegExp, count = 1): Promise<void> {
    return new Promise((resolve, reject) => {
      this.onLine = () => this.lines.filter((line) => pattern.test(line)).length >= count && resolve();
      this.onLine();
      this.exited.then((end) =>
        reject(new Error(`${this.process.spawnfile} ended (${end}): ${this.lines.join('\n')}`)),
      );
    });
  }

  stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<unknown> {
    this.process.kill(signal);
    return this.exited;
  }
}

export class LocalCluster {
  readonly folder = mkdtempSync(join(tmpdir(), 'cipherloom-cluster-'));
  readonly store = join(this.folder, 'store');
  readonly redis: string;
  private readonly children: Child[] = [];

  constructor(readonly port: number) {
    this.redis = `redis://127.0.0.1:${port}`;
  }

  /** It is stopped by `close`, at the latest. */
  spawn(program: string, args: readonly string[], env?: NodeJS.ProcessEnv): Child {
    const child = new Child(program, args, env);
    this.children.push(child);
    return child;
  }

  /** By default it keeps nothing on the disk, so a restart loses everything. */
  startRedis(...settings: string[]): Promise<Child> {
    return this.startRedisOn(this.port, ...settings);
  }

  /** Each port has a folder of its own. Later settings override earlier ones. */
  async startRedisOn(port: number, ...settings: string[]): Promise<Child> {
    const folder = join(this.folder, `redis-${port}`);
    mkdirSync(folder, { recursive: true });
    const args = ['--bind', '127.0.0.1', '--port', String(port), '--dir', folder, '--save', ''];
    const server = this.spawn('redis-server', [...args, ...settings]);
    await server.printed(/Ready to accept connections/);
    return server;
  }

  /** A worker with one CPU thread. Later arguments override earlier ones. */
  async startWorker(args: readonly string[] = [], env?: NodeJS.ProcessEnv): Promise<Child> {
    const common = [
      'worker',
      '--redis',
      this.redis,
      '--store',
      this.store,
      '--device',
      'cpu',
      '--threads',
      '1',
    ];
    const worker = this.spawn(process.execPath, [CLI, ...common, ...args], env);
    await worker.printed(/^Waiting for jobs/);
    return worker;
  }

  async close(): Promise<void> {
    await Promise.all(this.children.map((child) => child.stop()));
    rmSync(this.folder, { recursive: true, force: true });
  }
}
