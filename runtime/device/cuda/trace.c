/* CUPTI: when each kernel, copy and memset started and ended on the GPU.
 *
 * Every API call gets the next correlation id, and its GPU work carries that id. A mark makes a
 * harmless call and catches its id in a callback, so two marks bracket whatever a function issued,
 * from any thread and on any stream, at no cost to the calls between them. */
#include "runtime/device/cuda/context.h"
#include "runtime/device/toolkit.h"

#include <cupti.h>
#include <pthread.h>
#include <string.h>

// clang-format off
#define CUPTI_FUNCTIONS(X)                                                                         \
  X(cuptiGetResultString) X(cuptiSubscribe) X(cuptiEnableCallback) X(cuptiEnableDomain)            \
  X(cuptiActivityRegisterCallbacks) X(cuptiActivityEnable) X(cuptiActivityDisable)                 \
  X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord) X(cuptiActivityGetNumDroppedRecords)      \
  X(cuptiGetStreamIdEx)
// clang-format on

typedef struct {
  CUPTI_FUNCTIONS(GB_FUNCTION_MEMBER)
} cupti_table;

enum { BUFFER_BYTES = 256 << 10 };

static cupti_table cupti;
static CUpti_SubscriberHandle subscriber;
static uint32_t own_stream, default_stream, last_mark;
static bool tracing;
static _Atomic int failed_launch; /* the runtime's error code */

/* CUPTI may deliver buffers on a thread of its own. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static gb_activities delivered;

static bool check(CUptiResult result, const char *call, gb_error *err) {
  const char *text = "an unknown error";
  if (result == CUPTI_SUCCESS) return true;
  cupti.cuptiGetResultString(result, &text);
  return gb_fail(err, "%s failed: %s", call, text);
}
#define CUPTI(err, name, ...) check(cupti.name(__VA_ARGS__), #name, err)

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
  *buffer = gb_resize(NULL, BUFFER_BYTES, 1);
  *size = BUFFER_BYTES;
  *most_records = 0;
}

/* The default stream takes turns with ours, so its work is held and timed as ours is. */
static bool is_other_stream(uint32_t id) { return id != own_stream && id != default_stream; }

/* Later versions of these records only add fields at the end. */
#define ACTIVITY_OF(record, name)                                                                 \
  (gb_activity) {                                                                                 \
    (record)->start, (record)->end, (record)->correlationId, is_other_stream((record)->streamId), \
        name, 0, 0, 0                                                                             \
  }

static void keep(const CUpti_Activity *record) {
  if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    gb_list_push(&delivered, ACTIVITY_OF((const CUpti_ActivityMemcpy5 *)record, "memcpy"));
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    gb_list_push(&delivered, ACTIVITY_OF((const CUpti_ActivityMemset4 *)record, "memset"));
  } else if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const CUpti_ActivityKernel9 *kernel = (const void *)record;
    gb_activity activity = ACTIVITY_OF(kernel, kernel->name ? kernel->name : "kernel");
    activity.registers = kernel->registersPerThread;
    activity.shared_bytes = kernel->staticSharedMemory + kernel->dynamicSharedMemory;
    activity.local_bytes = (int)kernel->localMemoryPerThread;
    gb_list_push(&delivered, activity);
  }
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used) {
  pthread_mutex_lock(&lock);
  for (CUpti_Activity *record = NULL;
       cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
    keep(record);
  pthread_mutex_unlock(&lock);
  free(buffer);
}

static void CUPTIAPI on_call(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *details) {
  const CUpti_CallbackData *call = details;
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API)
    last_mark = call->correlationId;
  else if (call->callbackSite == CUPTI_API_EXIT && strstr(call->functionName, "Launch") &&
           *(const int *)call->functionReturnValue)
    failed_launch = *(const int *)call->functionReturnValue;
}

static bool start_cupti(gb_error *err) {
#define ROW(name) GB_FUNCTION_SYMBOL(cupti_table, name)
  static const gb_symbol symbols[] = {CUPTI_FUNCTIONS(ROW)};
  return gb_library_open("libcupti.so." GB_QUOTE(GB_CUDA_MAJOR), symbols, GB_COUNT(symbols), &cupti,
                         err) &&
         CUPTI(err, cuptiSubscribe, &subscriber, on_call, NULL) &&
         CUPTI(err, cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API,
               CUPTI_DRIVER_TRACE_CBID_cuStreamGetFlags) &&
         CUPTI(err, cuptiActivityRegisterCallbacks, lend_buffer, take_buffer);
}

/* The first failure stands: CUPTI is not tried again. */
static bool open_cupti(gb_error *err) {
  static bool tried, opened;
  static gb_error failure;
  if (!tried) opened = start_cupti(&failure);
  tried = true;
  if (!opened) *err = failure;
  return opened;
}

bool gb_cuda_trace(gb_device *device, bool on, gb_error *err) {
  static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                             CUPTI_ACTIVITY_KIND_MEMCPY,
                                             CUPTI_ACTIVITY_KIND_MEMSET};
  if (on == tracing) return true;
  if (!open_cupti(err)) return false;
  for (size_t i = 0; i < GB_COUNT(kinds); i++)
    if (!(on ? CUPTI(err, cuptiActivityEnable, kinds[i])
             : CUPTI(err, cuptiActivityDisable, kinds[i])))
      return false;
  tracing = on;
  return !on || (CUPTI(err, cuptiGetStreamIdEx, gb_cuda.context, gb_cuda.stream, 0, &own_stream) &&
                 CUPTI(err, cuptiGetStreamIdEx, gb_cuda.context, NULL, 0, &default_stream));
}

uint32_t gb_cuda_mark(gb_device *device) {
  unsigned flags;
  gb_cu.StreamGetFlags(gb_cuda.stream, &flags);
  return last_mark;
}

/* A forced flush is slower, and only a library's threads can have work unfinished by now. */
bool gb_cuda_collect(gb_device *device, gb_activities *activities, gb_error *err) {
  size_t dropped = 0;
  if (!CUPTI(err, cuptiActivityFlushAll,
             device->foreign_work ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0) ||
      !CUPTI(err, cuptiActivityGetNumDroppedRecords, NULL, 0, &dropped))
    return false;
  pthread_mutex_lock(&lock);
  gb_activities spent = *activities;
  *activities = delivered;
  delivered = spent;
  delivered.count = 0;
  pthread_mutex_unlock(&lock);
  return !dropped ||
         gb_fail(err, "CUPTI dropped %zu activity records, so the samples are not whole", dropped);
}

bool gb_cuda_watch_launches(gb_device *device, bool on, gb_error *err) {
  if (!open_cupti(err)) return true; /* nothing can be seen, so nothing is reported */
  if (on) failed_launch = 0;
  if (!CUPTI(err, cuptiEnableDomain, on, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API)) return false;
  return !failed_launch ||
         gb_fail(err, "a kernel launch failed with CUDA runtime error %d", failed_launch);
}
