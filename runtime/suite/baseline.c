#include "runtime/suite/baseline.h"

#include "runtime/core/hash.h"
#include "runtime/core/units.h"

#include <math.h>

static uint64_t key_of(const json_t *record, const json_t *device) {
  return gb_hash_text(gb_hash_text(gb_hash_text(0, gb_json_get_text(device, "name")),
                                   gb_json_get_text(record, "script")),
                      gb_json_get_text(record, "id"));
}

static int by_key(const void *a, const void *b) {
  const gb_baseline_case *x = a, *y = b;
  return x->key != y->key ? (x->key > y->key) - (x->key < y->key)
                          : (x->at > y->at) - (x->at < y->at);
}

bool gb_baseline_load(gb_baseline *baseline, const char *path, double tolerance, gb_error *err) {
  *baseline = (gb_baseline){path, tolerance};
  if (!gb_results_load(&baseline->results, path, err)) return false;
  GB_EACH_CASE (c, &baseline->results) {
    const json_t *record =
        gb_cursor_is_plain(&c) || c.status >= GB_ERROR ? NULL : gb_cursor_record(&c);
    if (json_array_size(json_object_get(record, "measurements")))
      gb_list_push(&baseline->index,
                   (gb_baseline_case){key_of(record, gb_results_device(&baseline->results, record)),
                                      c.lines.line_at, gb_json_get_integer(record, "device")});
  }
  if (baseline->index.count)
    qsort(baseline->index.items, baseline->index.count, sizeof(gb_baseline_case), by_key);
  return true;
}

void gb_baseline_free(gb_baseline *baseline) {
  gb_results_free(&baseline->results);
  gb_list_free(&baseline->index);
}

bool gb_baseline_check_device(const gb_baseline *baseline, const json_t *device, gb_error *err) {
  const char *theirs = "no device", *ours = gb_json_get_text(device, "name");
  GB_JSON_EACH (other, baseline->results.header, "devices")
    if (strcmp(theirs = gb_json_get_text(other, "name"), ours) == 0) return true;
  return gb_fail(err, "%s was measured on %s and cannot be compared with %s", baseline->path,
                 theirs, ours);
}

/* Of several devices of one model, the one of the same number is preferred. */
static gb_baseline_case *find(gb_baseline *baseline, const json_t *record, const json_t *device) {
  uint64_t key = key_of(record, device);
  size_t low = 0, high = baseline->index.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (baseline->index.items[middle].key < key)
      low = middle + 1;
    else
      high = middle;
  }
  gb_baseline_case *found = NULL;
  for (; low < baseline->index.count && baseline->index.items[low].key == key; low++) {
    gb_baseline_case *c = &baseline->index.items[low];
    c->seen = true;
    if (!found || c->device == baseline->first_device + gb_json_get_integer(record, "device"))
      found = c;
  }
  return found;
}

static void note_difference(json_t *change, const char *label, const json_t *was, const json_t *now,
                            const char *key) {
  const json_t *old_value = json_object_get(was, key), *new_value = json_object_get(now, key);
  if (!old_value || !new_value || json_equal(old_value, new_value)) return;
  gb_text text = {0};
  gb_text_printf(&text, "%s ", label);
  gb_json_add_plain(&text, old_value);
  gb_text_add(&text, " → ");
  gb_json_add_plain(&text, new_value);
  gb_json_note(change, "differences", "%s", text.data);
  gb_text_free(&text);
}

static void note_differences(json_t *change, const json_t *was, const json_t *now) {
  static const char *const fields[][2] = {{"kernel", "name"},
                                          {"registers", "registers"},
                                          {"spill bytes", "spill_bytes"},
                                          {"shared bytes", "shared_bytes"},
                                          {"occupancy", "occupancy"},
                                          {"machine code", "code_hash"}};
  const json_t *old_kernels = json_object_get(was, "kernels"),
               *old_gpu = json_object_get(was, "gpu"), *gpu = json_object_get(now, "gpu");
  size_t old_count = json_array_size(old_kernels),
         count = json_array_size(json_object_get(now, "kernels"));
  if (old_count != count)
    gb_json_note(change, "differences", "kernels %zu → %zu", old_count, count);
  GB_JSON_EACH (kernel, now, "kernels")
    for (size_t i = 0; i < GB_COUNT(fields); i++)
      note_difference(change, fields[i][0], json_array_get(old_kernels, kernel_index), kernel,
                      fields[i][1]);
  static const char *const clocks[][2] = {{"SM clock", "sm_clock_hz"},
                                          {"memory clock", "memory_clock_hz"}};
  for (size_t i = 0; i < GB_COUNT(clocks); i++) {
    double before = gb_json_get_number(old_gpu, clocks[i][1]),
           after = gb_json_get_number(gpu, clocks[i][1]);
    if (fabs(after / before - 1) > 0.01)
      gb_json_note(change, "differences", "%s %s → %s", clocks[i][0],
                   gb_quantity_of(before, "Hz").text, gb_quantity_of(after, "Hz").text);
  }
  note_difference(change, "driver", old_gpu, gpu, "driver");
}

/* In logarithms, so that no interval is too wide for some slowdown to be beyond it. */
static double log_half_width(const json_t *measurement) {
  double half = log1p(gb_relative_half_width(measurement));
  return isfinite(half) ? half : 0;
}

static json_t *change_between(const json_t *was, const json_t *now, double tolerance) {
  double before = gb_json_get_number(was, "median"), after = gb_json_get_number(now, "median");
  double ratio = fmax(after, 1e-12) / fmax(before, 1e-12),
         half = hypot(log_half_width(was), log_half_width(now));
  double tick = fmax(0, fmax(gb_json_get_number(was, "tick"), gb_json_get_number(now, "tick")));
  bool real = fabs(ratio - 1) > tolerance / 100 && fabs(log(ratio)) > half &&
              fabs(after - before) > 2.001 * tick;
  json_t *change = json_pack("{ss}", "verdict",
                             !real       ? "unchanged"
                             : ratio > 1 ? "regressed"
                                         : "improved");
  gb_json_set_number(change, "median", before);
  gb_json_set_number(change, "change", ratio - 1);
  gb_json_set_number(change, "change_lo", ratio * exp(-half) - 1);
  gb_json_set_number(change, "change_hi", ratio * exp(half) - 1);
  note_differences(change, was, now);
  return change;
}

static const char regressed_prefix[] = "slower than the baseline: ";

static bool judge_measurement(const gb_baseline *baseline, json_t *record, const json_t *was,
                              json_t *now, bool gate) {
  const char *name = gb_json_get_text(now, "name");
  char message[1024];
  if (!gb_json_has(was, "timer", gb_json_get_text(now, "timer"))) {
    snprintf(message, sizeof message,
             "'%.300s' was timed by %.40s in the baseline and by %.40s now; times from different "
             "timers cannot be compared",
             name, gb_json_get_text(was, "timer"), gb_json_get_text(now, "timer"));
    gb_record_demote(record, GB_ERROR, message);
    return false;
  }
  json_t *change = change_between(was, now, baseline->tolerance);
  json_object_set_new(now, "baseline", change);
  if (!gb_json_has(change, "verdict", "regressed")) return false;
  snprintf(message, sizeof message, "%s'%.300s' (%.40s) took %s, from %s (%+.2f %%)",
           regressed_prefix, name, gb_json_get_text(now, "mode"),
           gb_seconds_text(gb_json_get_number(now, "median")).text,
           gb_seconds_text(gb_json_get_number(was, "median")).text,
           100 * gb_json_get_number(change, "change"));
  if (gate)
    gb_record_demote(record, GB_MISS, message);
  else
    gb_json_set_text(change, "verdict", "unconfirmed");
  return true;
}

bool gb_baseline_judge(gb_baseline *baseline, json_t *record, const json_t *device, bool gate) {
  const gb_baseline_case *found = json_array_size(json_object_get(record, "measurements"))
                                      ? find(baseline, record, device)
                                      : NULL;
  json_t *old = found ? gb_results_read(&baseline->results, found->at) : NULL;
  bool regressed = false;
  GB_JSON_EACH (now, record, "measurements") {
    const json_t *was =
        gb_record_find(old, gb_json_get_text(now, "name"), gb_json_get_text(now, "mode"));
    if (was) regressed |= judge_measurement(baseline, record, was, now, gate);
  }
  json_decref(old);
  return regressed;
}

bool gb_baseline_is_suspect(const json_t *measurement) {
  return gb_json_has(json_object_get(measurement, "baseline"), "verdict", "unconfirmed");
}

/* A baseline's lines come last in the message of a miss. */
void gb_baseline_forget(json_t *record) {
  GB_JSON_EACH (measurement, record, "measurements") json_object_del(measurement, "baseline");
  const char *message = gb_json_get_text(record, "message"),
             *own = strstr(message, regressed_prefix);
  if (!own || gb_record_status(record) != GB_MISS) return;
  if (own == message) {
    gb_json_set_text(record, "status", gb_status_names[GB_PASS]);
    json_object_del(record, "rerun");
  }
  json_object_set_new(record, "message",
                      json_stringn(message, own == message ? 0 : (size_t)(own - message - 1)));
}

static void list_missing(const gb_baseline *baseline, json_t *summary) {
  enum { MOST_LISTED = 1000 };
  int64_t count = 0;
  GB_EACH_CASE (c, &baseline->results) {
    const json_t *record = gb_cursor_is_plain(&c) ? NULL : gb_cursor_record(&c);
    if (!json_array_size(json_object_get(record, "measurements"))) continue;
    gb_baseline_case wanted = {key_of(record, gb_results_device(&baseline->results, record)),
                               c.lines.line_at};
    const gb_baseline_case *found =
        baseline->index.count
            ? bsearch(&wanted, baseline->index.items, baseline->index.count, sizeof wanted, by_key)
            : NULL;
    if (found && !found->seen && count++ < MOST_LISTED)
      gb_json_push(summary, "missing",
                   json_pack("{sO sO}", "script", json_object_get(record, "script"), "id",
                             json_object_get(record, "id")));
  }
  gb_json_set_integer(summary, "missing_count", count);
}

void gb_baseline_summarize(gb_baseline *baseline, gb_results *results, bool whole) {
  GB_EACH_CASE (c, results) {
    const json_t *record = gb_cursor_is_plain(&c) ? NULL : gb_cursor_record(&c);
    if (json_array_size(json_object_get(record, "measurements")))
      find(baseline, record, gb_results_device(results, record));
  }
  json_t *summary =
      json_pack("{so sf}", "file", gb_json_text(baseline->path), "tolerance", baseline->tolerance);
  json_object_set(summary, "commit", json_object_get(baseline->results.header, "commit"));
  if (whole) list_missing(baseline, summary);
  json_object_set_new(results->header, "baseline", summary);
}

static const char no_match_prefix[] = "nothing could be compared: ";

void gb_baseline_require_a_match(gb_results *results) {
  const json_t *header = results->header, *summary = json_object_get(header, "baseline");
  if (!summary || json_object_get(header, "shard") || json_object_get(header, "interrupted"))
    return;
  bool matched = false;
  GB_EACH_CASE (c, results) {
    const json_t *record = matched || gb_cursor_is_plain(&c) ? NULL : gb_cursor_record(&c);
    GB_JSON_EACH (measurement, record, "measurements")
      matched |= json_object_get(measurement, "baseline") != NULL;
  }
  if (!matched)
    gb_results_problem(
        results,
        "%sno measurement here has the script, id, name, mode and timer of one in %s "
        "(a script is known by its path below the folder that was run)",
        no_match_prefix, gb_json_get_text(summary, "file"));
}

void gb_baseline_forget_header(json_t *header) {
  json_t *problems = json_object_get(header, "problems");
  for (size_t i = json_array_size(problems); i-- > 0;) {
    const char *text = json_string_value(json_array_get(problems, i));
    if (text && gb_starts_with(text, no_match_prefix)) json_array_remove(problems, i);
  }
  if (!json_array_size(problems)) json_object_del(header, "problems");
}
