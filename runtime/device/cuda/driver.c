#include "runtime/device/cuda/driver.h"

#include "runtime/device/toolkit.h"

gb_driver gb_cu;

/* The errors after which the process has to be started again. Older headers lack some. */
static bool is_fault(CUresult result) {
  enum { CONTAINED = 226, TENSOR_MEMORY_LEAK = 721 };
  switch ((int)result) {
  case CONTAINED:
  case TENSOR_MEMORY_LEAK:
  case CUDA_ERROR_MPS_CLIENT_TERMINATED:
  case CUDA_ERROR_EXTERNAL_DEVICE:
  case CUDA_ERROR_ILLEGAL_ADDRESS:
  case CUDA_ERROR_LAUNCH_TIMEOUT:
  case CUDA_ERROR_ASSERT:
  case CUDA_ERROR_HARDWARE_STACK_ERROR:
  case CUDA_ERROR_ILLEGAL_INSTRUCTION:
  case CUDA_ERROR_MISALIGNED_ADDRESS:
  case CUDA_ERROR_INVALID_ADDRESS_SPACE:
  case CUDA_ERROR_INVALID_PC:
  case CUDA_ERROR_LAUNCH_FAILED:
  case CUDA_ERROR_ECC_UNCORRECTABLE: return true;
  default: return false;
  }
}

static gb_cause cause_of(CUresult result) {
  switch (result) {
  case CUDA_ERROR_OUT_OF_MEMORY: return GB_CAUSE_NO_MEMORY;
  case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
  case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
  case CUDA_ERROR_INVALID_CLUSTER_SIZE: return GB_CAUSE_UNFIT;
  case CUDA_ERROR_NO_DEVICE:
  case CUDA_ERROR_STUB_LIBRARY: return GB_CAUSE_ABSENT;
  default: return GB_CAUSE_OTHER;
  }
}

bool gb_driver_check(CUresult result, const char *call, gb_error *err) {
  if (result == CUDA_SUCCESS) return true;
  const char *name = NULL, *text = NULL;
  if (gb_cu.GetErrorName) gb_cu.GetErrorName(result, &name);
  if (gb_cu.GetErrorString) gb_cu.GetErrorString(result, &text);
  if (!name || !text)
    gb_error_set(err, is_fault(result) ? GB_CRASH : GB_ERROR, cause_of(result),
                 "%s failed with CUDA error %d", call, (int)result);
  else if (is_fault(result))
    gb_fail_as(err, GB_CRASH, "the GPU faulted: %s (%s)", text, name);
  else
    gb_error_set(err, GB_ERROR, cause_of(result), "%s failed: %s (%s)", call, text, name);
  return false;
}

typedef struct {
  PFN_cuInit_v2000 init;
  PFN_cuGetProcAddress_v12000 find;
} entry_points;

static bool check_version(gb_error *err) {
  int version = 0;
  gb_cu.DriverGetVersion(&version);
  return version >= 12040 ||
         gb_fail(err, "the NVIDIA driver is for CUDA %d.%d, and gbrun needs one for 12.4 or later",
                 version / 1000, version % 1000 / 10);
}

bool gb_driver_open(gb_error *err) {
  static const gb_symbol entries[] = {{"cuInit", offsetof(entry_points, init)},
                                      {"cuGetProcAddress_v2", offsetof(entry_points, find)}};
  static const struct {
    const char *name;
    int version;
    void **slot;
  } functions[] = {
#define GB_DRIVER_ROW(name, version) {"cu" #name, version, (void **)&gb_cu.name},
      GB_DRIVER_FUNCTIONS(GB_DRIVER_ROW)};
  static bool opened;
  if (opened) return true;
  entry_points entry = {0};
  if (!gb_library_open("libcuda.so.1", entries, GB_COUNT(entries), &entry, err))
    return err->cause == GB_CAUSE_ABSENT ? gb_fail_within(err, "no NVIDIA driver: ") : false;
  CUresult started = entry.init(0);
  if (started == CUDA_ERROR_STUB_LIBRARY)
    return gb_fail_because(err, GB_CAUSE_ABSENT, "no NVIDIA driver: libcuda is the toolkit's stub");
  if (started == CUDA_ERROR_NO_DEVICE)
    return gb_fail_because(err, GB_CAUSE_ABSENT, "no GPU was found");
  const char *missing = NULL;
  for (size_t i = 0; i < GB_COUNT(functions); i++) {
    entry.find(functions[i].name, functions[i].slot, functions[i].version,
               CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
    if (!*functions[i].slot) missing = functions[i].name;
  }
  if (!gb_driver_check(started, "cuInit", err))
    return gb_fail_within(err, "the NVIDIA driver is there but does not work: ");
  opened =
      !missing || gb_fail(err, "the NVIDIA driver is older than CUDA 12.4: it lacks %s", missing);
  return opened = opened && check_version(err);
}
