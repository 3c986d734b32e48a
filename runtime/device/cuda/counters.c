/* Hardware counters through CUPTI's range profiler. A range spans a whole call or one of
 * its kernels, and the caller repeats the call for each pass that the counters need. */
#include "runtime/device/cuda/profiler.h"

#if __has_include(<cupti_range_profiler.h>)

typedef struct {
  gb_cuda *cuda;
  const gb_counting *job;
  gb_metric_set metrics;
  CUpti_RangeProfiler_Object *profiler;
  uint8_t *data;
  size_t data_bytes;
} collection;

static bool enable(collection *c, gb_error *err) {
  CUpti_RangeProfiler_Enable_Params enabled =
      GB_PARAMS(RangeProfiler_Enable, .ctx = c->cuda->context);
  if (!GB_CUPTI(err, RangeProfilerEnable, &enabled)) return false;
  c->profiler = enabled.pRangeProfilerObject;
  size_t ranges = c->job->kernels + 1; /* one too many shows that there were more */
  CUpti_RangeProfiler_GetCounterDataSize_Params size =
      GB_PARAMS(RangeProfiler_GetCounterDataSize, .pRangeProfilerObject = c->profiler,
                .pMetricNames = c->metrics.names.items, .numMetrics = c->metrics.names.count,
                .maxNumOfRanges = ranges, .maxNumRangeTreeNodes = (uint32_t)ranges);
  if (!GB_CUPTI(err, RangeProfilerGetCounterDataSize, &size)) return false;
  c->data = gb_alloc(c->data_bytes = size.counterDataSize, 1);
  return GB_CUPTI(err, RangeProfilerCounterDataImageInitialize,
                  &GB_PARAMS(RangeProfiler_CounterDataImage_Initialize,
                             .pRangeProfilerObject = c->profiler, .counterDataSize = c->data_bytes,
                             .pCounterData = c->data)) &&
         GB_CUPTI(err, RangeProfilerSetConfig,
                  &GB_PARAMS(RangeProfiler_SetConfig, .pRangeProfilerObject = c->profiler,
                             .configSize = c->metrics.config_bytes, .pConfig = c->metrics.config,
                             .counterDataImageSize = c->data_bytes, .pCounterDataImage = c->data,
                             .range = c->job->kernels ? CUPTI_AutoRange : CUPTI_UserRange,
                             .replayMode = CUPTI_UserReplay, .maxRangesPerPass = ranges,
                             .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1));
}

/* CUPTI 12 gives kernels their own ranges only within one that is pushed. The range is closed even
 * if the call fails. */
static bool call_in_a_range(const collection *c, gb_error *err) {
  gb_error later;
  if (!GB_CUPTI(err, RangeProfilerPushRange,
                &GB_PARAMS(RangeProfiler_PushRange, .pRangeProfilerObject = c->profiler,
                           .pRangeName = "call")))
    return false;
  bool ok = GB_PROFILED(&c->cuda->device, c->job->subject, call, err);
  return GB_CUPTI(ok ? err : &later, RangeProfilerPopRange,
                  &GB_PARAMS(RangeProfiler_PopRange, .pRangeProfilerObject = c->profiler)) &&
         ok;
}

/* Where every kernel gets a range, those that prepare the call have to come before the start. */
static bool run_pass(const collection *c, bool *last, gb_error *err) {
  bool each = c->job->kernels;
  if (!(each ? GB_PROFILED(&c->cuda->device, c->job->subject, prepare, err)
             : gb_cuda_synchronize(&c->cuda->device, err)) ||
      !GB_CUPTI(err, RangeProfilerStart,
                &GB_PARAMS(RangeProfiler_Start, .pRangeProfilerObject = c->profiler)))
    return false;
  gb_error later;
  bool ok = (each || GB_PROFILED(&c->cuda->device, c->job->subject, prepare, err)) &&
            call_in_a_range(c, err);
  CUpti_RangeProfiler_Stop_Params stop =
      GB_PARAMS(RangeProfiler_Stop, .pRangeProfilerObject = c->profiler);
  ok = GB_CUPTI(ok ? err : &later, RangeProfilerStop, &stop) && ok;
  *last = stop.isAllPassSubmitted;
  return ok;
}

static bool evaluate(const collection *c, double *values, gb_error *err) {
  const gb_counting *job = c->job;
  CUpti_RangeProfiler_GetCounterDataInfo_Params info =
      GB_PARAMS(RangeProfiler_GetCounterDataInfo, .pCounterDataImage = c->data,
                .counterDataImageSize = c->data_bytes);
  bool ok = GB_CUPTI(err, RangeProfilerDecodeData,
                     &GB_PARAMS(RangeProfiler_DecodeData, .pRangeProfilerObject = c->profiler)) &&
            GB_CUPTI(err, RangeProfilerGetCounterDataInfo, &info);
  if (ok && job->kernels && info.numTotalRanges != job->kernels + job->has_more)
    return gb_fail_because(err, GB_CAUSE_ABSENT, "the profiler saw %zu kernels in a call of %zu",
                           info.numTotalRanges, job->kernels);
  for (size_t range = 0; ok && range < (job->kernels ? job->kernels : 1); range++)
    ok = gb_metric_set_evaluate(&c->metrics, c->data, c->data_bytes, range,
                                values + range * job->count, err);
  return ok;
}

static bool collect(collection *c, double *values, gb_error *err) {
  bool ok = enable(c, err);
  for (bool last = false; ok && !last;) ok = run_pass(c, &last, err);
  return ok && evaluate(c, values, err);
}

bool gb_cuda_count(gb_device *device, const gb_counting *job, double *values, gb_error *err) {
  collection c = {gb_cuda_of(device), job, {job, CUPTI_PROFILER_TYPE_RANGE_PROFILER}};
  bool ok = gb_metric_set_make(&c.metrics, device, err) &&
            (!c.metrics.names.count || collect(&c, values, err));
  if (c.profiler)
    gb_profiler.cuptiRangeProfilerDisable(
        &GB_PARAMS(RangeProfiler_Disable, .pRangeProfilerObject = c.profiler));
  gb_metric_set_free(&c.metrics);
  free(c.data);
  return ok;
}

#endif
