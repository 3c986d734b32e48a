/* The cuda device's timing operations: the L2 flush, the clock, events and graphs. */
#include "runtime/device/cuda/context.h"

static bool empty_l2(gb_device *device, gb_error *err) {
  static gb_block buffer;
  int64_t vectors = gb_cdiv(2 * device->info.l2_bytes, 16);
  if (!buffer.address) {
    gb_block fresh;
    if (!gb_cuda_allocate(device, (size_t)vectors * 16, false, &fresh, err)) return false;
    buffer = fresh;
    /* Varied data, so that no memory system can compress it. */
    gb_view words = {buffer.address, GB_U64, gb_layout_flat(2 * vectors)};
    if (!gb_device_sweep(device, (gb_sweep){GB_SWEEP_INTEGER, .a = words}, NULL, err)) return false;
  }
  void *params[] = {&buffer.address, &vectors};
  gb_launch launch = {.grid = {INT64_C(4) * device->info.sm_count}, .block = {512}};
  return gb_builtin_launch(device, &gb_timing_fatbin, "gb_read_kernel", launch, params, err);
}

/* A card without the feature refuses the call. */
static void forget_persisting(gb_device *device) { gb_cu.CtxResetPersistingL2Cache(); }

static bool read_clock(gb_device *device, double *hz, gb_error *err) {
  static double *reading;
  void *params[] = {&reading};
  if ((!reading && !gb_cuda_allocate_mapped(sizeof *reading, (void **)&reading, err)) ||
      !gb_builtin_launch(device, &gb_timing_fatbin, "gb_clock_kernel", (gb_launch){0}, params,
                         err) ||
      !gb_cuda_synchronize(device, err))
    return false;
  *hz = *reading;
  return true;
}

static CUevent events[GB_EVENT_SLOTS];

static bool record_event(gb_device *device, int slot, gb_error *err) {
  return (events[slot] || GB_CU(err, EventCreate, &events[slot], CU_EVENT_DEFAULT)) &&
         GB_CU(err, EventRecord, events[slot], gb_cuda.stream);
}

static bool elapsed(gb_device *device, int from, int to, double *seconds, gb_error *err) {
  float milliseconds = 0;
  bool ok = GB_CU(err, EventElapsedTime, &milliseconds, events[from], events[to]);
  *seconds = rint(milliseconds * 1e6) / 1e9;
  return ok;
}

static bool begin_graph(gb_device *device, gb_error *err) {
  return GB_CU(err, StreamBeginCapture, gb_cuda.stream, CU_STREAM_CAPTURE_MODE_RELAXED);
}

static bool end_graph(gb_device *device, void **graph, gb_error *err) {
  CUgraph captured;
  if (!GB_CU(err, StreamEndCapture, gb_cuda.stream, &captured)) return false;
  bool ok = GB_CU(err, GraphInstantiateWithFlags, (CUgraphExec *)graph, captured, 0);
  gb_cu.GraphDestroy(captured);
  return ok;
}

static bool launch_graph(gb_device *device, void *graph, gb_error *err) {
  device->epoch++;
  return GB_CU(err, GraphLaunch, graph, gb_cuda.stream);
}

static void free_graph(gb_device *device, void *graph) { gb_cu.GraphExecDestroy(graph); }

const gb_timing_ops gb_cuda_timing_ops = {
    .empty_l2 = empty_l2,
    .forget_persisting = forget_persisting,
    .read_clock = read_clock,
    .hold = gb_cuda_hold,
    .heartbeat = gb_cuda_heartbeat,
    .release = gb_cuda_release_hold,
    .trace = gb_cuda_trace,
    .mark = gb_cuda_mark,
    .collect = gb_cuda_collect,
    .watch_launches = gb_cuda_watch_launches,
    .record_event = record_event,
    .elapsed = elapsed,
    .begin_graph = begin_graph,
    .end_graph = end_graph,
    .launch_graph = launch_graph,
    .free_graph = free_graph,
    .count = gb_cuda_count,
    .telemetry = gb_cuda_telemetry,
};
