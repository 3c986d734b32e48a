#include "runtime/suite/change.h"

#include "runtime/case/record.h"
#include "runtime/core/units.h"

static void note_setting(gb_strings *differences, const char *label, const json_t *was,
                         const json_t *now, const char *key) {
  const json_t *values[] = {json_object_get(was, key), json_object_get(now, key)};
  if (values[0] == values[1] || json_equal(values[0], values[1])) return;
  gb_text text = {0};
  gb_text_add(&text, label);
  for (size_t i = 0; i < GB_COUNT(values); i++) {
    gb_text_add(&text, i ? " → " : " ");
    if (values[i])
      gb_json_add_plain(&text, values[i]);
    else
      gb_text_add(&text, "not given");
  }
  gb_strings_note(differences, "%s", text.data);
  gb_text_free(&text);
}

/* Of something that one run may not have been able to see. */
static void note_difference(gb_strings *differences, const char *label, const json_t *was,
                            const json_t *now, const char *key) {
  if (json_object_get(was, key) && json_object_get(now, key))
    note_setting(differences, label, was, now, key);
}

static void note_differences(gb_strings *differences, const json_t *was, const json_t *now) {
  static const char *const fields[][2] = {{"kernel", "name"},
                                          {"grid", "grid"},
                                          {"block", "block"},
                                          {"registers", "registers"},
                                          {"spill bytes", "spill_bytes"},
                                          {"shared bytes", "shared_bytes"},
                                          {"occupancy", "occupancy"},
                                          {"machine code", "code_hash"}};
  const json_t *old_kernels = json_object_get(was, "kernels"),
               *old_gpu = json_object_get(was, "gpu"), *gpu = json_object_get(now, "gpu");
  size_t old_count = json_array_size(old_kernels),
         count = json_array_size(json_object_get(now, "kernels"));
  if (old_count != count) gb_strings_note(differences, "kernels %zu → %zu", old_count, count);
  GB_JSON_EACH (kernel, now, "kernels")
    for (size_t i = 0; i < GB_COUNT(fields); i++)
      note_difference(differences, fields[i][0], json_array_get(old_kernels, kernel_index), kernel,
                      fields[i][1]);
  static const char *const amounts[] = {"bytes", "flops", "items"};
  for (size_t i = 0; i < GB_COUNT(amounts); i++)
    note_setting(differences, amounts[i], was, now, amounts[i]);
  double old_peak = gb_json_get_number(was, "peak_bytes"),
         peak = gb_json_get_number(now, "peak_bytes");
  if (fabs(peak - old_peak) > 0.01 * old_peak)
    gb_strings_note(differences, "peak memory %s → %s", gb_quantity_of(old_peak, "B").text,
                    gb_quantity_of(peak, "B").text);
  static const char *const clocks[][2] = {{"SM clock", "sm_clock_hz"},
                                          {"memory clock", "memory_clock_hz"}};
  for (size_t i = 0; i < GB_COUNT(clocks); i++) {
    double before = gb_json_get_number(old_gpu, clocks[i][1]),
           after = gb_json_get_number(gpu, clocks[i][1]);
    if (fabs(after / before - 1) > 0.01)
      gb_strings_note(differences, "%s %s → %s", clocks[i][0], gb_quantity_of(before, "Hz").text,
                      gb_quantity_of(after, "Hz").text);
  }
  note_difference(differences, "driver", old_gpu, gpu, "driver");
}

/* In logarithms, so that no interval is too wide for some slowdown to be beyond it. */
static double log_half_width(const json_t *measurement) {
  double half = log1p(gb_relative_half_width(measurement));
  return isfinite(half) ? half : 0;
}

/* A time from one placement of the tensors is one draw from the spread between placements. */
static double unsampled_spread(const json_t *measurement, const json_t *other) {
  double spread = gb_json_get_number(other, "placement_spread");
  return spread > 0 && !json_object_get(measurement, "placements") ? 1.96 * log1p(spread) : 0;
}

/* Work that looks identical and differs by more depends on something that a fingerprint cannot see.
 */
static const double most_noise = 0.2;

gb_change gb_change_between(const json_t *was, const json_t *now, double tolerance) {
  double before = gb_json_get_number(was, "median"), after = gb_json_get_number(now, "median");
  double ratio = fmax(after, 1e-12) / fmax(before, 1e-12),
         half = hypot(hypot(log_half_width(was), unsampled_spread(was, now)),
                      hypot(log_half_width(now), unsampled_spread(now, was)));
  bool identical =
      json_equal(json_object_get(was, "fingerprint"), json_object_get(now, "fingerprint"));
  double tick = fmax(0, fmax(gb_json_get_number(was, "tick"), gb_json_get_number(now, "tick")));
  bool is_noise = identical && fabs(log(ratio)) < log1p(most_noise);
  bool is_clear = !is_noise && fabs(log(ratio)) > half && fabs(after - before) > 2.001 * tick,
       real = is_clear && fabs(ratio - 1) > tolerance / 100;
  gb_change change = {!real       ? GB_UNCHANGED
                      : ratio > 1 ? GB_REGRESSED
                                  : GB_IMPROVED,
                      before,
                      ratio - 1,
                      ratio * exp(-half) - 1,
                      ratio * exp(half) - 1,
                      identical,
                      is_clear && ratio - 1 > tolerance / 200};
  note_differences(&change.differences, was, now);
  return change;
}

void gb_change_free(gb_change *change) {
  gb_strings_free(&change->differences);
  free(change->best);
}

void gb_note_libraries(gb_strings *differences, const json_t *was, const json_t *now) {
  json_t *old_libraries = json_object_get(was, "libraries");
  GB_JSON_MEMBERS (name, hash, json_object_get(now, "libraries")) {
    bool same = !old_libraries;
    GB_JSON_MEMBERS (old_name, old_hash, old_libraries) same |= json_equal(hash, old_hash);
    if (!same) gb_strings_note(differences, "library %s", name);
  }
}

void gb_note_defines(gb_strings *differences, const json_t *was, const json_t *now) {
  json_t *before = json_object_get(was, "defines"), *after = json_object_get(now, "defines"),
         *all = json_copy(before);
  json_object_update(all, after);
  GB_JSON_MEMBERS (name, value, all) {
    char *label = gb_format("-D %s", name);
    note_setting(differences, label, before, after, name);
    free(label);
  }
  json_decref(all);
}
