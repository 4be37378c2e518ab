/** A thread of the `native` device. Addresses are 64-bit offsets from the start of the heap. */
import { type BlockFunction, Executor, type KernelSignature } from '../cpu/executor.ts';
import { type Koffi, loadKoffi } from '../koffi.ts';
import { loadLibrary, loadPages, type Pages } from './pages.ts';

export class NativeExecutor extends Executor<string> {
  private koffi!: Koffi;
  private pages!: Pages;
  private base = 0;

  /** `library` is the path of the one that `loadPages` takes. */
  async adoptHeap({ library, base }: { library: string; base: number }): Promise<void> {
    this.koffi = await loadKoffi('native');
    this.pages = loadPages(this.koffi, library);
    this.base = base;
  }

  protected async link(path: string, kernels: readonly KernelSignature[]): Promise<BlockFunction[]> {
    const library = loadLibrary(this.koffi, path);
    return kernels.map(({ name, parameters }) => {
      const types = parameters.map((type) => (type === 'u32' ? 'uint32_t' : 'uint64_t'));
      return library.func(name, 'void', ['uint64_t', 'uint32_t', 'uint64_t', ...types]).bind(null, this.base);
    });
  }

  protected write(to: number, data: Uint8Array): void {
    this.pages.write(this.base + to, data, data.length);
  }

  protected read(from: number, bytes: number): Uint8Array {
    const data = new Uint8Array(bytes);
    this.pages.read(data, this.base + from, bytes);
    return data;
  }
}
