#include "runtime/verify/uses.h"

#include "runtime/device/timing.h"
#include "runtime/verify/put_back.h"

/* A copy of this much costs little, in memory or in time. */
enum { SMALL_BYTES = 64 << 20 };

gb_tensor gb_original_of(const gb_use *use) {
  gb_tensor original = gb_log_entry_of(use->whole.storage)->original;
  return gb_tensor_is_live(&original) && gb_tensor_is_live(&use->whole) ? original : (gb_tensor){0};
}

const gb_use *gb_use_of(const gb_workload *workload, const gb_storage *storage) {
  GB_EACH (use, workload->uses)
    if (use->whole.storage == storage) return use;
  return NULL;
}

bool gb_only_reads(const gb_workload *workload, const gb_storage *storage) {
  const gb_use *use = gb_use_of(workload, storage);
  return use && !use->changes && !gb_workload_has_output(workload, storage);
}

bool gb_overlaps_declared(const gb_workload *workload, const gb_tensor *tensor) {
  const gb_tensor *out;
  for (size_t i = 0; (out = gb_workload_output(workload, i)); i++) {
    bool returned = !workload->judge && workload->expectations.items[i].returned;
    if (!returned && gb_tensors_may_overlap(out, tensor)) return true;
  }
  GB_EACH (restored, workload->restored)
    if (gb_tensors_may_overlap(&restored->tensor, tensor)) return true;
  return !tensor->storage->internal && !gb_is_undeclared(workload, tensor->storage);
}

bool gb_may_overwrite(const gb_workload *workload, const gb_tensor *tensor) {
  return !tensor->storage->foreign || gb_tensor_device(tensor)->gpu ||
         gb_is_private_memory(workload->mappings, tensor->view.data);
}

static bool has_room(const gb_workload *workload, const gb_tensor *tensor) {
  gb_device *device = gb_tensor_device(tensor);
  size_t bytes = (size_t)gb_tensor_bytes(tensor), memory = (size_t)device->info.memory_bytes;
  if (workload->saved_bytes + bytes <= SMALL_BYTES || bytes <= 4096) return true;
  return workload->saved_bytes + bytes <= memory / 4 &&
         (!device->timing || device->timing->free_bytes(device) >= bytes + memory / 4);
}

bool gb_copy_if_room(gb_workload *workload, const gb_tensor *tensor, gb_tensor *copy,
                     gb_error *err) {
  if (!has_room(workload, tensor)) return true;
  if (!gb_tensor_duplicate(workload->heap, tensor, copy, err))
    return err->cause == GB_CAUSE_NO_MEMORY;
  workload->saved_bytes += (size_t)gb_tensor_bytes(copy);
  return true;
}

void gb_release_copy(gb_workload *workload, gb_tensor *copy) {
  if (copy->storage) workload->saved_bytes -= (size_t)gb_tensor_bytes(copy);
  gb_tensor_release(copy);
}

static gb_use *add_use(gb_workload *workload, gb_storage *storage) {
  gb_use *use = (gb_use *)gb_use_of(workload, storage);
  if (use) return use;
  gb_tensor whole = gb_elements_of(storage);
  gb_list_push(&workload->uses, (gb_use){gb_tensor_share(&whole)});
  return &workload->uses.items[workload->uses.count - 1];
}

static bool save(gb_workload *workload, gb_use *use, gb_error *err) {
  return use->before.storage || !gb_tensor_is_live(&use->whole) ||
         gb_overlaps_declared(workload, &use->whole) ||
         gb_copy_if_room(workload, &use->whole, &use->before, err);
}

static void note_inheritance(const gb_workload *workload, gb_use *use) {
  use->inherited = gb_original_of(use).storage && gb_is_undeclared(workload, use->whole.storage);
}

/* A tensor that a call makes has another serial each time. */
bool gb_note_use(void *context, const gb_tensor *tensor, gb_access how, gb_error *err) {
  gb_workload *workload = context;
  gb_storage *storage = tensor->storage;
  uint64_t *touched = &workload->log->recording->touched;
  bool is_new = storage->serial >= workload->called;
  *touched = gb_random_bits(*touched, is_new ? 0 : storage->serial + 1);
  if (workload->proof.count || is_new) return true;
  bool is_known = gb_use_of(workload, storage);
  gb_use *use = add_use(workload, storage);
  if (!is_known && !gb_lend_indices(workload, use, err)) return false;
  note_inheritance(workload, use);
  use->writable |= (how & GB_WRITE) != 0;
  return !use->writable || save(workload, use, err);
}

bool gb_note_setup_use(void *context, const gb_tensor *tensor, gb_access how, gb_error *err) {
  gb_workload *workload = context;
  if (how != GB_WRITE && tensor->storage->serial < workload->born)
    add_use(workload, tensor->storage);
  return true;
}

void gb_name_input(gb_workload *workload, const gb_tensor *tensor, bool may_be_cache) {
  bool is_known = gb_use_of(workload, tensor->storage);
  gb_use *use = add_use(workload, tensor->storage);
  use->writable = true;
  use->may_be_cache = may_be_cache && (use->may_be_cache || !is_known);
}

bool gb_save_named_inputs(gb_workload *workload, gb_error *err) {
  GB_EACH (use, workload->uses) {
    if (!use->writable) continue;
    note_inheritance(workload, use);
    if (!save(workload, use, err)) return false;
  }
  return true;
}

/* A small copy is kept, in case a later call changes the tensor. */
bool gb_note_changes(gb_workload *workload, gb_error *err) {
  GB_EACH (use, workload->uses) {
    gb_log_entry *entry = gb_log_entry_of(use->whole.storage);
    if (!use->before.storage || !gb_tensor_is_live(&use->whole)) continue;
    if (!gb_count_differences(&use->whole, &use->before, &use->changes, err)) return false;
    if (use->changes && !gb_original_of(use).storage) {
      gb_forget_history(entry);
      entry->original = gb_tensor_share(&use->before);
      entry->original.storage->lifetime = use->whole.storage->lifetime;
    }
    if (use->changes || use->inherited || gb_tensor_bytes(&use->before) > SMALL_BYTES)
      gb_release_copy(workload, &use->before);
  }
  return true;
}
