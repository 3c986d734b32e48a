#include "runtime/suite/axis_spec.h"

#include <math.h>
#include <stdio.h>

static double number_of(const gb_value *value) {
  return value->type == GB_INTEGER ? (double)value->integer : value->number;
}

bool gb_range_count(const gb_value *start, const gb_value *stop, const gb_value *step,
                    int64_t *count, gb_error *err) {
  if (number_of(step) == 0) return gb_fail(err, "a range's step cannot be 0");
  double distance = number_of(stop) - number_of(start);
  int64_t exact;
  bool whole = start->type == GB_INTEGER && stop->type == GB_INTEGER && step->type == GB_INTEGER;
  if (whole && __builtin_sub_overflow(stop->integer, start->integer, &exact))
    return gb_fail(err, "the range is too wide");
  if (whole) distance = (double)exact;
  /* The margin keeps the end of 0.1, 0.2, 0.3, which rounding would lose. */
  double steps = floor(distance / number_of(step) + (whole ? 0 : 1e-9));
  if (!(steps < GB_MAX_CASES))
    return gb_fail(err, "the range has %.4g values; the limit is %d", steps + 1, GB_MAX_CASES);
  *count = steps < 0 ? 0 : (int64_t)steps + 1;
  return true;
}

gb_value gb_range_at(const gb_value *start, const gb_value *step, int64_t index) {
  if (start->type == GB_INTEGER && step->type == GB_INTEGER)
    return (gb_value){GB_INTEGER, .integer = (int64_t)((uint64_t)start->integer +
                                                       (uint64_t)step->integer * (uint64_t)index)};
  /* 0.1 + 2 * 0.1 is meant to be 0.3. */
  char digits[32];
  double value = number_of(start) + number_of(step) * (double)index;
  snprintf(digits, sizeof digits, "%.14g",
           index && fabs(value) < 1e-12 * fabs(number_of(step)) ? 0 : value);
  return gb_value_of_number(strtod(digits, NULL));
}

bool gb_value_pow2(gb_value *value, gb_error *err) {
  if (value->type != GB_INTEGER || value->integer < 0 || value->integer > 62)
    return gb_fail(err, "an exponent of two is a whole number from 0 to 62");
  value->integer = INT64_C(1) << value->integer;
  return true;
}

static char *trim(char *text) {
  text += strspn(text, " ");
  for (size_t end = strlen(text); end && text[end - 1] == ' ';) text[--end] = '\0';
  return text;
}

static bool parse(gb_axis_spec *spec, char *names, gb_error *err) {
  char *values = strchr(names, '=');
  if (!values) return gb_fail(err, "expected NAME=VALUES");
  *values++ = '\0';
  char *flag = strchr(names, '[');
  if (flag) {
    spec->pow2 = strcmp(trim(flag), "[pow2]") == 0;
    if (!spec->pow2) return gb_fail(err, "the only flag is [pow2]");
    *flag = '\0';
  }
  gb_axis named = {0};
  bool ok = gb_axis_name(&named, names, err);
  spec->names = named.names;
  if (!ok) return false;

  values = trim(values);
  if (*values == '[') {
    if (!gb_ends_with(values, "]")) return gb_fail(err, "the list has no closing ]");
    values[strlen(values) - 1] = '\0';
    values++;
    spec->is_range = strchr(values, ':') && !strchr(values, ',');
  }
  gb_strings_split(&spec->values, values, spec->is_range ? ':' : ',');
  if (spec->values.count == 1 && !*spec->values.items[0])
    return gb_fail(err, "there are no values");
  if (spec->names.count > 1 && (spec->is_range || spec->values.count != spec->names.count))
    return gb_fail(err, "%zu names need one row of %zu values; repeat -a for more rows",
                   spec->names.count, spec->names.count);
  return true;
}

bool gb_axis_spec_parse(gb_axis_spec *spec, const char *text, gb_error *err) {
  char *copy = gb_strdup(text);
  spec->text = text;
  bool ok = parse(spec, copy, err);
  free(copy);
  return ok || gb_fail_within(err, "-a %.200s: ", text);
}

void gb_axis_spec_free(gb_axis_spec *spec) {
  gb_strings_free(&spec->names);
  gb_strings_free(&spec->values);
}

bool gb_axis_spec_fits(const gb_axis_spec *spec, const gb_axis *axis) {
  GB_EACH (name, spec->names)
    if (gb_strings_find(&axis->names, *name) < 0) return false;
  return true;
}

static size_t column_of(const gb_axis *axis, const char *name) {
  return (size_t)gb_strings_find(&axis->names, name);
}

/* A bit for each type that the member has in some row; every bit if it has none. */
static unsigned types_of(const gb_axis *axis, size_t column) {
  unsigned types = 0;
  for (size_t row = 0; row < gb_axis_rows(axis); row++)
    types |= 1U << gb_axis_row(axis, row)[column].type;
  return types > 1U << GB_NIL ? types : ~0U;
}

/* A string value borrows `text`. */
static bool parse_value(char *text, unsigned types, gb_value *value, gb_error *err) {
  bool numeric = types & (1U << GB_INTEGER | 1U << GB_FLOAT), boolean = types & 1U << GB_BOOLEAN;
  double number;
  *value = (gb_value){GB_INTEGER};
  if (numeric && gb_parse_integer(text, &value->integer)) return true;
  if (numeric && gb_parse_number(text, &number))
    *value = gb_value_of_number(number);
  else if (boolean && (strcmp(text, "true") == 0 || strcmp(text, "false") == 0))
    *value = (gb_value){GB_BOOLEAN, .boolean = *text == 't'};
  else if (types & 1U << GB_NIL && strcmp(text, "nil") == 0)
    value->type = GB_NIL;
  else if (types & 1U << GB_STRING)
    *value = (gb_value){GB_STRING, .string = text};
  else
    return gb_fail(err, "the axis takes %s, not '%.100s'", numeric ? "numbers" : "true or false",
                   text);
  return true;
}

static bool add_value(const gb_axis_spec *spec, gb_value value, gb_axis *out, gb_error *err) {
  if (spec->pow2 && !gb_value_pow2(&value, err)) return false;
  gb_axis_add(out, &value);
  return true;
}

static bool expand_range(const gb_axis_spec *spec, unsigned types, gb_axis *out, gb_error *err) {
  gb_value bounds[3] = {[2] = {GB_INTEGER, .integer = 1}};
  if (!(types & (1U << GB_INTEGER | 1U << GB_FLOAT)))
    return gb_fail(err, "a range needs an axis of numbers");
  if (spec->values.count > 3) return gb_fail(err, "a range is [START:STOP] or [START:STOP:STRIDE]");
  for (size_t i = 0; i < spec->values.count; i++)
    if (!parse_value(spec->values.items[i], 1U << GB_FLOAT, &bounds[i], err)) return false;
  int64_t count;
  if (!gb_range_count(&bounds[0], &bounds[1], &bounds[2], &count, err)) return false;
  for (int64_t i = 0; i < count; i++)
    if (!add_value(spec, gb_range_at(&bounds[0], &bounds[2], i), out, err)) return false;
  return count || gb_fail(err, "the range is empty");
}

/* The spec's rows as an axis of their own, typed by the axis that they are for. */
static bool expand(const gb_axis_spec *spec, const gb_axis *axis, gb_axis *out, gb_error *err) {
  bool ok = true;
  size_t width = spec->names.count;
  for (size_t member = 0; ok && member < width; member++) {
    unsigned types = types_of(axis, column_of(axis, spec->names.items[member]));
    gb_strings_add(&out->names, spec->names.items[member]);
    if (spec->is_range) ok = expand_range(spec, types, out, err);
    for (size_t i = member; ok && !spec->is_range && i < spec->values.count; i += width) {
      gb_value value;
      ok = parse_value(spec->values.items[i], types, &value, err) &&
           add_value(spec, value, out, err);
    }
  }
  return ok || gb_fail_within(err, "-a %.200s: ", spec->text);
}

static bool same_value(const gb_value *a, const gb_value *b) {
  if (a->type != b->type) return false;
  switch (a->type) {
  case GB_BOOLEAN: return a->boolean == b->boolean;
  case GB_INTEGER: return a->integer == b->integer;
  case GB_FLOAT:
    return fabs(a->number - b->number) <= 1e-11 * fabs(a->number); /* as an id prints it */
  case GB_STRING: return strcmp(a->string, b->string) == 0;
  default: return true;
  }
}

static bool has_row(const gb_axis *wanted, const gb_axis *axis, size_t row) {
  for (size_t r = 0; r < gb_axis_rows(wanted); r++) {
    bool same = true;
    for (size_t i = 0; same && i < wanted->names.count; i++)
      same = same_value(&gb_axis_row(wanted, r)[i],
                        &gb_axis_row(axis, row)[column_of(axis, wanted->names.items[i])]);
    if (same) return true;
  }
  return false;
}

static bool same_members(const gb_axis *a, const gb_axis *b) {
  GB_EACH (name, a->names)
    if (gb_strings_find(&b->names, *name) < 0) return false;
  return a->names.count == b->names.count;
}

/* Selections on the same members are alternatives; on different members, all must hold. */
static bool is_selected(const gb_axis *axis, size_t row, const gb_axis *wanted, size_t count) {
  for (size_t i = 0; i < count; i++) {
    bool met = same_members(&wanted[i], axis);
    for (size_t j = 0; !met && j < count; j++)
      met = same_members(&wanted[i], &wanted[j]) && has_row(&wanted[j], axis, row);
    if (!met) return false;
  }
  return true;
}

static void add_selected_rows(gb_axis *to, const gb_axis *from, const gb_axis *wanted,
                              size_t count) {
  for (size_t row = 0; row < gb_axis_rows(from); row++)
    if (is_selected(from, row, wanted, count))
      GB_EACH (name, to->names) gb_axis_add(to, &gb_axis_row(from, row)[column_of(from, *name)]);
}

bool gb_axis_apply(gb_axis *axis, const gb_axis_spec *const *specs, size_t count, gb_error *err) {
  gb_axis *wanted = gb_alloc(count, sizeof(gb_axis)), changed = {0};
  bool ok = true, replaced = false;
  gb_strings_extend(&changed.names, &axis->names);
  for (size_t i = 0; ok && i < count; i++) ok = expand(specs[i], axis, &wanted[i], err);
  for (size_t i = 0; ok && i < count; i++) {
    if (!same_members(&wanted[i], axis)) continue;
    add_selected_rows(&changed, &wanted[i], wanted, count);
    replaced = true;
  }
  if (ok && !replaced) add_selected_rows(&changed, axis, wanted, count);
  for (size_t i = 0; i < count; i++) gb_axis_free(&wanted[i]);
  free(wanted);
  gb_axis_free(ok ? axis : &changed);
  if (ok) *axis = changed;
  return ok;
}
