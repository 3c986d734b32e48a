/* All that a worker needs to know of its run. It is sent, so a worker can be another program. */
#pragma once

#include "runtime/supervisor/options.h"
#include "runtime/supervisor/revision.h"

/* It owns everything, and points into itself. */
typedef struct {
  gb_strings argv;
  gb_options options;
  gb_revision revision; /* its folders alone */
  int device;
  int plan_files[2]; /* descriptors that it inherits, for the new and the old script */
  char *program, *bundled_scripts;
  char *no_python; /* why no worker can run in Python, or "" */
} gb_briefing;

json_t *gb_briefing_json(const gb_options *options, int device, FILE *const *plan_files,
                         const char *no_python);
bool gb_briefing_read(gb_briefing *briefing, const json_t *json, gb_error *err);

/* A path or an argument may hold any bytes, and JSON cannot. The caller frees what is read. */
json_t *gb_json_bytes(const char *text);
char *gb_json_read_bytes(const json_t *value);
