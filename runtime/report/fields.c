#include "runtime/report/fields.h"

#include "runtime/core/names.h"
#include "runtime/core/units.h"
#include "runtime/report/kernels.h"
#include "runtime/report/report.h"

void gb_add_quantity(gb_text *cell, const json_t *value, const char *unit) {
  if (json_is_real(value) || (json_is_integer(value) && *unit))
    gb_text_add(cell, gb_quantity_of(json_number_value(value), unit).text);
  else
    gb_json_add_plain(cell, value);
}

static void add_interval(gb_text *cell, const gb_field *field, const json_t *measurement) {
  double half = gb_relative_half_width(measurement);
  if (isfinite(half)) gb_text_printf(cell, "±%.1f %%", 100 * half);
}

static void add_speedup(gb_text *cell, const gb_field *field, const json_t *measurement) {
  if (json_object_get(measurement, "versus"))
    gb_text_printf(cell, "%.3f×", gb_json_get_number(measurement, field->key));
}

static void add_verdict(gb_text *cell, const gb_field *field, const json_t *measurement) {
  if (json_object_get(measurement, "versus"))
    gb_text_add(cell, gb_json_get_text(measurement, "verdict"));
}

static void add_change(gb_text *cell, const gb_field *field, const json_t *measurement) {
  const json_t *change = json_object_get(measurement, "baseline");
  if (change) gb_text_printf(cell, "%+.2f %%", 100 * gb_json_get_number(change, "change"));
}

void gb_add_kernel_name(gb_text *text, const char *name, int longest) {
  int whole = (int)strcspn(name, "<");
  const char *scope = memrchr(name, ':', (size_t)whole);
  if (scope) whole -= (int)(scope + 1 - name), name = scope + 1;
  int length = gb_whole_characters(name, whole > longest ? longest : whole);
  gb_text_printf(text, "%.*s%s", length, name, length < whole ? "…" : "");
}

static void add_kernels(gb_text *cell, const gb_field *field, const json_t *measurement) {
  enum { MOST = 4, LONGEST_NAME = 28 };
  gb_kernel_shares shares = gb_kernel_shares_of(measurement);
  for (size_t i = 0; i < shares.count && i < MOST; i++) {
    gb_text_add(cell, i ? " + " : "");
    if (shares.items[i].launches > 1)
      gb_text_printf(cell, "%lld × ", (long long)shares.items[i].launches);
    gb_add_distinct_name(cell, &shares, i, LONGEST_NAME);
    gb_text_printf(cell, " %s", gb_seconds_text(shares.items[i].seconds).text);
  }
  if (shares.count > MOST) gb_text_printf(cell, " + %zu more", shares.count - MOST);
  free(shares.items);
}

bool gb_is_host_bound(const json_t *measurement) {
  return gb_json_get_number(measurement, "host_seconds") >
         gb_json_get_number(measurement, "median");
}

static void add_host_bound(gb_text *cell, const gb_field *field, const json_t *measurement) {
  if (gb_is_host_bound(measurement))
    gb_add_quantity(cell, json_object_get(measurement, "host_seconds"), field->unit);
}

static void add_if_any(gb_text *cell, const gb_field *field, const json_t *measurement) {
  if (gb_json_get_number(measurement, field->key) > 0)
    gb_add_quantity(cell, json_object_get(measurement, field->key), field->unit);
}

static void add_share(gb_text *cell, const gb_field *field, const json_t *measurement) {
  double percent = 100 * gb_json_get_number(measurement, field->key);
  if (percent >= 0)
    gb_text_printf(cell, percent > 0 && percent < 1 ? "%.1g %%" : "%.0f %%",
                   percent > 0 ? fmax(percent, 0.001) : 0);
}

static void add_plain(gb_text *cell, const gb_field *field, const json_t *owner) {
  const json_t *value = json_object_get(owner, field->key);
  if (json_is_number(value) && strcmp(field->unit, "%") == 0)
    gb_text_add(cell, gb_quantity_of(100 * json_number_value(value), "%").text);
  else
    gb_add_quantity(cell, value, field->unit);
}

static void add_of_kernel(gb_text *cell, const gb_field *field, const json_t *measurement) {
  add_plain(cell, field, json_array_get(json_object_get(measurement, "kernels"), 0));
}

static void add_of_gpu(gb_text *cell, const gb_field *field, const json_t *measurement) {
  add_plain(cell, field, json_object_get(measurement, "gpu"));
}

const gb_field gb_fields[] = {
    {"median", "median", "s", GB_ALWAYS},
    {"ci", "95 %", "", GB_IF_ALONE, add_interval},
    {"host_bound", "host", "s", GB_ALWAYS, add_host_bound},
    {"host_seconds", "host", "s"},
    {"mean", "mean", "s"},
    {"stdev", "stdev", "s"},
    {"min", "min", "s"},
    {"max", "max", "s"},
    {"q1", "q1", "s"},
    {"q3", "q3", "s"},
    {"ci_lo", "ci_lo", "s"},
    {"ci_hi", "ci_hi", "s"},
    {"noise", "noise", "%", GB_IF_ALONE},
    {"placement_spread", "placement", "%"},
    {"samples", "samples", "", GB_IF_ALONE},
    {"flops_per_s", "rate", "FLOP/s", GB_ALWAYS},
    {"items_per_s", "items", "/s", GB_ALWAYS},
    {"bytes_per_s", "bandwidth", "B/s", GB_IF_NO_FLOPS},
    {"bandwidth_use", "of peak", "%", GB_IF_ALONE},
    {"peak_bytes", "memory", "B", GB_ALWAYS, add_if_any},
    {"joules", "energy", "J", GB_ALWAYS},
    {"joules_per_flop", "per FLOP", "J", GB_ALWAYS},
    {"watts", "load", "W"},
    {"speedup", "speed-up", "", GB_ALWAYS, add_speedup},
    {"speedup_lo", "at least", "", GB_ON_REQUEST, add_speedup},
    {"speedup_hi", "at most", "", GB_ON_REQUEST, add_speedup},
    {"verdict", "verdict", "", GB_ALWAYS, add_verdict},
    {"change", "change", "", GB_ALWAYS, add_change},
    {"tolerance_used", "error/tol", "", GB_ALWAYS, add_share},
    {"accuracy", "as accurate as", "", GB_ALWAYS},
    {"rms_error", "rms error", ""},
    {"checks", "checks", ""},
    {"mode", "mode", ""},
    {"timer", "timer", ""},
    {"stop", "stop", ""},
    {"wall_seconds", "wall", "s"},
    {"registers", "registers", "", GB_ON_REQUEST, add_of_kernel},
    {"spill_bytes", "spills", "B", GB_ON_REQUEST, add_of_kernel},
    {"shared_bytes", "shared", "B", GB_ON_REQUEST, add_of_kernel},
    {"occupancy", "occupancy", "%", GB_ON_REQUEST, add_of_kernel},
    {"sm_clock_hz", "clock", "Hz", GB_ON_REQUEST, add_of_gpu},
    {"power_w", "power", "W", GB_ON_REQUEST, add_of_gpu},
    {"kernels", "kernels", "", GB_IF_ALONE, add_kernels},
    {NULL},
};

const gb_field *gb_field_named(const char *key, gb_error *err) {
  const char *keys[GB_COUNT(gb_fields)];
  for (size_t i = 0; i < GB_COUNT(gb_fields); i++) keys[i] = gb_fields[i].key;
  int index;
  return gb_name_choose("column", keys, key, &index, err) ? &gb_fields[index] : NULL;
}

static bool holds_without_a_time(const gb_field *field) {
  static const char *const keys[] = {"tolerance_used", "accuracy", "rms_error", "checks",
                                     "mode",           "timer",    "stop",      NULL};
  return field->format == add_of_kernel || gb_name_index(keys, field->key) >= 0;
}

/* A profiler stops and replays the kernels of the one call that it is shown. */
void gb_field_add(gb_text *cell, const gb_field *field, const json_t *measurement) {
  if (gb_json_has(measurement, "stop", "profile") && !holds_without_a_time(field)) return;
  (field->format ? field->format : add_plain)(cell, field, measurement);
}
