#include "runtime/verify/hiding.h"

/* A tensor with no identity is a second instance's too, which would take the poison for the answer.
 */
static bool can_hide(const gb_workload *workload, const gb_expectation *expectation) {
  gb_storage *storage = expectation->source.storage;
  return gb_tensor_is_live(&expectation->source) && storage->label.identity &&
         !gb_log_entry_of(storage)->hidden_by && !expectation->unordered &&
         !expectation->borrowed && gb_is_undeclared(workload, storage);
}

bool gb_hide_references(gb_workload *workload, gb_error *err) {
  GB_EACH (expectation, workload->expectations) {
    if (!can_hide(workload, expectation)) continue;
    if (!gb_poison_blindly(&expectation->source, GB_BLIND_POISON, err)) return false;
    gb_log_entry_of(expectation->source.storage)->hidden_by = expectation;
  }
  return true;
}

bool gb_hide_second_references(const gb_workload *own, const gb_workload *second, gb_error *err) {
  for (size_t i = 0; i < own->expectations.count && i < second->expectations.count; i++) {
    gb_storage *counterpart = own->expectations.items[i].source.storage;
    const gb_expectation *expectation = &second->expectations.items[i];
    if (counterpart && gb_log_entry_of(counterpart)->hidden_by && can_hide(second, expectation) &&
        !gb_poison_blindly(&expectation->source, GB_BLIND_POISON, err))
      return false;
  }
  return true;
}

bool gb_has_hidden_references(const gb_workload *workload) {
  GB_EACH (expectation, workload->expectations) {
    gb_storage *storage = expectation->source.storage;
    if (storage && gb_log_entry_of(storage)->hidden_by) return true;
  }
  return false;
}

bool gb_reveal(gb_heap *heap, gb_storage *storage, gb_error *err) {
  const gb_expectation *expectation = storage ? gb_log_entry_of(storage)->hidden_by : NULL;
  if (!expectation) return true;
  gb_log_entry_of(storage)->hidden_by = NULL;
  return !storage->link || gb_tensor_copy(heap, &expectation->source, &expectation->ref, err);
}

bool gb_reveal_references(const gb_workload *workload, gb_error *err) {
  bool ok = true;
  GB_EACH (expectation, workload->expectations)
    ok &= gb_reveal(workload->heap, expectation->source.storage, err);
  return ok;
}
