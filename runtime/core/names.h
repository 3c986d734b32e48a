/* Looking a name up in a list, and saying what was probably meant when it is not there. */
#pragma once

#include "runtime/core/error.h"

#include <stddef.h>

#define GB_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The position of `name` in a NULL-terminated list, or -1. */
int gb_name_index(const char *const *names, const char *name);

/* As gb_name_index, but a miss is an error such as "unknown dtype 'f23'; did you mean 'f32'?". */
bool gb_name_choose(const char *what, const char *const *names, const char *name, int *index,
                    gb_error *err);

/* The closest of `count` names, or NULL if none is close enough to be a likely slip. */
const char *gb_name_nearest(const char *name, const char *const *names, size_t count);

/* Puts the names that contain `name` first, and otherwise the closest. */
void gb_names_sort_by_nearness(const char *name, const char **names, size_t count);

/* Sets the error for a name that is not among `count` names. */
void gb_name_unknown(const char *what, const char *name, const char *const *names, size_t count,
                     gb_error *err);
