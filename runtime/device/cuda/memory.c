/* GPU memory. Freeing it in the driver waits for the device, which would break a hold and would
 * dominate small cases, so released blocks go to a pool and are handed out again in stream order.
 */
#include "runtime/device/cuda/context.h"

enum { MOST_POOLED_BLOCKS = 512 };

static GB_LIST(gb_block) pool;

/* Sizes are rounded up to one of eight steps in each doubling, so that blocks fit again. */
static size_t size_class(size_t bytes) {
  size_t step = 4096;
  while (step * 16 <= bytes && step < 32 << 20) step *= 2;
  return (bytes / step + 1) * step;
}

static CUmemAllocationProp mapping_properties(void) {
  return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                               .location = {CU_MEM_LOCATION_TYPE_DEVICE, gb_cuda.handle}};
}

static size_t page_bytes(void) {
  static size_t bytes;
  CUmemAllocationProp properties = mapping_properties();
  if (!bytes)
    gb_cu.MemGetAllocationGranularity(&bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  return bytes ? bytes : 2 << 20;
}

static bool map_memory(CUdeviceptr address, size_t bytes, gb_error *err) {
  CUmemAllocationProp properties = mapping_properties();
  CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle memory;
  if (!GB_CU(err, MemCreate, &memory, bytes, &properties, 0)) return false;
  bool mapped = GB_CU(err, MemMap, address, bytes, 0, memory, 0);
  gb_cu.MemRelease(memory); /* the mapping keeps it */
  if (!mapped || GB_CU(err, MemSetAccess, address, bytes, &access, 1)) return mapped;
  gb_cu.MemUnmap(address, bytes);
  return false;
}

static bool obtain(gb_block *block, gb_error *err) {
  CUdeviceptr start = 0;
  size_t margin = block->guarded ? page_bytes() : 0, reserved = block->bytes + 2 * margin;
  if (!(block->guarded ? GB_CU(err, MemAddressReserve, &start, reserved, 0, 0, 0)
                       : GB_CU(err, MemAlloc, &start, block->bytes)))
    return false;
  block->address = gb_address(start + margin);
  if (!block->guarded || map_memory(start + margin, block->bytes, err)) return true;
  gb_cu.MemAddressFree(start, reserved);
  return false;
}

static void empty_pool(void) {
  for (size_t i = 0; i < pool.count; i++) {
    CUdeviceptr address = (CUdeviceptr)pool.items[i].address;
    size_t bytes = pool.items[i].bytes;
    if (pool.items[i].guarded) {
      gb_cu.MemUnmap(address, bytes);
      gb_cu.MemAddressFree(address - page_bytes(), bytes + 2 * page_bytes());
    } else {
      gb_cu.MemFree(address);
    }
  }
  pool.count = 0;
}

bool gb_cuda_allocate(gb_device *device, size_t bytes, bool guarded, gb_block *block,
                      gb_error *err) {
  if (bytes > (size_t)device->info.memory_bytes) return gb_device_out_of_memory(device, bytes, err);
  *block = (gb_block){NULL, guarded ? (bytes / page_bytes() + 1) * page_bytes() : size_class(bytes),
                      guarded};
  if (device->sanitized && !guarded && bytes) block->bytes = bytes;
  for (size_t i = pool.count; i-- > 0;) {
    if (pool.items[i].bytes != block->bytes || pool.items[i].guarded != guarded) continue;
    *block = pool.items[i];
    pool.items[i] = pool.items[--pool.count];
    return true;
  }
  if (obtain(block, err)) return true;
  if (err->cause != GB_CAUSE_NO_MEMORY || !gb_cuda_synchronize(device, err)) return false;
  empty_pool();
  return obtain(block, err) ||
         (err->cause == GB_CAUSE_NO_MEMORY && gb_device_out_of_memory(device, bytes, err));
}

void gb_cuda_release(gb_device *device, const gb_block *block) { gb_list_push(&pool, *block); }

void gb_cuda_trim_pool(gb_device *device) {
  size_t bytes = 0;
  for (size_t i = 0; i < pool.count; i++) bytes += pool.items[i].bytes;
  if (pool.count > MOST_POOLED_BLOCKS || bytes > (size_t)device->info.memory_bytes / 8)
    empty_pool();
}
