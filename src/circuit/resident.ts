/// <reference lib="esnext.disposable" preserve="true" />
/** Values that stay on an evaluator's device between runs, in any scheme. */
import { type DeviceBuffer, Resident, type Workspace } from '../device/workspace.ts';
import { CipherloomError } from '../support/errors.ts';

/** An input or output that stays on the device. It never changes. The garbage collector frees it, if `close` has not. */
export abstract class ResidentValue extends Resident {
  #isClosed = false;

  /** Frees its device memory. Calls already made with it still finish. */
  close(): void {
    this.free();
  }

  /** @internal */
  override free(): void {
    this.#isClosed = true;
    super.free();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return Promise.resolve(this.close());
  }

  /**
   * @internal Its memory, for a call that is being made now. Memory is freed in turn with the calls, so this stays valid
   * for work that is queued before the next await. With `owner`, it must belong to that evaluator.
   */
  claim(what: string, owner?: Workspace): { workspace: Workspace; buffer: DeviceBuffer } {
    if (this.#isClosed) {
      throw new CipherloomError(
        'CLOSED',
        `${what} is a resident value that has been closed. Upload it again.`,
      );
    }
    const lease = this.lease(what);
    if (lease.workspace.isClosed) {
      throw new CipherloomError(
        'CLOSED',
        `${what} is a resident value whose evaluator has been closed. Download what you need before closing it.`,
      );
    }
    if (owner && lease.workspace !== owner) {
      throw new CipherloomError(
        'INVALID_ARGUMENT',
        `${what} is a resident value of another evaluator. Download it there, or upload its source here.`,
      );
    }
    return lease;
  }
}
