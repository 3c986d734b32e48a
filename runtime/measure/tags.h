/* nvbench's names for the fields of a summary. */
#pragma once

#include "runtime/core/error.h"

typedef struct {
  const char *tag; /* after a family, such as "nv/cold/" */
  const char *field, *hint;
} gb_nvbench_tag;

/* It ends with a NULL tag. */
extern const gb_nvbench_tag gb_nvbench_tags[];

/* The field of a summary that one of nvbench's tags names. */
const char *gb_summary_field_for_tag(const char *tag, gb_error *err);
