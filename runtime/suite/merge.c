#include "runtime/suite/merge.h"

#include "runtime/core/files.h"

static int64_t shard_field(const gb_part *part, const char *key) {
  return gb_json_get_integer(json_object_get(part->results.header, "shard"), key);
}

bool gb_part_is_finished(const gb_results *part, gb_error *err) {
  if (json_object_get(part->header, "interrupted")) return gb_fail(err, "it was interrupted");
  return !gb_json_get_flag(part->header, "cut_short") ||
         gb_fail(err, "it ended before all its cases had run");
}

static bool check_alike(const gb_part *first, const gb_part *other, gb_error *err) {
  const json_t *a = first->results.header, *b = other->results.header,
               *devices = json_object_get(b, "devices");
  if (shard_field(first, "count") != shard_field(other, "count"))
    return gb_fail(err, "one is of %lld shards and the other of %lld",
                   (long long)shard_field(first, "count"), (long long)shard_field(other, "count"));
  if (!gb_json_has(a, "options", gb_json_get_text(b, "options")))
    return gb_fail(err, "their options differ: [%.1500s] and [%.1500s]",
                   gb_json_get_text(a, "options"), gb_json_get_text(b, "options"));
  if (json_array_size(json_object_get(a, "devices")) != json_array_size(devices))
    return gb_fail(err, "they ran on different numbers of devices");
  GB_JSON_EACH (device, a, "devices") {
    const char *name = gb_json_get_text(json_array_get(devices, device_index), "name");
    if (!gb_json_has(device, "name", name))
      return gb_fail(err, "one ran on %s and the other on %s", gb_json_get_text(device, "name"),
                     name);
  }
  if (json_object_get(a, "commit") && json_object_get(b, "commit") &&
      !gb_json_has(a, "commit", gb_json_get_text(b, "commit")))
    return gb_fail(err, "they ran on different commits");
  return gb_json_has(a, "plan", gb_json_get_text(b, "plan")) ||
         gb_fail(err, "their scripts or lists of cases differ");
}

/* Shards may run in other folders, so a file goes by its path from the first script's. `seen` keeps
 * each file's hash and the first shard that read it. */
static bool check_files(const gb_part *parts, size_t index, json_t *seen, gb_error *err) {
  json_t *files = json_object_get(parts[index].results.header, "files");
  const char *script = json_object_iter_key(json_object_iter(files));
  size_t root = script ? (size_t)(gb_path_name(script) - script) : 0;
  GB_JSON_MEMBERS (path, hash, files) {
    const char *name = script && strncmp(path, script, root) == 0 ? path + root : path;
    const json_t *first = json_object_get(seen, name);
    if (!first)
      json_object_set_new(seen, name,
                          json_pack("{sO sI}", "hash", hash, "part", (json_int_t)index));
    else if (!json_equal(json_object_get(first, "hash"), hash))
      return gb_fail(err, "%s and %s do not match: %s differs",
                     parts[gb_json_get_integer(first, "part")].name, parts[index].name, path);
  }
  return true;
}

static bool check_none_missing(const gb_part *parts, size_t count, gb_error *err) {
  int64_t shards = shard_field(parts, "count");
  gb_text missing = {0};
  for (int64_t index = 0; index < shards && missing.length < 1000; index++) {
    size_t i = 0;
    while (i < count && shard_field(&parts[i], "index") != index) i++;
    if (i == count)
      gb_text_printf(&missing, "%s%lld/%lld", missing.length ? ", " : "", (long long)index,
                     (long long)shards);
  }
  bool ok = !missing.length ||
            gb_fail(err, "missing shard%s: %s", strchr(missing.data, ',') ? "s" : "", missing.data);
  gb_text_free(&missing);
  return ok;
}

static bool check_shards(const gb_part *parts, size_t count, gb_error *err) {
  json_t *seen = json_object();
  size_t checked = 0;
  while (checked < count && check_files(parts, checked, seen, err)) checked++;
  json_decref(seen);
  if (checked < count) return false;
  for (size_t i = 0; i < count; i++) {
    int64_t index = shard_field(&parts[i], "index");
    if (index < 0 || index >= shard_field(&parts[i], "count"))
      return gb_fail(err, "%s is not a shard: it was run without --shard", parts[i].name);
    if (!gb_part_is_finished(&parts[i].results, err))
      return gb_fail_within(err, "%s is not whole: ", parts[i].name);
    if (!check_alike(parts, &parts[i], err))
      return gb_fail_within(err, "%s and %s do not match: ", parts->name, parts[i].name);
    for (size_t j = 0; j < i; j++)
      if (shard_field(&parts[j], "index") == index)
        return gb_fail(err, "shard %lld/%lld is repeated: %s and %s", (long long)index,
                       (long long)shard_field(parts, "count"), parts[j].name, parts[i].name);
  }
  return check_none_missing(parts, count, err);
}

static void merge_headers(const gb_part *parts, size_t count, gb_merge_kind kind, json_t *header) {
  static const char *const lists[] = {"problems", "warnings"};
  json_object_update_new(header, json_deep_copy(parts->results.header));
  json_object_del(header, "shard");
  for (size_t i = 1; i < count; i++) {
    json_t *other = parts[i].results.header;
    for (size_t l = 0; l < GB_COUNT(lists); l++)
      GB_JSON_EACH (text, other, lists[l])
        if (json_is_string(text)) gb_json_note(header, lists[l], "%s", json_string_value(text));
    if (kind != GB_MERGE_SHARDS)
      json_array_extend(json_object_get(header, "devices"), json_object_get(other, "devices"));
    json_object_update(json_object_get(header, "files"), json_object_get(other, "files"));
    json_object_set(header, "interrupted", json_object_get(other, "interrupted"));
    json_object_set(header, "cut_short", json_object_get(other, "cut_short"));
    if (kind == GB_MERGE_SPREAD && !json_object_get(header, "cut_short") &&
        !gb_json_has(header, "plan", gb_json_get_text(other, "plan")))
      gb_json_note(header, "problems",
                   "the scripts list other cases on device %zu than on device 0, so --spread may "
                   "have left some out",
                   i);
    gb_json_set_number(
        header, "seconds",
        fmax(gb_json_get_number(header, "seconds"), gb_json_get_number(other, "seconds")));
  }
}

typedef struct {
  gb_cursor cursor; /* it has no record at the end */
  int64_t order;
} feed;

static void advance(feed *f) {
  if (gb_cursor_next(&f->cursor))
    f->order = gb_json_get_integer(gb_cursor_record(&f->cursor), "order");
}

static feed *earliest(feed *feeds, size_t count) {
  feed *first = NULL;
  for (size_t i = 0; i < count; i++)
    if (feeds[i].cursor.record && (!first || feeds[i].order < first->order)) first = &feeds[i];
  return first;
}

bool gb_merge(const gb_part *parts, size_t count, gb_merge_kind kind, bool keep_order,
              gb_results *merged, gb_error *err) {
  if (!gb_results_make(merged, err) ||
      (kind == GB_MERGE_SHARDS && !check_shards(parts, count, err)))
    return false;
  merge_headers(parts, count, kind, merged->header);
  feed *feeds = gb_alloc(count, sizeof(feed)), *next;
  for (size_t i = 0; i < count; i++) {
    feeds[i].cursor = gb_cursor_over(&parts[i].results, 0, parts[i].results.size);
    advance(&feeds[i]);
  }
  const feed *last = NULL;
  json_t *last_id = NULL;
  for (int64_t last_order = 0; (next = earliest(feeds, count)); advance(next)) {
    /* Every part reports a script that failed to load. */
    json_t *record = next->cursor.record, *id = json_object_get(record, "id");
    if (kind != GB_MERGE_COPIES && last != next && next->order == last_order &&
        json_equal(id, last_id))
      continue;
    json_decref(last_id);
    last_id = json_incref(id);
    if (kind != GB_MERGE_SHARDS) gb_json_set_integer(record, "device", next - feeds);
    if (!keep_order) json_object_del(record, "order");
    gb_results_add(merged, record);
    last = next;
    last_order = next->order;
  }
  json_decref(last_id);
  free(feeds);
  return gb_results_check(merged, err);
}
