/* Keeping references from code that is not trusted. A proof has its own copy of each, so the tensor
 * that foreign code made, or was lent, can hold poison for as long as that code is under test. */
#pragma once

#include "runtime/verify/workload.h"

bool gb_hide_references(gb_workload *workload, gb_error *err);
/* For good, and only those whose counterparts in `own` are hidden still. */
bool gb_hide_second_references(const gb_workload *own, const gb_workload *second, gb_error *err);
bool gb_has_hidden_references(const gb_workload *workload);
/* For a reference that turns out to be an input too. It does nothing to any other tensor. */
bool gb_reveal(gb_heap *heap, gb_storage *storage, gb_error *err);
bool gb_reveal_references(const gb_workload *workload, gb_error *err);
