/* Capturing a function's calls as a CUDA graph. */
#include "runtime/measure/sampler.h"

#define BACKWARD_PASS                                                                        \
  "PyTorch runs a backward pass on the stream of its forward pass, so run the forward pass " \
  "inside the function too"

/* None of these is tried, because most programs exit when a launch fails. */
bool gb_can_capture(const gb_sampler *sampler, const gb_track *track, gb_error *err) {
  const gb_habits *habits = &track->side->workload->habits;
  if (track->default_stream)
    return gb_fail_because(
        err, GB_CAUSE_UNFIT,
        "a graph cannot hold work on the default stream; launch on the stream that gbrun "
        "passes for a cudaStream_t parameter, or use batch. " BACKWARD_PASS);
  if (track->other_streams)
    return gb_fail_because(err, GB_CAUSE_UNFIT,
                           "the function puts work on other streams, which its graph would miss; "
                           "keep to the current stream, or use cold or warm. " BACKWARD_PASS);
  if (habits->breaks_holds && !habits->overflows)
    return gb_fail_because(
        err, GB_CAUSE_UNFIT,
        "a graph cannot hold a wait for the GPU, as in .item() or a copy to the host, so the "
        "function cannot be captured; keep such values on the GPU, or use cold or warm");
  return track->calls % gb_max(habits->period, 1) == 0 ||
         gb_fail_because(err, GB_CAUSE_UNFIT,
                         "the function's calls differ in their launches, and a graph of one call "
                         "would replay only that one; use cold or warm");
}

/* The function has run without a capture, so an error of its own now is the capture's doing. */
static bool blame_capture(const gb_track *track, gb_error *err) {
  gb_workload *workload = track->side->workload;
  if (err->status == GB_WRONG || err->status == GB_SKIP || workload->device->faulted ||
      !workload->recover(workload->context))
    return false;
  gb_error why = *err;
  return gb_fail_because(err, GB_CAUSE_UNFIT,
                         "the function cannot be captured as a graph; capture it yourself and "
                         "measure the replay, or use cold or warm. It failed with: %.*s",
                         (int)gb_min((int64_t)strcspn(why.message, "\n"), 400), why.message);
}

bool gb_capture_calls(const gb_sampler *sampler, gb_track *track, gb_error *err) {
  gb_device *device = sampler->device;
  if (track->graph) device->timing->free_graph(device, track->graph);
  track->graph = NULL;
  if (!device->timing->begin_graph(device, err)) return false;
  bool called = gb_queue_batch(sampler, track, GB_CALL_PLAIN, err);
  gb_error ending;
  bool ended = device->timing->end_graph(device, &track->graph, &ending);
  if (!called) blame_capture(track, err);
  if (!ended && (called || (ending.cause == GB_CAUSE_UNFIT && err->cause == GB_CAUSE_UNFIT)))
    *err = ending;
  if (!called || !ended) return false;
  /* The first launch uploads the graph. */
  return (gb_workload_prepare(track->side->workload, err) &&
          device->timing->launch_graph(device, track->graph, err) &&
          device->ops->synchronize(device, err)) ||
         gb_fail_within(err, "cannot replay '%s' as a graph: ", track->side->name);
}
