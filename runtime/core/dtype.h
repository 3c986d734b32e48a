/* What the host knows of each dtype beyond its bits. */
#pragma once

#include "runtime/core/element.h"
#include "runtime/core/error.h"

/* NULL-terminated, indexed by gb_dtype. */
extern const char *const gb_dtype_names[];

/* Floats of a bit of mantissa or none, which hold quantised data and its scales. */
static inline bool gb_is_coarse(gb_dtype dtype) { return dtype == GB_E8M0 || dtype == GB_E2M1X2; }

const char *gb_dtype_ctype(gb_dtype dtype);
/* The default relative tolerance of an output; 0 for integers. */
double gb_dtype_rtol(gb_dtype dtype);
/* NumPy's code without the byte order, such as "f4"; NULL where NumPy has no such type. */
const char *gb_dtype_numpy(gb_dtype dtype);
/* Its name in a .safetensors header, such as "F32"; NULL where the format has none. */
const char *gb_dtype_safetensors(gb_dtype dtype);
/* Whether an integer dtype holds `value`. A u64 holds every one, by its bits. */
bool gb_dtype_holds(gb_dtype dtype, int64_t value);
