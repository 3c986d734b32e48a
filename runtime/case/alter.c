#include "runtime/case/alter.h"

#include "runtime/device/gpu.h"
#include "runtime/verify/put_back.h"

/* Integers that could each be an index into their own tensor may be links, and a walk along changed
 * links need not end. */
static bool may_be_links(const gb_tensor *tensor) {
  gb_tally tally = {0};
  double count = (double)gb_tensor_count(tensor);
  gb_tensor_sweep(tensor, (gb_sweep){GB_SWEEP_SURVEY, .x = 1}, &tally, GB_IGNORED);
  return tally.peak <= count && tally.peak >= count / 2 - 1;
}

/* A row of bytes may be a packed or compressed stream. A random fill has no structure. */
static bool can_alter(const gb_tensor *tensor, gb_storage *storage) {
  gb_dtype dtype = tensor->view.dtype;
  if (gb_is_float(dtype) || dtype == GB_BOOL) return dtype != GB_BOOL;
  return gb_log_entry_of(storage)->fill ||
         ((dtype != GB_U8 || tensor->view.layout.rank > 1) && !may_be_links(tensor));
}

static bool add(gb_inputs *inputs, const gb_tensor *tensor, gb_storage *of, bool is_workspace,
                gb_error *err) {
  struct gb_input input = {.is_workspace = is_workspace};
  if (!gb_tensor_is_live(tensor) || !gb_tensor_count(tensor)) return true;
  bool can = can_alter(tensor, of);
  if (can && gb_may_overwrite(inputs->workload, tensor) &&
      !gb_copy_if_room(inputs->workload, tensor, &input.kept, err))
    return false;
  inputs->is_partial |= can && !input.kept.storage && !is_workspace;
  inputs->has_fixed_integers |= !can && !is_workspace;
  if (!input.kept.storage) return true;
  input.tensor = gb_tensor_share(tensor);
  inputs->has_floats |= gb_is_float(tensor->view.dtype) && !is_workspace;
  gb_list_push(&inputs->list, input);
  return true;
}

static bool holds_an_answer(const gb_workload *workload, const gb_tensor *tensor) {
  const gb_tensor *out;
  for (size_t i = 0; (out = gb_workload_output(workload, i)); i++) {
    gb_tally tally = {.count = 1};
    gb_sweep sweep = workload->judge ? (gb_sweep){GB_SWEEP_DIFFER}
                                     : workload->expectations.items[i].allowance.rule;
    sweep.b = tensor->view;
    if (!gb_is_nowhere(out) && gb_tensor_device(out) == gb_tensor_device(tensor) &&
        gb_tensor_count(out) == gb_tensor_count(tensor) &&
        gb_tensor_sweep(out, sweep, &tally, GB_IGNORED) && !tally.count)
      return true;
  }
  return false;
}

/* A cache that holds the answer would make any function seem to follow its inputs. */
static bool add_use(gb_inputs *inputs, const gb_use *use, gb_error *err) {
  const gb_workload *workload = inputs->workload;
  gb_storage *storage = use->whole.storage;
  gb_tensor original = gb_original_of(use);
  if (gb_is_put_back(use)) return add(inputs, &original, storage, use->changes, err);
  if (use->changes || use->holds_result || !gb_tensor_is_live(&use->whole) ||
      (use->may_be_cache && holds_an_answer(workload, &use->whole)))
    return true;
  if (!gb_overlaps_declared(workload, &use->whole))
    return add(inputs, &use->whole, storage, false, err);
  inputs->is_partial |= gb_is_undeclared(workload, storage);
  return true;
}

static bool is_a_reference(const gb_workload *workload, const gb_storage *storage) {
  GB_EACH (expectation, workload->expectations)
    if (expectation->source.storage == storage) return true;
  return false;
}

/* Foreign code may have kept the address of a tensor that it is no longer passed, as a graph does.
 */
static bool add_retained(gb_inputs *inputs, gb_error *err) {
  gb_workload *workload = inputs->workload;
  for (gb_storage *storage = workload->heap->first; storage; storage = storage->next) {
    gb_tensor whole = gb_elements_of(storage);
    if (gb_log_entry_of(storage)->retained && !gb_use_of(workload, storage) &&
        !is_a_reference(workload, storage) && !gb_overlaps_declared(workload, &whole) &&
        !add(inputs, &whole, storage, false, err))
      return false;
  }
  return true;
}

/* As a multiple or a part of `size`, as its offsets, or as its number of blocks. */
static bool follows_from(int64_t length, int64_t size) {
  bool follows =
      size > 1 && (size % length == 0 || length % size == 0 || llabs(length - size) == 1);
  for (int64_t block = 32; block <= 8192; block *= 2) follows |= length == gb_cdiv(size, block);
  return follows;
}

/* A filter's output may be just long enough for what this data gives, and other data would overrun
 * it. Such a length follows from no input's shape. */
static bool may_be_counted(const gb_workload *workload, const gb_tensor *out) {
  int64_t length = out->view.layout.rank ? out->view.layout.shape[0] : 1;
  if (!length) return true;
  if (!(length & (length - 1))) return false;
  for (gb_storage *s = workload->heap->first; s; s = s->next) {
    const gb_layout *layout = &s->body.layout;
    bool is_input = gb_only_reads(workload, s) || gb_workload_restores(workload, s) ||
                    (gb_use_of(workload, s) && gb_is_put_back(gb_use_of(workload, s))) ||
                    (gb_log_entry_of(s)->retained && gb_is_undeclared(workload, s) &&
                     !is_a_reference(workload, s));
    for (int d = 0; is_input && d <= layout->rank; d++)
      if (follows_from(length, d < layout->rank ? layout->shape[d] : gb_layout_count(layout)))
        return false;
  }
  return true;
}

bool gb_inputs_find(gb_inputs *inputs, gb_workload *workload, gb_error *err) {
  const gb_tensor *out;
  inputs->workload = workload;
  inputs->is_partial = workload->has_unseen_inputs;
  gb_drop_moved(workload->log);
  for (size_t i = 0; (out = gb_workload_output(workload, i)); i++)
    inputs->is_sized |= !out->storage->internal && may_be_counted(workload, out);
  GB_EACH (restored, workload->restored)
    if (!add(inputs, &restored->saved, restored->tensor.storage, false, err)) return false;
  GB_EACH (use, workload->uses)
    if (!add_use(inputs, use, err)) return false;
  return !workload->proof.may_remember || add_retained(inputs, err);
}

/* Integers may be indices, offsets or lengths, so they change only if floats will not do. Then some
 * odd ones fall by one, which keeps their range, their order and their alignment. */
static bool sweep_for(const gb_inputs *inputs, gb_dtype dtype, gb_alteration how, gb_sweep *sweep) {
  if (!gb_is_float(dtype)) {
    sweep->op = GB_SWEEP_EVEN;
    return !inputs->is_sized && (how >= GB_STRONGLY || !inputs->has_floats);
  }
  sweep->op = how == GB_SLIGHTLY || inputs->is_sized ? GB_SWEEP_EVEN : GB_SWEEP_SHRINK;
  sweep->x = how == GB_STRONGLY ? 0.5 : 0.6 + 0.3 * gb_random_unit(sweep->seed, 0);
  sweep->y = how == GB_STRONGLY ? 1 : sweep->x;
  if (how == GB_WHOLLY && !inputs->is_sized)
    *sweep = (gb_sweep){GB_SWEEP_UNIFORM, .seed = sweep->seed, .x = -1, .y = 1};
  return !inputs->is_sized || gb_dtype_bytes(dtype) >= 4;
}

/* Integers of which some are odd are neither pointers nor aligned offsets, so they can be halved.
 */
static bool alter(const gb_inputs *inputs, const struct gb_input *input, gb_alteration how,
                  uint64_t seed, gb_error *err) {
  gb_sweep sweep = {.seed = seed};
  int64_t changes = 0;
  if (!sweep_for(inputs, input->tensor.view.dtype, how, &sweep)) return true;
  if (!gb_tensor_sweep(&input->tensor, sweep, NULL, err)) return false;
  if (how != GB_WHOLLY || gb_is_float(input->tensor.view.dtype)) return true;
  return gb_count_differences(&input->tensor, &input->kept, &changes, err) &&
         (!changes || gb_tensor_sweep(&input->tensor,
                                      (gb_sweep){GB_SWEEP_SHRINK, .x = 0.5, .y = 0.5}, NULL, err));
}

/* Inputs may overlap, so all are brought back before any is changed. */
bool gb_inputs_alter(const gb_inputs *inputs, gb_alteration how, uint64_t seed, gb_error *err) {
  gb_drop_moved(inputs->workload->log);
  GB_EACH (input, inputs->list)
    if (gb_tensor_is_live(&input->tensor) &&
        !gb_tensor_copy(inputs->workload->heap, &input->tensor, &input->kept, err))
      return false;
  GB_EACH (input, inputs->list)
    if (how != GB_UNALTERED && gb_tensor_is_live(&input->tensor) &&
        !alter(inputs, input, how, seed, err))
      return false;
  return true;
}

bool gb_inputs_digest(const gb_inputs *inputs, bool after_call, gb_error *err) {
  gb_drop_moved(inputs->workload->log);
  GB_EACH (input, inputs->list) {
    gb_use *use = (gb_use *)gb_use_of(inputs->workload, input->tensor.storage);
    uint64_t before = input->digest;
    if (!use || !use->writable || !gb_tensor_is_live(&input->tensor)) continue;
    if (!gb_digest(&input->tensor, &input->digest, err)) return false;
    use->rewritten |= after_call && input->digest != before;
  }
  return true;
}

bool gb_inputs_differ(const gb_inputs *inputs, bool *differ, gb_error *err) {
  int64_t count = 0;
  gb_drop_moved(inputs->workload->log);
  GB_EACH (input, inputs->list)
    if (!count && !input->is_workspace && gb_tensor_is_live(&input->tensor) &&
        !gb_count_differences(&input->tensor, &input->kept, &count, err))
      return false;
  *differ = count;
  return true;
}

void gb_inputs_free(gb_inputs *inputs) {
  GB_EACH (input, inputs->list) {
    gb_tensor_release(&input->tensor);
    gb_release_copy(inputs->workload, &input->kept);
  }
  free(inputs->list.items);
}
