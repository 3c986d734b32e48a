#include "runtime/verify/fingerprint.h"

#include "runtime/core/hash.h"

typedef struct {
  const gb_workload *workload;
  GB_LIST(uint64_t) serials; /* of the storages that it has met, in that order */
  int64_t accesses;
} progress;

/* An output is overwritten, so what it holds does not matter. */
static bool add_contents(const gb_workload *workload, gb_storage *storage, gb_error *err) {
  uint64_t digest = 0;
  bool is_input =
      !gb_workload_has_output(workload, storage) || gb_workload_restores(workload, storage);
  if (is_input && !gb_digest(&(gb_tensor){storage, storage->body}, &digest, err)) return false;
  gb_log_number(workload->log, digest);
  return true;
}

static bool add_tensor(void *context, const gb_tensor *tensor, gb_access how, gb_error *err) {
  progress *p = context;
  const gb_view *view = &tensor->view;
  gb_storage *storage = tensor->storage;
  size_t number = 0, bytes = (size_t)view->layout.rank * sizeof(int64_t);
  while (number < p->serials.count && p->serials.items[number] != storage->serial) number++;
  const uint64_t words[] = {number, view->dtype, (uintptr_t)view->data % GB_ALIGNMENT,
                            (uint64_t)(view->data - storage->body.data)};
  uint64_t hash = gb_hash(gb_hash(0, words, sizeof words), view->layout.shape, bytes);
  gb_log_number(p->workload->log, gb_hash(hash, view->layout.strides, bytes));
  p->accesses++;
  if (number < p->serials.count) return true;
  gb_list_push(&p->serials, storage->serial);
  return add_contents(p->workload, storage, err);
}

/* A tensor's own methods are known only by the source that calls them. */
bool gb_take_fingerprint(const gb_workload *workload, gb_fingerprint *fingerprint, gb_error *err) {
  gb_access_log *log = workload->log;
  progress p = {workload};
  gb_recording call = {add_tensor, false, &p, gb_hash(0, log->set_up, sizeof log->set_up)};
  log->recording = &call;
  log->counts_instructions = true;
  log->instructions = 0;
  bool ok = true;
  for (gb_storage *storage = workload->heap->first; ok && storage; storage = storage->next)
    ok = !gb_log_entry_of(storage)->retained || add_contents(workload, storage, err);
  ok = ok && gb_workload_prepare(workload, err) && workload->call(workload->context, 1, err) &&
       workload->device->ops->synchronize(workload->device, err);
  if (p.accesses > call.operands) gb_log_number(log, log->sources);
  log->recording = NULL;
  log->counts_instructions = false;
  free(p.serials.items);
  *fingerprint = (gb_fingerprint){0};
  if (call.launches && !log->has_gaps)
    *fingerprint = (gb_fingerprint){
        call.hash, gb_hash(call.hash + log->sources, &log->instructions, sizeof log->instructions)};
  return ok;
}
