/** The calling thread's side of exchanges with a CUDA device: what travels as addresses, and what is replayed as a graph. */

import type { Launch } from '../../kernel/builder.ts';
import { remembered } from '../../support/caches.ts';
import { ignore } from '../../support/tasks.ts';
import type { Exchange, KernelNumbers } from '../backend.ts';
import { bytesInParts, writesOf } from '../exchange.ts';
import type { Koffi } from '../koffi.ts';
import type { Remote } from '../remote.ts';
import type { CudaExecutor, QueuedCommand } from './executor.ts';
import { stayAwake } from './wakefulness.ts';

/** A smaller transfer goes in the message itself, and on the stream of the launches. */
const LARGE_BYTES = 2 ** 19;

/** Making a graph costs as much as several plain submissions, so launches become one when they are seen this often. */
const USES_BEFORE_GRAPH = 3;

export class Exchanges {
  private readonly seen = new WeakMap<readonly Launch[], { uses: number; readonly number: number }>();
  private graphs = 0;
  private readonly forgotten = new FinalizationRegistry<number>(
    (number) => void this.remote.call('dropGraph', number).catch(ignore),
  );
  /** The worker knows these arrays only by their addresses, so they must be kept from the collector. */
  private readonly lent = new Set<object>();

  constructor(
    private readonly remote: Remote<CudaExecutor>,
    private readonly numbers: KernelNumbers,
    private readonly koffi: Koffi,
  ) {}

  async run({ upload, launches, download }: Exchange): Promise<Uint8Array[]> {
    const { from, sizes } = download;
    const bytes = sizes.reduce((sum, size) => sum + size, 0);
    const [isUploadLarge, isDownloadLarge] = [bytesInParts(upload.parts), bytes].map(
      (each) => each >= LARGE_BYTES,
    );
    const writes = this.numbers.toWire(isUploadLarge ? [] : writesOf(upload));
    const commands = [...writes.wire, ...this.commandsFor(launches)];
    if (bytes > 0 && !isDownloadLarge) commands.push({ kind: 'read', from, bytes });
    // Every byte is about to be written, so these are not cleared first.
    const arrays = isDownloadLarge
      ? sizes.map((size) => new Uint8Array(Buffer.allocUnsafeSlow(size).buffer))
      : [];
    const loan = [upload.parts, arrays];
    this.lent.add(loan);
    try {
      const round = {
        commands,
        upload: isUploadLarge ? { address: upload.to, pieces: this.piecesOf(upload.parts) } : undefined,
        download: isDownloadLarge ? { address: from, pieces: this.piecesOf(arrays) } : undefined,
      };
      const reads = this.remote.call('exchange', round, writes.transfer);
      stayAwake();
      const [read] = await reads;
      let end = 0;
      return isDownloadLarge
        ? arrays
        : sizes.map((size) => {
            end += size;
            return read.slice(end - size, end);
          });
    } finally {
      this.lent.delete(loan);
    }
  }

  private commandsFor(launches: readonly Launch[]): QueuedCommand[] {
    const seen = remembered(this.seen, launches, () => ({ uses: 0, number: this.graphs++ }));
    const { number } = seen;
    if (++seen.uses > USES_BEFORE_GRAPH) return [{ kind: 'graph', number }];
    const { wire } = this.numbers.toWire(launches);
    if (seen.uses < USES_BEFORE_GRAPH) return wire;
    this.forgotten.register(launches, number);
    return [{ kind: 'graph', number, launches: wire }];
  }

  /** Neighbours in one buffer make one piece. */
  private piecesOf(parts: readonly ArrayBufferView[]): Float64Array {
    const pieces: number[] = [];
    let last: ArrayBufferView | undefined;
    for (const part of parts) {
      if (part.byteLength === 0) continue;
      const follows = last?.buffer === part.buffer && last.byteOffset + last.byteLength === part.byteOffset;
      if (follows) pieces[pieces.length - 1] += part.byteLength;
      else pieces.push(Number(this.koffi.address(part)), part.byteLength);
      last = part;
    }
    return Float64Array.from(pieces);
  }
}
