/* The fields of a measurement that can be columns of a table. */
#pragma once

#include "runtime/core/json.h"

typedef struct gb_field {
  const char *key, *title;
  const char *unit; /* "%" shows a fraction as a percentage */
  /* A row that has one measurement alone shows all but the first kind. */
  enum { GB_ON_REQUEST, GB_IF_ALONE, GB_IF_NO_FLOPS, GB_ALWAYS } shown;
  /* Appends the cell, or nothing. NULL for a plain number or text. */
  void (*format)(gb_text *cell, const struct gb_field *field, const json_t *measurement);
} gb_field;

/* It ends with a NULL key. */
extern const gb_field gb_fields[];

const gb_field *gb_field_named(const char *key, gb_error *err);
void gb_field_add(gb_text *cell, const gb_field *field, const json_t *measurement);
/* Appends a number with its unit, or any other scalar as it is. */
void gb_add_quantity(gb_text *cell, const json_t *value, const char *unit);
/* Whether a plain loop of its calls would wait for the host. */
bool gb_is_host_bound(const json_t *measurement);
