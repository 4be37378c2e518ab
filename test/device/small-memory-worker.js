/** A thread of the `wasm` device in an engine that, like a phone's, refuses a memory of over 300 MiB. */
WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
  construct(Memory, [descriptor]) {
    if (descriptor.maximum > 4800) throw new RangeError('Out of memory');
    return new Memory(descriptor);
  },
});

await import('#internal/device/wasm/worker');
