#include "runtime/measure/memory.h"

#include "runtime/device/timing.h"

/* The last result goes first, or the call would seem to make its own from nothing. */
bool gb_begin_watching_memory(gb_workload *workload, gb_error *err) {
  gb_device *device = workload->device;
  if (workload->forget) workload->forget(workload->context);
  if (workload->watch_memory &&
      !workload->watch_memory(workload->context, true, &(int64_t){0}, err))
    return false;
  workload->heap->watch = (struct gb_heap_watch){device, workload->heap->serial};
  if (device->foreign_work) device->timing->watch_memory(device, true);
  return true;
}

/* What a pool takes from the driver would count twice. So where both show, the next call decides,
 * for which the pool has grown. */
bool gb_end_watching_memory(gb_workload *workload, gb_error *err) {
  gb_device *device = workload->device;
  gb_habits *habits = &workload->habits;
  int64_t driver = device->timing->watch_memory(device, false), own = workload->heap->watch.peak,
          pooled = 0;
  workload->heap->watch.device = NULL;
  if (workload->watch_memory && !workload->watch_memory(workload->context, false, &pooled, err))
    return false;
  habits->has_peak = !driver || !(own + pooled) || habits->peak_bytes;
  habits->peak_bytes = driver + own + pooled;
  return true;
}
