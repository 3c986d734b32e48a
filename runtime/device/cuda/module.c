/* Modules, launches and tensor maps on the cuda device. */
#include "runtime/device/cuda/context.h"

static bool load_module(gb_device *device, const void *image, void **module, gb_error *err) {
  char log[2048] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, gb_address(sizeof log)};
  gb_cuda_release_hold(device); /* loading waits for the device */
  if (GB_CU(device, err, ModuleLoadDataEx, (CUmodule *)module, image, GB_COUNT(options), options,
            values))
    return true;
  int driver = device->info.driver_version;
  if (driver / 1000 < GB_CUDA_MAJOR && err->status != GB_CRASH && err->cause == GB_CAUSE_OTHER)
    gb_fail_within(err,
                   "the driver is for CUDA %d.%d, and loads no code from a later major version's "
                   "nvcc or NVRTC: ",
                   driver / 1000, driver % 1000 / 10);
  return gb_fail_within(err, "%s%s", log, *log ? "\n" : "");
}

static void unload_module(gb_device *device, void *module) { gb_cu.ModuleUnload(module); }

static bool find_function(gb_device *device, void *module, gb_function *function, gb_error *err) {
  CUfunction handle;
  int local_bytes;
  gb_cuda_release_hold(device);
  CUresult found = gb_cu.ModuleGetFunction(&handle, module, function->symbol);
  if (found == CUDA_ERROR_NOT_FOUND)
    return gb_fail(err, "the module has no kernel '%s'", function->symbol);
  if (!gb_cuda_check(device, found, "cuModuleGetFunction", err) ||
      !GB_CU(device, err, FuncGetAttribute, &function->registers, CU_FUNC_ATTRIBUTE_NUM_REGS,
             handle) ||
      !GB_CU(device, err, FuncGetAttribute, &function->shared_bytes,
             CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, handle) ||
      !GB_CU(device, err, FuncGetAttribute, &function->max_threads,
             CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, handle) ||
      !GB_CU(device, err, FuncGetAttribute, &local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
             handle))
    return false;
  if (function->spill_bytes < 0) function->spill_bytes = local_bytes;
  function->handle = handle;
  return true;
}

static int parameter_sizes(gb_device *device, const gb_function *function, size_t *sizes,
                           int most) {
  int count = 0;
  size_t offset;
  while (count < most && gb_cu.FuncGetParamInfo(function->handle, (size_t)count, &offset,
                                                &sizes[count]) == CUDA_SUCCESS)
    count++;
  return count;
}

static bool find_global(gb_device *device, void *module, const char *symbol, char **address,
                        size_t *bytes, gb_error *err) {
  CUdeviceptr pointer = 0;
  CUresult found = gb_cu.ModuleGetGlobal(&pointer, bytes, module, symbol);
  if (found == CUDA_ERROR_NOT_FOUND)
    return gb_fail(err, "the module has no __device__ or __constant__ variable '%s'", symbol);
  *address = gb_address(pointer);
  return gb_cuda_check(device, found, "cuModuleGetGlobal", err);
}

static void log_launch(gb_device *device, const gb_function *function, const gb_launch *launch) {
  int threads = (int)(launch->block[0] * launch->block[1] * launch->block[2]), blocks = 0;
  gb_cu.OccupancyMaxActiveBlocksPerMultiprocessor(&blocks, function->handle, threads,
                                                  (size_t)launch->shared);
  double occupancy = 32.0 * (double)(blocks * gb_cdiv(threads, 32)) / device->info.room.threads;
  gb_kernel_notes_put(device->launch_log,
                      (gb_kernel_note){function->symbol, function->name, function->registers,
                                       function->spill_bytes,
                                       function->shared_bytes + launch->shared, *launch, occupancy,
                                       function->code_hash});
}

/* Without opting in, static and dynamic shared memory together get 48 KiB, and a cluster 8 blocks.
 */
static bool opt_in(gb_device *device, gb_function *function, const gb_launch *launch,
                   int64_t cluster_blocks, gb_error *err) {
  if (launch->shared > function->shared_opted &&
      launch->shared + function->shared_bytes > 48 << 10) {
    if (!GB_CU(device, err, FuncSetAttribute, function->handle,
               CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)launch->shared))
      return false;
    function->shared_opted = (int)launch->shared;
  }
  return cluster_blocks <= 8 || GB_CU(device, err, FuncSetAttribute, function->handle,
                                      CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
}

static bool launch_kernel(gb_device *device, gb_function *function, const gb_launch *launch,
                          void **params, gb_error *err) {
  const int64_t *grid = launch->grid, *block = launch->block, *cluster = launch->cluster;
  int64_t cluster_blocks = cluster[0] * cluster[1] * cluster[2];
  CUlaunchAttribute attributes[3];
  CUlaunchConfig config = {(unsigned)grid[0],
                           (unsigned)grid[1],
                           (unsigned)grid[2],
                           (unsigned)block[0],
                           (unsigned)block[1],
                           (unsigned)block[2],
                           (unsigned)launch->shared,
                           gb_cuda_stream(device),
                           attributes,
                           0};
  if (cluster_blocks > 1)
    attributes[config.numAttrs++] = (CUlaunchAttribute){
        .id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        .value.clusterDim = {(unsigned)cluster[0], (unsigned)cluster[1], (unsigned)cluster[2]}};
  if (launch->cooperative)
    attributes[config.numAttrs++] =
        (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
  if (launch->early)
    attributes[config.numAttrs++] =
        (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                            .value.programmaticStreamSerializationAllowed = 1};
  if (!opt_in(device, function, launch, cluster_blocks, err)) return false;
  if (device->launch_log) log_launch(device, function, launch);
  return GB_CU(device, err, LaunchKernelEx, &config, function->handle, params, NULL);
}

static const CUtensorMapDataType tensor_map_dtypes[GB_DTYPE_COUNT] = {
    [GB_F64] = CU_TENSOR_MAP_DATA_TYPE_FLOAT64,     [GB_F32] = CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
    [GB_F16] = CU_TENSOR_MAP_DATA_TYPE_FLOAT16,     [GB_BF16] = CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
    [GB_I64] = CU_TENSOR_MAP_DATA_TYPE_INT64,       [GB_U64] = CU_TENSOR_MAP_DATA_TYPE_UINT64,
    [GB_I32] = CU_TENSOR_MAP_DATA_TYPE_INT32,       [GB_U32] = CU_TENSOR_MAP_DATA_TYPE_UINT32,
    [GB_I16] = CU_TENSOR_MAP_DATA_TYPE_UINT16,      [GB_U16] = CU_TENSOR_MAP_DATA_TYPE_UINT16,
    [GB_COMPLEX64] = CU_TENSOR_MAP_DATA_TYPE_UINT64};
_Static_assert(CU_TENSOR_MAP_DATA_TYPE_UINT8 == 0, "the dtypes that are left out are bytes");

/* The driver counts dimensions from the fastest, and leaves out the first stride. */
static bool encode_tensor_map(gb_device *device, const gb_tensor_map_spec *spec, gb_tensor_map *map,
                              gb_error *err) {
  const gb_layout *layout = &spec->view.layout;
  cuuint64_t shape[GB_MAX_RANK], strides[GB_MAX_RANK];
  cuuint32_t box[GB_MAX_RANK], steps[GB_MAX_RANK];
  for (int d = 0; d < layout->rank; d++) {
    int ours = layout->rank - 1 - d;
    shape[d] = (cuuint64_t)layout->shape[ours];
    strides[d] = (cuuint64_t)(layout->strides[ours] * gb_dtype_bytes(spec->view.dtype));
    box[d] = (cuuint32_t)spec->box[ours];
    steps[d] = 1;
  }
  _Alignas(128) CUtensorMap encoded;
  if (!GB_CU(device, err, TensorMapEncodeTiled, &encoded, tensor_map_dtypes[spec->view.dtype],
             (cuuint32_t)layout->rank, spec->view.data, shape, strides + 1, box, steps,
             (CUtensorMapInterleave)spec->interleave, (CUtensorMapSwizzle)spec->swizzle,
             (CUtensorMapL2promotion)spec->l2_promotion, (CUtensorMapFloatOOBfill)spec->oob_fill))
    return false;
  memcpy(map->bytes, &encoded, sizeof map->bytes);
  return true;
}

static void *stream(gb_device *device) { return gb_cuda_stream(device); }

const gb_gpu_ops gb_cuda_gpu_ops = {load_module, unload_module, find_function,     parameter_sizes,
                                    find_global, launch_kernel, encode_tensor_map, stream};
