#include "runtime/compile/map.h"

#include "runtime/core/dtype.h"
#include "runtime/tensor/access.h"

#include <inttypes.h>
#include <stdio.h>

extern const gb_embedded gb_map_header, gb_map_wholes_header;

static bool check_name(const char *name, gb_error *err) {
  bool ok = *name && !isdigit((unsigned char)*name) && strcmp(name, "i") != 0;
  for (const char *c = name; *c; c++) ok = ok && gb_is_word(*c);
  return ok ||
         gb_fail(err, "'%.100s' cannot name an input: a name is a C identifier other than i", name);
}

static const char *wide_type(gb_dtype dtype) { return gb_is_float(dtype) ? "double" : "long long"; }

static bool check_dtype(gb_dtype dtype, gb_error *err) {
  return !gb_is_pair(dtype) ||
         gb_fail(err,
                 "gb.map has one value an element, and %s has two; use a real tensor with twice "
                 "the elements, and copy_from between them",
                 gb_dtype_names[dtype]);
}

bool gb_map_check(const gb_map *map, gb_error *err) {
  const gb_strings *indices = &map->code.indices;
  if (!check_dtype(map->dtype, err)) return false;
  for (int i = 0; i < map->count; i++)
    if (!check_name(map->inputs[i].name, err) || !check_dtype(map->inputs[i].dtype, err))
      return false;
  if (indices->count && indices->count != (size_t)map->layout.rank)
    return gb_fail(err, "gb.map names %zu ind%s, but its shape %s has %d dimension%s",
                   indices->count, indices->count == 1 ? "ex" : "ices",
                   gb_layout_shape_text(&map->layout).text, map->layout.rank,
                   map->layout.rank == 1 ? "" : "s");
  for (int d = 0; d < (int)indices->count; d++)
    if (gb_strings_find(indices, indices->items[d]) != d)
      return gb_fail(err, "gb.map has two indices named '%.100s'", indices->items[d]);
  for (int i = 0; i < map->count; i++)
    if (gb_strings_find(indices, map->inputs[i].name) >= 0)
      return gb_fail(err, "'%.100s' names both an index and an input", map->inputs[i].name);
  return true;
}

static void add_type(gb_text *text, const gb_map *map, int i, gb_map_inputs wholes) {
  const gb_map_input *input = &map->inputs[i];
  if (input->tensor)
    gb_text_printf(text, "gb_input<gb_dtype(%d), %s, %d, %d>", input->dtype,
                   wide_type(input->dtype), i + 1, input->tensor->view.layout.rank);
  else if (wholes >> i & 1)
    gb_text_printf(text, "gb_wholes::whole<%uU>", 1U << i);
  else
    gb_text_add(text, wide_type(input->dtype));
}

/* An index that is named i hides the flat one. */
static void add_body(gb_text *source, const gb_map *map, gb_map_inputs wholes) {
  const gb_strings *indices = &map->code.indices;
  gb_text_printf(source, "__device__ %s gb_body(long long%s",
                 map->dtype == GB_BOOL ? "bool" : wide_type(map->dtype),
                 gb_strings_find(indices, "i") < 0 ? " i" : "");
  GB_EACH (name, *indices) gb_text_printf(source, ", long long %s", *name);
  for (int i = 0; i < map->count; i++) {
    gb_text_add(source, ", ");
    add_type(source, map, i, wholes);
    gb_text_printf(source, " %s", map->inputs[i].name);
  }
  gb_text_printf(source, ") { %s\n#line 1 \"gb.map\"\n%s\n;}\n",
                 gb_map_code_mentions(&map->code, "return") ? "" : "return",
                 gb_text_get(&map->code.cuda));
}

/* It has none of the user's names, which therefore cannot hide its own. */
static void add_kernel(gb_text *source, const gb_map *map, gb_map_inputs wholes) {
  gb_text_add(source, "extern \"C\" __global__ void gb_map(void *out, long long count, "
                      "gb_shape shape");
  for (int i = 0; i < map->count; i++) {
    gb_text_add(source, ", ");
    add_type(source, map, i, wholes);
    gb_text_printf(source, " input%d", i);
  }
  gb_text_printf(source,
                 ") {\n  const long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x;\n"
                 "  const gb_dtype dtype = gb_dtype(%d);\n"
                 "  if (i < count) gb_store_bits(dtype, out, i, gb_result(dtype, gb_body(i",
                 map->dtype);
  for (size_t d = 0; d < map->code.indices.count; d++)
    gb_text_printf(source, ", shape.index(%d, %zu, i)", map->layout.rank, d);
  for (int i = 0; i < map->count; i++) gb_text_printf(source, ", input%d", i);
  gb_text_add(source, ")));\n}\n");
}

void gb_map_source(const gb_map *map, gb_text *source) {
  gb_text_printf(source, "%s\n", gb_map_header.data);
  add_body(source, map, 0);
  add_kernel(source, map, 0);
}

static gb_map_inputs whole_floats(const gb_map *map) {
  gb_map_inputs wholes = 0;
  for (int i = 0; i < map->count; i++) {
    const gb_map_input *input = &map->inputs[i];
    double value = gb_f64_of_bits(input->bits);
    if (!input->tensor && input->dtype == GB_F64 && value == trunc(value) && fabs(value) < 0x1p63 &&
        gb_map_code_mentions(&map->code, input->name))
      wholes |= 1U << i;
  }
  return wholes;
}

/* Each use is a failed assertion, which is how a compiler can be made to report it. */
bool gb_map_trial_source(const gb_map *map, gb_text *source) {
  const char *code = map->code.bare;
  gb_map_inputs wholes = whole_floats(map);
  if (!wholes || !(strpbrk(code, "/%&|^~") || strstr(code, "<<") || strstr(code, ">>")))
    return false;
  gb_text_printf(source,
                 "%s\n%s\ntemplate <unsigned INTEGERS, unsigned FRACTIONS> __device__ void "
                 "gb_note() {\n",
                 gb_map_header.data, gb_map_wholes_header.data);
  for (int i = 0; i < map->count; i++)
    if (wholes >> i & 1)
      gb_text_printf(source,
                     "  static_assert(!(INTEGERS >> %d & 1), \"<integer %d>\");\n"
                     "  static_assert(!(FRACTIONS >> %d & 1), \"<fraction %d>\");\n",
                     i, i, i, i);
  gb_text_add(source, "}\n");
  add_body(source, map, wholes);
  add_kernel(source, map, wholes);
  return true;
}

static gb_map_inputs noted(const char *log, const char *use) {
  gb_map_inputs inputs = 0;
  for (int i = 0; i < GB_MAX_MAP_INPUTS; i++) {
    char marker[32];
    snprintf(marker, sizeof marker, "<%s %d>", use, i);
    if (strstr(log, marker)) inputs |= 1U << i;
  }
  return inputs;
}

gb_map_uses gb_map_try(const gb_source *trial, const gb_build_events *events) {
  gb_compiled compiled = {0};
  gb_compile_kernel(trial, events, &compiled, GB_IGNORED);
  const char *log = gb_text_get(&compiled.log);
  gb_map_uses uses = {noted(log, "integer")};
  uses.ambiguous = noted(log, "fraction") & ~uses.integers;
  gb_compiled_free(&compiled);
  return uses;
}

void gb_map_make_integers(gb_map *map, gb_map_inputs inputs) {
  for (int i = 0; i < map->count; i++) {
    gb_map_input *input = &map->inputs[i];
    if (!(inputs >> i & 1)) continue;
    input->bits = gb_convert_bits(GB_I64, GB_F64, input->bits);
    input->dtype = GB_I64;
  }
}

/* As include/map.cuh lays them out. */
typedef struct {
  char *data;
  int64_t count;
  char *stray;
  int64_t shape[GB_MAX_RANK];
} device_input;
enum { STRAY_INPUT, STRAY_BY_DIMENSION, STRAY_INDICES, STRAY_WORDS = STRAY_INDICES + GB_MAX_RANK };
_Static_assert(GB_MAX_RANK == 8, "include/map.cuh has room for 8 dimensions");

static bool report_stray(const gb_map *map, const gb_tensor *stray, gb_error *err) {
  uint64_t words[STRAY_WORDS];
  for (int i = 0; i < STRAY_WORDS; i++)
    if (!gb_tensor_get(stray, i, &words[i], err)) return false;
  if (!words[STRAY_INPUT]) return true;
  const gb_map_input *input = &map->inputs[words[STRAY_INPUT] - 1];
  if (!words[STRAY_BY_DIMENSION])
    return gb_fail(err, "gb.map read %s[%" PRId64 "], outside its %" PRId64 " elements",
                   input->name, (int64_t)words[STRAY_INDICES], gb_tensor_count(input->tensor));
  const gb_layout *layout = &input->tensor->view.layout;
  gb_text indices = {0};
  for (int d = 0; d < layout->rank; d++)
    gb_text_printf(&indices, "%s%" PRId64, d ? ", " : "", (int64_t)words[STRAY_INDICES + d]);
  gb_fail(err, "gb.map read %s(%s), outside its shape %s", input->name, gb_text_get(&indices),
          gb_layout_shape_text(layout).text);
  gb_text_free(&indices);
  return false;
}

bool gb_map_run(gb_heap *heap, gb_kernel *kernel, const gb_map *map, const gb_tensor *out,
                gb_error *err) {
  gb_device *device = kernel->device;
  gb_layout words = gb_layout_flat(STRAY_WORDS);
  gb_tensor stray = {0}, copies[GB_MAX_MAP_INPUTS] = {0};
  device_input inputs[GB_MAX_MAP_INPUTS];
  int64_t count = gb_tensor_count(out);
  void *params[GB_MAX_MAP_INPUTS + 3] = {(void *)&out->view.data, &count,
                                         (void *)map->layout.shape};
  bool ok = gb_tensor_make_internal(heap, device, GB_I64, &words, &stray, err) &&
            gb_tensor_sweep(&stray, (gb_sweep){GB_SWEEP_SET}, NULL, err);
  for (int i = 0; ok && i < map->count; i++) {
    const gb_tensor *tensor = map->inputs[i].tensor;
    params[i + 3] = tensor ? (void *)&inputs[i] : (void *)&map->inputs[i].bits;
    if (!tensor) continue;
    if (gb_tensor_device(tensor) != device || !gb_layout_is_compact(&tensor->view.layout)) {
      ok = gb_tensor_snapshot(heap, tensor, device, tensor->view.dtype, &copies[i], err);
      tensor = &copies[i];
    }
    inputs[i] = (device_input){gb_device_locate(device, tensor->view.data), gb_tensor_count(tensor),
                               stray.view.data};
    memcpy(inputs[i].shape, map->inputs[i].tensor->view.layout.shape, sizeof inputs[i].shape);
  }
  ok = ok &&
       gb_gpu_launch(device, &kernel->function,
                     (gb_launch){.grid = {gb_cdiv(count, 256)}, .block = {256}}, params, err) &&
       report_stray(map, &stray, err);
  for (int i = 0; i < map->count; i++) gb_tensor_release(&copies[i]);
  gb_tensor_release(&stray);
  return ok;
}
