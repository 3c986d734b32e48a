/* CUPTI's range profiler and PM sampling. A metric's value is the length of its name. */
#include "tests/standin/standin.h"

#if __has_include(<cupti_range_profiler.h>)

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <stdbool.h>
#include <string.h>

/* Unless it is allowed, it is refused at its first call, as it is to a user without permission. */
#define PLAIN(name)                                                                       \
  CUptiResult standin_##name(void *params) __asm__("cupti" #name);                        \
  CUptiResult standin_##name(void *params) {                                              \
    return getenv("STANDIN_LACKS") ? CUPTI_SUCCESS : CUPTI_ERROR_INSUFFICIENT_PRIVILEGES; \
  }

// clang-format off
PLAIN(ProfilerInitialize) PLAIN(DeviceGetChipName) PLAIN(ProfilerGetCounterAvailability)
PLAIN(ProfilerHostDeinitialize) PLAIN(ProfilerHostGetConfigImageSize)
PLAIN(ProfilerHostGetConfigImage) PLAIN(RangeProfilerEnable) PLAIN(RangeProfilerDisable)
PLAIN(RangeProfilerGetCounterDataSize) PLAIN(RangeProfilerCounterDataImageInitialize)
PLAIN(RangeProfilerStart) PLAIN(RangeProfilerDecodeData) PLAIN(PCSamplingEnable)
PLAIN(PCSamplingDisable) PLAIN(PCSamplingStart)
PLAIN(SassMetricsEnable) PLAIN(SassMetricsDisable)
PLAIN(PmSamplingDisable) PLAIN(PmSamplingSetConfig) PLAIN(PmSamplingStart)
PLAIN(PmSamplingStop) PLAIN(PmSamplingDecodeData) PLAIN(PmSamplingGetCounterAvailability)
PLAIN(PmSamplingGetCounterDataSize) PLAIN(PmSamplingCounterDataImageInitialize)

/* Once a host object has refused a metric, it refuses every other. */
static bool has_refused;
// clang-format on

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params *pParams) {
  has_refused = false;
  return CUPTI_SUCCESS;
}

CUptiResult
cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params *pParams) {
  const char *lacks = getenv("STANDIN_LACKS");
  for (size_t i = 0; lacks && i < pParams->numMetrics; i++)
    if (strstr(pParams->ppMetricNames[i], lacks)) has_refused = true;
  return has_refused ? CUPTI_ERROR_INVALID_METRIC_NAME : CUPTI_SUCCESS;
}

/* A range for each launch within the one that is pushed, while there is room. */
static size_t ranges, most_ranges;

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params *pParams) {
  ranges = 0;
  most_ranges = pParams->maxRangesPerPass;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerPushRange(CUpti_RangeProfiler_PushRange_Params *pParams) {
  standin_launches = 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerPopRange(CUpti_RangeProfiler_PopRange_Params *pParams) {
  ranges = standin_launches < most_ranges ? standin_launches : most_ranges;
  return CUPTI_SUCCESS;
}

CUptiResult
cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params *pParams) {
  pParams->numTotalRanges = ranges;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params *pParams) {
  pParams->isAllPassSubmitted = 1;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params *pParams) {
  pParams->numCompletedSamples = 4096;
  return CUPTI_SUCCESS;
}

/* Each lasts for 2 µs. */
CUptiResult cuptiPmSamplingCounterDataGetSampleInfo(
    CUpti_PmSampling_CounterData_GetSampleInfo_Params *pParams) {
  pParams->startTimestamp = 2000 * pParams->sampleIndex;
  pParams->endTimestamp = pParams->startTimestamp + 2000;
  return CUPTI_SUCCESS;
}

CUptiResult
cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *pParams) {
  for (size_t i = 0; i < pParams->numMetrics; i++)
    pParams->pMetricValues[i] = (double)strlen(pParams->ppMetricNames[i]);
  return CUPTI_SUCCESS;
}

#endif
