#include "runtime/verify/leftovers.h"

/* Absent if there is none. */
static gb_tensor original_of(const gb_use *use) {
  gb_tensor original = gb_log_entry_of(use->whole.storage)->original;
  return gb_tensor_is_live(&original) && gb_tensor_is_live(&use->whole) ? original : (gb_tensor){0};
}

static gb_tensor_text name_of(const gb_use *use) {
  return gb_tensor_describe(&(gb_tensor){use->whole.storage, use->whole.storage->body});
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

/* A tensor that is too large to copy goes without. */
static bool copy_if_room(gb_heap *heap, const gb_tensor *tensor, gb_tensor *copy, gb_error *err) {
  return gb_tensor_bytes(tensor) > gb_tensor_device(tensor)->info.memory_bytes / 16 ||
         gb_tensor_duplicate(heap, tensor, copy, err) || err->cause == GB_CAUSE_NO_MEMORY;
}

bool gb_note_use(void *context, const gb_tensor *tensor, gb_access how, gb_error *err) {
  gb_workload *workload = context;
  gb_storage *storage = tensor->storage;
  if (workload->proof.count || storage->serial >= workload->called) return true;
  gb_use *use = (gb_use *)gb_use_of(workload, storage);
  if (!use) {
    gb_tensor whole = {storage, gb_view_spanned(&storage->body)};
    gb_list_push(&workload->uses, (gb_use){gb_tensor_share(&whole)});
    use = &workload->uses.items[workload->uses.count - 1];
    use->inherited = original_of(use).storage && gb_is_undeclared(workload, storage);
  }
  if (!(how & GB_WRITE) || use->writable) return true;
  use->writable = true;
  return !gb_is_undeclared(workload, storage) ||
         copy_if_room(workload->heap, &use->whole, &use->before, err);
}

bool gb_note_changes(gb_workload *workload, gb_error *err) {
  GB_EACH (use, workload->uses) {
    gb_storage *storage = use->whole.storage;
    if (!use->before.storage || !gb_tensor_is_live(&use->whole)) continue;
    if (!gb_count_differences(&use->whole, &use->before, &use->changes, err)) return false;
    if (use->changes && !original_of(use).storage) {
      gb_tensor_release(&gb_log_entry_of(storage)->original);
      gb_log_entry_of(storage)->original = gb_tensor_share(&use->before);
      use->before.storage->lifetime = storage->lifetime;
    }
    gb_tensor_release(&use->before);
  }
  return true;
}

typedef struct {
  bool passed;
  int64_t changes; /* to the tensor, by the call */
  gb_error failure;
} trial;

/* Proves the function with one tensor at its original. If that fails, or the function does not
 * write the tensor, it gets back what it held. */
static bool try_from_original(gb_workload *workload, const gb_use *use, bool call, trial *t,
                              gb_error *err) {
  gb_heap *heap = workload->heap;
  gb_tensor original = original_of(use), held;
  gb_accuracy used = workload->proof.accuracy;
  *t = (trial){.passed = true};
  if (!original.storage) return true;
  if (!gb_tensor_duplicate(heap, &use->whole, &held, err)) return err->cause == GB_CAUSE_NO_MEMORY;
  original = gb_tensor_share(&original);
  bool ok = gb_tensor_copy(heap, &use->whole, &original, err);
  workload->diagnosis->muted++;
  t->passed = ok && (call ? gb_workload_prove_once(workload, &t->failure)
                          : gb_workload_check(workload, true, &t->failure));
  workload->diagnosis->muted--;
  if (ok && !t->passed && t->failure.status > GB_WRONG) {
    *err = t->failure;
    ok = false;
  }
  ok = ok && gb_count_differences(&use->whole, &original, &t->changes, err) &&
       ((t->passed && t->changes) || gb_tensor_copy(heap, &use->whole, &held, err));
  if (!t->passed) workload->proof.accuracy = used;
  gb_tensor_release(&original);
  gb_tensor_release(&held);
  return ok;
}

/* What an earlier measurement left may be this one's input, unless this one writes it too. If it is
 * integers, it may be indices, which no call could be given at their original. */
bool gb_refuse_leftovers(gb_workload *workload, gb_error *err) {
  GB_EACH (use, workload->uses) {
    gb_tensor original = original_of(use);
    if (!use->inherited || !original.storage) continue;
    bool by_a_side = original.storage->serial >= workload->born;
    if (!by_a_side && !(use->writable && gb_is_float(original.view.dtype))) continue;
    trial t;
    if (!try_from_original(workload, use, true, &t, err)) return false;
    if (t.changes > use->changes) use->changes = t.changes;
    if (t.passed) continue;
    if (by_a_side || t.changes)
      return gb_fail_as(err, GB_WRONG,
                        "it is right only on what %s left in %s, of which it writes %lld elements "
                        "(if that is an input, list it in restore); without that, %s",
                        by_a_side ? "another side" : "an earlier proof", name_of(use).text,
                        (long long)t.changes, t.failure.message);
    if (!gb_workload_prove_once(workload, err)) return false;
  }
  return true;
}

static bool try_as_scratch(gb_workload *workload, gb_use *use, gb_error *err) {
  trial t;
  if (!try_from_original(workload, use, true, &t, err)) return false;
  use->scratch = t.passed && t.changes;
  return t.passed || gb_workload_prove_once(workload, err);
}

/* A table that the first call alone fills is no scratch. The plain proof comes first, because
 * putting back an input that the function overwrites would hide that it does. */
bool gb_find_scratch(gb_workload *workload, gb_error *err) {
  GB_EACH (use, workload->uses) {
    if (!original_of(use).storage || !use->changes || !gb_is_float(use->whole.view.dtype) ||
        2 * use->changes < gb_tensor_count(&use->whole))
      continue;
    if (!gb_workload_prove_once(workload, err) || !try_as_scratch(workload, use, err)) return false;
  }
  return true;
}

bool gb_reset_scratch(const gb_workload *workload, gb_error *err) {
  GB_EACH (use, workload->uses) {
    gb_tensor original = original_of(use);
    if (use->scratch && original.storage &&
        !gb_tensor_copy(workload->heap, &use->whole, &original, err))
      return false;
  }
  return true;
}

/* A function that is only sometimes wrong passes by luck, with the cure or without it. */
static bool is_cure(gb_workload *workload, const gb_use *use, bool call) {
  enum { TRIALS = 3 };
  trial t;
  for (int i = 0; i < (call ? TRIALS : 1); i++)
    if (!try_from_original(workload, use, call, &t, GB_IGNORED) || !t.passed ||
        (call && t.changes && gb_workload_prove_once(workload, GB_IGNORED)))
      return false;
  return true;
}

/* A first call had its inputs whole, so only a judge that reads one afterwards can be misled. */
bool gb_blame_overwritten_input(gb_workload *workload, gb_error *wrong) {
  bool first = workload->proof.count == 1;
  GB_EACH (use, workload->uses) {
    bool call = !first || use->inherited;
    if (!original_of(use).storage || (!call && !workload->judge) || !is_cure(workload, use, call))
      continue;
    gb_error_prefix(
        wrong, "%s overwrote the input %s%s: ", use->changes ? "it" : "another function",
        name_of(use).text, call ? ", which belongs in restore" : " before the check read it");
    return true;
  }
  return false;
}
