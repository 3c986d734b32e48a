/* The first launch of each kind is recorded as the program makes it. Other threads' launches wait
 * meanwhile, so that what changes in memory is that launch's work. */
#include "runtime/capture/injection/injection.h"
#include "runtime/capture/log.h"
#include "runtime/capture/ranking.h"
#include "runtime/core/files.h"
#include "runtime/core/hash.h"
#include "runtime/device/toolkit.h"

#include <stdatomic.h>

#define CUPTI_FUNCTIONS(X) X(cuptiSubscribe) X(cuptiEnableCallback)
static struct { CUPTI_FUNCTIONS(GB_FUNCTION_MEMBER) } cupti;

/* A recording holds all that a launch could reach, which is far more than is saved of it. */
enum { RECORDED_PER_SAVED_BYTE = 4, FIRST_RECORDINGS_OF_A_SHAPE = 8 };

static struct {
  gb_strings globs;
  uint64_t most_bytes;
  struct {
    _Atomic uint32_t correlation;
    _Atomic uint64_t recording;
  } recent[1 << 18];

  pthread_mutex_t lock;   /* for the rest; it is held from a recorded launch's start to its end */
  json_t *chosen;         /* whether each symbol is */
  json_t *recordings;     /* their numbers as keys, by a hash of the kernel and its shape */
  int graphs_being_built; /* waiting for the GPU would spoil those */
  gb_error stopped;       /* why no more is recorded, if it has a message */
  gb_data_writer writer;
} process = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local struct {
  uint64_t number; /* 0 unless this thread is recording a launch */
  void *handle;
  gb_captured_launch launch;
  bool ok;
  gb_error err;
} current;

uint64_t gb_recording_of(uint32_t correlation) {
  size_t slot = correlation % GB_COUNT(process.recent);
  return process.recent[slot].correlation == correlation ? process.recent[slot].recording : 0;
}

static bool is_chosen(const char *symbol) {
  if (!json_object_get(process.chosen, symbol))
    json_object_set_new_nocheck(process.chosen, symbol,
                                json_boolean(gb_kernel_is_chosen(&process.globs, symbol)));
  return gb_json_get_flag(process.chosen, symbol);
}

/* The padding of a struct often holds an old address of the host's, which is no difference. */
static uint64_t numbers_hash(uint64_t hash, const gb_captured_launch *launch) {
  GB_EACH (parameter, launch->parameters) {
    size_t length = parameter->bytes.length, pointers = 0;
    for (size_t at = 0; at < length; at += sizeof hash) {
      uint64_t word = 0;
      memcpy(&word, parameter->bytes.data + at,
             (size_t)gb_min(sizeof word, (int64_t)(length - at)));
      bool is_pointer =
          pointers < parameter->pointers.count && parameter->pointers.items[pointers] == at;
      pointers += is_pointer;
      if (is_pointer || (word >> 46 && word >> 48 == 0)) word = UINT64_MAX;
      hash = gb_hash(hash, &word, sizeof word);
    }
  }
  return hash | 1;
}

/* The number of the recording that stands for the launch, or 0. Sets `*is_new` if it is to be made
 * now. Of arguments that keep changing, as a growing length does, the 16th are recorded, the 32nd,
 * and so on. */
static uint64_t number_for(const gb_captured_launch *launch, uint64_t code, bool *is_new) {
  uint64_t kernel = gb_hash_text(code, launch->symbol),
           shape = gb_hash(kernel, &launch->config, offsetof(gb_launch, cooperative)),
           number = numbers_hash(shape, launch);
  json_t *known = json_object_get(process.recordings, gb_hash_hex(shape).text);
  if (!known)
    json_object_set_new(process.recordings, gb_hash_hex(shape).text, known = json_object());
  if (json_object_get(known, gb_hash_hex(number).text)) return number;
  if (process.graphs_being_built) return 0;
  int64_t unknown = gb_json_get_integer(known, "unknown") + 1;
  gb_json_set_integer(known, "unknown", unknown);
  if (unknown > FIRST_RECORDINGS_OF_A_SHAPE && unknown & (unknown - 1)) return 0;
  json_object_set_new(known, gb_hash_hex(number).text, json_true());
  char *path = gb_format(GB_RECORDING_PATH, process.writer.folder, number);
  *is_new = !gb_is_file(path); /* another process may have made it */
  free(path);
  return number;
}

/* A kernel that is not loaded yet has no cubin, but then its variables are as the cubin has them.
 */
static bool record_start(CUcontext context, const gb_text *cubin, gb_error *err) {
  gb_captured_launch *launch = &current.launch;
  if (*process.stopped.message) return gb_fail(err, "%s", process.stopped.message);
  if (!gb_await_context(context, err)) return false;
  if (cubin) gb_add_variables(launch, gb_function_of(current.handle), cubin);
  return gb_add_reachable_memory(launch, process.most_bytes, err) &&
         gb_record_before(launch, &process.writer, err);
}

static void name_gpu(gb_captured_launch *launch) {
  CUdevice device = 0;
  char name[128] = "";
  int major = 0, minor = 0;
  gb_cu.CtxGetDevice(&device);
  gb_cu.DeviceGetName(name, sizeof name, device);
  gb_cu.DeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  gb_cu.DeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  launch->gpu = gb_strdup(name);
  launch->sm = 10 * major + minor;
}

static bool record_end(CUcontext context, gb_error *err) {
  gb_captured_launch *launch = &current.launch;
  const gb_text *cubin = gb_modules_find(current.handle, launch->symbol, true).cubin;
  if (!cubin) return gb_fail(err, "CUPTI did not show its machine code");
  name_gpu(launch);
  gb_read_required_cluster(gb_function_of(current.handle), &launch->config);
  return gb_await_context(context, err) && gb_record_after(launch, &process.writer, err) &&
         gb_drop_untouched_variables(launch, cubin, err) &&
         gb_cubin_write(&process.writer, cubin, &launch->code, err);
}

static void write_recording(void) {
  json_t *json = current.ok ? gb_captured_launch_json(&current.launch)
                            : json_pack("{so}", "refusal", gb_json_text(current.err.message));
  char *path = gb_format(GB_RECORDING_PATH, process.writer.folder, current.number);
  gb_text text = {0};
  gb_json_dump(&text, json);
  gb_file_write(path, text.data, text.length, GB_IGNORED);
  gb_text_free(&text);
  free(path);
  json_decref(json);
}

static void before_launch(CUpti_CallbackId id, const CUpti_CallbackData *call) {
  bool is_new = false;
  if (current.number) return; /* one call of the driver's within another */
  pthread_mutex_lock(&process.lock);
  if (call->symbolName && call->context && is_chosen(call->symbolName) &&
      gb_driver_open(GB_IGNORED)) {
    gb_captured_launch *launch = &current.launch;
    current.ok = gb_read_launch_call(id, call, &current.handle, launch, &current.err);
    gb_find_parameter_pointers(launch);
    gb_module module = gb_modules_find(current.handle, launch->symbol, false);
    uint64_t number = number_for(launch, module.hash, &is_new);
    size_t slot = call->correlationId % GB_COUNT(process.recent);
    process.recent[slot].recording = number;
    process.recent[slot].correlation = call->correlationId;
    if (is_new) {
      current.number = number;
      current.ok = current.ok && record_start(call->context, module.cubin, &current.err);
      return;
    }
    gb_captured_launch_free(launch);
  }
  pthread_mutex_unlock(&process.lock);
}

/* After one wait in vain, every other would be as long. */
static void after_launch(const CUpti_CallbackData *call) {
  if (!current.number) return;
  current.ok =
      current.ok &&
      gb_driver_check(*(CUresult *)call->functionReturnValue, "its launch", &current.err) &&
      record_end(call->context, &current.err);
  if (!current.ok && current.err.status == GB_HANG) process.stopped = current.err;
  write_recording();
  gb_captured_launch_free(&current.launch);
  gb_strings_free(&process.writer.written);
  current.number = 0;
  pthread_mutex_unlock(&process.lock);
}

static void on_launch(CUpti_CallbackId id, const CUpti_CallbackData *call) {
  if (call->callbackSite == CUPTI_API_ENTER)
    before_launch(id, call);
  else
    after_launch(call);
}

static void count_graphs(int change) {
  pthread_mutex_lock(&process.lock);
  process.graphs_being_built = (int)gb_max(process.graphs_being_built + change, 0);
  pthread_mutex_unlock(&process.lock);
}

static void on_graph_begin(CUpti_CallbackId id, const CUpti_CallbackData *call) {
  if (call->callbackSite == CUPTI_API_ENTER)
    count_graphs(1);
  else if (*(CUresult *)call->functionReturnValue != CUDA_SUCCESS)
    count_graphs(-1);
}

static void on_graph_end(CUpti_CallbackId id, const CUpti_CallbackData *call) {
  if (call->callbackSite == CUPTI_API_EXIT) count_graphs(-1);
}

/* Every call that loads a module gives it in its first parameter. A module may also be loaded only
 * once one of its functions is asked for. */
static void on_module(CUpti_CallbackId id, const CUpti_CallbackData *call) {
  const cuModuleGetFunction_params *asking = call->functionParams;
  const cuModuleLoadData_params *loading = call->functionParams;
  bool is_load = id != CUPTI_DRIVER_TRACE_CBID_cuModuleGetFunction;
  if (call->callbackSite == CUPTI_API_ENTER)
    gb_modules_call_begins();
  else if (*(CUresult *)call->functionReturnValue == CUDA_SUCCESS)
    gb_modules_call_ends(is_load ? *loading->module : asking->hmod, is_load);
}

#define WITH_PER_THREAD_STREAM(name, handler) \
  {CUPTI_DRIVER_TRACE_CBID_##name, handler}, { CUPTI_DRIVER_TRACE_CBID_##name##_ptsz, handler }

static const struct {
  CUpti_CallbackId id;
  void (*handle)(CUpti_CallbackId id, const CUpti_CallbackData *call);
} handlers[] = {WITH_PER_THREAD_STREAM(cuLaunchKernel, on_launch),
                WITH_PER_THREAD_STREAM(cuLaunchKernelEx, on_launch),
                WITH_PER_THREAD_STREAM(cuLaunchCooperativeKernel, on_launch),
                WITH_PER_THREAD_STREAM(cuStreamBeginCapture_v2, on_graph_begin),
                WITH_PER_THREAD_STREAM(cuStreamBeginCaptureToGraph, on_graph_begin),
                WITH_PER_THREAD_STREAM(cuStreamEndCapture, on_graph_end),
                {CUPTI_DRIVER_TRACE_CBID_cuModuleLoad, on_module},
                {CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData, on_module},
                {CUPTI_DRIVER_TRACE_CBID_cuModuleLoadDataEx, on_module},
                {CUPTI_DRIVER_TRACE_CBID_cuModuleLoadFatBinary, on_module},
                {CUPTI_DRIVER_TRACE_CBID_cuModuleGetFunction, on_module}};

static void CUPTIAPI on_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                 const void *data) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    const CUpti_ModuleResourceData *module = ((const CUpti_ResourceData *)data)->resourceDescriptor;
    gb_modules_note_load(module->pCubin, module->cubinSize);
  }
  for (size_t i = 0; domain == CUPTI_CB_DOMAIN_DRIVER_API && i < GB_COUNT(handlers); i++)
    if (handlers[i].id == id) handlers[i].handle(id, data);
}

static bool subscribe(gb_error *err) {
#define ROW(name) GB_FUNCTION_SYMBOL(cupti, name)
  static const gb_symbol symbols[] = {CUPTI_FUNCTIONS(ROW)};
  CUpti_SubscriberHandle subscriber = NULL;
  bool ok = gb_cupti_open(symbols, GB_COUNT(symbols), &cupti, err) &&
            gb_cupti_agrees(cupti.cuptiSubscribe(&subscriber, on_callback, NULL), err) &&
            gb_cupti_agrees(cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                                      CUPTI_CBID_RESOURCE_MODULE_LOADED),
                            err);
  for (size_t i = 0; ok && i < GB_COUNT(handlers); i++)
    ok = gb_cupti_agrees(
        cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, handlers[i].id), err);
  return ok;
}

bool gb_intercept_start(gb_error *err) {
  const char *globs = getenv(GB_CAPTURE_KERNELS), *folder = getenv(GB_CAPTURE_RECORDINGS),
             *bytes = getenv(GB_CAPTURE_BYTES);
  if (!globs || !folder || !bytes) return gb_fail(err, "it has lost gbrun's environment variables");
  gb_strings_split(&process.globs, globs, '\n');
  process.most_bytes = strtoull(bytes, NULL, 10);
  process.writer = (gb_data_writer){
      gb_strdup(folder),
      "earlier launches took the room for recordings; name fewer with --kernel, or raise --max-mib",
      gb_max(RECORDED_PER_SAVED_BYTE * (int64_t)process.most_bytes, INT64_C(16) << 30)};
  process.chosen = json_object();
  process.recordings = json_object();
  return subscribe(err);
}
