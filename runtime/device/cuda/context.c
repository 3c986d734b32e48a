/* Opening and closing a cuda device, and the operations that every device has. */
#include "runtime/device/cuda/context.h"

#include <stdio.h>

bool gb_cuda_check(gb_device *device, CUresult result, const char *call, gb_error *err) {
  if (gb_driver_check(result, call, err)) return true;
  if (err->status == GB_CRASH) device->faulted = true;
  return false;
}

bool gb_cuda_synchronize(gb_device *device, gb_error *err) {
  gb_cuda_release_hold(device);
  return gb_cuda_check(device, gb_cu.CtxSynchronize(), "cuCtxSynchronize", err);
}

static bool upload(gb_device *device, void *to, const void *from, size_t bytes, gb_error *err) {
  return GB_CU(device, err, MemcpyHtoDAsync, (CUdeviceptr)gb_device_locate(device, to), from, bytes,
               gb_cuda_stream(device));
}

static bool download(gb_device *device, void *to, const void *from, size_t bytes, gb_error *err) {
  return gb_cuda_synchronize(device, err) &&
         GB_CU(device, err, MemcpyDtoH, to, (CUdeviceptr)gb_device_locate(device, (char *)from),
               bytes);
}

/* NULL where the sweep has no kernel of its own for flat views. */
static const char *flat_kernel(const gb_sweep *sweep) {
#define FLAT_NAME(name) \
  if (sweep->op == GB_SWEEP_##name && gb_sweep_has_flat_loop(sweep)) return "gb_sweep_" #name;
  GB_FLAT_SWEEPS(FLAT_NAME)
  return NULL;
}

static bool run_sweep(gb_device *device, const gb_sweep *sweep, gb_tally *tally, gb_error *err) {
  gb_tally *per_block = gb_cuda_of(device)->mailbox->tallies;
  const char *kernel = flat_kernel(sweep);
  const gb_builtin *file = kernel ? &gb_flat_sweep_kernels : &gb_sweep_kernels;
  int64_t threads = kernel ? GB_FLAT_THREADS(sweep->op) : GB_SWEEP_THREADS,
          blocks = gb_min(gb_cdiv(sweep->count, (kernel ? 4 : 1) * threads),
                          (int64_t)GB_SWEEP_MAX_BLOCKS * GB_SWEEP_THREADS / threads);
  if (sweep->op == GB_SWEEP_LOCATE) kernel = "gb_sweep_errors";
  if (!kernel) kernel = gb_sweep_reads_lines(sweep->op) ? "gb_sweep_lines" : "gb_sweep_any";
  void *params[] = {(void *)sweep, &per_block};
  uint64_t epoch = device->epoch;
  if (!gb_builtin_launch(device, file, kernel, (gb_launch){.grid = {blocks}, .block = {threads}},
                         params, err))
    return false;
  if (!tally) return true;
  if (!gb_sweep_writes(sweep->op)) device->epoch = epoch;
  if (!gb_cuda_synchronize(device, err)) return false;
  for (int64_t i = 0; i < blocks; i++) gb_tally_merge(tally, &per_block[i]);
  return true;
}

/* Only host code can set these. A card without the feature refuses the calls. */
static void forget_persisting_lines(gb_device *device) {
  CUstreamAttrValue no_window = {0};
  gb_cu.StreamSetAttribute(gb_cuda_stream(device), CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW,
                           &no_window);
  gb_cu.CtxResetPersistingL2Cache();
  gb_cu.CtxSetLimit(CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 0);
}

static bool end_case(gb_device *device, gb_error *err) {
  gb_cuda *cuda = gb_cuda_of(device);
  if (device->epoch == cuda->settled_epoch) return true;
  cuda->settled_epoch = device->epoch;
  if (!gb_cuda_synchronize(device, err)) return false;
  if (device->foreign_work) forget_persisting_lines(device);
  device->foreign_work = false;
  gb_cuda_trim_pool(device, (size_t)device->info.memory_bytes / 8);
  return true;
}

static int attribute(CUdevice handle, CUdevice_attribute which) {
  int value = 0;
  gb_cu.DeviceGetAttribute(&value, which, handle);
  return value;
}

/* As NVML and nvidia-smi spell it. */
static void format_uuid(const CUuuid *uuid, char *text, size_t size) {
  size_t used = (size_t)snprintf(text, size, "GPU");
  for (int i = 0; i < 16; i++) {
    bool dash = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    used += (size_t)snprintf(text + used, size - used, "%s%02x", dash ? "-" : "",
                             (unsigned char)uuid->bytes[i]);
  }
}

#define DRIVER(err, name, ...) gb_driver_check(gb_cu.name(__VA_ARGS__), "cu" #name, err)

bool gb_cuda_describe(int ordinal, gb_device_info *info, gb_error *err) {
  int count = 0;
  if (!gb_driver_open(err) || !DRIVER(err, DeviceGetCount, &count)) return false;
  if (ordinal >= count)
    return gb_fail_because(err, GB_CAUSE_ABSENT, "there is no cuda:%d: this machine has %d GPU%s",
                           ordinal, count, count == 1 ? "" : "s");
  CUdevice handle;
  CUuuid uuid;
  size_t memory;
  *info = (gb_device_info){.ordinal = ordinal, .toolkit_version = CUDA_VERSION};
  if (!DRIVER(err, DeviceGet, &handle, ordinal) ||
      !DRIVER(err, DeviceGetName, info->name, sizeof info->name, handle) ||
      !DRIVER(err, DeviceGetUuid, &uuid, handle) || !DRIVER(err, DeviceTotalMem, &memory, handle) ||
      !DRIVER(err, DriverGetVersion, &info->driver_version))
    return false;
  format_uuid(&uuid, info->uuid, sizeof info->uuid);
  info->memory_bytes = (int64_t)memory;
  info->sm = 10 * attribute(handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
             attribute(handle, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  info->sm_count = attribute(handle, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  info->l2_bytes = attribute(handle, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  info->max_shared_bytes = attribute(handle, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  /* The clock is in kHz and the bus in bits; data moves on both edges. */
  info->peak_bytes_per_s = 2e3 / 8 * attribute(handle, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                           attribute(handle, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
  info->clock_hz = 1e3 * attribute(handle, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  info->room = (struct gb_sm_room){
      attribute(handle, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
      attribute(handle, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
      attribute(handle, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
      attribute(handle, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
      attribute(handle, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)};
  return true;
}

/* It also undoes an opening that got only part of the way. */
static void close_device(gb_device *device) {
  gb_cuda *cuda = gb_cuda_of(device);
  gb_cuda_stop_watchdog(device);
  if (cuda->context) {
    gb_cu.CtxPushCurrent(cuda->context);
    gb_cu.CtxSynchronize();
    gb_device_detach(device);
    if (cuda->flush_buffer.address) gb_cuda_release(device, &cuda->flush_buffer);
    gb_cuda_trim_pool(device, 0);
    for (size_t i = 0; i < GB_COUNT(cuda->events); i++)
      if (cuda->events[i]) gb_cu.EventDestroy(cuda->events[i]);
    if (cuda->mailbox) gb_cu.MemFreeHost(cuda->mailbox);
    if (cuda->own_stream) gb_cu.StreamDestroy(cuda->own_stream);
    gb_cu.CtxPopCurrent(&(CUcontext){NULL});
    gb_cu.DevicePrimaryCtxRelease(cuda->handle);
  }
  free(cuda->pool.items);
  free(cuda);
}

static bool make_context(gb_cuda *cuda, gb_error *err) {
  if (!DRIVER(err, DeviceGet, &cuda->handle, cuda->device.info.ordinal) ||
      !DRIVER(err, DevicePrimaryCtxRetain, &cuda->context, cuda->handle) ||
      !DRIVER(err, CtxPushCurrent, cuda->context))
    return false;
  bool ok = DRIVER(err, StreamCreate, &cuda->own_stream, CU_STREAM_DEFAULT) &&
            DRIVER(err, MemHostAlloc, (void **)&cuda->mailbox, sizeof *cuda->mailbox,
                   CU_MEMHOSTALLOC_DEVICEMAP);
  gb_cu.CtxPopCurrent(&(CUcontext){NULL});
  return ok;
}

gb_device *gb_cuda_open(int ordinal, gb_error *err) {
  static const gb_device_ops ops = {gb_cuda_allocate, gb_cuda_release,     upload,   download,
                                    run_sweep,        gb_cuda_synchronize, end_case, close_device};
  gb_device_info info;
  if (!gb_cuda_describe(ordinal, &info, err)) return NULL;
  gb_cuda *cuda = gb_alloc(1, sizeof *cuda);
  cuda->device = (gb_device){&ops, &gb_cuda_gpu_ops, &gb_cuda_timing_ops, info};
  gb_cuda_start_telemetry(&cuda->device);
  bool ok = make_context(cuda, err) && gb_cuda_start_watchdog(&cuda->device, err);
  gb_cuda_await_telemetry(&cuda->device);
  if (ok) return &cuda->device;
  close_device(&cuda->device);
  return NULL;
}
