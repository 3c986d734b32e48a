#include "runtime/tensor/safetensors.h"

#include "runtime/core/dtype.h"
#include "runtime/core/hash.h"
#include "runtime/core/names.h"
#include "runtime/tensor/access.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool find_dtype(const char *name, gb_dtype *dtype) {
  for (int i = 0; i < GB_DTYPE_COUNT; i++) {
    *dtype = i;
    if (gb_dtype_safetensors(i) && strcmp(gb_dtype_safetensors(i), name) == 0) return true;
  }
  return false;
}

static bool is_list_of_sizes(const json_t *list) {
  for (size_t i = 0; i < json_array_size(list); i++)
    if (!json_is_integer(json_array_get(list, i)) ||
        json_integer_value(json_array_get(list, i)) < 0)
      return false;
  return json_is_array(list);
}

static uint64_t size_at(const json_t *list, size_t index) {
  return (uint64_t)json_integer_value(json_array_get(list, index));
}

/* A dtype that is not known here has to be taken at its word. */
static bool check_bytes(const gb_safetensors_entry *entry, gb_error *err) {
  gb_dtype dtype;
  if (!find_dtype(entry->dtype, &dtype)) return true;
  uint64_t needed = (uint64_t)gb_dtype_bytes(dtype);
  for (size_t d = 0; d < json_array_size(entry->shape); d++)
    if (__builtin_mul_overflow(needed, size_at(entry->shape, d), &needed))
      return gb_fail(err, "the size of its shape overflows");
  if (dtype == GB_E2M1X2) needed = needed / 2 + needed % 2;
  return needed == entry->bytes ||
         gb_fail(err, "its dtype and shape need %" PRIu64 " bytes, but its data_offsets span %zu",
                 needed, entry->bytes);
}

static bool parse_entry(json_t *fields, const char *data, size_t size, gb_safetensors_entry *entry,
                        gb_error *err) {
  const json_t *offsets = json_object_get(fields, "data_offsets");
  entry->dtype = gb_json_get_text(fields, "dtype");
  entry->shape = json_object_get(fields, "shape");
  if (!*entry->dtype) return gb_fail(err, "it has no dtype");
  if (!is_list_of_sizes(entry->shape)) return gb_fail(err, "its shape is not a list of sizes");
  uint64_t begin = size_at(offsets, 0), end = size_at(offsets, 1);
  if (!is_list_of_sizes(offsets) || json_array_size(offsets) != 2 || end < begin)
    return gb_fail(err, "its data_offsets are not a start and an end");
  if (end > size)
    return gb_fail(err, "it ends %" PRIu64 " bytes into data of %zu; the file may be cut short",
                   end, size);
  entry->data = data + begin;
  entry->bytes = end - begin;
  return check_bytes(entry, err);
}

static int by_place(const void *first, const void *second) {
  const gb_safetensors_entry *a = first, *b = second;
  if (a->data != b->data) return a->data < b->data ? -1 : 1;
  return a->bytes != b->bytes ? (a->bytes < b->bytes ? -1 : 1) : strcmp(a->key, b->key);
}

/* The format leaves no byte over, which is all that shows a header's length to be a little short.
 */
static bool check_tiling(gb_safetensors_entries *entries, const char *data, size_t size,
                         gb_error *err) {
  const char *end = data;
  if (entries->count) qsort(entries->items, entries->count, sizeof *entries->items, by_place);
  GB_EACH (entry, *entries) {
    if (entry->data < end)
      return gb_fail(err, "tensors '%.200s' and '%.200s' overlap", entry[-1].key, entry->key);
    if (entry->data > end) return gb_fail(err, "there is a gap before tensor '%.200s'", entry->key);
    end += entry->bytes;
  }
  return end == data + size ||
         gb_fail(err, "its header accounts for %td bytes of data, but %zu follow", end - data,
                 size);
}

static bool parse_length(const char *bytes, size_t size, uint64_t *length, gb_error *err) {
  static const char pointer[] = "version https://git-lfs";
  if (size < sizeof *length) return gb_fail(err, "it is cut short: it has only %zu bytes", size);
  if (size >= strlen(pointer) && memcmp(bytes, pointer, strlen(pointer)) == 0)
    return gb_fail(err, "it is a Git LFS pointer; fetch the file itself with git lfs pull");
  memcpy(length, bytes, sizeof *length);
  if (size > sizeof *length && !strchr("{ \t\r\n", bytes[sizeof *length]))
    return gb_fail(err, "it is not a .safetensors file");
  if (*length > GB_SAFETENSORS_MAX_HEADER)
    return gb_fail(err, "its header claims %" PRIu64 " bytes, and the limit is %d MiB", *length,
                   GB_SAFETENSORS_MAX_HEADER >> 20);
  return *length <= size - sizeof *length ||
         gb_fail(err, "it is cut short: its header claims %" PRIu64 " bytes, but %zu follow",
                 *length, size - sizeof *length);
}

static json_t *parse_header(const char *at, const char *end, json_error_t *fault) {
  static const char nul[] = "\\u0000";
  gb_text text = {0};
  for (size_t step; at < end; at += step) {
    bool is_nul = (size_t)(end - at) >= strlen(nul) && memcmp(at, nul, strlen(nul)) == 0;
    step = is_nul ? strlen(nul) : *at == '\\' && at + 1 < end ? 2 : 1;
    gb_text_put(&text, is_nul ? GB_SAFETENSORS_NUL : at,
                is_nul ? strlen(GB_SAFETENSORS_NUL) : step);
  }
  json_t *header = json_loadb(gb_text_get(&text), text.length, JSON_REJECT_DUPLICATES, fault);
  gb_text_free(&text);
  return header;
}

bool gb_safetensors_parse(gb_safetensors *file, const char *bytes, size_t size, gb_error *err) {
  uint64_t length;
  json_error_t fault;
  if (!parse_length(bytes, size, &length, err)) return false;
  file->header = parse_header(bytes + sizeof length, bytes + sizeof length + length, &fault);
  if (!file->header)
    return gb_fail(err, "its header of %" PRIu64 " bytes is malformed: %s", length, fault.text);
  if (!json_is_object(file->header)) return gb_fail(err, "its header is not a JSON object");
  const char *data = bytes + sizeof length + length;
  size_t data_bytes = size - sizeof length - length;
  GB_JSON_MEMBERS (key, fields, file->header) {
    gb_safetensors_entry entry = {key};
    if (strcmp(key, GB_SAFETENSORS_METADATA) == 0) continue;
    if (!parse_entry(fields, data, data_bytes, &entry, err))
      return gb_fail_within(err, "tensor '%.200s': ", key);
    gb_list_push(&file->entries, entry);
  }
  if (!check_tiling(&file->entries, data, data_bytes, err)) return false;
  file->positions = json_object();
  GB_EACH (entry, file->entries)
    gb_json_set_integer(file->positions, entry->key, (int64_t)entry_index);
  return true;
}

static bool map_file(gb_safetensors *file, int descriptor, gb_error *err) {
  struct stat status;
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
    return gb_fail(err, "it is not a regular file");
  if (!status.st_size) return gb_fail(err, "it is empty");
  void *mapping = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (mapping == MAP_FAILED) return gb_fail(err, "it cannot be mapped: %s", strerror(errno));
  file->mapping = mapping;
  file->mapped_bytes = (size_t)status.st_size;
  return true;
}

bool gb_safetensors_open(gb_safetensors *file, const char *path, gb_error *err) {
  /* Opening a pipe would otherwise wait for a writer. */
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return gb_fail(err, "%s", strerror(errno));
  bool mapped = map_file(file, descriptor, err);
  close(descriptor);
  return mapped && gb_safetensors_parse(file, file->mapping, file->mapped_bytes, err);
}

void gb_safetensors_close(gb_safetensors *file) {
  if (file->mapping) munmap(file->mapping, file->mapped_bytes);
  json_decref(file->header);
  json_decref(file->positions);
  gb_list_free(&file->entries);
  *file = (gb_safetensors){0};
}

const gb_safetensors *gb_safetensors_cached(gb_safetensors_cache *cache, const char *path,
                                            gb_error *err) {
  gb_stamp stamp = gb_file_stamp(path);
  for (size_t i = 0; i < GB_COUNT(cache->kept); i++)
    if (cache->kept[i].stamp.is_settled && cache->kept[i].stamp.hash == stamp.hash)
      return &cache->kept[i].file;
  struct gb_kept_safetensors *slot = &cache->kept[cache->next++ % GB_COUNT(cache->kept)];
  gb_safetensors_close(&slot->file);
  bool ok = gb_safetensors_open(&slot->file, path, err);
  slot->stamp = ok ? stamp : (gb_stamp){0};
  return ok ? &slot->file : NULL;
}

void gb_safetensors_cache_free(gb_safetensors_cache *cache) {
  for (size_t i = 0; i < GB_COUNT(cache->kept); i++) gb_safetensors_close(&cache->kept[i].file);
  *cache = (gb_safetensors_cache){0};
}

static void refuse_key(const gb_safetensors_entries *entries, const char *key, gb_error *err) {
  enum { MOST_NEAREST = 5, MOST_LISTED = 16 };
  const char **keys = gb_alloc(entries->count, sizeof *keys);
  for (size_t i = 0; i < entries->count; i++) keys[i] = entries->items[i].key;
  if (key) gb_names_sort_by_nearness(key, keys, entries->count);
  size_t most = key ? MOST_NEAREST : MOST_LISTED;
  gb_text list = {0};
  for (size_t i = 0; i < entries->count && i < most; i++)
    gb_text_printf(&list, "%s'%.200s'", i ? ", " : "", keys[i]);
  if (key)
    gb_fail(err, "it has no key '%.200s'; the nearest of its %zu: %s", key, entries->count,
            gb_text_get(&list));
  else
    gb_fail(err, "it holds %zu tensors, so choose one with { key = NAME }: %s%s", entries->count,
            gb_text_get(&list), entries->count > most ? ", ..." : "");
  gb_text_free(&list);
  free(keys);
}

static bool view_of(const gb_safetensors_entry *entry, gb_view *view, gb_error *err) {
  int64_t shape[GB_MAX_RANK];
  size_t rank = json_array_size(entry->shape);
  for (size_t d = 0; d < rank && d < GB_MAX_RANK; d++) shape[d] = (int64_t)size_at(entry->shape, d);
  view->data = (char *)entry->data;
  if (!find_dtype(entry->dtype, &view->dtype))
    return gb_fail(err, "gbrun has no dtype for %.40s", entry->dtype);
  if (!gb_layout_make(&view->layout, (int)rank, shape, NULL, err)) return false;
  /* The shape of an F4 counts its values. */
  return view->dtype != GB_E2M1X2 || gb_layout_converted(&(gb_view){NULL, GB_E2M1, view->layout},
                                                         GB_E2M1X2, &view->layout, err);
}

bool gb_safetensors_find(const gb_safetensors *file, const char *key, gb_stored_tensor *stored,
                         gb_error *err) {
  if (!file->entries.count) return gb_fail(err, "it holds no tensors");
  if (key ? !json_object_get(file->positions, key) : file->entries.count > 1) {
    refuse_key(&file->entries, key, err);
    return false;
  }
  const gb_safetensors_entry *entry =
      &file->entries.items[key ? gb_json_get_integer(file->positions, key) : 0];
  *stored = (gb_stored_tensor){entry->key, .bytes = entry->bytes};
  return view_of(entry, &stored->view, err) || gb_fail_within(err, "tensor '%.200s': ", entry->key);
}

uint64_t gb_stored_hash(const gb_stored_tensor *stored) {
  const gb_view *view = &stored->view;
  uint64_t form =
      gb_hash(view->dtype, view->layout.shape, sizeof(int64_t) * (size_t)view->layout.rank);
  return gb_hash(form, view->data, stored->bytes);
}

/* Other readers take any byte but 0 for true. */
static bool upload(const gb_tensor *to, const gb_stored_tensor *stored, gb_error *err) {
  gb_device *device = gb_tensor_device(to);
  gb_view bytes = {to->view.data, GB_U8, to->view.layout};
  device->epoch++;
  return device->ops->upload(device, to->view.data, stored->view.data, stored->bytes, err) &&
         (to->view.dtype != GB_BOOL ||
          gb_tensor_sweep(to, (gb_sweep){GB_SWEEP_CONVERT, .b = bytes}, NULL, err));
}

bool gb_stored_copy(gb_heap *heap, const gb_tensor *to, const gb_stored_tensor *stored,
                    gb_error *err) {
  const gb_view *from = &stored->view;
  if (!stored->bytes) return true;
  if (to->view.dtype == from->dtype) return upload(to, stored, err);
  gb_tensor staged = {0};
  bool ok = gb_tensor_make_internal(heap, gb_tensor_device(to), from->dtype, &from->layout, &staged,
                                    err) &&
            upload(&staged, stored, err) && gb_tensor_copy(heap, to, &staged, err);
  gb_tensor_release(&staged);
  return ok;
}
