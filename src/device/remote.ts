/** Calls from a device to its worker. Every driver call and kernel runs in a worker, off the event loop. */
import { parentChannel } from '#platform';
import type { WorkerHandle } from '../platform/types.ts';
import { CipherloomError, type ErrorCode, messageOf } from '../support/errors.ts';

type Method = (argument: never) => unknown;
type Methods<Service> = Record<keyof Service, Method>;

interface Request {
  id: number;
  method: string;
  argument: unknown;
}

interface Reply {
  id: number;
  result?: unknown;
  error?: { code: ErrorCode; message: string };
}

interface Waiter {
  resolve(result: unknown): void;
  reject(error: CipherloomError): void;
}

export class Remote<Service extends Methods<Service>> {
  private readonly waiters = new Map<number, Waiter>();
  private nextId = 0;
  private failure: CipherloomError | undefined;

  constructor(private readonly worker: WorkerHandle) {
    worker.listen((reply) => this.receive(reply as Reply));
    worker.onFailure((reason) =>
      this.fail(new CipherloomError('DEVICE_FAILURE', `A worker of the device stopped: ${reason}.`)),
    );
    worker.keepAlive(false);
  }

  /** Calls start in the order in which they are made. */
  call<Name extends keyof Service & string>(
    method: Name,
    argument: Parameters<Service[Name]>[0],
    transfer?: ArrayBuffer[],
  ): Promise<Awaited<ReturnType<Service[Name]>>> {
    return new Promise((resolve, reject) => {
      if (this.failure) throw this.failure;
      const id = this.nextId++;
      this.worker.post({ id, method, argument } satisfies Request, transfer);
      this.waiters.set(id, { resolve, reject });
      this.worker.keepAlive(true);
    });
  }

  /** Refuses further calls, lets the worker clean up in `lastCall` if it needs to, and stops it. */
  async close(lastCall?: keyof Service & string): Promise<void> {
    const closed = new CipherloomError('CLOSED', 'The device has been closed. Open it again to use it.');
    const cleanUp = lastCall ? this.call(lastCall, undefined as never) : undefined;
    this.failure ??= closed;
    // A device that has failed cannot clean up, and must still close.
    await cleanUp?.catch(() => {});
    this.fail(closed);
    await this.worker.terminate();
  }

  private receive({ id, result, error }: Reply): void {
    const waiter = this.waiters.get(id);
    if (!waiter) return;
    this.waiters.delete(id);
    if (this.waiters.size === 0) this.worker.keepAlive(false);
    if (error) waiter.reject(new CipherloomError(error.code, error.message));
    else waiter.resolve(result);
  }

  private fail(error: CipherloomError): void {
    this.failure ??= error;
    for (const waiter of this.waiters.values()) waiter.reject(this.failure);
    this.waiters.clear();
  }
}

/** The worker's side. Byte arrays in a list that a method returns are moved to the caller, not copied. */
export function serve<Service extends Methods<Service>>(service: Service): void {
  const port = parentChannel();
  port.listen(async (message) => {
    const { id, method, argument } = message as Request;
    try {
      const result = await service[method as keyof Service](argument as never);
      const moved = Array.isArray(result) ? result.filter((item) => item instanceof Uint8Array) : [];
      port.post(
        { id, result } satisfies Reply,
        moved.map((bytes) => bytes.buffer as ArrayBuffer),
      );
    } catch (error) {
      const code = error instanceof CipherloomError ? error.code : 'DEVICE_FAILURE';
      port.post({ id, error: { code, message: messageOf(error) } } satisfies Reply);
    }
  });
}
