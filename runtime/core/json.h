/* Jansson, with constructors that cannot return NULL and readers that cannot fail. */
#pragma once

#include "runtime/core/memory.h"
#include "runtime/core/text.h"

#include <jansson.h>
#include <string.h>

/* A byte that is not part of a UTF-8 character is written as \xNN. */
json_t *gb_json_text(const char *text);
json_t *gb_json_texts(const gb_strings *texts);
/* null for NaN and infinity, which JSON cannot hold. */
json_t *gb_json_number(double value);

void gb_json_set_text(json_t *object, const char *key, const char *text);
void gb_json_set_number(json_t *object, const char *key, double value);
void gb_json_set_integer(json_t *object, const char *key, int64_t value);
/* Appends to the array at `key`, which is made if need be, and takes the reference to `item`. */
void gb_json_push(json_t *object, const char *key, json_t *item);
/* Appends a formatted string to the array at `key`, unless it is there already. */
void gb_json_note(json_t *object, const char *key, const char *format, ...) GB_PRINTF(3, 4);

/* "" where the key is missing or of another type. */
const char *gb_json_get_text(const json_t *object, const char *key);
/* NaN where the key is missing or of another type. */
double gb_json_get_number(const json_t *object, const char *key);
/* 0 where the key is missing or of another type. */
int64_t gb_json_get_integer(const json_t *object, const char *key);
bool gb_json_get_flag(const json_t *object, const char *key);

static inline bool gb_json_has(const json_t *object, const char *key, const char *text) {
  return strcmp(gb_json_get_text(object, key), text) == 0;
}

/* Loops over the array at `key`, if there is one, with `item` as each element. */
#define GB_JSON_EACH(item, object, key)                                                        \
  for (size_t item##_index = 0, item##_more = 1; item##_more; item##_more = 0)                 \
    for (json_t * item; ((item) = json_array_get(json_object_get(object, key), item##_index)); \
         item##_index++)

/* Loops over an object's members. */
#define GB_JSON_MEMBERS(key, value, object)     \
  for (const char *key = ""; key; key = NULL)   \
    for (json_t *value = NULL; key; key = NULL) \
      json_object_foreach ((json_t *)(object), key, value)

/* Appends the value on one line. */
void gb_json_dump(gb_text *text, const json_t *value);
/* Writes "tag value" as one line, and takes the reference to `value`, which may be NULL. */
void gb_json_write_line(FILE *file, const char *tag, json_t *value);
void gb_json_write(FILE *file, const json_t *value);
/* NULL if `text` is NULL or is not JSON. */
json_t *gb_json_parse(const char *text);
/* Appends a scalar or a list as a person reads it: no quotes, floats as %.12g, nothing for null. */
void gb_json_add_plain(gb_text *text, const json_t *value);

/* Adds the keys of `object` to `set`, while that has fewer than `most`. */
void gb_json_add_keys(json_t *set, json_t *object, size_t most);
