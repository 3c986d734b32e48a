#include "runtime/compile/map.h"

#include "runtime/tensor/access.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

extern const gb_embedded gb_map_header;

static bool is_body(const char *code) {
  for (const char *at = code; (at = strstr(at, "return")); at++)
    if ((at == code || !gb_is_word(at[-1])) && !gb_is_word(at[strlen("return")])) return true;
  return false;
}

static bool check_name(const char *name, gb_error *err) {
  bool ok = *name && !isdigit((unsigned char)*name) && strcmp(name, "i") != 0;
  for (const char *c = name; *c; c++) ok = ok && gb_is_word(*c);
  return ok ||
         gb_fail(err, "'%.100s' cannot name an input: a name is a C identifier other than i", name);
}

static const char *wide_type(gb_dtype dtype) { return gb_is_float(dtype) ? "double" : "long long"; }

bool gb_map_source(const gb_map *map, gb_dtype dtype, gb_text *source, gb_error *err) {
  for (int i = 0; i < map->count; i++)
    if (!check_name(map->inputs[i].name, err)) return false;
  gb_text declared = {0}, passed = {0};
  for (int i = 0; i < map->count; i++) {
    const gb_map_input *input = &map->inputs[i];
    if (input->tensor)
      gb_text_printf(&declared, ", gb_input<gb_dtype(%d), %s, %d> %s", input->dtype,
                     wide_type(input->dtype), i + 1, input->name);
    else
      gb_text_printf(&declared, ", %s %s", wide_type(input->dtype), input->name);
    gb_text_printf(&passed, ", %s", input->name);
  }
  bool body = is_body(map->code);
  gb_text_printf(source,
                 "%s\n__device__ %s gb_body(long long i%s) { %s\n#line 1 \"gb.map\"\n%s\n;}\n",
                 gb_map_header.data, dtype == GB_BOOL ? "bool" : wide_type(dtype),
                 gb_text_get(&declared), body ? "" : "return", map->code);
  gb_text_printf(source,
                 "extern \"C\" __global__ void gb_map(void *gb_out, long long gb_count%s) {\n"
                 "  const long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;\n"
                 "  const gb_dtype gb_type = gb_dtype(%d);\n"
                 "  if (i < gb_count) gb_store_bits(gb_type, gb_out, i, gb_result(gb_type, "
                 "gb_body(i%s)));\n}\n",
                 gb_text_get(&declared), dtype, gb_text_get(&passed));
  gb_text_free(&declared);
  gb_text_free(&passed);
  return true;
}

/* As include/map.cuh lays it out. */
typedef struct {
  char *data;
  int64_t count;
  char *stray;
} device_input;

static bool report_stray(const gb_map *map, const gb_tensor *stray, gb_error *err) {
  uint64_t number, index;
  if (!gb_tensor_get(stray, 0, &number, err) || !gb_tensor_get(stray, 1, &index, err)) return false;
  if (!number) return true;
  const gb_map_input *input = &map->inputs[number - 1];
  return gb_fail(err, "gb.map read %s[%" PRId64 "], outside its %" PRId64 " elements", input->name,
                 (int64_t)index, gb_tensor_count(input->tensor));
}

bool gb_map_run(gb_heap *heap, gb_kernel *kernel, const gb_map *map, const gb_tensor *out,
                gb_error *err) {
  gb_device *device = kernel->device;
  gb_layout pair = gb_layout_flat(2);
  gb_tensor stray = {0}, copies[GB_MAX_MAP_INPUTS] = {0};
  device_input inputs[GB_MAX_MAP_INPUTS];
  int64_t count = gb_tensor_count(out);
  void *params[GB_MAX_MAP_INPUTS + 2] = {(void *)&out->view.data, &count};
  bool ok = gb_tensor_make_internal(heap, device, GB_I64, &pair, &stray, err) &&
            gb_tensor_sweep(&stray, (gb_sweep){GB_SWEEP_SET}, NULL, err);
  for (int i = 0; ok && i < map->count; i++) {
    const gb_tensor *tensor = map->inputs[i].tensor;
    params[i + 2] = tensor ? (void *)&inputs[i] : (void *)&map->inputs[i].bits;
    if (!tensor) continue;
    tensor->storage->read = true;
    if (gb_tensor_device(tensor) != device || !gb_layout_is_compact(&tensor->view.layout)) {
      ok = gb_tensor_snapshot(heap, tensor, device, tensor->view.dtype, &copies[i], err);
      tensor = &copies[i];
    }
    inputs[i] = (device_input){gb_device_locate(device, tensor->view.data), gb_tensor_count(tensor),
                               stray.view.data};
  }
  ok = ok &&
       gb_gpu_launch(device, &kernel->function,
                     (gb_launch){.grid = {gb_cdiv(count, 256)}, .block = {256}}, params, err) &&
       report_stray(map, &stray, err);
  for (int i = 0; i < map->count; i++) gb_tensor_release(&copies[i]);
  gb_tensor_release(&stray);
  return ok;
}
