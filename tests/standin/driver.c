#include "tests/standin/standin.h"

#include "runtime/device/error_map.h"

#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static CUresult fault; /* it sticks */
static uint64_t now = 1, busy_seconds;
static uint64_t busy_until; /* when a kernel ends that lets the next one start early */
static uint64_t captured;   /* the nanoseconds of the graph that is being captured */
static volatile uint32_t *gate;
static uint32_t ticket;
static int queued;
static int slowed; /* how many more readings of the clock are low */

static enum { NO_CAPTURE, CAPTURING, INVALIDATED } capture;

static void *host(CUdeviceptr address) {
  return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

static void wait_at_gate(void) {
  while (gate && *gate != ticket) usleep(100);
  queued = 0;
}

static void load_injection(void) {
  const char *path = getenv("CUDA_INJECTION64_PATH"), *names = getenv("STANDIN_INJECTED");
  int (*initialize)(void) = path ? dlsym(dlopen(path, RTLD_NOW), "InitializeInjection") : NULL;
  if (initialize && names)
    dprintf(open(names, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600), "%s\n",
            program_invocation_short_name);
  if (initialize) initialize();
}

CUresult cuInit(unsigned flags) {
  load_injection();
  slowed = standin_setting("STANDIN_IDLE", 0);
  const char *broken = getenv("STANDIN_BROKEN");
  int result = standin_setting("STANDIN_INIT", CUDA_SUCCESS);
  if (result < 0 || (broken && access(broken, F_OK) == 0)) raise(SIGKILL);
  return (CUresult)result;
}

CUresult cuDriverGetVersion(int *driverVersion) {
  *driverVersion = standin_setting("STANDIN_VERSION", CUDA_VERSION);
  return CUDA_SUCCESS;
}

static CUresult succeed(void) { return fault; }

#define GIVES(name, type, value, ...)              \
  static CUresult name(type *out, ##__VA_ARGS__) { \
    *out = value;                                  \
    return CUDA_SUCCESS;                           \
  }
GIVES(count_devices, int, standin_setting("STANDIN_GPUS", 1))
GIVES(get_device, CUdevice, ordinal, int ordinal)
GIVES(total_memory, size_t, 1 << 30)
GIVES(get_uuid, CUuuid, (CUuuid){{(char)device}}, CUdevice device)
GIVES(function_attribute, int, which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0,
      CUfunction_attribute which)
static int attribute_of(CUdevice_attribute which) {
  switch (which) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return standin_setting("STANDIN_SM", 90) / 10;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return standin_setting("STANDIN_SM", 90) % 10;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return standin_setting("STANDIN_SMS", 4);
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
  case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK: return 1024;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return 227 << 10;
  default: return 1 << 16;
  }
}
GIVES(device_attribute, int, attribute_of(which), CUdevice_attribute which)
GIVES(elapsed, float, (float)(*to - *from) / 1e6F, const uint64_t *from, const uint64_t *to)

/* Whatever is handed out is on the heap, so that a leak checker sees what is not given back. */
static void *make(size_t bytes) {
  return memset(aligned_alloc(256, (bytes / 256 + 1) * 256), 0, bytes);
}

static CUresult destroy(void *object) {
  free(object);
  return CUDA_SUCCESS;
}

static CUresult reserve(void **address, size_t bytes) {
  *address = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return CUDA_SUCCESS;
}

static CUresult map(void *address, size_t bytes) {
  return (CUresult)mprotect(address, bytes, PROT_READ | PROT_WRITE);
}

GIVES(page_bytes, size_t, 16384)

static CUresult free_mailbox(void *memory) {
  gate = NULL;
  return destroy(memory);
}

/* A function's handle is its name. */
typedef struct {
  char name[128];
  void *owner;
} function;

typedef struct {
  function functions[256];
  size_t count;
} module;

static char *name_in(module *owner, const char *name) {
  function *kept = &owner->functions[owner->count++ % GB_COUNT(owner->functions)];
  snprintf(kept->name, sizeof kept->name, "%s", name);
  kept->owner = owner;
  return kept->name;
}

static CUresult allocate_as(CUmemorytype type, void **out, size_t bytes) {
  static int large;
  if (bytes >= 1 << 20 && ++large > standin_setting("STANDIN_LARGE", INT32_MAX))
    return CUDA_ERROR_OUT_OF_MEMORY;
  static _Alignas(512) char packed[1 << 16];
  static size_t used;
  *out = standin_lies_end_to_end(bytes) ? packed + (used += bytes) : make(bytes);
  standin_note_allocation(*out, bytes, type);
  return CUDA_SUCCESS;
}

static CUresult allocate(void **out, size_t bytes) {
  return allocate_as(CU_MEMORYTYPE_DEVICE, out, bytes);
}

static CUresult allocate_on_host(void **out, size_t bytes) {
  return allocate_as(CU_MEMORYTYPE_HOST, out, bytes);
}

GIVES(make_handle, void *, make(sizeof now))

static CUresult load_module(CUmodule *loaded, const void *image) {
  if (getenv("STANDIN_LOADS_NOTHING")) return CUDA_ERROR_INVALID_IMAGE;
  cuModuleLoadDataEx_params call = {loaded, image};
  standin_tell(CUPTI_DRIVER_TRACE_CBID_cuModuleLoadDataEx, &call, NULL, NULL);
  standin_note_module(image);
  *loaded = make(sizeof(module));
  standin_tell(CUPTI_DRIVER_TRACE_CBID_cuModuleLoadDataEx, &call, NULL, &(CUresult){CUDA_SUCCESS});
  return CUDA_SUCCESS;
}

GIVES(get_function, char *, name_in(owner, name), module *owner, const char *name)
GIVES(module_of, module *, ((const function *)name)->owner, const char *name)

/* A coarse timer is read at times that wander, as a real one is. */
static CUresult record_event(uint64_t *event) {
  static uint64_t wander;
  uint64_t step = (uint64_t)standin_setting("STANDIN_EVENT_STEP", 1);
  now = (now > busy_until ? now : busy_until) + 1000 + (step > 1 ? (wander += 37) % 101 : 0);
  *event = now / step * step;
  return CUDA_SUCCESS;
}

/* A GPU in exclusive mode is a file that one process can lock. */
static CUresult retain_context(void **context) {
  const char *exclusive = getenv("STANDIN_EXCLUSIVE");
  *context = &fault;
  return exclusive && lockf(open(exclusive, O_RDWR | O_CREAT, 0600), F_TLOCK, 0) != 0
             ? CUDA_ERROR_DEVICE_UNAVAILABLE
             : CUDA_SUCCESS;
}

static CUresult get_name(char *name, int size, CUdevice device) {
  const char *chosen = getenv("STANDIN_NAME");
  snprintf(name, (size_t)size, "%s", chosen ? chosen : "Stand-in GPU");
  return CUDA_SUCCESS;
}

static CUresult name_error(CUresult error, const char **name) {
  *name = error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS"
          : error == CUDA_ERROR_ASSERT        ? "CUDA_ERROR_ASSERT"
                                              : "CUDA_ERROR_UNKNOWN";
  return CUDA_SUCCESS;
}

static CUresult copy(void *to, const void *from, size_t bytes) {
  if (standin_crosses_allocations(from, bytes)) return CUDA_ERROR_INVALID_VALUE;
  memcpy(to, from, bytes);
  return fault;
}

static CUresult synchronize(void) {
  if (capture && getenv("STANDIN_KERNELS")) capture = INVALIDATED;
  wait_at_gate();
  if (busy_seconds) sleep((unsigned)busy_seconds);
  busy_seconds = 0;
  return fault;
}

static CUresult wait_for_value(CUstream stream, CUdeviceptr address, uint32_t value) {
  gate = host(address);
  ticket = value;
  return fault;
}

static CUresult begin_capture(void) {
  standin_tell(CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2, NULL, NULL, NULL);
  capture = CAPTURING;
  captured = 0;
  return fault;
}

static CUresult end_capture(void) {
  bool spoilt = capture == INVALIDATED;
  capture = NO_CAPTURE;
  standin_tell(CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, NULL, NULL, &(CUresult){CUDA_SUCCESS});
  return spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : fault;
}

GIVES(instantiate, uint64_t *, memcpy(make(sizeof captured), &captured, sizeof captured))

/* A graph runs as one kernel that is as long as all of its own. */
static CUresult launch_graph(const uint64_t *nanoseconds, CUstream stream) {
  standin_note_kernel("graph", &(CUlaunchConfig){1, 1, 1, 1, 1, 1, 0, stream}, now,
                      now + *nanoseconds);
  now += *nanoseconds;
  return fault;
}

static CUresult mark(void) {
  standin_note_call();
  return CUDA_SUCCESS;
}

static void sweep(const gb_sweep *job, gb_tally *per_block, unsigned blocks) {
  for (unsigned i = 0; i < blocks; i++) per_block[i] = gb_tally_empty();
  for (int64_t i = 0; i < job->count; i++)
    if (gb_sweep_reads_lines(job->op))
      gb_sweep_line(job, i, per_block);
    else if (job->op == GB_SWEEP_LOCATE)
      gb_sweep_locate(job, i, per_block);
    else
      gb_sweep_step(job, job->op, false, i, per_block);
}

/* A launch succeeds even if its kernel will fault. */
CUresult standin_launch(const CUlaunchConfig *config, const char *name, void **params) {
  if (fault) return fault;
  if (capture && !config->hStream) {
    capture = INVALIDATED;
    return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  }
  if (gate && *gate != ticket && ++queued > standin_setting("STANDIN_QUEUE", 1000)) wait_at_gate();
  uint64_t nanoseconds =
      strcmp(name, "gb_sleep") == 0 || strcmp(name, "lasting") == 0 ? *(uint64_t *)params[0] : 1000;
  if (strncmp(name, "gb_sweep_", 9) == 0)
    sweep(params[0], *(gb_tally **)params[1], config->gridDimX);
  if (!capture) standin_run_on_host(name, params);
  if (strcmp(name, "gb_copy") == 0)
    memcpy(*(void **)params[1], *(void **)params[0], 16 * *(size_t *)params[2]);
  if (strcmp(name, "gb_clock_kernel") == 0)
    **(double **)params[0] = slowed-- > 0 ? standin_setting("STANDIN_SLOWED_MHZ", 1500) * 1e6 : 2e9;
  if (slowed > 0) nanoseconds += nanoseconds / 3;
  if (nanoseconds >= 100000000) slowed = standin_setting("STANDIN_SLOWED", 0);
  if (strcmp(name, "illegal_address") == 0)
    fault = (CUresult)standin_setting("STANDIN_FAULT", CUDA_ERROR_ILLEGAL_ADDRESS);
  if (strcmp(name, "failed_assert") == 0) fault = CUDA_ERROR_ASSERT;
  if (strcmp(name, "long_running") == 0) busy_seconds = 6;
  standin_profile_launch(name);
  if (strcmp(name, "overlaps") != 0 && now < busy_until) now = busy_until;
  if (capture) captured += nanoseconds;
  if (capture && getenv("STANDIN_KERNELS")) standin_note_call();
  if (strcmp(name, "overlaps") == 0) busy_until = now + 20000;
  if (!capture)
    standin_note_kernel(name, config, now, now < busy_until ? busy_until : now + nanoseconds);
  now += strstr(name, "half_seen") ? 50 * nanoseconds : nanoseconds;
  /* A host that is not ahead leaves the GPU idle. */
  if (!gate || *gate == ticket) now += (uint64_t)standin_setting("STANDIN_HOST_GAP", 0);
  return CUDA_SUCCESS;
}

static CUresult launch(const CUlaunchConfig *config, const char *name, void **params) {
  cuLaunchKernelEx_params call = {config, (CUfunction)name, params};
  standin_tell(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, &call, name, NULL);
  CUresult result = standin_launch(config, name, params);
  standin_tell(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, &call, name, &result);
  return result;
}

CUresult cuGetProcAddress(const char *symbol, void **found, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status) {
  static const struct {
    const char *name;
    void *function;
  } known[] = {{"cuDeviceGetCount", count_devices},
               {"cuDriverGetVersion", cuDriverGetVersion},
               {"cuDeviceGet", get_device},
               {"cuDeviceTotalMem", total_memory},
               {"cuDeviceGetUuid", get_uuid},
               {"cuDeviceGetName", get_name},
               {"cuDeviceGetAttribute", device_attribute},
               {"cuGetErrorName", name_error},
               {"cuGetErrorString", name_error},
               {"cuModuleLoadDataEx", load_module},
               {"cuModuleGetFunction", get_function},
               {"cuFuncGetModule", module_of},
               {"cuFuncGetAttribute", function_attribute},
               {"cuMemAlloc", allocate},
               {"cuMemHostAlloc", allocate_on_host},
               {"cuMemcpyHtoDAsync", copy},
               {"cuMemcpyDtoH", copy},
               {"cuCtxSynchronize", synchronize},
               {"cuStreamWaitValue32", wait_for_value},
               {"cuStreamBeginCapture", begin_capture},
               {"cuStreamEndCapture", end_capture},
               {"cuGraphInstantiateWithFlags", instantiate},
               {"cuGraphLaunch", launch_graph},
               {"cuGraphExecDestroy", destroy},
               {"cuProfilerStart", standin_start_profiler},
               {"cuProfilerStop", standin_stop_profiler},
               {"cuStreamGetFlags", mark},
               {"cuLaunchKernelEx", launch},
               {"cuFuncGetParamInfo", standin_parameter},
               {"cuModuleGetGlobal", standin_variable},
               {"cuPointerGetAttributes", standin_pointer_attributes},
               {"cuEventCreate", make_handle},
               {"cuStreamCreate", make_handle},
               {"cuDevicePrimaryCtxRetain", retain_context},
               {"cuEventDestroy", destroy},
               {"cuStreamDestroy", destroy},
               {"cuModuleUnload", destroy},
               {"cuMemFree", destroy},
               {"cuMemAddressReserve", reserve},
               {"cuMemMap", map},
               {"cuMemAddressFree", munmap},
               {"cuMemGetAllocationGranularity", page_bytes},
               {"cuMemFreeHost", free_mailbox},
               {"cuEventRecord", record_event},
               {"cuEventElapsedTime", elapsed}};
  *found = succeed;
  for (size_t i = 0; i < GB_COUNT(known); i++)
    if (strcmp(known[i].name, symbol) == 0) *found = known[i].function;
  return CUDA_SUCCESS;
}
