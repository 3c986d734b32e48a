/* The library inside a worker, where Python code calls it. It uses the worker's device, as a
 * process has one CUPTI; and what is measured on a device named "case:NAME" is a step of the
 * running case. */
#pragma once

#include "runtime/suite/script.h"

typedef struct {
  gb_context *context;
  /* The rest is for a script whose cases are Python's. */
  gb_instance *instance;             /* NULL for any other, and outside a case */
  const gb_measure_options *options; /* of its benchmark */
  gb_error *verdict;                 /* gets a wrong answer, which no `except` undoes */
} gb_library_host;

/* Set while Python runs for a worker, and otherwise NULL. */
extern const gb_library_host *gb_library_hosted_by;
