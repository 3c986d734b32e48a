/* What the files behind gbrun.h share. */
#pragma once

#include "runtime/case/run.h"
#include "runtime/library/gbrun.h"
#include "runtime/suite/results.h"

struct gbrun_device {
  gb_device *device;
  gb_visit visit;
};

/* A caller's function as a workload. It stays where it was made. */
typedef struct {
  gb_workload workload;
  const gbrun_function *function;
  gb_tensors judged;  /* the outputs that its judge reads */
  gb_tensors renewed; /* the references and what goes with them, if they can be renewed */
  gb_tensors inputs;  /* and then its caches; absent where one is empty */
  bool called;
  gbrun_status *stopped; /* gets the status of a callback that fails */
} gb_caller_function;

/* function.c: completes a workload that has its fields up to `device`. Free the caller even after a
 * failure. */
bool gb_caller_function_make(gb_caller_function *caller, gb_error *err);
void gb_caller_function_free(gb_caller_function *caller);
/* Abandons the inputs whose memory has moved. */
void gb_caller_function_drop_moved(gb_caller_function *caller);
/* Has the caller fill its inputs and references anew. */
bool gb_caller_function_renew(const gb_caller_function *caller, uint64_t seed, gb_error *err);
/* Turns a callback's failure into the engine's. Evaluates to false. */
bool gb_callback_failed(const gbrun_error *theirs, gbrun_status *stopped, gb_error *err);

/* A summary in the public form, which borrows from the engine's own. */
typedef struct {
  gbrun_summary summary;
  const char **texts;
  gbrun_kernel *kernels;
  gbrun_counter *counters;
} gb_public_summary;

struct gbrun_result {
  json_t *device;
  gb_summaries summaries;
  gb_public_summary *shown;
  char *table, *html;
};

/* result.c */
gb_public_summary gb_public_summary_of(const gb_summary *summary);
void gb_public_summary_free(gb_public_summary *shown);
/* Takes the summaries. */
gbrun_result *gb_result_make(const gb_device *device, gb_summaries summaries);

/* write.c: free the results even after a failure. */
bool gb_gather_cases(gb_results *results, const gbrun_case *cases, size_t count, gb_error *err);
/* Adds their origin, and writes them as gbrun_write does. */
bool gb_store_results(const char *path, gb_results *results, gb_error *err);

/* html.c: of one case. The caller frees it. */
char *gb_html_of(const gb_results *results);

/* device.c: evaluates to false. */
bool gb_export_error(const gb_error *own, gbrun_error *err);
