/* Changing a function's inputs with no knowledge of what they mean, in ways that keep them valid.
 */
#pragma once

#include "runtime/verify/workload.h"

typedef enum {
  GB_UNALTERED,
  GB_SLIGHTLY, /* some values lose their last bit */
  GB_GENTLY,   /* floats shrink by one factor: signs, zeros, order and symmetry stay */
  GB_STRONGLY, /* each float by its own */
  GB_WHOLLY,   /* floats are drawn anew, and integers halved */
} gb_alteration;

/* It starts zeroed, and owns its tensors. */
typedef struct {
  gb_workload *workload;
  GB_LIST(struct gb_input {
    gb_tensor tensor; /* the input, or the copy from which it is put back */
    gb_tensor kept;
    uint64_t digest;
    bool is_workspace; /* for all that is known */
  })
  list;
  bool has_floats;
  bool has_fixed_integers; /* or bools, which are not changed */
  bool is_partial;         /* some other input is left out */
  bool is_sized;           /* an output's length may have been worked out from the data */
} gb_inputs;

/* Free them even after a failure. */
bool gb_inputs_find(gb_inputs *inputs, gb_workload *workload, gb_error *err);
/* Each time from the data as it was found. */
bool gb_inputs_alter(const gb_inputs *inputs, gb_alteration how, uint64_t seed, gb_error *err);
/* Before a call and after it: marks the uses that it has `rewritten`. */
bool gb_inputs_digest(const gb_inputs *inputs, bool after_call, gb_error *err);
/* Whether some input that is no workspace is now other than it was. */
bool gb_inputs_differ(const gb_inputs *inputs, bool *differ, gb_error *err);
void gb_inputs_free(gb_inputs *inputs);
