/*
 * A stand-in for NVIDIA's driver, libcuda.so.1, on machines with no GPU. Device memory is malloc's. A stream is a
 * queue that runs only when something waits for it, so a pinned buffer that is reused too early gives wrong bytes.
 * Of kernels it knows only `trial`; a launch of any other does nothing.
 *
 *   MOCK_CUDA_FAIL=name=status[@n]  the function fails: on every call, or on its nth alone. A status of 700 to 719 is
 *                                   sticky, as a fault in a kernel is: all calls fail until the context is reset.
 *   MOCK_CUDA_CARDS=n               how many cards there are. The default is 1.
 *   MOCK_CUDA_REPORT=path           at exit, gets JSON: how many things of each kind were never given back.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NO_DEVICE = 100, NOT_FOUND = 500, NOT_READY = 600, REGISTERED = 712 };
enum { MOST_RANGES = 4096, CARD_BYTES = 1 << 30 };

typedef struct { char *start; size_t bytes; } Range;
typedef struct { char name[128]; } Module;
typedef struct Step { struct Step *next; enum { COPY, TRIAL, WAIT } kind; char *to, *from, *owned; size_t bytes;
                      struct Stream *other; long until; } Step;
typedef struct Stream { Step *first, *last; long queued, done; struct Stream *capture; } Stream;
typedef struct { Stream *stream; long position; int queries; } Event;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Range allocations[MOST_RANGES], pinned[MOST_RANGES];
static int contexts, streams, events, modules, sticky, failing_calls;

static int injected(const char *name) {
  const char *rule = getenv("MOCK_CUDA_FAIL");
  size_t length = strlen(name);
  int status = 0, nth = 0;
  if (!rule || strncmp(rule, name, length) || sscanf(rule + length, "=%d@%d", &status, &nth) < 1) return sticky;
  if (++failing_calls != nth && nth) return sticky;
  if (status >= 700 && status < 720) sticky = status;
  return status;
}

static void unlock(pthread_mutex_t **held) { pthread_mutex_unlock(*held); }
#define LOCK __attribute__((cleanup(unlock))) pthread_mutex_t *held = &lock; pthread_mutex_lock(held)
#define ENTER LOCK; int status = injected(__func__); if (status) return status

static Range *holding(Range *ranges, const char *start, size_t bytes) {
  for (Range *range = ranges; range < ranges + MOST_RANGES; range++)
    if (range->start && start >= range->start && start + bytes <= range->start + range->bytes) return range;
  return NULL;
}

static int add(Range *ranges, char *start, size_t bytes) {
  for (Range *range = ranges; range < ranges + MOST_RANGES; range++)
    if (!range->start) return *range = (Range){start, bytes}, 0;
  return OUT_OF_MEMORY;
}

static int drop(Range *ranges, char *start) {
  Range *range = holding(ranges, start, 1);
  if (!range || range->start != start) return INVALID_VALUE;
  return *range = (Range){0}, 0;
}

static size_t total(Range *ranges) {
  size_t bytes = 0;
  for (int i = 0; i < MOST_RANGES; i++) bytes += ranges[i].bytes;
  return bytes;
}

static int enqueue(Stream *stream, Step step) {
  if (stream->capture) stream = stream->capture;
  Step *copy = memcpy(malloc(sizeof step), &step, sizeof step);
  *(stream->first ? &stream->last->next : &stream->first) = copy;
  stream->last = copy;
  stream->queued++;
  return 0;
}

static int run_until(Stream *stream, long position) {
  for (; stream && stream->done < position; stream->done++) {
    Step *step = stream->first;
    stream->first = step->next;
    uint32_t *to = (uint32_t *)step->to, *from = (uint32_t *)step->from;
    if (step->kind == COPY) memmove(to, from, step->bytes);
    if (step->kind == TRIAL) for (int i = 0; i < 4; i++) to[i] = from[i] * from[i] + 1;
    if (step->kind == WAIT) run_until(step->other, step->until);
    free(step->owned);
    free(step);
  }
  return 0;
}

static int cards(void) { return getenv("MOCK_CUDA_CARDS") ? atoi(getenv("MOCK_CUDA_CARDS")) : 1; }

int cuGetErrorName(int status, const char **name) {
  switch (status) {
    case 2: return *name = "CUDA_ERROR_OUT_OF_MEMORY", 0;
    case 46: return *name = "CUDA_ERROR_DEVICE_UNAVAILABLE", 0;
    case 100: return *name = "CUDA_ERROR_NO_DEVICE", 0;
    case 221: return *name = "CUDA_ERROR_JIT_COMPILER_NOT_FOUND", 0;
    case 700: return *name = "CUDA_ERROR_ILLEGAL_ADDRESS", 0;
    case 801: return *name = "CUDA_ERROR_NOT_SUPPORTED", 0;
    default: return *name = NULL, INVALID_VALUE;
  }
}

int cuInit(int flags) { ENTER; return cards() ? 0 : NO_DEVICE; }
int cuDeviceGetCount(int *count) { ENTER; return *count = cards(), 0; }
int cuDeviceGet(int *device, int ordinal) { ENTER; return *device = ordinal, ordinal < cards() ? 0 : INVALID_VALUE; }
int cuDeviceGetName(char *name, int room, int device) { ENTER; return snprintf(name, room, "Mock card %d", device), 0; }

/* An H100's multiprocessors, compute capability and shared memory. */
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  ENTER;
  return *value = attribute == 16 ? 132 : attribute == 75 ? 9 : attribute == 87 ? 2 : attribute == 97 ? 227 * 1024 : 0, 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) { ENTER; return contexts++, *context = &contexts, 0; }
int cuCtxSetCurrent(void *context) { ENTER; return 0; }

/* After a fault, the last release frees what no call could. A healthy context stays as it is, so that leaks show. */
int cuDevicePrimaryCtxRelease_v2(int device) {
  LOCK;
  if (--contexts > 0 || !sticky) return 0;
  memset(allocations, 0, sizeof allocations);
  memset(pinned, 0, sizeof pinned);
  return streams = events = modules = sticky = 0;
}

int cuStreamCreate(Stream **stream, int flags) { ENTER; return streams++, *stream = calloc(1, sizeof(Stream)), 0; }
int cuStreamSynchronize(Stream *stream) { ENTER; return run_until(stream, stream->queued); }
int cuStreamDestroy_v2(Stream *stream) { ENTER; return streams--, run_until(stream, stream->queued); }

int cuStreamWaitEvent(Stream *stream, Event *event, int flags) {
  ENTER;
  return enqueue(stream, (Step){.kind = WAIT, .other = event->stream, .until = event->position});
}

/* A graph is a queue that is copied and never run. It counts as a module in the report. */
static Stream *copy_of(Stream *graph, Stream *to) {
  for (Step *step = graph->first; step; step = step->next) enqueue(to, (Step){.kind = step->kind, .to = step->to, .from = step->from});
  return to;
}

int cuStreamBeginCapture_v2(Stream *stream, int mode) { ENTER; return stream->capture = calloc(1, sizeof(Stream)), 0; }
int cuStreamEndCapture(Stream *stream, Stream **graph) { ENTER; return modules++, *graph = stream->capture, stream->capture = NULL, 0; }
int cuGraphInstantiateWithFlags(Stream **made, Stream *graph, long flags) { ENTER; return modules++, *made = copy_of(graph, calloc(1, sizeof(Stream))), 0; }
int cuGraphLaunch(Stream *graph, Stream *stream) { ENTER; return graph ? copy_of(graph, stream), 0 : INVALID_VALUE; }
int cuGraphDestroy(Stream *graph) { ENTER; return modules--, 0; }
int cuGraphExecDestroy(Stream *graph) { ENTER; return modules--, 0; }

int cuEventCreate(Event **event, int flags) { ENTER; return events++, *event = calloc(1, sizeof(Event)), 0; }
int cuEventRecord(Event *event, Stream *stream) { ENTER; return *event = (Event){stream, stream->queued, 0}, 0; }
int cuEventSynchronize(Event *event) { ENTER; return run_until(event->stream, event->position); }
int cuEventDestroy_v2(Event *event) { ENTER; return events--, free(event), 0; }

/* The first query never finds the work done. */
int cuEventQuery(Event *event) {
  ENTER;
  return event->queries++ ? run_until(event->stream, event->position) : NOT_READY;
}

int cuMemGetInfo_v2(size_t *unused, size_t *all) { ENTER; return *unused = (*all = CARD_BYTES) - total(allocations), 0; }

int cuMemAlloc_v2(void **address, size_t bytes) {
  ENTER;
  if (bytes > CARD_BYTES - total(allocations) || posix_memalign(address, 256, bytes)) return OUT_OF_MEMORY;
  return add(allocations, memset(*address, 0xff, bytes), bytes);
}

int cuMemFree_v2(char *address) { ENTER; return drop(allocations, address) ?: (free(address), 0); }

int cuMemHostRegister_v2(char *start, size_t bytes, int flags) {
  ENTER;
  return holding(pinned, start, 1) || holding(pinned, start + bytes - 1, 1) ? REGISTERED : add(pinned, start, bytes);
}

int cuMemHostUnregister(char *start) { ENTER; return drop(pinned, start); }

/* As in the real driver, memory that is not pinned is read, or written, before the call returns. */
int cuMemcpyHtoDAsync_v2(char *to, char *from, size_t bytes, Stream *stream) {
  ENTER;
  if (!holding(allocations, to, bytes)) return INVALID_VALUE;
  char *owned = holding(pinned, from, bytes) ? NULL : memcpy(malloc(bytes), from, bytes);
  return enqueue(stream, (Step){.kind = COPY, .to = to, .from = owned ?: from, .owned = owned, .bytes = bytes});
}

int cuMemcpyDtoHAsync_v2(char *to, char *from, size_t bytes, Stream *stream) {
  ENTER;
  if (!holding(allocations, from, bytes)) return INVALID_VALUE;
  enqueue(stream, (Step){.kind = COPY, .to = to, .from = from, .bytes = bytes});
  return holding(pinned, to, bytes) ? 0 : run_until(stream, stream->queued);
}

int cuModuleLoadData(Module **module, const char *ptx) {
  ENTER;
  const char *entry = strstr(ptx, ".entry ");
  if (!entry) return INVALID_VALUE;
  sscanf(entry, ".entry %127[^(]", (*module = calloc(1, sizeof(Module)))->name);
  return modules++, 0;
}

int cuModuleUnload(Module *module) { ENTER; return modules--, free(module), 0; }
int cuFuncSetAttribute(Module *function, int attribute, int value) { ENTER; return 0; }

int cuModuleGetFunction(Module **function, Module *module, const char *name) {
  ENTER;
  return *function = module, strcmp(module->name, name) ? NOT_FOUND : 0;
}

int cuLaunchKernel(Module *function, int gx, int gy, int gz, int bx, int by, int bz, int shared, Stream *stream,
                   char ***parameters, void *extra) {
  ENTER;
  if (strcmp(function->name, "trial")) return 0;
  return enqueue(stream, (Step){.kind = TRIAL, .to = *parameters[0], .from = *parameters[1]});
}

__attribute__((destructor)) static void report(void) {
  FILE *file = getenv("MOCK_CUDA_REPORT") ? fopen(getenv("MOCK_CUDA_REPORT"), "w") : NULL;
  if (!file) return;
  fprintf(file, "{\"contexts\":%d,\"streams\":%d,\"events\":%d,\"modules\":%d,\"deviceBytes\":%zu,\"pinnedBytes\":%zu}",
          contexts, streams, events, modules, total(allocations), total(pinned));
  fclose(file);
}
