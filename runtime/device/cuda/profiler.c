#include "runtime/device/cuda/profiler.h"

#if __has_include(<cupti_range_profiler.h>)

struct gb_profiler_functions gb_profiler;

bool gb_profiler_check(CUptiResult result, const char *call, gb_error *err) {
  const char *text = "an unknown error";
  if (result == CUPTI_SUCCESS) return true;
  gb_profiler.cuptiGetResultString(result, &text);
  if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
    return gb_fail_because(err, GB_CAUSE_ABSENT,
                           "this user may not read the GPU's counters; run as root, or load the "
                           "driver with NVreg_RestrictProfilingToAdminUsers=0");
  return gb_fail_because(err, GB_CAUSE_ABSENT, "%s failed: %s", call, text);
}

static bool open_profiler(gb_error *err) {
#define ROW(name) GB_FUNCTION_SYMBOL(gb_profiler, name)
  static const gb_symbol symbols[] = {GB_PROFILER_FUNCTIONS(ROW)};
  if (!gb_cupti_open(symbols, GB_COUNT(symbols), &gb_profiler, err))
    return gb_fail_within(err, "they need the CUPTI of CUDA 12.6 Update 2 or later: ");
  gb_open_beside(gb_profiler.cuptiProfilerInitialize, "libnvperf_host.so");
  return GB_CUPTI(err, ProfilerInitialize, &GB_PARAMS(Profiler_Initialize));
}

bool gb_profiler_start(gb_device *device, gb_error *err) {
  return gb_tracer_start_counters(gb_cuda_of(device)->visit.profiler, open_profiler, err);
}

static void close_profiler(void) {
  gb_profiler.cuptiProfilerDeInitialize(&GB_PARAMS(Profiler_DeInitialize));
}

bool gb_profiler_restart(gb_device *device, gb_error *err) {
  gb_tracer_reset(gb_cuda_of(device)->visit.profiler, close_profiler);
  return gb_profiler_start(device, err);
}

bool gb_profiler_chip(gb_device *device, const char **name, gb_error *err) {
  CUpti_Device_GetChipName_Params chip =
      GB_PARAMS(Device_GetChipName, .deviceIndex = (size_t)device->info.ordinal);
  bool ok = GB_CUPTI(err, DeviceGetChipName, &chip);
  *name = chip.pChipName;
  return ok;
}

#else

static bool refuse(gb_error *err) {
  return gb_fail_because(err, GB_CAUSE_ABSENT,
                         "gbrun must be built with CUDA 12.6 Update 2 or later to read counters");
}

bool gb_cuda_count(gb_device *device, const gb_counting *job, double *values, gb_error *err) {
  return refuse(err);
}

bool gb_cuda_sample_counters(gb_device *device, const gb_counting *job, const char *const *symbols,
                             double seconds, double *values, gb_error *err) {
  return refuse(err);
}

bool gb_cuda_sample_stalls(gb_device *device, gb_profiled_call subject, double seconds,
                           gb_profile *profile, gb_error *err) {
  return refuse(err);
}

bool gb_cuda_count_instructions(gb_device *device, gb_profiled_call subject, gb_profile *profile,
                                gb_error *err) {
  return refuse(err);
}

#endif
