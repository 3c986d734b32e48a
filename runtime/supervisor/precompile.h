/* Compiling ahead. A scout is a process that runs coming cases on a dry device, for no result but
 * what that leaves in the compile cache. Scouts start when the worker first has to compile in a
 * case, and last as long as the script. Nothing depends on what becomes of them. */
#pragma once

#include "runtime/supervisor/options.h"

#include <sys/types.h>

/* What a scout is to run. They take these from one pipe. */
typedef struct {
  int64_t bench, ordinal;
} gb_errand;

/* It starts zeroed. */
typedef struct {
  int count;   /* 0 until they are started */
  pid_t group; /* of their processes */
  int pipe[2];
  char *folder; /* for their compilers' temporary files */
  bool hushed;
} gb_scouts;

/* `device` is the worker's description of it. */
void gb_scouts_start(gb_scouts *scouts, const gb_options *options, const char *script,
                     const json_t *device);
/* False if they have enough to do. */
bool gb_scouts_send(const gb_scouts *scouts, gb_errand errand);
/* Takes back the errands that none has begun. */
void gb_scouts_recall(const gb_scouts *scouts);
/* Stops them where they are, or lets them go on. */
void gb_scouts_hush(gb_scouts *scouts, bool hush);
void gb_scouts_end(gb_scouts *scouts);
