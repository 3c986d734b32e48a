#include "runtime/verify/access_log.h"

#include "runtime/verify/hiding.h"

void gb_forget_history(gb_log_entry *entry) {
  gb_tensor_release(&entry->original);
  gb_tensor_release(&entry->left);
}

static void release_entry(void *object) {
  gb_log_entry *entry = object;
  gb_forget_history(entry);
  free(entry->fill);
  free(entry);
}

gb_log_entry *gb_log_entry_of(gb_storage *storage) {
  if (!storage->attachment.object) storage->attachment.object = gb_alloc(1, sizeof(gb_log_entry));
  storage->attachment.release = release_entry;
  return storage->attachment.object;
}

/* What the script itself writes, outside any step, is no leftover of a call. */
bool gb_log_access(gb_access_log *log, gb_heap *heap, const gb_tensor *tensor, gb_access how,
                   gb_error *err) {
  gb_log_entry *entry = gb_log_entry_of(tensor->storage);
  const gb_recording *recording = log->recording;
  if (how != GB_WRITE) entry->read = log->now;
  if (how == GB_INSPECT) return true;
  entry->used = log->now;
  if (how & GB_WRITE && !log->in_step) gb_forget_history(entry);
  return gb_reveal(heap, tensor->storage, err) &&
         (!recording || recording->on_access(recording->context, tensor, how, err));
}

bool gb_log_operand(gb_access_log *log, gb_heap *heap, gb_operands *operands,
                    const gb_tensor *tensor, bool constant, gb_error *err) {
  gb_recording *recording = log->recording;
  if (recording) recording->operands++;
  if (recording && recording->guards_constants) gb_operands_add(operands, tensor, constant);
  return gb_log_access(log, heap, tensor, constant ? GB_READ : GB_READ_AND_WRITE, err);
}

void gb_log_number(gb_access_log *log, uint64_t bits) {
  if (log->recording) log->recording->hash = gb_random_bits(log->recording->hash, bits);
}

void gb_log_launch(gb_access_log *log, const gb_heap *heap, uint64_t code, uint64_t arguments,
                   bool stateful) {
  log->launches++;
  uint64_t hash = gb_random_bits(code, arguments), *set_up = &log->set_up[heap->lifetime];
  gb_log_number(log, hash);
  if (log->recording) log->recording->launches++;
  if (log->recording) log->recording->ran_stateful |= stateful;
  if (!code) return;
  if (!log->in_step) *set_up = gb_random_bits(*set_up, hash);
  size_t i = 0;
  while (i < log->user_code.count && log->user_code.items[i].code != code) i++;
  if (i == log->user_code.count) gb_list_push(&log->user_code, (struct gb_code_use){code});
  log->user_code.items[i].at = log->now;
  log->user_code.items[i].tested |= log->in_step;
}

bool gb_log_fill(const gb_tensor *tensor, gb_sweep fill, gb_error *err) {
  gb_log_entry *entry = gb_log_entry_of(tensor->storage);
  if (!entry->fill) entry->fill = gb_alloc(1, sizeof fill);
  *entry->fill = fill;
  return gb_tensor_sweep(tensor, fill, NULL, err);
}

gb_code_uses gb_user_code_since(const gb_access_log *log, gb_mark since) {
  gb_code_uses found = {0};
  GB_EACH (item, log->user_code)
    if (item->at >= since) gb_list_push(&found, *item);
  return found;
}

bool gb_code_was_tested(const gb_access_log *log, uint64_t code) {
  GB_EACH (use, log->user_code)
    if (use->code == code) return use->tested;
  return false;
}
