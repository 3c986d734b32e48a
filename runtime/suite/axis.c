#include "runtime/suite/axis.h"

#include <inttypes.h>
#include <math.h>

gb_value gb_value_of_number(double number) {
  if (number == floor(number) && fabs(number) < 0x1p63)
    return (gb_value){GB_INTEGER, .integer = (int64_t)number};
  return (gb_value){GB_FLOAT, .number = number};
}

json_t *gb_value_json(const gb_value *value) {
  switch (value->type) {
  case GB_BOOLEAN: return json_boolean(value->boolean);
  case GB_INTEGER: return json_integer(value->integer);
  case GB_FLOAT: return gb_json_number(value->number);
  case GB_STRING: return gb_json_text(value->string);
  default: return json_null();
  }
}

/* An id has to survive JSON and a command line, so bytes that are not UTF-8 are encoded too. */
static void add_escaped(gb_text *id, const char *text) {
  json_t *valid = NULL;
  for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
    if (*c >= 0x80 && !valid) valid = json_string(text);
    if (*c < ' ' || *c == 0x7F || strchr("/=#%", *c) || (*c >= 0x80 && !valid))
      gb_text_printf(id, "%%%02X", *c);
    else
      gb_text_put(id, (const char *)c, 1);
  }
  json_decref(valid);
}

void gb_value_add_to_id(gb_text *id, const gb_value *value) {
  switch (value->type) {
  case GB_BOOLEAN: gb_text_add(id, value->boolean ? "true" : "false"); break;
  case GB_INTEGER: gb_text_printf(id, "%" PRId64, value->integer); break;
  case GB_FLOAT: gb_text_printf(id, "%.12g", value->number); break;
  case GB_STRING: add_escaped(id, value->string); break;
  default: break;
  }
}

bool gb_axis_name(gb_axis *axis, const char *names, gb_error *err) {
  gb_strings_split(&axis->names, names, ',');
  for (size_t i = 0; i < axis->names.count; i++) {
    const char *name = axis->names.items[i];
    if (!*name || strpbrk(name, "/=[]#%\n"))
      return gb_fail(
          err, "'%.100s' is no name for an axis: a name is not empty and has none of / = [ ] # %%",
          names);
    if (gb_strings_find(&axis->names, name) != (int)i)
      return gb_fail(err, "'%.100s' has the name '%.100s' twice", names, name);
  }
  return true;
}

void gb_axis_add(gb_axis *axis, const gb_value *value) {
  gb_value copy = *value;
  if (copy.type == GB_STRING) copy.string = gb_strdup(copy.string);
  gb_list_push(&axis->cells, copy);
}

void gb_axis_add_to_id(gb_text *id, const gb_axis *axis, size_t row) {
  const gb_value *values = gb_axis_row(axis, row);
  for (size_t i = 0; i < axis->names.count; i++) {
    if (values[i].type == GB_NIL) continue;
    gb_text_add(id, "/");
    gb_text_add(id, axis->names.items[i]);
    gb_text_add(id, "=");
    gb_value_add_to_id(id, &values[i]);
  }
}

void gb_axis_free(gb_axis *axis) {
  GB_EACH (cell, axis->cells)
    if (cell->type == GB_STRING) free(cell->string);
  gb_list_free(&axis->cells);
  gb_strings_free(&axis->names);
}
