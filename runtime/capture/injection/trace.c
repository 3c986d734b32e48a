/* The library that CUDA's driver loads into each process of a captured command. It logs all that
 * runs on a GPU. Unless it is to record launches, it takes no subscription of CUPTI's, and adds no
 * work to a launch but CUPTI's. */
#include "runtime/capture/injection/injection.h"
#include "runtime/capture/log.h"
#include "runtime/core/files.h"
#include "runtime/core/json.h"
#include "runtime/device/toolkit.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

// clang-format off
#define CUPTI_FUNCTIONS(X)                                                                         \
  X(cuptiGetResultString) X(cuptiActivityRegisterCallbacks) X(cuptiActivityEnable)                 \
  X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord) X(cuptiActivityGetNumDroppedRecords)
// clang-format on

static struct { CUPTI_FUNCTIONS(GB_FUNCTION_MEMBER) } cupti;

enum { BUFFER_BYTES = 1 << 20, FLUSH_MICROSECONDS = 100000 };

static struct {
  pid_t id; /* a forked child has these too, but not CUPTI's threads */
  pthread_mutex_t flushing;
  bool has_ended;

  pthread_mutex_t writing; /* for the rest */
  int file;                /* not a FILE, whose buffer a forked child would write again */
  gb_text pending;
  json_t *symbols; /* their numbers */
} process = {.flushing = PTHREAD_MUTEX_INITIALIZER, .writing = PTHREAD_MUTEX_INITIALIZER};

static void put(gb_capture_entry entry, const char *text) {
  entry.text_bytes = (uint32_t)strlen(text);
  gb_text_put(&process.pending, (const char *)&entry, sizeof entry);
  gb_text_add(&process.pending, text);
}

/* After a failure nothing more is written, so the log has no end. */
static void write_pending(void) {
  if (write(process.file, process.pending.data, process.pending.length) !=
      (ssize_t)process.pending.length)
    process.file = -1;
  gb_text_truncate(&process.pending, 0);
}

static void log_now(gb_capture_entry_kind kind, const char *text) {
  pthread_mutex_lock(&process.writing);
  put((gb_capture_entry){kind}, text);
  write_pending();
  pthread_mutex_unlock(&process.writing);
}

static uint32_t number_of(const char *symbol) {
  if (!json_object_get(process.symbols, symbol)) {
    json_int_t next = (json_int_t)json_object_size(process.symbols);
    json_object_set_new_nocheck(process.symbols, symbol, json_integer(next));
    put((gb_capture_entry){GB_ENTRY_SYMBOL}, symbol);
  }
  return (uint32_t)gb_json_get_integer(process.symbols, symbol);
}

/* Later versions of these records only add fields at the end. */
#define ENTRY(kind, record, symbol, ...)                                            \
  (gb_capture_entry) {                                                              \
    kind, 0, (record)->start, (record)->end, number_of(symbol), (record)->deviceId, \
        (record)->streamId, __VA_ARGS__                                             \
  }

static void put_record(const CUpti_Activity *record) {
  const CUpti_ActivityKernel9 *kernel = (const void *)record;
  if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
    put(ENTRY(GB_ENTRY_KERNEL, kernel, kernel->name ? kernel->name : "kernel",
              {{kernel->gridX, kernel->gridY, kernel->gridZ},
               {kernel->blockX, kernel->blockY, kernel->blockZ},
               kernel->staticSharedMemory + kernel->dynamicSharedMemory},
              gb_recording_of(kernel->correlationId)),
        "");
  if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
    put(ENTRY(GB_ENTRY_TRANSFER, (const CUpti_ActivityMemcpy5 *)record, "memcpy"), "");
  if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
    put(ENTRY(GB_ENTRY_TRANSFER, (const CUpti_ActivityMemcpyPtoP4 *)record, "peer memcpy"), "");
  if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
    put(ENTRY(GB_ENTRY_TRANSFER, (const CUpti_ActivityMemset4 *)record, "memset"), "");
}

static void CUPTIAPI on_buffer_requested(uint8_t **buffer, size_t *size, size_t *most_records) {
  *buffer = gb_resize(NULL, BUFFER_BYTES, 1);
  *size = BUFFER_BYTES;
  *most_records = 0;
}

static void CUPTIAPI on_buffer_completed(CUcontext context, uint32_t stream, uint8_t *buffer,
                                         size_t size, size_t used) {
  size_t dropped = 0;
  pthread_mutex_lock(&process.writing);
  for (CUpti_Activity *record = NULL;
       cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
    put_record(record);
  cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
  if (dropped) put((gb_capture_entry){GB_ENTRY_PROBLEM}, "CUPTI dropped some launches");
  write_pending();
  pthread_mutex_unlock(&process.writing);
  free(buffer);
}

/* So that a process that is killed, or that skips its exit handlers, loses little. */
static void *flush_often(void *unused) {
  for (bool goes_on = true; goes_on;) {
    usleep(FLUSH_MICROSECONDS);
    pthread_mutex_lock(&process.flushing);
    if ((goes_on = !process.has_ended)) cupti.cuptiActivityFlushAll(0);
    pthread_mutex_unlock(&process.flushing);
  }
  return NULL;
}

static void flush_at_exit(void) {
  if (getpid() != process.id) return;
  pthread_mutex_lock(&process.flushing);
  process.has_ended = true;
  cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  pthread_mutex_unlock(&process.flushing);
  log_now(GB_ENTRY_END, "");
}

bool gb_start_thread(pthread_t *thread, void *(*work)(void *), void *argument) {
  sigset_t all, usual;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &usual);
  bool started = pthread_create(thread, NULL, work, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &usual, NULL);
  return started;
}

static void start_flushing(void) {
  pthread_t thread;
  if (gb_start_thread(&thread, flush_often, NULL)) pthread_detach(thread);
  atexit(flush_at_exit);
}

bool gb_cupti_agrees(CUptiResult result, gb_error *err) {
  const char *text = "an unknown error";
  if (result != CUPTI_SUCCESS) cupti.cuptiGetResultString(result, &text);
  return result == CUPTI_SUCCESS || gb_fail(err, "CUPTI refused to trace it: %s", text);
}

static bool enable(CUpti_ActivityKind kind, gb_error *err) {
  return gb_cupti_agrees(cupti.cuptiActivityEnable(kind), err);
}

/* Recording makes copies of its own, so copies are then not traced. */
static bool start_tracing(gb_error *err) {
#define ROW(name) GB_FUNCTION_SYMBOL(cupti, name)
  static const gb_symbol symbols[] = {CUPTI_FUNCTIONS(ROW)};
  return gb_cupti_open(symbols, GB_COUNT(symbols), &cupti, err) &&
         (!getenv(GB_CAPTURE_KERNELS) || gb_intercept_start(err)) &&
         gb_cupti_agrees(
             cupti.cuptiActivityRegisterCallbacks(on_buffer_requested, on_buffer_completed), err) &&
         enable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, err) &&
         (getenv(GB_CAPTURE_KERNELS) ||
          (enable(CUPTI_ACTIVITY_KIND_MEMCPY, err) && enable(CUPTI_ACTIVITY_KIND_MEMCPY2, err) &&
           enable(CUPTI_ACTIVITY_KIND_MEMSET, err)));
}

/* The driver calls it as it starts. Whatever fails here, the program runs on. */
__attribute__((visibility("default"))) int InitializeInjection(void) {
  const char *folder = getenv(GB_CAPTURE_FOLDER);
  if (!folder || process.id) return 1;
  process.id = getpid();
  char *path = gb_format("%s/%d.XXXXXX.log", folder, (int)process.id);
  process.file = mkostemps(path, sizeof ".log" - 1, O_CLOEXEC);
  free(path);
  if (process.file < 0) return 1;
  gb_error err;
  process.symbols = json_object();
  if (start_tracing(&err)) {
    start_flushing();
  } else {
    log_now(GB_ENTRY_PROBLEM, err.message);
    log_now(GB_ENTRY_END, "");
  }
  return 1;
}
