/* A function under test, with all that is needed to call it again and to prove it right. */
#pragma once

#include "runtime/core/memory.h"
#include "runtime/verify/compare.h"

/* How a call is made. A sample's position, from 1, is any positive value. */
enum { GB_CALL_PROOF = -1, GB_CALL_PLAIN = 0 };

typedef struct {
  gb_tensor tensor, saved;
} gb_restored;

typedef GB_LIST(gb_tensor) gb_tensors;

/* The owner sets the fields up to `context`, and calls gb_workload_free. */
typedef struct {
  gb_heap *heap;
  gb_device *device;
  bool (*call)(void *context, int64_t position, gb_error *err);
  bool (*setup)(void *context, gb_error *err); /* may be NULL */
  bool (*judge)(void *context, gb_error *err); /* a check written as a function; may be NULL */
  /* The outputs that judges were seen to read. The sides of a contrast share one list, and its
   * owner frees it with gb_tensors_free. */
  gb_tensors *judged;
  void *context;
  GB_LIST(gb_expectation) expectations;
  GB_LIST(gb_restored) restored;
} gb_workload;

bool gb_workload_expect(gb_workload *workload, const gb_tensor *out, const gb_tensor *ref,
                        gb_tolerance tolerance, gb_error *err);
/* Saves the tensor as it is now, to be put back before every call. */
bool gb_workload_restore(gb_workload *workload, const gb_tensor *tensor, gb_error *err);

static inline bool gb_workload_is_checked(const gb_workload *workload) {
  return workload->judge || workload->expectations.count;
}
static inline bool gb_workload_needs_preparing(const gb_workload *workload) {
  return workload->setup || workload->restored.count;
}

/* Restores and sets up: what comes before every call and is never timed. */
bool gb_workload_prepare(const gb_workload *workload, gb_error *err);

/* Poisons the outputs, makes one call, and checks the outputs and every guard. */
bool gb_workload_prove(const gb_workload *workload, gb_error *err);

void gb_workload_free(gb_workload *workload);
void gb_tensors_free(gb_tensors *tensors);
