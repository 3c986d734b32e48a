#include "tests/standin/standin.h"

#include <cupti.h>

static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc lend;
static CUpti_BuffersCallbackCompleteFunc take;
static uint8_t *buffer;
static size_t size, used;
static uint32_t correlation;
static int tracing;

void standin_note_call(void) {
  CUpti_CallbackData call = {.correlationId = ++correlation};
  if (callback) callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, 0, &call);
}

void standin_note_kernel(const char *name, uint64_t start, uint64_t end) {
  size_t most;
  correlation++;
  if (!tracing) return;
  if (used + sizeof(CUpti_ActivityKernel9) > size) cuptiActivityFlushAll(0);
  if (!buffer) lend(&buffer, &size, &most);
  *(CUpti_ActivityKernel9 *)(buffer + used) =
      (CUpti_ActivityKernel9){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                              .start = start,
                              .end = end,
                              .correlationId = correlation,
                              .name = name};
  used += sizeof(CUpti_ActivityKernel9);
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
  if (buffer) take(NULL, 0, buffer, size, used);
  buffer = NULL;
  used = 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t bytes, CUpti_Activity **record) {
  uint8_t *next = *record ? (uint8_t *)*record + sizeof(CUpti_ActivityKernel9) : records;
  *record = (CUpti_Activity *)next;
  return next < records + bytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped) {
  *dropped = (size_t)standin_setting("STANDIN_DROP", 0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc function,
                           void *data) {
  callback = function;
  return (CUptiResult)standin_setting("STANDIN_CUPTI", CUPTI_SUCCESS);
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  lend = request;
  take = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  tracing = 1;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  tracing = 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread,
                               uint32_t *id) {
  *id = 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text) {
  *text = "refused by the stand-in";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle subscriber,
                              CUpti_CallbackDomain domain) {
  return CUPTI_SUCCESS;
}

/* The range profiler is refused at its first call, as it is to a user without the permission. */
#define REFUSED(name)                                              \
  CUptiResult standin_##name(void *params) __asm__("cupti" #name); \
  CUptiResult standin_##name(void *params) { return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES; }

// clang-format off
REFUSED(ProfilerInitialize) REFUSED(DeviceGetChipName) REFUSED(ProfilerGetCounterAvailability)
REFUSED(ProfilerHostInitialize) REFUSED(ProfilerHostDeinitialize)
REFUSED(ProfilerHostConfigAddMetrics) REFUSED(ProfilerHostGetConfigImageSize)
REFUSED(ProfilerHostGetConfigImage) REFUSED(ProfilerHostEvaluateToGpuValues)
REFUSED(RangeProfilerEnable) REFUSED(RangeProfilerDisable) REFUSED(RangeProfilerGetCounterDataSize)
REFUSED(RangeProfilerCounterDataImageInitialize) REFUSED(RangeProfilerSetConfig)
REFUSED(RangeProfilerStart) REFUSED(RangeProfilerStop) REFUSED(RangeProfilerPushRange)
REFUSED(RangeProfilerPopRange) REFUSED(RangeProfilerDecodeData)
