/* What CUPTI's profilers share: the range profiler, PM sampling, PC sampling and SASS metrics. */
#pragma once

#include "runtime/device/cuda/context.h"

#if __has_include(<cupti_range_profiler.h>)

#include "runtime/device/cuda/pinned_params.h"
#include "runtime/device/toolkit.h"

#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>

// clang-format off
#define GB_PROFILER_FUNCTIONS(X)                                                                   \
  X(cuptiGetResultString) X(cuptiProfilerInitialize) X(cuptiDeviceGetChipName)                     \
  X(cuptiProfilerGetCounterAvailability) X(cuptiProfilerHostInitialize)                            \
  X(cuptiProfilerHostDeinitialize) X(cuptiProfilerHostConfigAddMetrics)                            \
  X(cuptiProfilerHostGetConfigImageSize) X(cuptiProfilerHostGetConfigImage)                        \
  X(cuptiProfilerHostEvaluateToGpuValues) X(cuptiRangeProfilerEnable) X(cuptiRangeProfilerDisable) \
  X(cuptiRangeProfilerGetCounterDataSize) X(cuptiRangeProfilerCounterDataImageInitialize)          \
  X(cuptiRangeProfilerSetConfig) X(cuptiRangeProfilerStart) X(cuptiRangeProfilerStop)              \
  X(cuptiRangeProfilerPushRange) X(cuptiRangeProfilerPopRange) X(cuptiRangeProfilerDecodeData)     \
  X(cuptiRangeProfilerGetCounterDataInfo) X(cuptiPCSamplingEnable) X(cuptiPCSamplingDisable)       \
  X(cuptiPCSamplingGetNumStallReasons) X(cuptiPCSamplingGetStallReasons)                           \
  X(cuptiPCSamplingSetConfigurationAttribute) X(cuptiPCSamplingStart) X(cuptiPCSamplingStop)       \
  X(cuptiPCSamplingGetData) X(cuptiGetCubinCrc) X(cuptiSassMetricsGetProperties)                   \
  X(cuptiSassMetricsSetConfig) X(cuptiSassMetricsEnable) X(cuptiSassMetricsDisable)                \
  X(cuptiSassMetricsGetDataProperties) X(cuptiSassMetricsFlushData) X(cuptiPmSamplingEnable)       \
  X(cuptiPmSamplingDisable) X(cuptiPmSamplingSetConfig) X(cuptiPmSamplingStart)                    \
  X(cuptiPmSamplingStop) X(cuptiPmSamplingDecodeData) X(cuptiPmSamplingGetCounterAvailability)     \
  X(cuptiPmSamplingGetCounterDataSize) X(cuptiPmSamplingCounterDataImageInitialize)                \
  X(cuptiPmSamplingGetCounterDataInfo) X(cuptiPmSamplingCounterDataGetSampleInfo)                  \
  X(cuptiProfilerDeInitialize)
// clang-format on

extern struct gb_profiler_functions { GB_PROFILER_FUNCTIONS(GB_FUNCTION_MEMBER) } gb_profiler;

/* Fails with GB_CAUSE_ABSENT. */
bool gb_profiler_check(CUptiResult result, const char *call, gb_error *err);
#define GB_CUPTI(err, name, params) \
  gb_profiler_check(gb_profiler.cupti##name(params), "cupti" #name, err)
/* Every call takes one struct that starts with its own size. */
#define GB_PARAMS(type, ...) \
  (CUpti_##type##_Params) { .structSize = GB_PINNED_SIZE(CUpti_##type##_Params), __VA_ARGS__ }

/* This comes before any other use. */
bool gb_profiler_start(gb_device *device, gb_error *err);
/* The same, on a CUPTI that has seen nothing yet. */
bool gb_profiler_restart(gb_device *device, gb_error *err);
bool gb_profiler_chip(gb_device *device, const char **name, gb_error *err);

/* metric_set.c: those of a job's metrics that the chip has, and CUPTI's plan for reading them. Its
 * owner sets the first two fields, and calls gb_metric_set_free even after a failure. */
typedef struct {
  const gb_counting *job;
  CUpti_ProfilerType type;
  GB_LIST(const char *) names;
  const char *chip;
  CUpti_Profiler_Host_Object *host;
  uint8_t *availability, *config;
  size_t config_bytes;
} gb_metric_set;

/* There is no plan if the chip has none of them. */
bool gb_metric_set_make(gb_metric_set *set, gb_device *device, gb_error *err);
/* Gives the job's values for one range or sample of the data. */
bool gb_metric_set_evaluate(const gb_metric_set *set, const uint8_t *data, size_t bytes,
                            size_t index, double *values, gb_error *err);
void gb_metric_set_free(gb_metric_set *set);

/* Calls the subject's `prepare` or its `call`, and waits for the device. */
#define GB_PROFILED(device, subject, which, err) \
  ((subject).which((subject).context, err) && gb_cuda_synchronize(device, err))

#endif
