/* Pairing the tensors of a case's first instance with those of a second, which is set up from
 * another seed while the first is still alive. */
#pragma once

#include "runtime/verify/workload.h"

typedef struct {
  gb_tensor own, other;
  gb_storage *filled; /* in which the second instance put the data of `other` */
} gb_pair;

typedef enum { GB_SHARED_PAIRS = 1, GB_SEPARATE_PAIRS, GB_ALL_PAIRS } gb_pairs;

/* It starts zeroed but for `heap`, and owns its tensors. */
typedef struct {
  gb_heap *heap;
  uint64_t second_serial; /* of the second's first tensor */
  /* Tensors that both use, such as a module's variables, each with a copy for the other's data. */
  GB_LIST(gb_pair) shared;
  GB_LIST(gb_pair) separate; /* each has its own */
  bool left_scratch;         /* a tensor that the function changes was not paired */
  bool has_new_input;        /* some input of the function's differs between the two */
  gb_pairs swapped;          /* those in which the first's tensors hold the second's data */
  bool has_swapped;
} gb_pairing;

/* Before the second is set up. Swapping the shared pairs afterwards takes out what it wrote there.
 */
bool gb_pairing_keep_shared(gb_pairing *pairing, const gb_workload *own, gb_error *err);

/* Pairs the rest anew, for one function. `*differs` says whether the second asks for another
 * answer, or the function has no input. An `error` says why the two do not match. */
bool gb_pairing_match(gb_pairing *pairing, const gb_workload *own, const gb_workload *second,
                      bool with_scratch, bool *differs, gb_error *err);

bool gb_pairing_swap(gb_pairing *pairing, gb_pairs which, gb_error *err);

/* perturb.c: turns the second instance's inputs into valid data that no code has been shown. Its
 * references are of no use afterwards. `*changed` is false if that could not be done. */
bool gb_perturb_inputs(const gb_pairing *pairing, const gb_workload *own, bool *changed,
                       gb_error *err);

void gb_pairing_free(gb_pairing *pairing);
