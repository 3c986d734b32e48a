#include "runtime/tensor/npy.h"

#include "runtime/core/dtype.h"
#include "runtime/core/files.h"
#include "runtime/tensor/access.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = 6, MAX_HEADER_BYTES = 1 << 16 };

/* Where the value of `key` starts, or "" if the dictionary lacks it. */
static const char *value_of(const char *text, const char *key) {
  const char *at = strstr(text, key);
  if (!at) return "";
  at += strlen(key);
  return at + strspn(at, "'\" :");
}

static bool parse_dtype(const char *descr, gb_npy_header *header, gb_error *err) {
  static const struct {
    char code;
    const char *name;
  } kinds[] = {{'c', "long complex"}, {'O', "object"},   {'U', "string"},    {'S', "string"},
               {'V', "raw"},          {'M', "datetime"}, {'m', "timedelta"}, {'f', "long double"}};
  if (*descr == '[') return gb_fail(err, "it holds a structured dtype, which a tensor cannot");
  size_t length = strcspn(descr, "'\"");
  if (length < 2 || !strchr("<>|=", *descr)) return gb_fail(err, "its header has no dtype");
  header->big_endian = *descr == '>';
  for (int dtype = 0; dtype < GB_DTYPE_COUNT; dtype++) {
    const char *code = gb_dtype_numpy(dtype);
    header->dtype = dtype;
    if (code && length == 1 + strlen(code) && gb_starts_with(descr + 1, code)) return true;
  }
  const char *name = "unknown";
  for (size_t i = 0; i < GB_COUNT(kinds); i++)
    if (kinds[i].code == descr[1]) name = kinds[i].name;
  return gb_fail(err, "it holds the %s dtype '%.*s', which a tensor cannot", name,
                 (int)(length < 20 ? length : 20), descr);
}

static bool parse_shape(const char *at, bool fortran, gb_layout *layout, gb_error *err) {
  int64_t shape[GB_MAX_RANK];
  int rank = 0;
  if (*at++ != '(') return gb_fail(err, "its header has no shape");
  while (*(at += strspn(at, ", L")) != ')') {
    char *end;
    if (rank == GB_MAX_RANK) return gb_fail(err, "it has more than %d dimensions", GB_MAX_RANK);
    shape[rank++] = strtoll(at, &end, 10);
    if (end == at) return gb_fail(err, "its header has a malformed shape");
    at = end;
  }
  if (!gb_layout_make(layout, rank, shape, NULL, err)) return false;
  int64_t stride = 1;
  for (int d = 0; fortran && d < rank; stride *= shape[d++]) layout->strides[d] = stride;
  return true;
}

bool gb_npy_parse_header(const char *text, gb_npy_header *header, gb_error *err) {
  const char *order = value_of(text, "fortran_order");
  bool fortran = gb_starts_with(order, "True");
  if (!parse_dtype(value_of(text, "descr"), header, err)) return false;
  if (!fortran && !gb_starts_with(order, "False"))
    return gb_fail(err, "its header has no fortran_order");
  return parse_shape(value_of(text, "shape"), fortran, &header->layout, err);
}

static bool read_header(FILE *file, gb_npy_header *header, gb_error *err) {
  unsigned char start[MAGIC_BYTES + 2] = {0};
  if (fread(start, sizeof start, 1, file) != 1 || memcmp(start, magic, MAGIC_BYTES) != 0)
    return gb_fail(err, "%s",
                   memcmp(start, "PK", 2)
                       ? "it is not a .npy file"
                       : "it is an .npz archive; save one array with numpy.save");
  int version = start[MAGIC_BYTES];
  if (version < 1 || version > 3) return gb_fail(err, ".npy version %d is not known", version);
  uint32_t length = 0;
  if (fread(&length, version == 1 ? 2 : 4, 1, file) != 1 || length > MAX_HEADER_BYTES)
    return gb_fail(err, "its header is cut short or over %d bytes", MAX_HEADER_BYTES);
  char *text = gb_alloc(length + 1, 1);
  bool ok = fread(text, 1, length, file) == length ? gb_npy_parse_header(text, header, err)
                                                   : gb_fail(err, "its header is cut short");
  free(text);
  return ok;
}

static void swap_bytes(const gb_tensor *tensor) {
  gb_dtype dtype = gb_part_dtype(tensor->view.dtype);
  for (int64_t i = 0, count = gb_view_values(&tensor->view); i < count; i++) {
    uint64_t swapped = __builtin_bswap64(gb_load_bits(dtype, tensor->view.data, i));
    gb_store_bits(dtype, tensor->view.data, i, swapped >> (64 - 8 * gb_dtype_bytes(dtype)));
  }
}

/* NumPy takes any byte but 0 for true. */
static void normalize_bools(const gb_tensor *tensor) {
  char *bytes = tensor->view.data;
  for (int64_t i = 0, count = gb_tensor_count(tensor); i < count; i++)
    bytes[i] = (char)(bytes[i] != 0);
}

static bool read_array(gb_heap *heap, FILE *file, gb_tensor *tensor, gb_error *err) {
  gb_npy_header header;
  struct stat status;
  if (!read_header(file, &header, err)) return false;
  int64_t bytes = gb_layout_count(&header.layout) * gb_dtype_bytes(header.dtype);
  if (fstat(fileno(file), &status) != 0 || status.st_size - ftello(file) < bytes)
    return gb_fail(err, "it is cut short: shape %s needs %" PRId64 " bytes of data",
                   gb_layout_shape_text(&header.layout).text, bytes);
  gb_tensor_spec spec = {gb_cpu_device(), header.dtype, header.layout, .internal = true};
  if (!gb_tensor_make(heap, &spec, tensor, err)) return false;
  if (fread(tensor->view.data, 1, (size_t)bytes, file) != (size_t)bytes) {
    gb_tensor_release(tensor);
    return gb_fail(err, "%s", strerror(errno));
  }
  if (header.big_endian) swap_bytes(tensor);
  if (header.dtype == GB_BOOL) normalize_bools(tensor);
  return true;
}

bool gb_npy_load(gb_heap *heap, const char *path, gb_tensor *tensor, gb_error *err) {
  FILE *file = fopen(path, "rbe");
  if (!file) return gb_fail(err, "cannot load %s: %s", path, strerror(errno));
  bool ok = read_array(heap, file, tensor, err);
  fclose(file);
  return ok || gb_fail_within(err, "cannot load %s: ", path);
}

static void write_header(FILE *file, const gb_view *view) {
  gb_text text = {0};
  gb_text_printf(&text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                 gb_dtype_bytes(view->dtype) == 1 ? '|' : '<', gb_dtype_numpy(view->dtype));
  for (int d = 0; d < view->layout.rank; d++)
    gb_text_printf(&text, "%" PRId64 ", ", view->layout.shape[d]);
  gb_text_add(&text, "), }");
  while ((MAGIC_BYTES + 4 + text.length + 1) % 64) gb_text_add(&text, " ");
  int length = (int)text.length + 1;
  fprintf(file, "%s%c%c%c%c%s\n", magic, 1, 0, length & 0xFF, length >> 8, text.data);
  gb_text_free(&text);
}

bool gb_npy_save(gb_heap *heap, const gb_tensor *tensor, const char *path, gb_error *err) {
  gb_dtype dtype = tensor->view.dtype;
  if (!gb_dtype_numpy(dtype))
    return gb_fail(err, "NumPy has no %s; save a .safetensors file, or t:clone{ dtype = \"f32\" }",
                   gb_dtype_names[dtype]);
  gb_tensor host;
  if (!gb_tensor_snapshot(heap, tensor, gb_cpu_device(), dtype, &host, err)) return false;
  gb_output output;
  bool ok = gb_output_open(&output, path, err);
  if (ok) {
    write_header(output.file, &host.view);
    fwrite(host.view.data, 1, (size_t)gb_tensor_bytes(&host), output.file);
    ok = gb_output_commit(&output, err);
  }
  gb_tensor_release(&host);
  return ok;
}
