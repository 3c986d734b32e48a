#include "runtime/core/json.h"

#include <math.h>
#include <stdarg.h>

json_t *gb_json_text(const char *text) {
  json_t *value = json_string(text);
  if (value) return value;
  gb_text escaped = {0};
  for (const char *c = text; *c;) {
    unsigned char lead = (unsigned char)*c;
    size_t length = strnlen(c, lead < 0xC0 ? 1 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4);
    json_t *character = json_stringn(c, length);
    if (character)
      gb_text_add(&escaped, json_string_value(character));
    else
      gb_text_printf(&escaped, "\\x%02X", lead);
    c += character ? length : 1;
    json_decref(character);
  }
  value = json_string(escaped.data);
  gb_text_free(&escaped);
  return value;
}

json_t *gb_json_texts(const gb_strings *texts) {
  json_t *list = json_array();
  GB_EACH (text, *texts) json_array_append_new(list, gb_json_text(*text));
  return list;
}

/* The very largest doubles would round up past DBL_MAX when they are printed. */
json_t *gb_json_number(double value) {
  const double most = 1.79769313486231e308;
  return isfinite(value) ? json_real(fmax(-most, fmin(value, most))) : json_null();
}

void gb_json_set_text(json_t *object, const char *key, const char *text) {
  json_object_set_new(object, key, gb_json_text(text));
}

void gb_json_set_number(json_t *object, const char *key, double value) {
  json_object_set_new(object, key, gb_json_number(value));
}

void gb_json_set_integer(json_t *object, const char *key, int64_t value) {
  json_object_set_new(object, key, json_integer(value));
}

void gb_json_push(json_t *object, const char *key, json_t *item) {
  if (!json_is_array(json_object_get(object, key))) json_object_set_new(object, key, json_array());
  json_array_append_new(json_object_get(object, key), item);
}

void gb_json_note(json_t *object, const char *key, const char *format, ...) {
  char text[1024];
  va_list args;
  va_start(args, format);
  vsnprintf(text, sizeof text, format, args);
  va_end(args);
  json_t *note = gb_json_text(text), *notes = json_object_get(object, key);
  for (size_t i = 0; i < json_array_size(notes); i++) {
    if (!json_equal(note, json_array_get(notes, i))) continue;
    json_decref(note);
    return;
  }
  gb_json_push(object, key, note);
}

void gb_json_add_keys(json_t *set, json_t *object, size_t most) {
  GB_JSON_MEMBERS (key, value, object)
    if (json_object_size(set) < most) json_object_set_new(set, key, json_true());
}

const char *gb_json_get_text(const json_t *object, const char *key) {
  const char *text = json_string_value(json_object_get(object, key));
  return text ? text : "";
}

double gb_json_get_number(const json_t *object, const char *key) {
  const json_t *value = json_object_get(object, key);
  return json_is_number(value) ? json_number_value(value) : NAN;
}

int64_t gb_json_get_integer(const json_t *object, const char *key) {
  return json_integer_value(json_object_get(object, key));
}

bool gb_json_get_flag(const json_t *object, const char *key) {
  return json_is_true(json_object_get(object, key));
}

static int add_piece(const char *bytes, size_t length, void *text) {
  gb_text_put(text, bytes, length);
  return 0;
}

/* 15 digits print 4.1e-6 as it was typed; no measurement has more. */
void gb_json_dump(gb_text *text, const json_t *value) {
  json_dump_callback(value, add_piece, text,
                     JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

void gb_json_write(FILE *file, const json_t *value) {
  gb_text text = {0};
  gb_json_dump(&text, value);
  fputs(gb_text_get(&text), file);
  gb_text_free(&text);
}

void gb_json_write_line(FILE *file, const char *tag, json_t *value) {
  fprintf(file, "%s ", tag);
  gb_json_write(file, value);
  fputc('\n', file);
  json_decref(value);
}

json_t *gb_json_parse(const char *text) {
  return text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
}

void gb_json_add_plain(gb_text *text, const json_t *value) {
  if (json_is_string(value))
    gb_text_add(text, json_string_value(value));
  else if (json_is_real(value))
    gb_text_printf(text, "%.12g", json_real_value(value));
  else if (value && !json_is_null(value) && !json_is_array(value))
    gb_json_dump(text, value);
  for (size_t i = 0; i < json_array_size(value); i++) {
    if (i) gb_text_add(text, ", ");
    gb_json_add_plain(text, json_array_get(value, i));
  }
}
