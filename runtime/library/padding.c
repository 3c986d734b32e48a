/* A caller's padded tensors, which get guards and placements as the engine's own do. */
#include "runtime/library/library.h"

/* A move takes whole words, so it may reach a little beyond the bands. */
enum { BAND_BYTES = GBRUN_PADDING - 16 };

struct gbrun_guards {
  const gb_caller_function *caller;
  gb_tensors tensors;
  bool covers;
};

static bool add_bands(gb_heap *heap, gb_storage *storage, gb_error *err) {
  gb_storage_number(heap, storage);
  return gb_storage_add_bands(heap, storage, BAND_BYTES, err);
}

bool gbrun_guard(gbrun_guards *guards, const gbrun_tensor *tensor, gbrun_error *err) {
  const gb_workload *workload = &guards->caller->workload;
  gb_device *device = workload->device;
  gb_result place;
  gb_error own;
  if (!gb_place_of(device, tensor, &place, &own)) return gb_export_error(&own, err);
  gb_tensor guarded = gb_tensor_over(workload->heap, place.device, place.view,
                                     tensor->name ? tensor->name : "allocated");
  gb_list_push(&guards->tensors, guarded);
  return (device->ops->synchronize(device, &own) &&
          add_bands(workload->heap, guarded.storage, &own) &&
          device->ops->synchronize(device, &own)) ||
         gb_export_error(&own, err);
}

static bool call_with_guards(void *context, gbrun_error *err) {
  gbrun_guards *guards = context;
  const gbrun_function *function = guards->caller->function;
  return function->call_guarded(function->context, guards, &guards->covers, err);
}

/* The outputs are left right by a plain call, since the guarded one may be another way to them. */
static bool call_guarded(void *context, gb_error *err) {
  gb_caller_function *caller = context;
  gb_workload *workload = &caller->workload;
  gb_device *device = workload->device;
  gbrun_guards guards = {caller};
  if (!gb_workload_prepare(workload, err) || !device->ops->synchronize(device, err)) return false;
  bool called = gb_call_back(caller, call_with_guards, &guards, err),
       ok = (called || workload->recover(caller)) && device->ops->synchronize(device, err) &&
            (!called || gb_check_paint(workload->heap, err));
  gb_tensors_free(&guards.tensors);
  workload->proof.guards_results = called && guards.covers && workload->fetch;
  return ok && gb_workload_prove_once(workload, err);
}

/* Painting the gaps overwrites the elements. */
static bool guard_in_place(gb_heap *heap, const gb_tensor *tensor, gb_error *err) {
  gb_tensor saved = {0};
  if (tensor->storage->painted || !gb_tensor_count(tensor)) return true;
  if (gb_layout_is_compact(&tensor->view.layout)) return add_bands(heap, tensor->storage, err);
  bool ok = gb_tensor_duplicate(heap, tensor, &saved, err) &&
            add_bands(heap, tensor->storage, err) && gb_tensor_copy(heap, tensor, &saved, err);
  gb_tensor_release(&saved);
  return ok;
}

bool gb_add_padded(gb_caller_function *caller, gb_error *err) {
  const gbrun_function *function = caller->function;
  caller->workload.call_guarded = function->call_guarded && !caller->first ? call_guarded : NULL;
  caller->addresses = gb_alloc(function->padded_count + 1, sizeof *caller->addresses);
  for (size_t i = 0; i < function->padded_count; i++) {
    gb_tensor tensor;
    if (!gb_wrap_theirs(caller, &function->padded[i], "padded", &tensor, err)) return false;
    gb_list_push(&caller->padded, tensor);
    if (!guard_in_place(caller->workload.heap, &tensor, err)) return false;
  }
  return true;
}

static bool tell_of_move(void *context, gbrun_error *err) {
  const gb_caller_function *caller = context;
  return caller->function->move(caller->function->context, caller->addresses, err);
}

/* Only tensors that the log shows in use are moved. */
bool gb_follow_moves(gb_caller_function *caller, gb_error *err) {
  bool has_moved = false;
  if (!caller->function->move) return true;
  GB_EACH (tensor, caller->padded) {
    char *now = gb_device_locate(gb_tensor_device(tensor), tensor->view.data);
    gb_log_entry_of(tensor->storage)->used = caller->workload.log->now;
    has_moved |= now != caller->addresses[tensor_index];
    caller->addresses[tensor_index] = now;
  }
  return !has_moved || gb_call_back(caller, tell_of_move, caller, err);
}
