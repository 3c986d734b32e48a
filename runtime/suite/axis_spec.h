/* The -a option: n=1,2   n=[1,2]   n=[2:10:2]   n[pow2]=[4:10]   m,n,k=64,64,8 */
#pragma once

#include "runtime/suite/axis.h"

/* The values are kept as text until an axis says what type they are. It starts zeroed. */
typedef struct {
  bool pow2;
  bool is_range;    /* the values are a start, a stop and perhaps a stride */
  int scope;        /* the position of the -b before it, or -1 */
  const char *text; /* not owned */
  gb_strings names, values;
} gb_axis_spec;

/* Free the spec even after a failure. */
bool gb_axis_spec_parse(gb_axis_spec *spec, const char *text, gb_error *err);
void gb_axis_spec_free(gb_axis_spec *spec);

/* Whether the axis has every name of the spec. */
bool gb_axis_spec_fits(const gb_axis_spec *spec, const gb_axis *axis);

/* Changes the axis by specs that all fit it. Those that name every member replace its rows, and add
 * up. Those that name some members of a zipped axis then select among the rows. */
bool gb_axis_apply(gb_axis *axis, const gb_axis_spec *const *specs, size_t count, gb_error *err);

/* The inclusive range, as gb.range and -a mean it: how many values it has, and value number
 * `index`. */
bool gb_range_count(const gb_value *start, const gb_value *stop, const gb_value *step,
                    int64_t *count, gb_error *err);
gb_value gb_range_at(const gb_value *start, const gb_value *step, int64_t index);
/* Replaces an exponent by its power of two. */
bool gb_value_pow2(gb_value *value, gb_error *err);
