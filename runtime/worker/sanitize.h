/* Proving a case again under compute-sanitizer, in a gbrun of its own. */
#pragma once

#include "runtime/supervisor/options.h"

typedef struct {
  const char *program;
  const gb_options *options;
  const gb_device *device;
  const char *script, *id;
  const gb_strings *files; /* that were read, among which a finding's source may be */
} gb_sanitized_case;

/* A finding makes the record `wrong`, or is added to its message if it has failed already. */
void gb_sanitize(const gb_sanitized_case *c, gb_record *record);
