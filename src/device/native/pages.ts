/** The system's calls for virtual memory. They are wrapped in C, whose headers know each system's constants. */
import { CipherloomError, messageOf } from '../../support/errors.ts';
import type { Koffi } from '../koffi.ts';

/** Addresses have under 53 bits, so they cross as numbers. */
export const PAGES_SOURCE = `#include <stdint.h>
#include <string.h>
#if defined(_WIN32)
#include <windows.h>
#define EXPORT __declspec(dllexport)
EXPORT uint64_t pages_reserve(uint64_t bytes) { return (uintptr_t)VirtualAlloc(0, bytes, MEM_RESERVE, PAGE_NOACCESS); }
EXPORT int pages_commit(uint64_t at, uint64_t bytes) { return !!VirtualAlloc((void *)at, bytes, MEM_COMMIT, PAGE_READWRITE); }
EXPORT void pages_release(uint64_t at, uint64_t bytes) { VirtualFree((void *)at, 0, MEM_RELEASE); }
EXPORT void pages_discard(uint64_t at, uint64_t bytes) {
  VirtualAlloc((void *)at, bytes, MEM_RESET, PAGE_READWRITE);
  /* On pages that are not locked, this takes them out of the working set. */
  VirtualUnlock((void *)at, bytes);
}
#else
#include <sys/mman.h>
#define EXPORT
#if !defined(MAP_NORESERVE)
#define MAP_NORESERVE 0
#endif
#define PRIVATE (MAP_PRIVATE | MAP_ANON | MAP_NORESERVE)
uint64_t pages_reserve(uint64_t bytes) {
  void *at = mmap(0, bytes, PROT_NONE, PRIVATE, -1, 0);
  return at == MAP_FAILED ? 0 : (uintptr_t)at;
}
int pages_commit(uint64_t at, uint64_t bytes) { return !mprotect((void *)at, bytes, PROT_READ | PROT_WRITE); }
void pages_release(uint64_t at, uint64_t bytes) { munmap((void *)at, bytes); }
void pages_discard(uint64_t at, uint64_t bytes) {
#if defined(__linux__)
  madvise((void *)at, bytes, MADV_DONTNEED);
#else
  /* Elsewhere that advice frees nothing, but a new mapping in the old one's place does. */
  mmap((void *)at, bytes, PROT_READ | PROT_WRITE, PRIVATE | MAP_FIXED, -1, 0);
#endif
}
#endif
EXPORT void pages_write(uint64_t to, const void *from, uint64_t bytes) { memcpy((void *)to, from, bytes); }
EXPORT void pages_read(void *to, uint64_t from, uint64_t bytes) { memcpy(to, (void *)from, bytes); }
`;

/** A multiple of every system's page. */
export const GRANULE = 65536;

export interface Pages {
  /** Takes address space and no memory. Gives 0 if the system refuses. */
  reserve(bytes: number): number;
  /** Makes reserved pages usable; each takes memory when it is first touched. Gives 0 if the system refuses. */
  commit(address: number, bytes: number): number;
  /** Gives the memory of committed pages back. They stay usable, with undefined contents. */
  discard(address: number, bytes: number): void;
  release(address: number, bytes: number): void;
  write(to: number, from: Uint8Array, bytes: number): void;
  read(to: Uint8Array, from: number, bytes: number): void;
}

export function loadLibrary(koffi: Koffi, path: string): ReturnType<Koffi['load']> {
  try {
    return koffi.load(path);
  } catch (cause) {
    throw new CipherloomError(
      'DEVICE_FAILURE',
      `The native device cannot load the code it compiled (${messageOf(cause)}). ` +
        'Point XDG_CACHE_HOME at a folder where programs may run, or use the wasm device.',
    );
  }
}

/** `path` is the library built from PAGES_SOURCE. */
export function loadPages(koffi: Koffi, path: string): Pages {
  const library = loadLibrary(koffi, path);
  return {
    reserve: library.func('uint64_t pages_reserve(uint64_t)'),
    commit: library.func('int pages_commit(uint64_t, uint64_t)'),
    discard: library.func('void pages_discard(uint64_t, uint64_t)'),
    release: library.func('void pages_release(uint64_t, uint64_t)'),
    write: library.func('void pages_write(uint64_t, const void *, uint64_t)'),
    read: library.func('void pages_read(void *, uint64_t, uint64_t)'),
  };
}
