#include "runtime/compare/sorted.h"

#include "runtime/device/gpu.h"
#include "runtime/device/sort.h"
#include "runtime/tensor/access.h"

extern const gb_builtin gb_sort_kernels;

static bool pass_on_gpu(gb_device *device, gb_sort_pass *pass, gb_error *err) {
  gb_launch walk = {.grid = {pass->segments / GB_SORT_WARPS}, .block = {GB_SORT_DIGITS}},
            scan = {.grid = {GB_SORT_DIGITS}, .block = {32}};
  void *params[] = {pass};
  return gb_builtin_launch(device, &gb_sort_kernels, "gb_sort_count", walk, params, err) &&
         gb_builtin_launch(device, &gb_sort_kernels, "gb_sort_scan", scan, params, err) &&
         gb_builtin_launch(device, &gb_sort_kernels, "gb_sort_move", walk, params, err);
}

static void pass_on_host(const gb_sort_pass *pass) {
  int64_t next[GB_SORT_DIGITS + 1] = {0};
  for (int64_t i = 0; i < pass->count; i++)
    next[gb_sort_digit(pass, gb_load_bits(pass->dtype, pass->from, i)) + 1]++;
  for (int digit = 1; digit < GB_SORT_DIGITS; digit++) next[digit] += next[digit - 1];
  for (int64_t i = 0; i < pass->count; i++) {
    uint64_t bits = gb_load_bits(pass->dtype, pass->from, i);
    gb_store_bits(pass->dtype, pass->to, next[gb_sort_digit(pass, bits)]++, bits);
  }
}

bool gb_sorted_copy(gb_heap *heap, const gb_tensor *from, gb_device *device, gb_tensor *copy,
                    gb_error *err) {
  gb_sort_pass pass = {.dtype = from->view.dtype, .count = gb_tensor_count(from)};
  pass.segments = gb_min(GB_SORT_MAX_SEGMENTS, (pass.count / 8192 + 1) * GB_SORT_WARPS);
  pass.length = gb_cdiv(pass.count, 32 * pass.segments) * 32;
  gb_layout table = gb_layout_flat(device->gpu ? GB_SORT_DIGITS * (pass.segments + 1) : 0);
  gb_tensor spare = {0}, places = {0};
  bool ok = gb_tensor_snapshot(heap, from, device, pass.dtype, copy, err) &&
            gb_tensor_make_internal(heap, device, pass.dtype, &from->view.layout, &spare, err) &&
            gb_tensor_make_internal(heap, device, GB_U64, &table, &places, err);
  pass.places = (uint64_t *)places.view.data;
  for (; ok && pass.byte < gb_dtype_bytes(pass.dtype); pass.byte++) {
    gb_tensor unsorted = *copy;
    *copy = spare;
    spare = unsorted;
    pass.from = spare.view.data;
    pass.to = copy->view.data;
    if (device->gpu)
      ok = pass_on_gpu(device, &pass, err);
    else
      pass_on_host(&pass);
  }
  gb_tensor_release(&spare);
  gb_tensor_release(&places);
  return ok;
}
