/* The cpu device: host memory, and work that is done by the time its call returns. */
#include "runtime/device/cpu_sweep.h"
#include "runtime/device/device.h"
#include "runtime/device/error_map.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static size_t page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }
static size_t round_up(size_t bytes, size_t unit) {
  return (bytes / unit + (bytes % unit || !bytes)) * unit;
}

static char *map_between_guards(size_t bytes) {
  size_t page = page_bytes();
  char *start = mmap(NULL, bytes + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return NULL;
  if (mprotect(start + page, bytes, PROT_READ | PROT_WRITE) == 0) return start + page;
  munmap(start, bytes + 2 * page);
  return NULL;
}

/* The kernel would grant more than there is, and kill the process when it was touched. */
static size_t bytes_in_use;

static bool allocate(gb_device *device, size_t bytes, bool guarded, gb_block *block,
                     gb_error *err) {
  *block = (gb_block){NULL, round_up(bytes, guarded ? page_bytes() : GB_ALIGNMENT), guarded};
  if (bytes_in_use + block->bytes <= (size_t)device->info.memory_bytes)
    block->address =
        guarded ? map_between_guards(block->bytes) : aligned_alloc(GB_ALIGNMENT, block->bytes);
  if (!block->address) return gb_device_out_of_memory(device, bytes, err);
  bytes_in_use += block->bytes;
  return true;
}

static void release(gb_device *device, const gb_block *block) {
  bytes_in_use -= block->bytes;
  if (block->guarded)
    munmap(block->address - page_bytes(), block->bytes + 2 * page_bytes());
  else
    free(block->address);
}

static bool copy(gb_device *device, void *to, const void *from, size_t bytes, gb_error *err) {
  memcpy(to, from, bytes);
  return true;
}

static gb_tally total_of(const gb_sweep *sweep) {
  gb_tally total = gb_tally_empty();
  if (gb_sweep_has_flat_loop(sweep) && gb_cpu_flat_sweep(sweep, &total)) return total;
  bool locates = sweep->op == GB_SWEEP_LOCATE;
  if (!locates && !gb_sweep_reads_lines(sweep->op)) return gb_cpu_loop(sweep, sweep->op, false);
  for (int64_t i = 0; i < sweep->count; i++)
    (locates ? gb_sweep_locate : gb_sweep_line)(sweep, i, &total);
  return total;
}

static bool run_sweep(gb_device *device, const gb_sweep *sweep, gb_tally *tally, gb_error *err) {
  gb_tally total = total_of(sweep);
  if (tally) *tally = total;
  return true;
}

static bool nothing_to_wait_for(gb_device *device, gb_error *err) { return true; }

static void read_model_name(gb_device_info *info) {
  FILE *file = fopen("/proc/cpuinfo", "re");
  if (!file) return;
  char line[256];
  while (fgets(line, sizeof line, file))
    if (sscanf(line, "model name : %127[^\n]", info->name) == 1) break;
  fclose(file);
}

gb_device *gb_cpu_device(void) {
  static const gb_device_ops ops = {.allocate = allocate,
                                    .release = release,
                                    .upload = copy,
                                    .download = copy,
                                    .sweep = run_sweep,
                                    .synchronize = nothing_to_wait_for,
                                    .end_case = nothing_to_wait_for,
                                    .close = gb_device_detach};
  static gb_device device = {.info = {.name = "CPU"}};
  if (device.ops) return &device;
  device.ops = &ops;
  read_model_name(&device.info);
  device.info.memory_bytes = sysconf(_SC_PHYS_PAGES) * (int64_t)page_bytes();
  long l2 = sysconf(_SC_LEVEL2_CACHE_SIZE);
  device.info.l2_bytes = l2 > 0 ? l2 : 0;
  return &device;
}
