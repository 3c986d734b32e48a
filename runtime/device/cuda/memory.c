/* GPU memory. Freeing it in the driver waits for the device, which would break a hold and would
 * dominate small cases, so released blocks go to a pool and are handed out again in stream order.
 */
#include "runtime/core/clock.h"
#include "runtime/device/cuda/context.h"

enum { MOST_POOLED_BLOCKS = 512 };

/* The driver zeroes freed memory in the background, with at least this share of DRAM's rate. */
static const double zeroing_share = 0.06;

/* Sizes are rounded up to one of eight steps in each doubling, so that blocks fit again. */
static size_t size_class(size_t bytes) {
  size_t step = 4096;
  while (step * 16 <= bytes && step < 32 << 20) step *= 2;
  return (bytes / step + 1) * step;
}

static CUmemAllocationProp mapping_properties(gb_device *device) {
  return (CUmemAllocationProp){
      .type = CU_MEM_ALLOCATION_TYPE_PINNED,
      .location = {CU_MEM_LOCATION_TYPE_DEVICE, gb_cuda_of(device)->handle}};
}

static size_t page_bytes(gb_device *device) {
  size_t *bytes = &gb_cuda_of(device)->page_bytes;
  CUmemAllocationProp properties = mapping_properties(device);
  if (!*bytes)
    gb_cu.MemGetAllocationGranularity(bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  return *bytes ? *bytes : 2 << 20;
}

static bool map_memory(gb_device *device, CUdeviceptr address, size_t bytes, gb_error *err) {
  CUmemAllocationProp properties = mapping_properties(device);
  CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory;
  if (!GB_CU(device, err, MemCreate, &memory, bytes, &properties, 0)) return false;
  bool mapped = GB_CU(device, err, MemMap, address, bytes, 0, memory, 0);
  gb_cu.MemRelease(memory); /* the mapping keeps it */
  if (!mapped || GB_CU(device, err, MemSetAccess, address, bytes, &access, 1)) return mapped;
  gb_cu.MemUnmap(address, bytes);
  return false;
}

static bool obtain(gb_device *device, gb_block *block, gb_error *err) {
  CUdeviceptr start = 0;
  size_t margin = block->guarded ? page_bytes(device) : 0, reserved = block->bytes + 2 * margin;
  if (!(block->guarded ? GB_CU(device, err, MemAddressReserve, &start, reserved, 0, 0, 0)
                       : GB_CU(device, err, MemAlloc, &start, block->bytes)))
    return false;
  block->address = gb_address(start + margin);
  if (!block->guarded || map_memory(device, start + margin, block->bytes, err)) return true;
  gb_cu.MemAddressFree(start, reserved);
  return false;
}

static void empty_pool(gb_device *device) {
  gb_cuda *cuda = gb_cuda_of(device);
  GB_EACH (item, cuda->pool) {
    CUdeviceptr address = (CUdeviceptr)item->address;
    size_t bytes = item->bytes;
    if (item->guarded) {
      gb_cu.MemUnmap(address, bytes);
      gb_cu.MemAddressFree(address - page_bytes(device), bytes + 2 * page_bytes(device));
    } else {
      gb_cu.MemFree(address);
    }
    if (device->info.peak_bytes_per_s)
      device->zeroed_at = fmax(device->zeroed_at, gb_now()) +
                          (double)bytes / (zeroing_share * device->info.peak_bytes_per_s);
  }
  cuda->pool.count = 0;
}

bool gb_cuda_allocate(gb_device *device, size_t bytes, bool guarded, gb_block *block,
                      gb_error *err) {
  gb_cuda *cuda = gb_cuda_of(device);
  if (bytes > (size_t)device->info.memory_bytes) return gb_device_out_of_memory(device, bytes, err);
  *block = (gb_block){
      NULL, guarded ? (bytes / page_bytes(device) + 1) * page_bytes(device) : size_class(bytes),
      guarded};
  if (device->sanitized && !guarded && bytes) block->bytes = bytes;
  for (size_t i = cuda->pool.count; i-- > 0;) {
    if (cuda->pool.items[i].bytes != block->bytes || cuda->pool.items[i].guarded != guarded)
      continue;
    *block = cuda->pool.items[i];
    cuda->pool.items[i] = cuda->pool.items[--cuda->pool.count];
    return true;
  }
  if (obtain(device, block, err)) return true;
  if (err->cause != GB_CAUSE_NO_MEMORY || !gb_cuda_synchronize(device, err)) return false;
  empty_pool(device);
  return obtain(device, block, err) ||
         (err->cause == GB_CAUSE_NO_MEMORY && gb_device_out_of_memory(device, bytes, err));
}

void gb_cuda_release(gb_device *device, const gb_block *block) {
  gb_list_push(&gb_cuda_of(device)->pool, *block);
}

void gb_cuda_trim_pool(gb_device *device, size_t most) {
  const gb_cuda *cuda = gb_cuda_of(device);
  size_t bytes = 0;
  GB_EACH (item, cuda->pool) bytes += item->bytes;
  if (cuda->pool.count > MOST_POOLED_BLOCKS || bytes > most) empty_pool(device);
}
