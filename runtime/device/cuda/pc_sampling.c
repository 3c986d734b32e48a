/* CUPTI's PC sampling. Once a period, each SM notes one warp's instruction and why it waits. */
#include "runtime/device/cuda/profiler.h"

#if __has_include(<cupti_range_profiler.h>)

#include "runtime/core/names.h"

/* A period is a power of two of cycles, and the hardware drops samples of a shorter one. */
enum { SHORTEST_PERIOD = 9, LONGEST_PERIOD = 31, MOST_CALLS = 32, RECORDS = 4096 };
static const double enough_samples = 100e3;

#define PARAMS(type, ...)                                               \
  (CUpti_PCSampling##type##Params) {                                    \
    .size = GB_PINNED_SIZE(CUpti_PCSampling##type##Params), __VA_ARGS__ \
  }

typedef struct {
  uint32_t index; /* CUPTI's */
  gb_stall stall;
} reason;

typedef struct {
  gb_device *device;
  CUcontext context;
  GB_LIST(reason) reasons;
  CUpti_PCSamplingData data;
  CUpti_PCSamplingStallReason *counts; /* which its records point into */
} sampler;

/* CUPTI lists totals among the reasons, and each again for the samples at which nothing issued. */
static void add_reason(sampler *s, uint32_t index, const char *name) {
  static const char prefix[] = "smsp__pcsamp_warps_issue_stalled_";
  if (!gb_starts_with(name, prefix) || strstr(name, "_not_issued")) return;
  int stall = gb_name_index(gb_stall_names, name + strlen(prefix));
  gb_list_push(&s->reasons, (reason){index, stall < 0 ? GB_STALL_MISC : (gb_stall)stall});
}

static bool list_reasons(sampler *s, size_t *count, gb_error *err) {
  if (!GB_CUPTI(err, PCSamplingGetNumStallReasons,
                &PARAMS(GetNumStallReasons, .ctx = s->context, .numStallReasons = count)))
    return false;
  uint32_t *indices = gb_alloc(*count, sizeof *indices);
  char **names = gb_alloc(*count, sizeof *names),
       *texts = gb_alloc(*count, CUPTI_STALL_REASON_STRING_SIZE);
  for (size_t i = 0; i < *count; i++) names[i] = texts + i * CUPTI_STALL_REASON_STRING_SIZE;
  bool ok = GB_CUPTI(err, PCSamplingGetStallReasons,
                     &PARAMS(GetStallReasons, .ctx = s->context, .numStallReasons = *count,
                             .stallReasonIndex = indices, .stallReasons = names));
  for (size_t i = 0; ok && i < *count; i++) add_reason(s, indices[i], names[i]);
  free(indices);
  free(names);
  free(texts);
  return ok;
}

static void make_buffer(sampler *s, size_t reasons) {
  s->counts = gb_alloc(RECORDS * reasons, sizeof *s->counts);
  s->data = (CUpti_PCSamplingData){sizeof s->data, RECORDS,
                                   .pPcData = gb_alloc(RECORDS, sizeof(CUpti_PCSamplingPCData))};
  for (size_t i = 0; i < RECORDS; i++)
    s->data.pPcData[i] = (CUpti_PCSamplingPCData){sizeof(CUpti_PCSamplingPCData),
                                                  .stallReason = s->counts + i * reasons};
}

/* CUPTI's own size of buffer and length of sleep would cost over half a second. */
static bool configure(sampler *s, uint32_t period, gb_error *err) {
#define SET(type, member, value) \
  {CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##type, .attributeData.member##Data.member = value}
  CUpti_PCSamplingConfigurationInfo settings[] = {
      SET(SAMPLING_PERIOD, samplingPeriod, period),
      SET(COLLECTION_MODE, collectionMode, CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS),
      SET(ENABLE_START_STOP_CONTROL, enableStartStopControl, 1),
      SET(HARDWARE_BUFFER_SIZE, hardwareBufferSize, 32 << 20),
      SET(WORKER_THREAD_PERIODIC_SLEEP_SPAN, workerThreadPeriodicSleepSpan, 1),
      SET(SAMPLING_DATA_BUFFER, samplingDataBuffer, &s->data)};
  return GB_CUPTI(err, PCSamplingSetConfigurationAttribute,
                  &PARAMS(ConfigurationInfo, .ctx = s->context, .numAttributes = GB_COUNT(settings),
                          .pPCSamplingConfigurationInfo = settings));
}

static void add_record(const sampler *s, const CUpti_PCSamplingPCData *record,
                       gb_profile *profile) {
  gb_instruction_profile *instruction = gb_profile_instruction(
      gb_profile_kernel(profile, record->functionName, (uint32_t)record->cubinCrc),
      record->pcOffset);
  for (size_t i = 0; i < record->stallReasonCount; i++)
    GB_EACH (r, s->reasons)
      if (r->index == record->stallReason[i].pcSamplingStallReasonIndex)
        instruction->samples[r->stall] += record->stallReason[i].samples;
}

/* The records' names may be those of the trace too, so they are not freed. */
static void empty_buffer(sampler *s, gb_profile *profile) {
  for (size_t i = 0; i < s->data.totalNumPcs; i++)
    if (s->data.pPcData[i].functionName) add_record(s, &s->data.pPcData[i], profile);
  s->data.totalNumPcs = 0;
}

/* The first records are in the buffer as soon as sampling has stopped. */
static bool read_records(sampler *s, gb_profile *profile, gb_error *err) {
  do {
    empty_buffer(s, profile);
    if (!GB_CUPTI(err, PCSamplingGetData,
                  &PARAMS(GetData, .ctx = s->context, .pcSamplingData = &s->data)))
      return false;
  } while (s->data.totalNumPcs);
  return true;
}

static bool sample_calls(const sampler *s, gb_profiled_call subject, int calls, gb_error *err) {
  gb_error later;
  if (!GB_PROFILED(s->device, subject, prepare, err) ||
      !GB_CUPTI(err, PCSamplingStart, &PARAMS(Start, .ctx = s->context)))
    return false;
  bool ok = true;
  for (int i = 0; ok && i < calls; i++)
    ok = (!i || GB_PROFILED(s->device, subject, prepare, err)) &&
         GB_PROFILED(s->device, subject, call, err);
  return GB_CUPTI(ok ? err : &later, PCSamplingStop, &PARAMS(Stop, .ctx = s->context)) && ok;
}

static void find_cubin(gb_device *device, gb_kernel_profile *kernel) {
  const gb_text *cubin;
  for (size_t i = 0; !kernel->cubin && (cubin = gb_cuda_module_with(device, kernel->symbol, i));
       i++) {
    CUpti_GetCubinCrcParams sum = {GB_PINNED_SIZE(CUpti_GetCubinCrcParams), cubin->length,
                                   cubin->data};
    if (GB_CUPTI(GB_IGNORED, GetCubinCrc, &sum) && (uint32_t)sum.cubinCrc == kernel->module)
      kernel->cubin = cubin;
  }
}

/* A long call gets a long period, and a short one is repeated. CUPTI gives no samples of a kernel
 * that was loaded after another profiler ran, nor of a graph that it has traced, so it starts anew.
 */
bool gb_cuda_sample_stalls(gb_device *device, gb_profiled_call subject, double seconds,
                           gb_profile *profile, gb_error *err) {
  sampler s = {device, gb_cuda_of(device)->context};
  double cycles = fmax(seconds * device->info.clock_hz * device->info.sm_count, 1),
         period = fmin(fmax(floor(log2(cycles / enough_samples)), SHORTEST_PERIOD), LONGEST_PERIOD),
         calls = fmin(ceil(enough_samples * exp2(period) / cycles), MOST_CALLS);
  size_t reasons = 0;
  if (!gb_profiler_restart(device, err)) return false;
  gb_tracer_keep_profiled_modules(gb_cuda_of(device)->visit.profiler, true);
  bool ok = GB_CUPTI(err, PCSamplingEnable, &PARAMS(Enable, .ctx = s.context)) &&
            list_reasons(&s, &reasons, err);
  make_buffer(&s, reasons);
  ok = ok && configure(&s, (uint32_t)period, err) && sample_calls(&s, subject, (int)calls, err) &&
       read_records(&s, profile, err);
  gb_profiler.cuptiPCSamplingDisable(&PARAMS(Disable, .ctx = s.context));
  gb_tracer_keep_profiled_modules(gb_cuda_of(device)->visit.profiler, false);
  GB_EACH (kernel, *profile) find_cubin(device, kernel);
  free(s.reasons.items);
  free(s.data.pPcData);
  free(s.counts);
  return ok;
}

#endif
