/* All that CUPTI makes process-wide: its one subscriber, its buffers, its clock and its profiler.
 * Every device of the process shares them, so only one is traced at a time.
 *
 * Every API call gets the next correlation id, and its GPU work carries that id. A mark makes a
 * harmless call and catches its id in a callback, so two marks bracket whatever a function issued,
 * from any thread and on any stream, at no cost to the calls between them.
 *
 * PyTorch's profiler never gives the subscription back. Without callbacks, marks are numbered
 * instead, their ids arrive as records, and the work's ids are rewritten to lie between numbers. */
#include "runtime/core/json.h"
#include "runtime/device/cuda/context.h"
#include "runtime/device/toolkit.h"

#include <cupti.h>
#include <time.h>

// clang-format off
#define CUPTI_FUNCTIONS(X)                                                                         \
  X(cuptiGetResultString) X(cuptiSubscribe) X(cuptiUnsubscribe) X(cuptiEnableCallback)             \
  X(cuptiEnableDomain) X(cuptiActivityRegisterCallbacks) X(cuptiActivityEnable)                    \
  X(cuptiActivityDisable) X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord)                   \
  X(cuptiActivityGetNumDroppedRecords) X(cuptiGetStreamIdEx) X(cuptiGetTimestamp)                  \
  X(cuptiActivityRegisterTimestampCallback) X(cuptiActivityPushExternalCorrelationId)              \
  X(cuptiActivityPopExternalCorrelationId) X(cuptiFinalize)
// clang-format on

static struct { CUPTI_FUNCTIONS(GB_FUNCTION_MEMBER) } cupti;

enum { BUFFER_BYTES = 256 << 10 };
#define HAS_DECOMPRESSION (CUPTI_API_VERSION >= 26) /* CUDA 12.8 */
#define MARK_KIND CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM2

typedef struct {
  uint32_t correlation, number;
} numbered_mark;

static struct {
  enum { UNCLAIMED, SUBSCRIBED, SHARED, REFUSED } claim;
  gb_error refusal;
  CUpti_SubscriberHandle subscriber;
  bool tracing, watches_memory, has_recorded, has_counters, keeps_modules;
  uint32_t last_mark, collected_mark;
  _Atomic int failed_launch;          /* the runtime's error code */
  _Atomic uint32_t kept_modules[256]; /* some of their ids, plus 1 */

  pthread_mutex_t lock; /* for the rest: CUPTI may deliver buffers on a thread of its own */
  gb_activities delivered;
  json_t *symbols; /* each by its own text */
  GB_LIST(numbered_mark) marks;
  int64_t allocated, most_allocated; /* since memory has been watched */
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool check(CUptiResult result, const char *call, gb_error *err) {
  const char *text = "an unknown error";
  if (result == CUPTI_SUCCESS) return true;
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    return gb_fail_because(err, GB_CAUSE_UNFIT, "another profiler is active");
  cupti.cuptiGetResultString(result, &text);
  return gb_fail(err, "%s failed: %s", call, text);
}
#define CUPTI(err, name, ...) check(cupti.name(__VA_ARGS__), #name, err)

static void CUPTIAPI on_buffer_requested(uint8_t **buffer, size_t *size, size_t *most_records) {
  *buffer = gb_resize(NULL, BUFFER_BYTES, 1);
  *size = BUFFER_BYTES;
  *most_records = 0;
}

/* Later versions of these records only add fields at the end. */
#define ACTIVITY_OF(record, ...)                                                 \
  (gb_activity) {                                                                \
    (record)->start, (record)->end, (record)->correlationId, (record)->streamId, \
        .symbol = __VA_ARGS__                                                    \
  }

#define KEEP_TRANSFER(type, name, size)                           \
  gb_list_push(delivered, ACTIVITY_OF((const type *)record, name, \
                                      .bytes = (int64_t)((const type *)record)->size))

static void note_allocation(const CUpti_ActivityMemory3 *memory) {
  if (memory->memoryKind != CUPTI_ACTIVITY_MEMORY_KIND_DEVICE &&
      memory->memoryKind != CUPTI_ACTIVITY_MEMORY_KIND_MANAGED &&
      memory->memoryKind != CUPTI_ACTIVITY_MEMORY_KIND_ARRAY)
    return;
  bool allocates = memory->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION;
  process.allocated += (allocates ? 1 : -1) * (int64_t)memory->bytes;
  process.most_allocated = gb_max(process.most_allocated, process.allocated);
}

/* CUPTI's own copy lasts only until it is set up anew. */
static const char *lasting(const char *symbol) {
  if (!process.symbols) process.symbols = json_object();
  json_t *known = json_object_get(process.symbols, symbol);
  if (!known)
    json_object_set_new_nocheck(process.symbols, symbol, known = json_string_nocheck(symbol));
  return json_string_value(known);
}

static void keep(const CUpti_Activity *record) {
  gb_activities *delivered = &process.delivered;
  if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    KEEP_TRANSFER(CUpti_ActivityMemcpy5, "memcpy", bytes);
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) {
    KEEP_TRANSFER(CUpti_ActivityMemcpyPtoP4, "peer memcpy", bytes);
#if HAS_DECOMPRESSION
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS) {
    KEEP_TRANSFER(CUpti_ActivityMemDecompress, "decompression", sourceBytes);
#endif
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    KEEP_TRANSFER(CUpti_ActivityMemset4, "memset", bytes);
  } else if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const CUpti_ActivityKernel9 *kernel = (const void *)record;
    gb_activity activity = ACTIVITY_OF(kernel, kernel->name ? lasting(kernel->name) : "kernel",
                                       .grid = {kernel->gridX, kernel->gridY, kernel->gridZ},
                                       .block = {kernel->blockX, kernel->blockY, kernel->blockZ});
    activity.registers = kernel->registersPerThread;
    activity.shared_bytes = kernel->staticSharedMemory + kernel->dynamicSharedMemory;
    activity.in_graph = kernel->graphId;
    activity.local_bytes = (int)kernel->localMemoryPerThread;
    gb_list_push(delivered, activity);
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMORY2) {
    note_allocation((const void *)record);
  } else if (record->kind == CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION) {
    const CUpti_ActivityExternalCorrelation *link = (const void *)record;
    if (link->externalKind == MARK_KIND)
      gb_list_push(&process.marks,
                   (numbered_mark){link->correlationId, (uint32_t)link->externalId});
  }
}

static void CUPTIAPI on_buffer_completed(CUcontext context, uint32_t stream, uint8_t *buffer,
                                         size_t size, size_t used) {
  pthread_mutex_lock(&process.lock);
  for (CUpti_Activity *record = NULL;
       cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
    keep(record);
  pthread_mutex_unlock(&process.lock);
  free(buffer);
}

/* A profiled module comes again with each launch, and may have megabytes to compare. */
static void keep_module(const CUpti_ModuleResourceData *module, bool is_new) {
  _Atomic uint32_t *last = &process.kept_modules[module->moduleId % GB_COUNT(process.kept_modules)];
  if (is_new || *last != module->moduleId + 1)
    gb_cuda_keep_module(module->pCubin, module->cubinSize);
  *last = module->moduleId + 1;
}

static void CUPTIAPI on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *details) {
  const CUpti_CallbackData *call = details;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE)
    keep_module(((const CUpti_ResourceData *)details)->resourceDescriptor,
                id == CUPTI_CBID_RESOURCE_MODULE_LOADED);
  else if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
    process.last_mark = call->correlationId;
  else if (call->callbackSite == CUPTI_API_EXIT && strstr(call->functionName, "Launch") &&
           *(const int *)call->functionReturnValue)
    process.failed_launch = *(const int *)call->functionReturnValue;
}

static uint64_t nanoseconds_of(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t CUPTIAPI read_clock(void) { return nanoseconds_of(CLOCK_MONOTONIC_RAW); }

/* Another profiler may have left a clock that counts cycles. CUPTI's own is one of these two, and
 * is left alone: a change of clock starts its calibration anew. */
static bool count_nanoseconds(gb_error *err) {
  static const clockid_t clocks[] = {CLOCK_REALTIME, CLOCK_MONOTONIC_RAW};
  uint64_t stamp = 0;
  if (!CUPTI(err, cuptiGetTimestamp, &stamp)) return false;
  for (size_t i = 0; i < GB_COUNT(clocks); i++)
    if (nanoseconds_of(clocks[i]) - stamp < 1000000000) return true;
  return CUPTI(err, cuptiActivityRegisterTimestampCallback, read_clock);
}

static bool subscribe(gb_other_profiler other, gb_error *err) {
#define ROW(name) GB_FUNCTION_SYMBOL(cupti, name)
  static const gb_symbol symbols[] = {CUPTI_FUNCTIONS(ROW)};
  if (other == GB_ACTIVE_PROFILER)
    return check(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, "", err);
  if (!gb_cupti_open(symbols, GB_COUNT(symbols), &cupti, err)) return false;
  bool subscribed = CUPTI(err, cuptiSubscribe, &process.subscriber, on_call, NULL);
  process.claim = subscribed ? SUBSCRIBED : SHARED;
  return (subscribed ? CUPTI(err, cuptiEnableCallback, 1, process.subscriber,
                             CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuStreamGetFlags)
                     : err->cause == GB_CAUSE_UNFIT && other == GB_IDLE_PROFILER) &&
         count_nanoseconds(err) &&
         CUPTI(err, cuptiActivityRegisterCallbacks, on_buffer_requested, on_buffer_completed);
}

/* A refusal stands until CUPTI is released. */
static bool claim(gb_other_profiler other, gb_error *err) {
  if (process.claim == UNCLAIMED && !subscribe(other, &process.refusal)) {
    gb_tracer_release();
    process.claim = REFUSED;
    process.refusal.cause = GB_CAUSE_OTHER;
  }
  if (process.claim == REFUSED) *err = process.refusal;
  return process.claim != REFUSED;
}

static bool switch_kind(CUpti_ActivityKind kind, bool on, gb_error *err) {
  return on ? CUPTI(err, cuptiActivityEnable, kind) : CUPTI(err, cuptiActivityDisable, kind);
}

int64_t gb_cuda_watch_memory(gb_device *device, bool on) {
  if (process.tracing && on != process.watches_memory)
    switch_kind(CUPTI_ACTIVITY_KIND_MEMORY2, on, GB_IGNORED);
  process.watches_memory = on && process.tracing;
  pthread_mutex_lock(&process.lock);
  int64_t most = process.most_allocated;
  process.allocated = process.most_allocated = 0;
  pthread_mutex_unlock(&process.lock);
  return most;
}

static bool switch_kinds(bool on, gb_error *err) {
  enum { FOR_MARKS = 2 };
  static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                             CUPTI_ACTIVITY_KIND_MEMCPY,
                                             CUPTI_ACTIVITY_KIND_MEMCPY2,
                                             CUPTI_ACTIVITY_KIND_MEMSET,
                                             CUPTI_ACTIVITY_KIND_DRIVER,
                                             CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION};
  if (on == process.tracing) return true;
  gb_cuda_watch_memory(NULL, false);
  for (size_t i = 0; i < GB_COUNT(kinds) - (process.claim == SHARED ? 0 : FOR_MARKS); i++)
    if (!switch_kind(kinds[i], on, err)) return false;
#if HAS_DECOMPRESSION
  gb_error ignored; /* the CUPTI at hand may be older than its headers */
  switch_kind(CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS, on, &ignored);
#endif
  process.tracing = on;
  process.has_recorded = true;
  return true;
}

/* The default stream takes turns with a blocking one, so its work is held and timed with that. */
bool gb_cuda_trace(gb_device *device, bool on, gb_error *err) {
  gb_cuda *cuda = gb_cuda_of(device);
  CUstream stream = gb_cuda_stream(device);
  unsigned flags = 0;
  if (!on) return switch_kinds(false, err);
  return GB_CU(device, err, StreamGetFlags, stream, &flags) && claim(cuda->visit.profiler, err) &&
         switch_kinds(true, err) &&
         CUPTI(err, cuptiGetStreamIdEx, cuda->context, stream, 0, &cuda->traced_streams[0]) &&
         CUPTI(err, cuptiGetStreamIdEx, cuda->context,
               flags & CU_STREAM_NON_BLOCKING ? stream : NULL, 0, &cuda->traced_streams[1]);
}

/* Numbers are even, which leaves the odd ones for the work between them. */
uint32_t gb_cuda_mark(gb_device *device) {
  unsigned flags;
  bool numbered = process.claim == SHARED;
  if (numbered) cupti.cuptiActivityPushExternalCorrelationId(MARK_KIND, process.last_mark += 2);
  gb_cu.StreamGetFlags(gb_cuda_stream(device), &flags);
  if (numbered) cupti.cuptiActivityPopExternalCorrelationId(MARK_KIND, NULL);
  return process.last_mark;
}

static int by_correlation(const void *a, const void *b) {
  const numbered_mark *x = a, *y = b;
  return GB_COMPARE(x->correlation, y->correlation);
}

static bool renumber(gb_activities *activities, gb_error *err) {
  const numbered_mark *marks = process.marks.items;
  size_t count = process.marks.count;
  if (count != (process.last_mark - process.collected_mark) / 2)
    return gb_fail(err, "CUPTI lost some marks, so the samples are not whole");
  if (count) qsort(process.marks.items, count, sizeof *marks, by_correlation);
  GB_EACH (activity, *activities) {
    size_t low = 0, high = count;
    while (low < high) {
      size_t middle = (low + high) / 2;
      if (marks[middle].correlation < activity->correlation)
        low = middle + 1;
      else
        high = middle;
    }
    activity->correlation = (low ? marks[low - 1].number : process.collected_mark) + 1;
  }
  return true;
}

static bool take_activities(bool forced, gb_activities *activities, gb_error *err) {
  size_t dropped = 0;
  if (!CUPTI(err, cuptiActivityFlushAll, forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0) ||
      !CUPTI(err, cuptiActivityGetNumDroppedRecords, NULL, 0, &dropped))
    return false;
  pthread_mutex_lock(&process.lock);
  gb_activities spent = *activities;
  *activities = process.delivered;
  process.delivered = spent;
  bool ok = process.claim != SHARED || renumber(activities, err);
  process.delivered.count = process.marks.count = 0;
  process.collected_mark = process.last_mark;
  pthread_mutex_unlock(&process.lock);
  return dropped ? gb_fail(err, "CUPTI dropped %zu activity records, so the samples are not whole",
                           dropped)
                 : ok;
}

/* A forced flush is slower, and only foreign threads can have work unfinished by now. */
bool gb_cuda_collect(gb_device *device, gb_activities *activities, gb_error *err) {
  const uint32_t *own = gb_cuda_of(device)->traced_streams;
  if (!take_activities(device->foreign_work, activities, err)) return false;
  GB_EACH (activity, *activities) {
    activity->other_stream = activity->stream != own[0] && activity->stream != own[1];
    activity->default_stream = activity->stream != own[0] && activity->stream == own[1];
  }
  return true;
}

/* Where nothing can be seen, nothing is reported. */
bool gb_cuda_check_launches(gb_device *device, bool on, gb_error *err) {
  if (!claim(GB_NO_OTHER_PROFILER, err) || process.claim != SUBSCRIBED) return true;
  if (on) process.failed_launch = 0;
  if (!CUPTI(err, cuptiEnableDomain, on, process.subscriber, CUPTI_CB_DOMAIN_RUNTIME_API))
    return false;
  return !process.failed_launch ||
         gb_fail_because(
             err, gb_launch_may_be_unfit(process.failed_launch) ? GB_CAUSE_UNFIT : GB_CAUSE_OTHER,
             "a kernel launch failed with CUDA runtime error %d", process.failed_launch);
}

static void keep_modules(gb_other_profiler other, CUpti_CallbackId when, bool on) {
  for (size_t i = 0; i < GB_COUNT(process.kept_modules); i++) process.kept_modules[i] = 0;
  if (claim(other, GB_IGNORED) && process.claim == SUBSCRIBED)
    cupti.cuptiEnableCallback(on, process.subscriber, CUPTI_CB_DOMAIN_RESOURCE, when);
}

void gb_cuda_keep_modules(gb_device *device) {
  process.keeps_modules = true;
  keep_modules(GB_NO_OTHER_PROFILER, CUPTI_CBID_RESOURCE_MODULE_LOADED, true);
}

void gb_tracer_keep_profiled_modules(gb_other_profiler other, bool on) {
  keep_modules(other, CUPTI_CBID_RESOURCE_MODULE_PROFILED, on);
}

bool gb_tracer_start_counters(gb_other_profiler other, bool (*open)(gb_error *err), gb_error *err) {
  bool ok = other == GB_ACTIVE_PROFILER
                ? claim(other, err)
                : (process.has_counters = process.has_counters || open(err));
  if (!ok) err->cause = GB_CAUSE_ABSENT;
  return ok;
}

/* Buffers that are still lent would come back to the next client, which did not make them. */
void gb_tracer_release(void) {
  gb_activities rest = {0};
  switch_kinds(false, GB_IGNORED);
  if (process.has_recorded) take_activities(true, &rest, GB_IGNORED);
  free(rest.items);
  if (process.claim == SUBSCRIBED) cupti.cuptiUnsubscribe(process.subscriber);
  process.claim = UNCLAIMED;
  process.has_recorded = false;
}

/* If PM sampling has run and the profilers are not closed first, later records have no times. */
void gb_tracer_reset(gb_other_profiler other, void (*close)(void)) {
  if (!claim(other, GB_IGNORED) || process.claim != SUBSCRIBED) return;
  gb_tracer_release();
  if (process.has_counters) close();
  process.has_counters = false;
  cupti.cuptiFinalize();
  claim(other, GB_IGNORED); /* the profilers cannot be opened before that */
  if (process.keeps_modules) keep_modules(other, CUPTI_CBID_RESOURCE_MODULE_LOADED, true);
}
