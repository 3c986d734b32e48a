/* Axes: the values that a benchmark's cases range over. */
#pragma once

#include "runtime/core/json.h"

enum { GB_MAX_BENCHES = 10000, GB_MAX_AXES = 32, GB_MAX_CASES = 10000000 };

typedef enum { GB_NIL, GB_BOOLEAN, GB_INTEGER, GB_FLOAT, GB_STRING } gb_value_type;

typedef struct {
  gb_value_type type;
  union {
    bool boolean;
    int64_t integer;
    double number;
    char *string; /* owned by the axis that holds the value */
  };
} gb_value;

/* A whole number becomes an integer, so that 2^20 reads 1048576. */
gb_value gb_value_of_number(double number);
json_t *gb_value_json(const gb_value *value);
/* The value as it stands in a case's id. */
void gb_value_add_to_id(gb_text *id, const gb_value *value);

/* A plain axis has one name, and a zipped axis several; each row has a value for each name. An axis
 * starts zeroed. */
typedef struct {
  gb_strings names;
  GB_LIST(gb_value) cells;
} gb_axis;

static inline size_t gb_axis_rows(const gb_axis *axis) {
  return axis->cells.count / axis->names.count;
}
static inline const gb_value *gb_axis_row(const gb_axis *axis, size_t row) {
  return &axis->cells.items[row * axis->names.count];
}

/* `names` is such as "n" or "m,n,k". */
bool gb_axis_name(gb_axis *axis, const char *names, gb_error *err);
/* Appends a copy of one value. */
void gb_axis_add(gb_axis *axis, const gb_value *value);
/* Appends "/m=1/n=2" for a row, leaving out its nil members. */
void gb_axis_add_to_id(gb_text *id, const gb_axis *axis, size_t row);
void gb_axis_free(gb_axis *axis);
