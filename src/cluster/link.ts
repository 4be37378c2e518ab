/** A client's side of the queue. No call waits for Redis longer than the timeout. */
import type { Queue, QueueEvents } from 'bullmq';
import { ignore } from '../support/tasks.ts';
import type { CheckedAddress } from './options.ts';
import type { Ticket } from './protocol.ts';
import { Connection } from './redis.ts';

export type News =
  | { readonly kind: 'progress'; readonly fraction: number }
  | { readonly kind: 'completed' }
  | { readonly kind: 'failed'; readonly reason: string };

/** A job leaves Redis when it ends, since its result is in the store. */
const JOB_OPTIONS = { attempts: 3, backoff: 1000, removeOnComplete: true, removeOnFail: true };
const KEPT_EVENTS = 2000;

export class Link {
  private readonly listeners = new Map<string, (news: News) => void>();

  private constructor(
    readonly timeout: number,
    private readonly redis: Connection,
    private readonly queue: Queue,
    private readonly events: QueueEvents,
  ) {
    const tell = (job: string, news: News): void => this.listeners.get(job)?.(news);
    events.on('progress', ({ jobId, data }) => tell(jobId, { kind: 'progress', fraction: Number(data) }));
    events.on('completed', ({ jobId }) => tell(jobId, { kind: 'completed' }));
    events.on('failed', ({ jobId, failedReason }) => tell(jobId, { kind: 'failed', reason: failedReason }));
    // A lost connection shows in the calls that wait for it.
    events.on('error', ignore);
    queue.on('error', ignore);
  }

  static async open(address: CheckedAddress, timeout: number): Promise<Link> {
    const redis = await Connection.open(address, timeout);
    const { now } = await redis.within(timeout, redis.callRoll()).catch((error) => {
      redis.close();
      throw error;
    });
    const { bullMq, options } = redis;
    const queue = new bullMq.Queue(redis.queue, { ...options, streams: { events: { maxLen: KEPT_EVENTS } } });
    // Listening from a moment ago misses nothing that happens before the listener has connected.
    const events = new bullMq.QueueEvents(redis.queue, { ...options, lastEventId: `${now - 1}-0` });
    return new Link(timeout, redis, queue, events);
  }

  async countWorkers(): Promise<number> {
    return (await this.bounded(this.redis.callRoll())).workers;
  }

  /** Adding a job that is already there does nothing. News can be lost, so `has` must be asked too. */
  async add(job: string, ticket: Ticket, listener: (news: News) => void): Promise<void> {
    this.listeners.set(job, listener);
    await this.bounded(this.queue.add('rows', ticket, { ...JOB_OPTIONS, jobId: job }));
  }

  async has(job: string): Promise<boolean> {
    return (await this.bounded(this.queue.getJobState(job))) !== 'unknown';
  }

  /** Stops listening for a job, and withdraws it unless a worker has it or Redis is away. */
  async forget(job: string): Promise<void> {
    this.listeners.delete(job);
    if (this.redis.isReady) await this.briefly(this.queue.remove(job));
  }

  async close(): Promise<void> {
    await this.briefly(Promise.all([this.events.close(), this.queue.close()]));
    this.redis.close();
  }

  private bounded<T>(command: Promise<T>): Promise<T> {
    return this.redis.within(this.timeout, command);
  }

  /** For tidying up, which must neither hold back nor replace the outcome of a run. */
  private briefly(command: Promise<unknown>): Promise<unknown> {
    return this.redis.within(Math.min(this.timeout, 1000), command).catch(ignore);
  }
}
