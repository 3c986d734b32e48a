/* The cuda device's timing operations: visits, L2 flushes, the clock, events, graphs, profiling. */
#include "runtime/device/cuda/context.h"

/* Some toolkits come without NVTX, which is only headers. */
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) ((void)0)
#define nvtxRangePop() ((void)0)
#endif

static bool enter(gb_device *device, gb_visit *visit, gb_error *err) {
  gb_cuda *cuda = gb_cuda_of(device);
  if (!GB_CU(device, err, CtxPushCurrent, cuda->context)) return false;
  gb_visit outer = cuda->visit;
  cuda->visit = *visit;
  *visit = outer;
  return true;
}

static void leave(gb_device *device, const gb_visit *outer) {
  enum { GUESTS_POOL_BYTES = 128 << 20 };
  gb_cuda_synchronize(device, GB_IGNORED);
  gb_cuda_trim_pool(device, GUESTS_POOL_BYTES);
  gb_tracer_release();
  gb_cuda_of(device)->visit = *outer;
  gb_cu.CtxPopCurrent(&(CUcontext){NULL});
}

static size_t free_bytes(gb_device *device) {
  size_t available = (size_t)device->info.memory_bytes, total;
  gb_cu.MemGetInfo(&available, &total);
  return available;
}

static void spare_memory(gb_device *device) {
  gb_cuda_trim_pool(device, (size_t)device->info.memory_bytes / 32);
}

static void return_memory(gb_device *device) { gb_cuda_trim_pool(device, 0); }

static bool empty_l2(gb_device *device, gb_error *err) {
  gb_block *buffer = &gb_cuda_of(device)->flush_buffer;
  int64_t vectors = gb_cdiv(2 * device->info.l2_bytes, 16);
  if (!buffer->address) {
    gb_block fresh;
    if (!gb_cuda_allocate(device, (size_t)vectors * 16, false, &fresh, err)) return false;
    *buffer = fresh;
    /* Varied data, so that no memory system can compress it. */
    gb_view words = {buffer->address, GB_U64, gb_layout_flat(2 * vectors)};
    if (!gb_device_sweep(device, (gb_sweep){GB_SWEEP_INTEGER, .a = words}, NULL, err)) return false;
  }
  void *params[] = {&buffer->address, &vectors};
  gb_launch launch = {.grid = {INT64_C(4) * device->info.sm_count}, .block = {512}};
  return gb_builtin_launch(device, &gb_timing_kernels, "gb_read_kernel", launch, params, err);
}

/* A card without the feature refuses the call. */
static void forget_persisting(gb_device *device) { gb_cu.CtxResetPersistingL2Cache(); }

static bool fence(gb_device *device, gb_error *err) {
  return gb_builtin_launch(device, &gb_timing_kernels, "gb_fence_kernel", (gb_launch){0},
                           (void *[]){NULL}, err);
}

static bool read_clock(gb_device *device, double *hz, gb_error *err) {
  double *reading = &gb_cuda_of(device)->mailbox->clock_hz;
  void *params[] = {&reading};
  if (!gb_builtin_launch(device, &gb_timing_kernels, "gb_clock_kernel", (gb_launch){0}, params,
                         err) ||
      !gb_cuda_synchronize(device, err))
    return false;
  *hz = *reading;
  return true;
}

static bool record_event(gb_device *device, int slot, gb_error *err) {
  CUevent *events = gb_cuda_of(device)->events;
  return (events[slot] || GB_CU(device, err, EventCreate, &events[slot], CU_EVENT_DEFAULT)) &&
         GB_CU(device, err, EventRecord, events[slot], gb_cuda_stream(device));
}

static bool elapsed(gb_device *device, int from, int to, double *seconds, gb_error *err) {
  const CUevent *events = gb_cuda_of(device)->events;
  float milliseconds = 0;
  bool ok = GB_CU(device, err, EventElapsedTime, &milliseconds, events[from], events[to]);
  *seconds = rint(milliseconds * 1e6) / 1e9;
  return ok;
}

static bool begin_graph(gb_device *device, gb_error *err) {
  return GB_CU(device, err, StreamBeginCapture, gb_cuda_stream(device),
               CU_STREAM_CAPTURE_MODE_RELAXED);
}

static bool end_graph(gb_device *device, void **graph, gb_error *err) {
  CUgraph captured;
  CUresult ended = gb_cu.StreamEndCapture(gb_cuda_stream(device), &captured);
  if (ended == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
    return gb_fail_because(err, GB_CAUSE_UNFIT,
                           "a graph cannot hold work on the default stream, or a wait for the GPU; "
                           "launch on the stream that gbrun passes, or use batch");
  if (!gb_cuda_check(device, ended, "cuStreamEndCapture", err)) return false;
  bool ok = GB_CU(device, err, GraphInstantiateWithFlags, (CUgraphExec *)graph, captured, 0);
  gb_cu.GraphDestroy(captured);
  return ok;
}

static bool launch_graph(gb_device *device, void *graph, gb_error *err) {
  device->epoch++;
  return GB_CU(device, err, GraphLaunch, graph, gb_cuda_stream(device));
}

static void free_graph(gb_device *device, void *graph) { gb_cu.GraphExecDestroy(graph); }

/* With no profiler attached, these three do nothing. */
static void begin_profile(gb_device *device, const char *range) {
  gb_cu.ProfilerStart();
  nvtxRangePushA(range);
}

static void end_profile(gb_device *device) {
  nvtxRangePop();
  gb_cu.ProfilerStop();
}

static void pause_profiler(gb_device *device) { gb_cu.ProfilerStop(); }

const gb_timing_ops gb_cuda_timing_ops = {
    .enter = enter,
    .leave = leave,
    .spare_memory = spare_memory,
    .free_bytes = free_bytes,
    .return_memory = return_memory,
    .empty_l2 = empty_l2,
    .forget_persisting = forget_persisting,
    .fence = fence,
    .read_clock = read_clock,
    .hold = gb_cuda_hold,
    .heartbeat = gb_cuda_heartbeat,
    .release = gb_cuda_release_hold,
    .trace = gb_cuda_trace,
    .mark = gb_cuda_mark,
    .collect = gb_cuda_collect,
    .watch_memory = gb_cuda_watch_memory,
    .check_launches = gb_cuda_check_launches,
    .record_event = record_event,
    .elapsed = elapsed,
    .begin_graph = begin_graph,
    .end_graph = end_graph,
    .launch_graph = launch_graph,
    .free_graph = free_graph,
    .begin_profile = begin_profile,
    .end_profile = end_profile,
    .pause_profiler = pause_profiler,
    .count = gb_cuda_count,
    .sample_counters = gb_cuda_sample_counters,
    .sample_stalls = gb_cuda_sample_stalls,
    .count_instructions = gb_cuda_count_instructions,
    .telemetry = gb_cuda_telemetry,
    .start_energy = gb_cuda_start_energy,
    .stop_energy = gb_cuda_stop_energy,
    .average_power = gb_cuda_average_power,
    .keep_modules = gb_cuda_keep_modules,
    .module_with = gb_cuda_module_with,
};
